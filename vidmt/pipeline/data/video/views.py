"""One frame in each of the shapes that samplings ask for, made on demand and at most once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from av import VideoFrame

from vidmt.pipeline.data.video.pixels import Screen, centre_crop, resized
from vidmt.pipeline.data.video.sampling import Resize, Sampling


class Views(ABC):
    def __init__(self) -> None:
        self._made: dict[tuple[int | None, Resize | None], np.ndarray] = {}

    def get(self, sampling: Sampling) -> np.ndarray:
        key = sampling.crop, sampling.resize
        if key not in self._made:
            if sampling.resize:
                self._made[key] = resized(self._whole, sampling.resize)
            else:
                self._made[key] = self._crop(sampling.crop) if sampling.crop else self._whole
        return self._made[key]

    @cached_property
    def _whole(self) -> np.ndarray:
        return self._read()

    @abstractmethod
    def _read(self) -> np.ndarray: ...

    def _crop(self, size: int) -> np.ndarray:
        return centre_crop(self._whole, size)


class PictureViews(Views):
    def __init__(self, read: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self._reader = read

    def _read(self) -> np.ndarray:
        return self._reader()


class VideoViews(Views):
    def __init__(self, screen: Screen, frame: VideoFrame) -> None:
        super().__init__()
        self._screen, self._decoded = screen, frame

    @cached_property
    def _frame(self) -> VideoFrame:
        return self._screen.download(self._decoded)

    def _read(self) -> np.ndarray:
        return self._screen.show(self._frame)

    def _crop(self, size: int) -> np.ndarray:
        cropped = self._screen.crop_before_converting(self._frame, size)
        return super()._crop(size) if cropped is None else cropped
