"""The samples of clips: of a video's segments in one pass over it, and of pictures."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from math import inf
from typing import NamedTuple

import cv2
import numpy as np

from vidmt.pipeline.data.video.container import clip_errors
from vidmt.pipeline.data.video.nvdec import GpuDecoder
from vidmt.pipeline.data.video.pictures import frame_files, naming, read_picture
from vidmt.pipeline.data.video.pixels import Screen
from vidmt.pipeline.data.video.probe import seconds_of
from vidmt.pipeline.data.video.sampling import TOLERANCE, Sample, Sampler, Sampling
from vidmt.pipeline.data.video.timeline import frames_on_screen
from vidmt.pipeline.data.video.views import PictureViews, VideoViews, Views
from vidmt.records import Segment

SECONDS_PER_FRAME = 1.0  # of a picture, and in a folder whose clip has no times


class Request(NamedTuple):
    """A clip, and the distinct ways in which it is sampled."""

    segment: Segment
    samplings: list[Sampling]


class _Samplers:
    """All samplings of a clip that lasts `length` seconds."""

    def __init__(self, samplings: list[Sampling], length: float) -> None:
        self._all = [(each, Sampler[np.ndarray](each.over(length))) for each in samplings]

    def look_between(self, start: float, end: float) -> bool:
        return any(sampler.sampling.looks_between(start, end) for _, sampler in self._all)

    def feed(self, views: Views, until: float) -> Iterator[Sample]:
        for sampling, sampler in self._all:
            for time, frames in sampler.feed(partial(views.get, sampling), until):
                yield sampling, time, frames

    def finish(self, last: Views, length: float) -> Iterator[Sample]:
        for sampling, sampler in self._all:
            for time, frames in sampler.finish(partial(last.get, sampling), length):
                yield sampling, time, frames


class _Clip:
    """A segment within a pass. `start` and `end` are in seconds from the start of the pass."""

    screen: Screen  # chosen by its first frame

    def __init__(self, number: int, request: Request, origin: float, file_seconds: float) -> None:
        _, start, end = request.segment
        self.number, self.length = number, inf if end is None else end - start
        self.start, self.end = start - origin, start - origin + self.length
        self.samplers = _Samplers(request.samplings, min(self.length, file_seconds - start))

    def wants(self, shown: float, gone: float) -> bool:
        last = shown < self.end - TOLERANCE <= gone
        return last or self.samplers.look_between(shown - self.start, gone - self.start)


def video_samples(
    requests: Sequence[Request], gpu: GpuDecoder | None, fast: bool
) -> Iterator[tuple[int, Sample | None]]:
    """Each sample with its request's number; None says that a request has had all of its own.

    The segments are of one local file, in the order of their starts, and may overlap. One that
    starts after the video's end gets nothing, unless it is the first, which raises `ClipError`.
    """
    path, origin, _ = requests[0].segment
    end = max(inf if each.segment.end is None else each.segment.end for each in requests)
    counted = any(sampling.count for each in requests for sampling in each.samplings)
    file_seconds = seconds_of(path, end) if counted else inf
    clips = [_Clip(number, each, origin, file_seconds) for number, each in enumerate(requests)]
    starts = [clip.start for clip in clips]
    reached = [*accumulate((clip.end for clip in clips), max)]

    def wanted(shown: float, gone: float) -> bool:
        near = clips[bisect_right(reached, shown) : bisect_right(starts, gone)]
        return any(clip.wants(shown, gone) for clip in near)

    screens: dict[Hashable, Screen] = {}
    begun, under_way = 0, list[_Clip]()
    whole = Segment(path, origin, None if end == inf else end)
    for stream, frame, until in frames_on_screen(whole, wanted, gpu.context if gpu else None):
        while begun < len(clips) and (not begun or starts[begun] + TOLERANCE < until):
            screen = Screen(stream, frame, fast, gpu.first_frame if gpu else None)
            clips[begun].screen = screens.setdefault(screen.geometry, screen)
            under_way.append(clips[begun])
            begun += 1
        views = {clip.screen: VideoViews(clip.screen, frame) for clip in under_way}
        for clip in [*under_way]:
            ended = until >= clip.end - TOLERANCE
            seconds = clip.length if ended else until - clip.start
            for sample in clip.samplers.feed(views[clip.screen], seconds):
                yield clip.number, sample
            if ended:
                under_way.remove(clip)
                yield from _finish(clip, views[clip.screen], seconds)
    for clip in under_way:
        yield from _finish(clip, views[clip.screen], until - clip.start)


def _finish(clip: _Clip, last: Views, length: float) -> Iterator[tuple[int, Sample | None]]:
    for sample in clip.samplers.finish(last, length):
        yield clip.number, sample
    yield clip.number, None


def picture_samples(path: str, samplings: list[Sampling]) -> Iterator[Sample]:
    """One sample at any rate, as of a video that has one frame."""
    views = PictureViews(partial(read_picture, path))
    return _Samplers(samplings, SECONDS_PER_FRAME).finish(views, 0.0)


def folder_samples(segment: Segment, samplings: list[Sampling]) -> Iterator[Sample]:
    """Only the first frame and those that are sampled are read. All take the first's shape."""
    files = frame_files(segment.path)
    length = segment.end or SECONDS_PER_FRAME * len(files)
    samplers, (height, width, _) = _Samplers(samplings, length), _read_frame(files[0]).shape
    for number, file in enumerate(files, start=1):
        views = PictureViews(partial(_read_frame, file, (width, height)))
        yield from samplers.feed(views, length * number / len(files))
    yield from samplers.finish(views, length)


def _read_frame(file: str, size: tuple[int, int] | None = None) -> np.ndarray:
    with naming(file), clip_errors():
        pixels = read_picture(file)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) if size else pixels
