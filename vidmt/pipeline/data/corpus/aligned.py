"""Corpora as text files whose lines correspond."""

import re
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.rows import Row, Where
from vidmt.pipeline.data.corpus.times import parse_seconds
from vidmt.pipeline.data.video.suffixes import media_stem
from vidmt.records import short_hash
from vidmt.redaction import public_url
from vidmt.text_files import read_aligned_lines

MAX_NAME_BYTES = 160  # with its times, an id must still serve as a file's name
TIMES_WITHOUT_TABS = re.compile(r"[,;| ]\"?\d+:\d\d[\d:.,]*\"?[,;| ]+\"?\d+:\d\d")


class AlignedPaths(NamedTuple):
    clips: Path
    source: Path
    references: list[Path]
    contrast: Path | None

    @property
    def files(self) -> list[Path]:
        return [self.clips, self.source, *self.references, *filter(None, [self.contrast])]


def read_aligned(paths: AlignedPaths) -> Iterator[Row]:
    """Where there are several references, a sentence needs only one of them."""
    for line, (entry, source, *texts) in enumerate(read_aligned_lines(*paths.files), start=1):
        if not (entry or source or any(texts)):
            continue
        place, contrast = f"line {line}", texts.pop() if paths.contrast else None
        if contrast == "":
            raise VidmtError(f"{paths.contrast}, {place}: the contrastive translation is empty")
        target, *others = [*filter(None, texts)] or [""]
        clip, location, start, end = _parse_entry(entry, Where(paths.clips, place))
        yield Row(place, clip, [source], [target], location, start, end, others, contrast)


def _parse_entry(entry: str, where: Where) -> tuple[str, str | None, float | None, float | None]:
    """An id, a file name, or a path with a start and an end; cells after those are not read."""
    cells = [cell.strip('" ') for cell in entry.split("\t")]
    if len(cells) == 1 and not TIMES_WITHOUT_TABS.search(entry):
        # VATEX's sentence ids, "<clip>&<0-4>", name their clip too.
        name, _, number = entry.rpartition("&")
        return name if name and number.isdigit() else entry, None, None, None
    if len(cells) < 3 or not cells[0]:
        raise VidmtError(
            f"{where}: expected an id, a file name, or a path, start and end separated by tabs"
        )
    start, end = parse_seconds(cells[1], "start", where), parse_seconds(cells[2], "end", where)
    return f"{_video_name(cells[0])}_{start:.3f}-{end:.3f}", cells[0], start, end


def _video_name(path: str) -> str:
    """The folders are part of it, since two series may each have a `01.mkv`."""
    if "://" in path:
        return short_hash(public_url(path))
    name = normpath(path.rpartition(".")[0] if media_stem(path) else path).lstrip("./")
    return name.replace("/", "_").encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
