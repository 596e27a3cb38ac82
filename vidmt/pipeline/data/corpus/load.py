"""Loading a workspace's corpus: finding and reading each split, and setting `dev` aside."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.aligned import read_aligned
from vidmt.pipeline.data.corpus.building import CorpusBuilder
from vidmt.pipeline.data.corpus.cache import CorpusCache, Reading
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.corpus import Corpus as Corpus
from vidmt.pipeline.data.corpus.overlap import find_overlap
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.data.corpus.tables import read_json_lines, read_table
from vidmt.pipeline.data.corpus.vatex import read_vatex
from vidmt.pipeline.data.corpus.videos import choose_dev
from vidmt.pipeline.data.network import TransferError, is_url, public_location, stream
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import SPLITS, Clip, Sentence, short_hash
from vidmt.redaction import public_url, redact
from vidmt.storage.bulk import without_garbage_collection
from vidmt.storage.files import write_bytes

READERS: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".json": lambda file, columns: read_vatex(file, columns.settings),
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}


@without_garbage_collection()
def load_corpus(workspace: Workspace) -> Corpus:
    files = _files(workspace)
    kept = CorpusCache(workspace, [file for split in files.values() for file in split])
    if reading := kept.load(partial(_read_train, workspace)):
        _warn_once(reading.warning)
    else:
        kept.save(reading := _read_corpus(workspace, files))
    return reading.corpus


@without_garbage_collection()
def _read_train(workspace: Workspace, digest: str) -> list[Sentence]:
    train = _read_corpus(workspace, _files(workspace)).corpus.splits["train"]
    if train.digest != digest:
        raise VidmtError("corpus.train has changed since this command began; run it again")
    return train.sentences


def _files(workspace: Workspace) -> dict[str, list[Path]]:
    """The files of each split that the settings give."""
    files = {}
    for split in SPLITS:
        if setting := getattr(workspace.config.corpus, split):
            names = [setting] if isinstance(setting, str) else setting.model_dump().values()
            files[split] = [_local(workspace, name) for name in names if name]
    if not files:
        raise VidmtError(f"{workspace.root} has no corpus; set corpus.train in vidmt.toml")
    return files


def _read_corpus(workspace: Workspace, files: dict[str, list[Path]]) -> Reading:
    settings = workspace.config.corpus
    builder, columns = CorpusBuilder(), Columns(settings)
    paths: dict[str, bool] = {}
    try:
        for split in files:
            file, rows = _read_rows(files[split], columns)
            locate = cache(partial(_locate, workspace, file.parent, paths))
            builder.add_split(split, file, rows, locate)
    finally:
        _warn_once(warning := columns.unread_warning())  # it may be the cause of an error
    columns.check_given_names()
    if "dev" not in files:
        _carve_dev(builder.clips, builder.sentences)
    splits = {name: Split.of(sentences) for name, sentences in builder.sentences.items()}
    overlap = {} if settings.allow_overlap else find_overlap(builder.clips, splits)
    return Reading(Corpus(builder.clips, splits, builder.private_urls, overlap), paths, warning)


def _read_rows(files: list[Path], columns: Columns) -> tuple[Path, Iterator[Row]]:
    if len(files) > 1:
        return files[1], read_aligned(*files)
    (file,) = files
    if file.suffix.lower() not in READERS:
        raise VidmtError(f"{file}: a corpus file ends in one of {', '.join(READERS)}")
    return file, READERS[file.suffix.lower()](file, columns)


@cache
def _warn_once(message: str | None) -> None:
    """A command may load the corpus several times."""
    if message:
        log.warning(message)


def _local(workspace: Workspace, location: str) -> Path:
    """A URL is downloaded once."""
    if not is_url(location):
        if "://" in location:
            raise VidmtError(f"{redact(location, location)}: a corpus is a path or an http(s) URL")
        return workspace.path(location)
    public = public_url(location)
    name = PurePosixPath(urlsplit(public).path).name
    # Release 0.2.0 named the file after the whole URL, which may since have expired.
    file, older = (workspace.captions / f"{short_hash(url)}-{name}" for url in (public, location))
    if older.exists():
        return older
    if not file.exists():
        try:
            write_bytes(file, b"".join(stream(location, workspace.config.videos)))
        except TransferError as error:
            raise VidmtError(f"could not download {error}") from None
    return file


def _locate(workspace: Workspace, folder: Path, paths: dict[str, bool], location: str) -> str:
    """A relative path is taken from the corpus file's folder if it is there, else the workspace."""
    if "://" in location:
        return public_location(location)
    path = folder / location
    paths[str(path)] = exists = path.exists()
    return workspace.portable(path) if exists else location


def _carve_dev(clips: dict[str, Clip], sentences: dict[str, list[Sentence]]) -> None:
    train = sentences["train"]
    chosen = choose_dev([clip for clip in clips.values() if clip.split == "train"])
    sentences["dev"] = [each for each in train if each.clip in chosen]
    sentences["train"] = [each for each in train if each.clip not in chosen]
    clips.update({name: clips[name]._replace(split="dev") for name in chosen})
