"""Refusing a training set that holds clips on which the model is then tuned or scored."""

from collections.abc import Iterable, Iterator
from math import inf

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.corpus import Corpus
from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.data.corpus.videos import by_source_video, source_video
from vidmt.pipeline.data.video.suffixes import media_stem
from vidmt.records import Clip

MAX_SHARED = 0.5  # of the shorter clip; neighbouring subtitles often overlap by a moment


def check_overlap(corpus: Corpus, settings: CorpusSettings, split: str | None = None) -> None:
    """Raise if train shares clips with `split`, or by default with any other split."""
    for name, shared in corpus.overlap.items():
        if shared and split in (name, None) and not settings.allow_overlap:
            raise VidmtError(
                f"{len(shared):,} of the {len(corpus.splits[name].clips):,} clips of {name} are "
                f"also in train, so its scores would be too high: {some(shared)}. Take them out "
                "of one split, or set corpus.allow_overlap = true"
            )


def find_overlap(clips: dict[str, Clip], splits: dict[str, Split]) -> dict[str, list[str]]:
    """For each split but train, its clips that are in train too.

    Two clips also count as one if they have different ids and show the same seconds of one video.
    """
    train = {clip: clips[clip] for clip in splits["train"].clips}
    file_names = {stem: clip for clip in train if (stem := media_stem(clip))}

    def same_file(clip: Clip) -> str | None:
        """`a` finds the file that `a.jpg` names."""
        if not clip.location and clip.id in file_names:
            return file_names[clip.id]
        bare = train.get(media_stem(clip.id) or "")
        return bare.id if bare and not bare.location else None

    def shared(held_out: list[str]) -> list[str]:
        others = [clips[clip] for clip in held_out if clip not in train]
        same_id = [clip for clip in held_out if clip in train]
        renamed = {clip.id: twin for clip in others if (twin := same_file(clip))}
        twins = renamed | dict(_same_seconds(others, train.values()))
        return [*same_id, *(f"{clip} (as {twin})" for clip, twin in twins.items())]

    return {name: shared(each.clips) for name, each in splits.items() if each and name != "train"}


def _same_seconds(held_out: list[Clip], train: Iterable[Clip]) -> Iterator[tuple[str, str]]:
    videos = by_source_video(held_out)
    trained = by_source_video(clip for clip in train if source_video(clip) in videos)
    for video, clips in trained.items():
        # A sweep in order of time, which keeps only the clips that have not ended yet.
        marked = [(*_seconds(c), c.id, True) for c in clips]
        marked += [(*_seconds(c), c.id, False) for c in videos[video]]
        playing: list[tuple[float, float, str, bool]] = []
        twins: dict[str, str] = {}
        for start, end, clip, in_train in sorted(marked):
            playing = [each for each in playing if each[1] > start]
            for began, ends, other, other_in_train in playing:
                common, shorter = min(end, ends) - start, min(end - start, ends - began)
                if in_train != other_in_train and (common == inf or common > MAX_SHARED * shorter):
                    twins.setdefault(*((other, clip) if in_train else (clip, other)))
            playing.append((start, end, clip, in_train))
        yield from twins.items()


def _seconds(clip: Clip) -> tuple[float, float]:
    return clip.start or 0.0, clip.end or inf
