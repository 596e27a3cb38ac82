"""Deciding when one part of a store ends and the next begins."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from vidmt.interrupts import deferred
from vidmt.progress import log
from vidmt.records import Features, Recipe
from vidmt.storage.store_writer import PartWriter, SealedPart

# A kill loses the open part, and every part costs files: these two set the balance.
PARTS_PER_CORPUS = 80
MIN_SECONDS_PER_PART = 20


class PartSeries:
    """Fills parts of at least `min_clips`, and hands each to `deliver` once it is sealed.

    The open part is delivered on leaving too, even after an error or an interrupt.
    """

    _arrays: list[str] | None  # of the open part
    label_names: list[str] | None = None  # known once the extractor has loaded

    def __init__(
        self, store: Path, recipe: Recipe, min_clips: int, deliver: Callable[[SealedPart], None]
    ) -> None:
        self._store, self._recipe = store, recipe
        self._min_clips, self._deliver = min_clips, deliver
        self._delivered = 0
        self._begin_part()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._part.intact:
            self._end_part()
        if kind and issubclass(kind, KeyboardInterrupt):
            log.warning(f"Saved the {self._recipe.feature} features of {self._delivered:,} clips.")

    def append(self, features: Features) -> None:
        arrays = list(features.arrays())
        if self._arrays not in (None, arrays):
            self._end_part()  # all clips of a part have the same arrays
        self._arrays = arrays
        self._part.append(features)

    def end_clip(self, clip: str, digest: str | None) -> None:
        self._part.end_clip(clip, digest)
        old_enough = time.monotonic() - self._began >= MIN_SECONDS_PER_PART
        if old_enough and len(self._part.clips) >= self._min_clips:
            self._end_part()

    def abandon_clip(self) -> None:
        self._part.abandon_clip()

    def _end_part(self) -> None:
        with deferred():
            part = self._part
            self._begin_part()
            if part.clips:
                self._deliver(part.seal(self.label_names))
                self._delivered += len(part.clips)

    def _begin_part(self) -> None:
        self._part = PartWriter(self._store, self._recipe)
        self._arrays, self._began = None, time.monotonic()
