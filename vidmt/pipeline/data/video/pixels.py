"""A decoded frame as a viewer sees it: RGB, upright, with square pixels."""

import re
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple, cast

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import Colorspace, VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from vidmt.pipeline.data.video.colour import RGB, ColourSpace, converter, refuse_plain_dolby_vision
from vidmt.pipeline.data.video.container import check_size
from vidmt.pipeline.data.video.sampling import Resize

RESIZE_BEFORE_CROP = 256 / 224
MIN_SHRINK = 2  # below this, shrinking before converting colour saves little
PLANAR_YUV = re.compile(r"yuvj?4\d\dp(\d+le)?")
# NVDEC interleaves the chroma planes, and the scaler would interpolate those differently.
PLANAR_FORMATS = {"nv12": "yuv420p", "p010le": "yuv420p10le"}

cv2.setNumThreads(1)  # clips are decoded side by side instead


class Window(NamedTuple):
    """A part of a frame that has been resized. Each pair is rows and then columns."""

    resized: tuple[int, int]
    corner: tuple[int, int]
    shape: tuple[int, int]

    def of(self, plane: np.ndarray, shape: tuple[int, int] | None = None) -> np.ndarray:
        """Samples it bilinearly from a plane of any resolution, to its own shape by default."""
        shape = shape or self.shape
        scale = np.divide(plane.shape[:2], self.resized)
        step_y, step_x = steps = scale * self.shape / shape
        top, left = scale * self.corner + steps / 2 - 0.5
        matrix = np.array([[step_x, 0, left], [0, step_y, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, shape[::-1], None, flags, cv2.BORDER_REPLICATE)


class Screen:
    """Takes its shape from the first frame, and keeps it if the stream's resolution changes."""

    def __init__(
        self,
        stream: VideoStream,
        first: VideoFrame,
        fast: bool,
        rotated_like: VideoFrame | None = None,
    ) -> None:
        refuse_plain_dolby_vision(stream, first)
        self._fast = fast
        self._shape = first.height, round(first.width * (stream.sample_aspect_ratio or 1))
        check_size(*self._shape[::-1])
        # One for each use, because a reformatter sets itself up again when its job changes.
        self._reformatters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)
        self._transposed, self._x_step, self._y_step = False, 1, 1
        if (matrix := (rotated_like or first).side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            self._transposed = abs(b) > abs(a)
            across, down = (c, b) if self._transposed else (a, d)
            self._x_step, self._y_step = -1 if across < 0 else 1, -1 if down < 0 else 1

    @property
    def geometry(self) -> Hashable:
        """Screens that agree in this show a frame alike."""
        return self._shape, self._transposed, self._x_step, self._y_step

    def download(self, frame: VideoFrame) -> VideoFrame:
        """The frame as a software decoder would have given it."""
        if frame.format.name != "cuda":
            return frame
        assert frame.sw_format is not None
        return self._reformat("download", frame, PLANAR_FORMATS[frame.sw_format.name])

    def show(self, frame: VideoFrame) -> np.ndarray:
        """uint8 [height, width, 3]."""
        if not ColourSpace.of(frame).suits_scaler:
            return self._convert(frame, Window(self._shape, (0, 0), self._shape))
        return self._upright(self._reformat("show", frame, "rgb24", self._shape).to_ndarray())

    def crop_before_converting(self, frame: VideoFrame, size: int) -> np.ndarray | None:
        """Nearly `centre_crop(show(frame))`, for less; None where the exact pixels are due."""
        if not ColourSpace.of(frame).suits_scaler:
            return self._convert(frame, self._centre(size))
        large = min(self._shape) >= MIN_SHRINK * size * RESIZE_BEFORE_CROP
        if not (self._fast and large and size % 2 == 0 and frame.format.name == "yuv420p"):
            return None
        window, small = self._centre(size), VideoFrame(size, size, "yuv422p")
        small.colorspace, small.color_range = frame.colorspace, frame.color_range
        for plane, target in zip(planes_of(frame), planes_of(small), strict=True):
            target[:] = window.of(plane, target.shape)
        return self._upright(self._reformat("crop", small, "rgb24").to_ndarray())

    def _centre(self, size: int) -> Window:
        """What `centre_crop` takes, in the frame as it is stored."""
        window = _centre_window(self._shape, size)
        steps = (self._x_step, self._y_step) if self._transposed else (self._y_step, self._x_step)
        top, left = (
            margin if step > 0 else side - size - margin
            for side, margin, step in zip(window.resized, window.corner, steps, strict=True)
        )
        return window._replace(corner=(top, left))

    def _convert(self, frame: VideoFrame, window: Window) -> np.ndarray:
        space = ColourSpace.of(frame)
        if space.matrix == RGB:
            coded, bits = window.of(self._reformat("deepen", frame, "rgb48le").to_ndarray()), 16
        else:
            if not PLANAR_YUV.fullmatch(frame.format.name):
                frame = self._reformat("deepen", frame, "yuv444p16le")
                space = space._replace(full_range=ColourSpace.of(frame).full_range)
            planes = [window.of(plane) for plane in planes_of(frame)]
            coded = cv2.merge(planes).astype(np.uint16, copy=False)
            bits = frame.format.components[0].bits
        return self._upright(converter(space, bits)(coded))

    def _reformat(
        self, use: str, frame: VideoFrame, format: str, shape: tuple[int, int] | None = None
    ) -> VideoFrame:
        height, width = shape or (frame.height, frame.width)
        # The scaler refuses the rarer matrices even from YUV to YUV, where it does not use them.
        matrix = None if ColourSpace.of(frame).suits_scaler else Colorspace.ITU709
        result = self._reformatters[use].reformat(
            frame, width, height, format, matrix, matrix, interpolation="BICUBIC", threads=1
        )
        if matrix is not None:
            result.colorspace = frame.colorspace
        return result

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        if self._transposed:
            pixels = cv2.transpose(pixels)
        flip = {(-1, 1): 0, (1, -1): 1, (-1, -1): -1}.get((self._y_step, self._x_step))
        return pixels if flip is None else cv2.flip(pixels, flip)


def centre_crop(pixels: np.ndarray, size: int) -> np.ndarray:
    """Resize the short side as 256 is to 224, bilinearly, and take the centre."""
    (height, width), (top, left), _ = _centre_window(pixels.shape[:2], size)
    # A view would keep the whole resized frame in memory.
    return cv2.resize(pixels, (width, height))[top : top + size, left : left + size].copy()


def resized(pixels: np.ndarray, resize: Resize) -> np.ndarray:
    """The long side is rounded down, as transformers rounds it."""
    shape = pixels.shape[:2]
    height, width = (side * resize.short_side // min(shape) for side in shape)
    return np.asarray(Image.fromarray(pixels).resize((width, height), resize.resample))


def _centre_window(shape: tuple[int, int], size: int) -> Window:
    short = round(size * RESIZE_BEFORE_CROP)
    height, width = (side * short // min(shape) for side in shape)
    corner = round((height - size) / 2), round((width - size) / 2)
    return Window((height, width), corner, (size, size))


def planes_of(frame: VideoFrame) -> list[np.ndarray]:
    """Views of a planar frame's memory."""
    dtype = np.dtype(np.uint8 if frame.format.components[0].bits == 8 else "<u2")
    return [
        np.frombuffer(cast(memoryview, each), dtype).reshape(each.height, -1)[:, : each.width]
        for each in frame.planes
    ]
