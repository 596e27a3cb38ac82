"""Deciding when one part of a store ends and the next begins."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from vidmt.records import Features, Recipe
from vidmt.storage.store_writer import PartWriter, SealedPart

# A kill loses the open part, and every part costs files: these two set the balance.
PARTS_PER_CORPUS = 80
LEAST_SECONDS_PER_PART = 20


class PartSeries:
    """Fills parts of at least `least_clips`, and hands each to `deliver` once it is sealed."""

    _arrays: list[str] | None  # of the open part

    def __init__(
        self, store: Path, recipe: Recipe, least_clips: int, deliver: Callable[[SealedPart], None]
    ) -> None:
        self._store, self._recipe = store, recipe
        self._least_clips, self._deliver = least_clips, deliver
        self._begin_part()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # After a failed or interrupted write, the part's arrays cannot be trusted.
        if not self._writing:
            self._end_part()

    def append(self, features: Features) -> None:
        arrays = list(features.arrays())
        if self._arrays not in (None, arrays):
            self._end_part()  # all clips of a part have the same arrays
        self._arrays, self._writing = arrays, True
        self._part.append(features)
        self._writing = False

    def end_clip(self, clip: str, digest: str | None) -> None:
        self._part.end_clip(clip, digest)
        old_enough = time.monotonic() - self._began >= LEAST_SECONDS_PER_PART
        if old_enough and len(self._part.clips) >= self._least_clips:
            self._end_part()

    def abandon_clip(self) -> None:
        self._part.abandon_clip()

    def _end_part(self) -> None:
        self._writing = True
        if self._part.clips:
            self._deliver(self._part.seal())
        self._begin_part()

    def _begin_part(self) -> None:
        self._part = PartWriter(self._store, self._recipe)
        self._arrays = None
        self._began, self._writing = time.monotonic(), False
