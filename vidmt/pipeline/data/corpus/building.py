"""Checking the rows of every format, and making clips and named sentences of them."""

from collections.abc import Iterable
from itertools import repeat
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.locations import Locator
from vidmt.pipeline.data.corpus.rows import Place, Row, Where, check_clip_id, check_length
from vidmt.pipeline.data.corpus.vatex import parse_clip_id
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.records import SPLITS, Clip, Sentence


class Origin(NamedTuple):
    """The folder from which a split's paths start, and the files that messages name."""

    folder: Path
    clips: Path
    sources: Path
    targets: Path


class CorpusBuilder:
    def __init__(self, locator: Locator) -> None:
        self.clips: dict[str, Clip] = {}  # a clip's `split` is the first that names it
        self.sentences: dict[str, list[Sentence]] = {split: [] for split in SPLITS}
        self.private_urls: dict[str, str] = {}
        self.videos: dict[str, str] = {}  # by clip, where the corpus says which it is cut from
        self._locator = locator
        self._untimed: dict[tuple[str, str], str] = {}  # the clip of a split that is a whole video

    def add_split(self, split: str, origin: Origin, rows: Iterable[Row]) -> None:
        """Sentences are gathered as columns, since there may be millions of them."""
        counts: dict[str, int] = {}
        places: list[Place] = []
        clips: list[str] = []
        numbers: list[int] = []
        sources: list[str] = []
        targets: list[str] = []
        with_more: dict[int, Row] = {}
        for row in rows:
            clip, count = row.clip, len(row.sources)
            before = counts.get(clip, 0)
            if not before or row.location or row.start or row.end:
                self._add_clip(split, row, Where(origin.clips, row.place), origin.folder)
            if row.other_targets or row.contrast:
                with_more[len(sources)] = row
            counts[clip] = before + count
            places += [row.place] * count
            clips += [clip] * count
            numbers += range(before, before + count)
            sources += row.sources
            targets += row.targets
        _check_sentences(origin, places, clips, sources, targets)
        ids = [f"{clip}&{number}" for clip, number in zip(clips, numbers, strict=True)]
        first = targets if targets[0] else repeat(None)
        columns = zip(ids, clips, sources, first, repeat(()), repeat(None), strict=False)
        # `Sentence._make` does the same at half the speed.
        self.sentences[split] = sentences = [*map(tuple.__new__, repeat(Sentence), columns)]
        for at, row in with_more.items():
            for text in (*row.other_targets, row.contrast or ""):
                check_length(text, Where(origin.sources, row.place))
            others = tuple(row.other_targets)
            sentences[at] = sentences[at]._replace(other_targets=others, contrast=row.contrast)

    def _add_clip(self, split: str, row: Row, where: Where, folder: Path) -> None:
        if row.clip in self.clips and not (row.location or row.start or row.end):
            self._share_clip(self.clips[row.clip], where, folder)
            return
        check_clip_id(row.clip, where)
        youtube_id, start, end = parse_clip_id(row.clip) or (None, None, None)
        if row.start is not None or row.end is not None:
            start, end = row.start, row.end
        if (start, end) != (None, None) and (start is None or end is None or end <= start):
            raise VidmtError(f"{where}: clip {row.clip} needs a start, and an end after its start")
        if row.location:
            location: str | None = self._locator.locate(folder, row.location)
        else:  # with times, a file of the clip's name may be the clip or the whole video
            location = self._locator.named_by(folder, row.clip) if end is None else None
        clip = Clip(row.clip, split, start, end, location, youtube_id)
        known = self.clips.setdefault(clip.id, clip)
        if known is not clip and known[2:] != clip[2:]:
            raise VidmtError(f"{where}: clip {clip.id} was given another video or time before")
        if row.video:
            self.videos[clip.id] = row.video
        if not (row.location and location):
            return
        if row.location != location and is_url(row.location):
            self.private_urls[clip.id] = row.location
        if end is None and not is_picture(location):
            self._check_whole_video(clip, location, where)

    def _share_clip(self, known: Clip, where: Where, folder: Path) -> None:
        """Another split names the clip too, and may have its file beside it."""
        found = self._locator.named_by(folder, known.id) if known.end is None else None
        if found and not known.location:
            self.clips[known.id] = known._replace(location=found)
        elif found and known.location and not self._locator.are_copies(found, known.location):
            raise VidmtError(
                f"{where}: {known.split} has a clip {known.id} too, but {known.location} and "
                f"{found} differ; put a folder's name before each id to tell them apart"
            )

    def _check_whole_video(self, clip: Clip, location: str, where: Where) -> None:
        other = self._untimed.setdefault((clip.split, normpath(location)), clip.id)
        if other != clip.id:
            raise VidmtError(
                f"{where}: the clips {other} and {clip.id} have no times, so each would be all of "
                f"{location}. Give them 'start' and 'end' columns (corpus.columns takes other "
                "names), or one id if they are one clip"
            )


def _check_sentences(
    origin: Origin, places: list[Place], clips: list[str], sources: list[str], targets: list[str]
) -> None:
    def empty(file: Path, texts: list[str], problem: str) -> VidmtError:
        at, more = texts.index(""), texts.count("") - 1
        rest = f", and {more:,} more after it" if more else ""
        return VidmtError(f"{file}, {places[at]}: {problem} (clip {clips[at]}{rest})")

    if not sources:
        raise VidmtError(f"{origin.sources}: holds no sentences")
    if not all(sources):
        raise empty(origin.sources, sources, "the source sentence is empty")
    if any(targets) and not all(targets):
        raise empty(origin.targets, targets, "the translation is empty, though others are given")
    for file, texts in ((origin.sources, sources), (origin.targets, targets)):
        longest = max(texts, key=len)
        check_length(longest, Where(file, places[texts.index(longest)]))
