"""Loading a workspace's corpus: finding and reading each split, and setting `dev` aside."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from vidmt.config import AlignedFiles
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.aligned import read_aligned
from vidmt.pipeline.data.corpus.building import CorpusBuilder
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.corpus.tables import read_json_lines, read_table
from vidmt.pipeline.data.corpus.vatex import read_vatex
from vidmt.pipeline.data.corpus.videos import choose_dev
from vidmt.pipeline.data.network import TransferError, is_url, public_location, stream
from vidmt.pipeline.workspace import Workspace
from vidmt.records import SPLITS, Clip, Sentence, short_hash
from vidmt.redaction import public_url, redact
from vidmt.storage.files import write_bytes

READERS: dict[str, Callable[[Path, Columns], Iterator[Row]]] = {
    ".json": lambda file, columns: read_vatex(file, columns.settings),
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}


@dataclass(frozen=True)
class Corpus:
    clips: dict[str, Clip]
    sentences: dict[str, list[Sentence]]  # by split
    # A clip's `location` holds no password or token. Where the corpus gave one, the full URL is
    # here, by clip id, for downloading alone.
    private_urls: dict[str, str] = field(default_factory=dict, repr=False)

    def limited(self, limit: int | None) -> "Corpus":
        """The first `limit` clips of each split."""
        if limit is None:
            return self
        kept = {
            split: set(list(dict.fromkeys(each.clip for each in sentences))[:limit])
            for split, sentences in self.sentences.items()
        }
        anywhere = set.union(*kept.values())
        return Corpus(
            {name: clip for name, clip in self.clips.items() if name in anywhere},
            {
                split: [each for each in sentences if each.clip in kept[split]]
                for split, sentences in self.sentences.items()
            },
            self.private_urls,
        )


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A corpus is millions of tuples, which Python would search for cycles again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_without_garbage_collection()
def load_corpus(workspace: Workspace) -> Corpus:
    settings = workspace.config.corpus
    given = {split: getattr(settings, split) for split in SPLITS if getattr(settings, split)}
    if not given:
        raise VidmtError(f"{workspace.root} has no corpus; set corpus.train in vidmt.toml")
    builder, columns = CorpusBuilder(), Columns(settings)
    try:
        for split, setting in given.items():
            file, rows = _read(workspace, setting, columns)
            builder.add_split(split, file, rows, cache(partial(_locate, workspace, file.parent)))
    finally:
        columns.report_unread()  # it may be the cause of an error
    columns.check_given_names()
    corpus = Corpus(builder.clips, builder.sentences, builder.private_urls)
    if "dev" not in given:
        _carve_dev(corpus)
    return corpus


def _read(
    workspace: Workspace, setting: str | AlignedFiles, columns: Columns
) -> tuple[Path, Iterator[Row]]:
    if isinstance(setting, AlignedFiles):
        files = [_local(workspace, name) for name in setting.model_dump().values() if name]
        return files[1], read_aligned(*files)
    file = _local(workspace, setting)
    if file.suffix.lower() not in READERS:
        raise VidmtError(f"{file}: a corpus file ends in one of {', '.join(READERS)}")
    return file, READERS[file.suffix.lower()](file, columns)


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


def _locate(workspace: Workspace, folder: Path, location: str) -> str:
    """A relative path is taken from the corpus file's folder if it is there, else the workspace."""
    if "://" in location:
        return public_location(location)
    return workspace.portable(folder / location) if (folder / location).exists() else location


def _carve_dev(corpus: Corpus) -> None:
    train = corpus.sentences["train"]
    chosen = choose_dev([clip for clip in corpus.clips.values() if clip.split == "train"])
    corpus.sentences["dev"] = [each for each in train if each.clip in chosen]
    corpus.sentences["train"] = [each for each in train if each.clip not in chosen]
    corpus.clips.update({name: corpus.clips[name]._replace(split="dev") for name in chosen})
