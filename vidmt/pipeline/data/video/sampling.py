"""Which moments of a clip a recipe looks at. Nothing here decodes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from vidmt.records import Recipe

Picture = TypeVar("Picture")

MOTION_OFFSETS = tuple((frame - 3.5) * 8 / 30 for frame in range(8))
TOLERANCE = 1e-6  # a frame that appears at the very moment of a sample is the one on screen


@dataclass(frozen=True)
class Sampling:
    fps: float
    offsets: tuple[float, ...] = (0.0,)  # of a sample's frames, in seconds from its time
    crop: int | None = None

    @classmethod
    def of(cls, recipe: Recipe) -> "Sampling":
        assert recipe.fps is not None
        if recipe.feature == "motion":
            # Cropped at once: eight whole frames a second would swamp the pipe from the worker.
            return cls(recipe.fps, MOTION_OFFSETS, recipe.size)
        return cls(recipe.fps)

    def time(self, sample: int) -> float:
        return (sample + 0.5) / self.fps

    def samples_before(self, moment: float) -> int:
        return max(0, math.ceil((moment - TOLERANCE) * self.fps - 0.5))

    def looks_between(self, start: float, end: float) -> bool:
        # Moments before the clip's start fall on its first frame.
        return (start <= TOLERANCE < end) or any(
            self.samples_before(end - offset) > self.samples_before(start - offset)
            for offset in self.offsets
        )


Sample = tuple[Sampling, float, list[np.ndarray]]  # with its time and its frames


class Sampler(Generic[Picture]):
    """Fed a clip's frames in order, it gives each sample as soon as its frames have gone by."""

    def __init__(self, sampling: Sampling) -> None:
        self.sampling = sampling
        self._given = 0
        self._open: dict[int, list[Picture]] = {}

    def feed(
        self, picture: Callable[[], Picture], until: float
    ) -> Iterator[tuple[float, list[Picture]]]:
        """`picture` is on screen until then, and is called only if a sample needs it."""
        offsets = self.sampling.offsets
        for sample in range(self._given, self.sampling.samples_before(until - offsets[0])):
            frames, time = self._open.setdefault(sample, []), self.sampling.time(sample)
            while len(frames) < len(offsets) and sample < self.sampling.samples_before(
                until - offsets[len(frames)]
            ):
                frames.append(picture())
            if len(frames) == len(offsets):
                self._given += 1
                yield time, self._open.pop(sample)

    def finish(
        self, last: Callable[[], Picture], length: float
    ) -> Iterator[tuple[float, list[Picture]]]:
        """Windows that reach past the end repeat the last frame. There is always one sample."""
        for sample in range(self._given, max(1, self.sampling.samples_before(length))):
            frames = self._open.get(sample, [])
            frames += [last() for _ in self.sampling.offsets[len(frames) :]]
            yield self.sampling.time(sample), frames
