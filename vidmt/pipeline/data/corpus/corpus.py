"""A corpus as the steps use it."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from vidmt.pipeline.data.corpus.split import Split
from vidmt.pipeline.data.video.suffixes import media_stem
from vidmt.records import Clip, Sentence


@dataclass(frozen=True)
class Corpus:
    clips: dict[str, Clip]
    splits: dict[str, Split]
    # A clip's `location` holds no password or token. Where the corpus gave one, the full URL is
    # here, by clip id, for downloading alone.
    private_urls: dict[str, str] = field(default_factory=dict, repr=False)
    # By split, its clips that train shows too. They are not looked for under `allow_overlap`.
    overlap: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @cached_property
    def sentences(self) -> dict[str, list[Sentence]]:
        """By split. This reads all splits, so a step takes only the one it needs from `splits`."""
        return {name: split.sentences for name, split in self.splits.items()}

    def ids_by_stem(self) -> dict[str, str]:
        """`{"test_0": "test_0.mp4"}`, for each id that is a file's name and alone has that stem."""
        stems = {clip: stem for clip in self.clips if (stem := media_stem(clip))}
        taken = Counter([*stems.values(), *self.clips])
        return {stem: clip for clip, stem in stems.items() if taken[stem] == 1}

    def limited(self, limit: int | None) -> "Corpus":
        """The first `limit` clips of each split."""
        if limit is None:
            return self
        splits = {name: split.only({*split.clips[:limit]}) for name, split in self.splits.items()}
        kept = {clip for split in splits.values() for clip in split.clips}
        clips = {name: clip for name, clip in self.clips.items() if name in kept}
        return Corpus(clips, splits, self.private_urls, self.overlap)
