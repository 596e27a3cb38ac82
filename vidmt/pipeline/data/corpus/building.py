"""Checking the rows of every format, and making clips and named sentences of them."""

from collections.abc import Callable, Iterable
from itertools import repeat
from os.path import normpath
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.rows import Row, check_clip_id, check_length
from vidmt.pipeline.data.corpus.vatex import parse_clip_id
from vidmt.pipeline.data.network import is_url
from vidmt.records import SPLITS, Clip, Sentence

Locate = Callable[[str], str]  # from a path or URL as a file gives it to a clip's `location`


class CorpusBuilder:
    def __init__(self) -> None:
        self.clips: dict[str, Clip] = {}
        self.sentences: dict[str, list[Sentence]] = {split: [] for split in SPLITS}
        self.private_urls: dict[str, str] = {}
        self._untimed: dict[str, str] = {}  # the clip that takes each video whole

    def add_split(self, split: str, file: Path, rows: Iterable[Row], locate: Locate) -> None:
        """Sentences are gathered as columns, since there may be millions of them."""
        counts: dict[str, int] = {}
        places: list[str] = []
        clips: list[str] = []
        numbers: list[int] = []
        sources: list[str] = []
        targets: list[str] = []
        name = str(file)
        for row in rows:
            clip, count = row.clip, len(row.sources)
            if clip not in self.clips or row.location or row.start or row.end:
                self._add_clip(split, row, f"{name}, {row.place}", locate)
            before = counts.get(clip, 0)
            counts[clip] = before + count
            places += [row.place] * count
            clips += [clip] * count
            numbers += range(before, before + count)
            sources += row.sources
            targets += row.targets
        _check_sentences(file, places, sources, targets)
        ids = [f"{clip}&{number}" for clip, number in zip(clips, numbers, strict=True)]
        columns = zip(ids, clips, sources, targets if targets[0] else repeat(None), strict=False)
        # `Sentence._make` does the same at half the speed.
        self.sentences[split] = [*map(tuple.__new__, repeat(Sentence), columns)]

    def _add_clip(self, split: str, row: Row, where: str, locate: Locate) -> None:
        check_clip_id(row.clip, where)
        youtube_id, start, end = parse_clip_id(row.clip) or (None, None, None)
        if row.start is not None or row.end is not None:
            start, end = row.start, row.end
        if (start, end) != (None, None) and (start is None or end is None or end <= start):
            raise VidmtError(f"{where}: clip {row.clip} needs a start, and an end after its start")
        location = locate(row.location) if row.location else None
        clip = Clip(row.clip, split, start, end, location, youtube_id)
        known = self.clips.setdefault(clip.id, clip)
        if known is not clip and known[2:] != clip[2:]:
            raise VidmtError(f"{where}: clip {clip.id} was given another video or time before")
        if not (row.location and location):
            return
        if row.location != location and is_url(row.location):
            self.private_urls[clip.id] = row.location
        other = self._untimed.setdefault(normpath(location), clip.id) if end is None else clip.id
        if other != clip.id:
            raise VidmtError(
                f"{where}: the clips {other} and {clip.id} have no times, so each would be all of "
                f"{location}. Give them 'start' and 'end' columns (corpus.columns takes other "
                "names), or one id if they are one clip"
            )


def _check_sentences(file: Path, places: list[str], sources: list[str], targets: list[str]) -> None:
    if not sources:
        raise VidmtError(f"{file}: holds no sentences")
    if not all(sources):
        raise VidmtError(f"{file}, {places[sources.index('')]}: the source sentence is empty")
    if any(targets) and not all(targets):
        place = places[targets.index("")]
        raise VidmtError(f"{file}, {place}: the translation is empty, though others are given")
    for texts in (sources, targets):
        longest = max(texts, key=len)
        check_length(longest, f"{file}, {places[texts.index(longest)]}")
