"""The `import` step: taking features that were computed elsewhere into a store."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.load import load_corpus
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log, progress_bar
from vidmt.records import PADDING_LABEL, Features, Recipe
from vidmt.results import Result
from vidmt.storage.shards import checksum

SUFFIXES = (".npy", ".npz")
VALUE_KEYS = ("values", "features", "feat", "x")
MAX_FILE_BYTES = 2**31
SHAPE_SAMPLE = 9  # files that vote on the shape of a new store

Loader = Callable[[], bytes]
ClipOf = Callable[[str], str]  # from a file's name


class ImportResult(Result):
    store: str
    imported: int
    unchanged: int
    refused: dict[str, str]  # why, by file


def import_features(workspace: Workspace, feature: str, path: Path) -> ImportResult:
    """Valid files are stored even if others are refused; the result names those."""
    recipe = workspace.recipe(feature)
    if not recipe.imported:
        recipe = Recipe(feature, "imported", grid=recipe.grid)
        log.warning(f'To use these, set model = "imported" under [features.{feature}].')
    refused, unchanged, clip_of = {}, 0, _clip_finder(workspace)
    with (
        _files(path, clip_of) as files,
        workspace.writing_features(),
        workspace.ledger() as ledger,
        (publisher := Publisher(workspace, ledger)).series(recipe, len(files)) as parts,
        progress_bar(f"Importing {feature}", len(files)) as update,
    ):
        store = workspace.store(recipe.name)
        publisher.record_present(recipe.name, known := store.digests())
        row_shape = store.shape(next(iter(known)))[1:] if known else _usual_shape(files, recipe)
        for name, load in files.items():
            clip = clip_of(name)
            try:
                features = _read(load, recipe, row_shape)
            except ValueError as error:
                refused[name] = str(error)
                continue
            digest = "".join(f"{checksum(array):08x}" for array in features.arrays().values())
            if known.get(clip) == digest:
                unchanged += 1
            else:
                parts.append(features)
                parts.end_clip(clip, digest)
            update(advance=1)
    stored = len(files) - len(refused) - unchanged
    if not stored + unchanged:
        problems = some([f"{name}: {why}" for name, why in refused.items()], separator="\n  ")
        raise VidmtError(f"nothing in {path} could be imported:\n  {problems}")
    return ImportResult(store=recipe.name, imported=stored, unchanged=unchanged, refused=refused)


def file_stem(clip: str) -> str:
    """The name of a clip's file, without its suffix. No id hides it, or leads to another folder."""
    return re.sub(r"^\.", "%2E", clip.replace("/", "%2F"))


def _clip_finder(workspace: Workspace) -> ClipOf:
    """`a.npy` is the clip `a`, or the corpus's `a.jpg`."""
    ids: dict[str, str] = {}
    with suppress(VidmtError):  # features may come before the corpus
        corpus = load_corpus(workspace, download=False)
        ids = corpus.ids_by_stem() | {clip: clip for clip in corpus.clips}
    by_stem = {file_stem(name): clip for name, clip in ids.items()}
    return lambda name: by_stem.get(stem := PurePosixPath(name).stem, stem)


@contextmanager
def _files(path: Path, clip_of: ClipOf) -> Iterator[dict[str, Loader]]:
    if path.is_dir() or (path.is_file() and path.suffix.lower() in SUFFIXES):
        found = sorted(path.rglob("*")) if path.is_dir() else [path]
        yield _usable(
            path, [(str(f), f.stat().st_size, f.read_bytes) for f in found if f.is_file()], clip_of
        )
        return
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise VidmtError(f"{path}: not a folder or a whole zip file ({error})") from None
    with archive:
        members = archive.infolist()
        yield _usable(
            path, [(m.filename, m.file_size, partial(archive.read, m)) for m in members], clip_of
        )


