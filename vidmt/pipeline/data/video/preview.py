"""A clip made small for a browser: chosen frames as one picture, and a silent video.

Encoding again gives every format a form that browsers play, on the clock that its features use.
It also leaves behind the rest of a film, the sound, and tags such as where a phone was.
"""

import io
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from math import ceil, inf
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from av.video.stream import VideoStream

from vidmt.pipeline.data.video.container import clip_errors
from vidmt.pipeline.data.video.local_copy import local_copy
from vidmt.pipeline.data.video.pictures import frame_files, is_folder, read_picture
from vidmt.pipeline.data.video.pixels import Screen
from vidmt.pipeline.data.video.probe import seconds_of
from vidmt.pipeline.data.video.samples import SECONDS_PER_FRAME
from vidmt.pipeline.data.video.sampling import TOLERANCE, Sampling
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.pipeline.data.video.timeline import Wanted, frames_on_screen
from vidmt.records import Segment

# The longer side, in pixels.
VIDEO_SIDE, THUMBNAIL_SIDE, PICTURE_SIDE = 480, 160, 800
SHEET_COLUMNS = 16
JPEG_QUALITY = 75
PLAYBACK = Sampling(10.0)
MAX_SMOOTH_SECONDS = 120  # after these, the video holds only the chosen frames
X264 = {"preset": "veryfast", "crf": "30", "bf": "0", "g": "50", "threads": "1"}
MICROSECOND = Fraction(1, 10**6)
BT709 = 1  # FFmpeg's number for those primaries, that transfer and that matrix

Shown = tuple[Callable[[], np.ndarray], float]  # how to read a frame, and until when it shows


class Preview(NamedTuple):
    times: list[float]  # of the chosen frames; a picture has none
    sheet: bytes  # a JPEG of those frames, in rows of `SHEET_COLUMNS`
    video: bytes | None  # an MP4, unless the clip is a picture


def preview(segment: Segment, chosen: Sequence[float] | int) -> Preview:
    """`chosen` are rising times, or a number of evenly spaced frames. Raises `ClipError`."""
    with clip_errors():
        if is_picture(segment.path):
            return Preview([], _sheet([_shrunk(read_picture(segment.path), PICTURE_SIDE)]), None)
        if is_folder(segment.path):
            files = frame_files(segment.path)
            length = segment.end or SECONDS_PER_FRAME * len(files)
            times = _spaced(chosen, length) if isinstance(chosen, int) else [*chosen]
            return _record(_of_folder(files, length), times)
        with local_copy(segment.path) as file:
            if isinstance(chosen, int):
                end = segment.end or inf
                chosen = _spaced(chosen, min(end, seconds_of(file, end)) - segment.start)
            frames = _of_video(segment._replace(path=file), partial(_is_wanted, chosen))
            return _record(frames, [*chosen])


def _spaced(count: int, length: float) -> list[float]:
    return [*map(Sampling(None, count=count).over(length).time, range(count))]


def _before(times: Sequence[float], moment: float) -> int:
    return bisect_left(times, moment - TOLERANCE)


def _is_wanted(times: Sequence[float], shown: float, gone: float) -> bool:
    plays = shown < MAX_SMOOTH_SECONDS and PLAYBACK.looks_between(shown, gone)
    return plays or _before(times, gone) > _before(times, shown)


def _of_folder(files: list[str], length: float) -> Iterator[Shown]:
    for number, file in enumerate(files, start=1):
        yield partial(read_picture, file), length * number / len(files)


def _of_video(segment: Segment, wanted: Wanted) -> Iterator[Shown]:
    screen = None
    for stream, frame, until in frames_on_screen(segment, wanted):
        screen = screen or _SmallScreen(stream, frame)
        yield partial(screen.show, frame), until


class _SmallScreen(Screen):
    """Shrinks frames as it converts them, which costs a fraction of doing so afterwards."""

    def __init__(self, stream: VideoStream, first: av.VideoFrame) -> None:
        super().__init__(stream, first, fast=True)
        self._shape = _fitted(self._shape, VIDEO_SIDE)


def _record(frames: Iterator[Shown], times: list[float]) -> Preview:
    """Frames keep their times, so a player that seeks to a chosen time shows that very frame."""
    thumbnails: list[np.ndarray] = []
    video, shown = _Video(), 0.0
    for read, until in frames:
        if _is_wanted(times, shown, until):
            pixels = video.add(read(), shown)
            if count := _before(times, until) - len(thumbnails):
                thumbnails += [_shrunk(pixels, THUMBNAIL_SIDE)] * count
        shown = until
    last = video.add(read(), shown)
    thumbnails += [_shrunk(last, THUMBNAIL_SIDE)] * (len(times) - len(thumbnails))
    return Preview(times, _sheet(thumbnails), video.finish())


class _Video:
    """H.264 in memory. It takes its shape from its first frame."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._container = av.open(self._file, "w", format="mp4")
        self._stream = self._container.add_stream("libx264", round(PLAYBACK.fps or 0), X264)
        codec = self._stream.codec_context
        codec.time_base = MICROSECOND
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        self._latest = -1

    def add(self, pixels: np.ndarray, time: float) -> np.ndarray:
        """Gives the frame in the video's shape."""
        if self._latest < 0:
            self._stream.height, self._stream.width = _fitted(pixels.shape[:2], VIDEO_SIDE)
        pixels = _resized(pixels, self._stream.height, self._stream.width)
        frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts = self._latest = max(self._latest + 1, round(time / MICROSECOND))
        frame.time_base = MICROSECOND
        self._container.mux(self._stream.encode(frame))
        return pixels

    def finish(self) -> bytes:
        self._container.mux(self._stream.encode())
        self._container.close()
        return self._file.getvalue()


def _fitted(shape: tuple[int, int], longest: int) -> tuple[int, int]:
    """H.264 needs even sides."""
    height, width = (2 * ceil(side * min(longest, max(shape)) / max(shape) / 2) for side in shape)
    return height, width


def _shrunk(pixels: np.ndarray, longest: int) -> np.ndarray:
    return _resized(pixels, *_fitted(pixels.shape[:2], longest))


def _resized(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _sheet(frames: list[np.ndarray]) -> bytes:
    columns = min(len(frames), SHEET_COLUMNS)
    frames = frames + frames[-1:] * (-len(frames) % columns)
    rows = [np.hstack(frames[first : first + columns]) for first in range(0, len(frames), columns)]
    options = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY]
    return cv2.imencode(".jpg", np.vstack(rows)[..., ::-1], options)[1].tobytes()
