"""One pass over a clip that serves every sampling at once."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from vidmt.pipeline.video.local_copy import local_copy
from vidmt.pipeline.video.pixels import Screen, centre_crop
from vidmt.pipeline.video.sampling import Sampler, Sampling
from vidmt.pipeline.video.timeline import frames_on_screen
from vidmt.records import Segment

# A long video leaves the worker in pieces, so that memory does not grow with its length.
PIECE_SAMPLES = 12
PIECE_BYTES = 2**25


class Samples(NamedTuple):
    times: np.ndarray  # [samples]
    pixels: np.ndarray  # uint8 [samples, frames, height, width, 3]


Piece = dict[Sampling, Samples]
Sample = tuple[Sampling, float, list[np.ndarray]]


class _Views(dict[int | None, np.ndarray]):
    """One frame, converted and cropped on demand and at most once."""

    def __init__(self, screen: Screen, frame: VideoFrame) -> None:
        self._screen, self._frame = screen, frame

    def __missing__(self, crop: int | None) -> np.ndarray:
        self[crop] = centre_crop(self[None], crop) if crop else self._screen.show(self._frame)
        return self[crop]


def decode(
    segment: Segment, samplings: Iterable[Sampling], gpu: int | None = None, fast: bool = False
) -> Iterator[Piece]:
    """`gpu` is a CUDA device whose decoder may be used, and `fast` permits inexact shortcuts."""
    waiting: dict[Sampling, list[tuple[float, list[np.ndarray]]]] = {}
    size = 0
    with local_copy(segment.path) as file:
        for sampling, time, frames in _samples(segment._replace(path=file), set(samplings)):
            if len(waiting.get(sampling, ())) == PIECE_SAMPLES or size >= PIECE_BYTES:
                yield _stack(waiting)
                waiting, size = {}, 0
            waiting.setdefault(sampling, []).append((time, frames))
            size += len(frames) * frames[0].nbytes
    yield _stack(waiting)


def _samples(segment: Segment, samplings: set[Sampling]) -> Iterator[Sample]:
    def wanted(start: float, end: float) -> bool:
        last = segment.end is not None and start < segment.end - segment.start <= end
        return last or any(sampling.looks_between(start, end) for sampling in samplings)

    samplers = {sampling: Sampler[np.ndarray](sampling) for sampling in samplings}
    screen = None
    for stream, frame, until in frames_on_screen(segment, wanted):
        screen = screen or Screen(stream, frame)
        views = _Views(screen, frame)
        for sampling, sampler in samplers.items():
            for time, frames in sampler.feed(partial(views.__getitem__, sampling.crop), until):
                yield sampling, time, frames
    for sampling, sampler in samplers.items():
        for time, frames in sampler.finish(partial(views.__getitem__, sampling.crop), until):
            yield sampling, time, frames


def _stack(waiting: dict[Sampling, list[tuple[float, list[np.ndarray]]]]) -> Piece:
    return {
        sampling: Samples(*(np.array(column) for column in zip(*samples, strict=True)))
        for sampling, samples in waiting.items()
    }
