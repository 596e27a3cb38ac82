"""The `export` step: writing a store's features as NumPy files, for other toolkits."""

import io
import zipfile
from collections import Counter
from pathlib import Path
from typing import IO

import numpy as np

from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.features.export_log import ExportLog
from vidmt.pipeline.features.importing import SUFFIXES, file_stem
from vidmt.progress import progress_bar
from vidmt.results import Result
from vidmt.storage.files import replacing
from vidmt.storage.store import FeatureStore, stored_recipe


class ExportResult(Result):
    """A finished export.

    Attributes:
        store: The store that was read.
        out: The folder or file that was written.
        clips: How many clips' features it holds.
        missing: With a split, how many of its clips have none.
        shape: With a split, the shape of the array.
    """

    store: str
    out: str
    clips: int
    missing: int | None = None
    shape: list[int] | None = None


def export_features(
    inputs: Inputs, feature: str, out: Path, split: str | None = None, npz: bool = False
) -> ExportResult:
    """`feature` may also be a store's name."""
    workspace, out = inputs.workspace, out.expanduser()
    name = workspace.existing_store(feature)
    store = workspace.store(name)
    if not (store and (store := current_store(workspace, stored_recipe(store.folder)))):
        raise VidmtError(f"{workspace.stores / name} holds no clips; run `vidmt extract`")
    if split is None:
        if out.suffix.lower() in SUFFIXES or (out.exists() and not out.is_dir()):
            raise VidmtError(f"{out} is not a folder; for one array, pass --split")
        _export_clips(store, out, ExportLog(workspace, out), npz)
        return ExportResult(store=name, out=str(out), clips=len(store))

    clips = [sentence.clip for sentence in inputs.sentences(split)]
    if out.is_dir() or out.suffix.lower() not in SUFFIXES:
        out = out / f"{split}.{'npz' if npz else 'npy'}"
    shape = _export_split(store, clips, out, ExportLog(workspace, out))
    present = store.count(set(clips))
    missing = len(set(clips)) - present
    return ExportResult(store=name, out=str(out), clips=present, missing=missing, shape=[*shape])


def _export_clips(store: FeatureStore, folder: Path, log: ExportLog, npz: bool) -> None:
    files = {clip: folder / f"{file_stem(clip)}.{'npz' if npz else 'npy'}" for clip in store}
    if shared := [str(file) for file, count in Counter(files.values()).items() if count > 1]:
        raise VidmtError(f"two clips would both be written to {some(shared)}")

    def content(clip: str) -> bytes:
        buffer = io.BytesIO()
        if npz:
            np.savez(buffer, **store[clip].arrays())  # type: ignore[arg-type]
        else:
            np.save(buffer, store.read(clip))
        return buffer.getvalue()

    def is_current(clip: str, file: Path) -> bool:
        wanted = content(clip) if file.is_file() else b""
        return bool(wanted) and file.stat().st_size == len(wanted) and file.read_bytes() == wanted

    due = {clip: file for clip, file in files.items() if not is_current(clip, file)}
    log.refuse_foreign([*due.values()])
    # An earlier export's file would pass for the features of a clip that now has none.
    for name in log.names - {file.name for file in files.values()}:
        if log.is_ours(folder / name):
            (folder / name).unlink()
    with progress_bar("Exporting", len(due)) as update:
        for clip, file in due.items():
            with replacing(file) as partial:
                partial.write_bytes(content(clip))
                log.record(file.name, partial)
            update(advance=1)


def _export_split(
    store: FeatureStore, clips: list[str], file: Path, log: ExportLog
) -> tuple[int, ...]:
    """A row for each of `clips`. Only an .npz may be padded, since it can say where."""
    shapes = {clip: store.shape(clip) for clip in dict.fromkeys(clips) if clip in store}
    if not shapes:
        raise VidmtError(f"{store.folder} holds no clip of this split; run `vidmt extract`")
    lengths = [shapes[clip][0] if clip in shapes else 0 for clip in clips]
    shape = (len(clips), *max(shapes.values()))
    is_archive = file.suffix.lower() == ".npz"
    if not is_archive and min(lengths) < shape[1]:
        missing = [clip for clip in dict.fromkeys(clips) if clip not in shapes]
        problem = f"the clips have from {min(lengths)} to {shape[1]} rows"
        if missing:
            problem = f"there are no features for {some(missing)}"
        raise VidmtError(
            f"{problem}, which a plain array cannot show; export to {file.with_suffix('.npz')}, "
            "which pads with zeros and gives each row's length"
        )
    log.refuse_foreign([file])
    with replacing(file) as partial:
        if is_archive:
            with partial.open("wb") as opened:
                np.savez(opened, lengths=lengths, clips=clips)
            with (
                zipfile.ZipFile(partial, "a") as archive,
                archive.open("values.npy", "w", force_zip64=True) as member,
            ):
                _write_array(member, store, clips, shape)
        else:
            with partial.open("wb") as opened:
                _write_array(opened, store, clips, shape)
        log.record(file.name, partial)
    return shape


def _write_array(
    file: IO[bytes], store: FeatureStore, clips: list[str], shape: tuple[int, ...]
) -> None:
    """One row at a time, for the whole may be larger than memory."""
    header = {"descr": "<f2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    with progress_bar("Exporting", len(clips)) as update:
        for clip in clips:
            row = np.zeros(shape[1:], "<f2")
            if clip in store:
                store.read(clip, out=row[: store.shape(clip)[0]])
            file.write(row.tobytes())
            update(advance=1)
