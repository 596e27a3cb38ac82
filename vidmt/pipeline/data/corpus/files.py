"""From the settings to each split's files, and from those to the reader of their format."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from vidmt.config import AlignedFiles, CorpusSettings
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.aligned import AlignedPaths, read_aligned
from vidmt.pipeline.data.corpus.building import Origin
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.films import read_films
from vidmt.pipeline.data.corpus.json_files import parse_json, read_json
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.corpus.tables import read_json_lines, read_table
from vidmt.pipeline.data.network import TransferError, is_url, stream
from vidmt.pipeline.workspace import Workspace
from vidmt.records import short_hash
from vidmt.redaction import public_url, redact
from vidmt.storage.files import write_bytes

SplitFiles = Path | AlignedPaths  # a file, a folder of films, or files whose lines correspond

TABLE_READERS = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".csv": read_table,
    ".tsv": read_table,
    ".txt": read_table,
}


def split_files(workspace: Workspace, download: bool = True) -> dict[str, SplitFiles]:
    """The files of each split that the settings give. A URL is downloaded once."""

    def local(location: str) -> Path:
        return _local(workspace, location, download)

    def files_of(split: str, given: str | AlignedFiles) -> SplitFiles:
        if isinstance(given, str):
            return local(given)
        if given.contrast and not given.references:
            raise VidmtError(f"{settings.key(split)} has a contrast, so it needs a target too")
        contrast = local(given.contrast) if given.contrast else None
        references = [*map(local, given.references)]
        return AlignedPaths(local(given.clips), local(given.source), references, contrast)

    settings = workspace.config.corpus
    if not settings.splits:
        raise VidmtError(f"{workspace.root} has no corpus; set corpus.train in vidmt.toml")
    return {split: files_of(split, given) for split, given in settings.splits.items()}


class Readers:
    """What the readers share while one corpus is read."""

    def __init__(self, settings: CorpusSettings, files: dict[str, SplitFiles]) -> None:
        self.columns, self._files = Columns(settings), files
        self._parse_once = cache(parse_json)  # for a file that holds several splits
        self._notes: list[str] = []

    def warning(self) -> str | None:
        """What the files hold that was not read."""
        return "\n".join(filter(None, [*self._notes, self.columns.unread_warning()])) or None

    def open(self, split: str) -> tuple[Origin, Iterator[Row]]:
        files = self._files[split]
        if isinstance(files, AlignedPaths):
            targets = (files.references or [files.source])[0]
            return Origin(files.clips.parent, files.clips, files.source, targets), read_aligned(
                files
            )
        if files.is_dir():
            rows = read_films(files, self.columns.settings, self._notes.append)
            return Origin(files, files, files, files), rows
        origin = Origin(files.parent, files, files, files)
        suffix = PurePosixPath(files.name.lower().removesuffix(".gz")).suffix
        if suffix == ".json":
            parse = self._parse_once if [*self._files.values()].count(files) > 1 else parse_json
            return origin, read_json(files, parse(files), split, self.columns)
        if suffix in TABLE_READERS:
            return origin, TABLE_READERS[suffix](files, self.columns)
        if not files.exists():
            raise VidmtError(f"{files}: no such file or folder")
        raise VidmtError(
            f"{files}: a corpus file ends in one of .json, {', '.join(TABLE_READERS)}. Files whose "
            f"lines correspond are given as {self.columns.settings.key(split)} = "
            '{ clips = "...", source = "...", target = "..." }'
        )


def _local(workspace: Workspace, location: str, download: bool) -> Path:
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
    if download and not file.exists():
        try:
            write_bytes(file, b"".join(stream(location, workspace.config.videos)))
        except TransferError as error:
            raise VidmtError(f"could not download {error}") from None
    return file
