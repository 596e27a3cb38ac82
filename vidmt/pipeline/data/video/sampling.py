"""Which moments of a clip a recipe looks at. Nothing here decodes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from vidmt.records import Recipe

Picture = TypeVar("Picture")

TOLERANCE = 1e-6  # a frame that appears at the very moment of a sample is the one on screen


def centred_offsets(frames: int, interval: float) -> tuple[float, ...]:
    """The offsets of so many frames, `interval` seconds apart, about a sample's time."""
    return tuple((frame - (frames - 1) / 2) * interval for frame in range(frames))


MOTION_OFFSETS = centred_offsets(8, 8 / 30)


class Resize(NamedTuple):
    """Resizing by Pillow, as the image processors of transformers do it."""

    short_side: int
    resample: int  # one of Pillow's filters


@dataclass(frozen=True)
class Sampling:
    """Samples are taken `fps` times a second, or `count` times, evenly spaced over the clip."""

    fps: float | None
    offsets: tuple[float, ...] = (0.0,)  # of a sample's frames, in seconds from its time
    crop: int | None = None
    count: int | None = None
    resize: Resize | None = None  # in place of a crop

    @classmethod
    def of(cls, recipe: Recipe) -> "Sampling":
        if recipe.feature == "motion":
            # Cropped at once: eight whole frames a second would swamp the pipe from the worker.
            return cls(recipe.fps, MOTION_OFFSETS, recipe.size, recipe.frames)
        return cls(recipe.fps, count=recipe.frames)

    def over(self, length: float) -> "Sampling":
        """For a clip of so many seconds. A `count` has no times until it is given these."""
        return replace(self, fps=self.count / max(length, TOLERANCE)) if self.count else self

    def samples_in(self, length: float) -> int:
        """There is always one."""
        return self.count or max(1, self.samples_before(length))

    def time(self, sample: int) -> float:
        assert self.fps is not None
        return (sample + 0.5) / self.fps

    def samples_before(self, moment: float) -> int:
        assert self.fps is not None
        samples = max(0, math.ceil((moment - TOLERANCE) * self.fps - 0.5))
        return min(samples, self.count) if self.count else samples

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
        """Windows that reach past the end repeat the last frame."""
        for sample in range(self._given, self.sampling.samples_in(length)):
            frames = self._open.get(sample, [])
            frames += [last() for _ in self.sampling.offsets[len(frames) :]]
            yield self.sampling.time(sample), frames
