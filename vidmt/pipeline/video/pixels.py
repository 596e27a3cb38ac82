"""A decoded frame as a viewer sees it: RGB, upright, with square pixels."""

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from vidmt.pipeline.video.container import check_size

RESIZE_BEFORE_CROP = 256 / 224


class Screen:
    """Takes its shape from the first frame, and keeps it if the stream's resolution changes."""

    def __init__(self, stream: VideoStream, first: VideoFrame) -> None:
        self._width = round(first.width * (stream.sample_aspect_ratio or 1))
        self._height = first.height
        check_size(self._width, self._height)
        self._reformatter = VideoReformatter()
        self._transposed, self._x_step, self._y_step = False, 1, 1
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            self._transposed = abs(b) > abs(a)
            across, down = (c, b) if self._transposed else (a, d)
            self._x_step, self._y_step = -1 if across < 0 else 1, -1 if down < 0 else 1

    def show(self, frame: VideoFrame) -> np.ndarray:
        """uint8 [height, width, 3]."""
        pixels = self._reformatter.reformat(
            frame, self._width, self._height, "rgb24", interpolation="BICUBIC", threads=1
        ).to_ndarray()
        if self._transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self._y_step, :: self._x_step]


def centre_crop(pixels: np.ndarray, size: int) -> np.ndarray:
    """Resize the short side as 256 is to 224, bilinearly, and take the centre."""
    import cv2  # only motion needs it, and it is slow to import

    short = round(size * RESIZE_BEFORE_CROP)
    height, width = (side * short // min(pixels.shape[:2]) for side in pixels.shape[:2])
    top, left = round((height - size) / 2), round((width - size) / 2)
    return cv2.resize(pixels, (width, height))[top : top + size, left : left + size]
