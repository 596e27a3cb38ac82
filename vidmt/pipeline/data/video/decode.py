"""One pass over a clip that serves every sampling at once."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from av import VideoFrame

from vidmt.pipeline.data.video.container import clip_errors
from vidmt.pipeline.data.video.local_copy import local_copy
from vidmt.pipeline.data.video.nvdec import GpuDecoder, nvdec
from vidmt.pipeline.data.video.pixels import Screen, centre_crop
from vidmt.pipeline.data.video.sampling import Sample, Sampler, Sampling
from vidmt.pipeline.data.video.timeline import frames_on_screen
from vidmt.records import Segment

# A long video leaves the worker in pieces, so that memory does not grow with its length.
PIECE_SAMPLES = 12
PIECE_BYTES = 2**25


class Samples(NamedTuple):
    times: np.ndarray  # [samples]
    pixels: np.ndarray  # uint8 [samples, frames, height, width, 3]


Piece = dict[Sampling, Samples]


class _Views(dict[int | None, np.ndarray]):
    """One frame, converted and cropped on demand and at most once."""

    def __init__(self, screen: Screen, frame: VideoFrame) -> None:
        self._screen, self._frame = screen, frame

    def __missing__(self, crop: int | None) -> np.ndarray:
        frame = self._frame = self._screen.download(self._frame)
        if crop is None:
            pixels = self._screen.show(frame)
        elif (cropped := self._screen.crop_before_converting(frame, crop)) is not None:
            pixels = cropped
        else:
            pixels = centre_crop(self[None], crop)
        self[crop] = pixels
        return pixels


def decode(
    segment: Segment, samplings: Iterable[Sampling], gpu: int | None = None, fast: bool = False
) -> Iterator[Piece]:
    """`gpu` is a CUDA device whose decoder may be used, and `fast` permits inexact shortcuts.

    Whatever goes wrong is raised as a `ClipError`.
    """
    waiting: dict[Sampling, list[tuple[float, list[np.ndarray]]]] = {}
    size = 0
    sampled, distinct = partial(_samples, fast=fast), [*dict.fromkeys(samplings)]
    with clip_errors(), local_copy(segment.path) as file:
        segment = segment._replace(path=file)
        if gpu is None:
            samples = sampled(segment, distinct, None)
        else:
            samples = nvdec(gpu).samples(sampled, segment, distinct)
        for sampling, time, frames in samples:
            if len(waiting.get(sampling, ())) == PIECE_SAMPLES or size >= PIECE_BYTES:
                yield _stack(waiting)
                waiting, size = {}, 0
            waiting.setdefault(sampling, []).append((time, frames))
            size += len(frames) * frames[0].nbytes
        yield _stack(waiting)


def _samples(
    segment: Segment, samplings: list[Sampling], gpu: GpuDecoder | None, fast: bool
) -> Iterator[Sample]:
    def wanted(start: float, end: float) -> bool:
        last = segment.end is not None and start < segment.end - segment.start <= end
        return last or any(sampling.looks_between(start, end) for sampling in samplings)

    samplers = {sampling: Sampler[np.ndarray](sampling) for sampling in samplings}
    screen = None
    for stream, frame, until in frames_on_screen(segment, wanted, gpu.context if gpu else None):
        screen = screen or Screen(stream, frame, fast, gpu.first_frame if gpu else None)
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