def _usable(
    path: Path, candidates: list[tuple[str, int, Loader]], clip_of: ClipOf
) -> dict[str, Loader]:
    files: dict[str, Loader] = {}
    by_clip: dict[str, str] = {}
    for name, size, load in candidates:
        file = PurePosixPath(name)
        if file.suffix.lower() in SUFFIXES and not file.name.startswith("."):
            if size > MAX_FILE_BYTES:
                raise VidmtError(f"{path}: {name} is over the limit of 2 GiB for one clip")
            if (clip := clip_of(name)) in by_clip:
                raise VidmtError(f"{path}: {by_clip[clip]} and {name} are the same clip")
            files[name], by_clip[clip] = load, name
    if not files:
        raise VidmtError(f"{path} holds no .npy or .npz file")
    return files


def _usual_shape(files: dict[str, Loader], recipe: Recipe) -> tuple[int, ...] | None:
    """So that an odd first file is the one refused, and not all the rest."""
    votes: Counter[tuple[int, ...]] = Counter()
    for load in files.values():
        try:
            votes[_read(load, recipe, None).values.shape[1:]] += 1
        except ValueError:
            continue
        if votes.total() == SHAPE_SAMPLE:
            break
    return max(votes, key=votes.__getitem__, default=None)


def _read(load: Loader, recipe: Recipe, row_shape: tuple[int, ...] | None) -> Features:
    arrays = _arrays(load)
    keys = [key for key in VALUE_KEYS if key in arrays] or list(arrays) * (len(arrays) == 1)
    if not keys:
        raise ValueError(f"has no array called 'values', only {', '.join(arrays)}")
    values, feature = arrays[keys[0]], recipe.feature
    axes = ("frames", "boxes", "width") if feature == "objects" else ("frames", "width")
    if patches := recipe.grid and recipe.grid**2:
        axes = ("frames", str(patches), "width")
    if values.ndim == len(axes) + 1 and len(values) == 1:
        values = values[0]  # as in VATEX's own I3D files
    elif values.ndim == len(axes) - 1 and feature == "appearance":
        values = values[None]  # a picture's
    if values.ndim != len(axes) or not values.size or patches not in (None, values.shape[1]):
        raise ValueError(f"has shape {values.shape}, not ({', '.join(axes)})")
    if row_shape and values.shape[1:] != row_shape:
        raise ValueError(f"has rows of shape {values.shape[1:]}, but the store's are {row_shape}")
    shapes: dict[str, tuple[tuple[int, ...], Any]] = {"times": (values.shape[:1], np.float64)}
    if feature == "objects":
        shapes["boxes"] = ((*values.shape[:2], 4), np.float32)
        shapes["scores"], shapes["labels"] = (
            (values.shape[:2], np.float32),
            (values.shape[:2], np.int16),
        )
    extras = {key: _checked(key, arrays[key], *shapes[key]) for key in shapes if key in arrays}
    if "boxes" in extras and np.abs(extras["boxes"]).max() > 2:
        raise ValueError("boxes are in pixels; give them as fractions of the frame")
    if "labels" in extras and (extras["labels"] == PADDING_LABEL).all():
        raise ValueError("every box is labelled as padding")
    return Features(_checked("values", values, values.shape, np.float16), **extras)


def _arrays(load: Loader) -> dict[str, np.ndarray]:
    try:
        loaded = np.load(io.BytesIO(load()), allow_pickle=False)
        return {"values": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, OSError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        cause = "it is pickled, or not from numpy" if "pickle" in str(error) else error
        raise ValueError(f"cannot be read: {cause}") from None


def _checked(name: str, array: np.ndarray, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    if array.shape != shape:
        raise ValueError(f"{name} have shape {array.shape}, not {shape}")
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} are {array.dtype}, not numbers")
    with np.errstate(over="ignore", invalid="ignore"):
        converted = np.ascontiguousarray(array, dtype)
    if not np.isfinite(converted).all():
        raise ValueError(f"{name} hold NaN, infinity or a number too large for {converted.dtype}")
    return converted
