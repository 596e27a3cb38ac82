"""Moving frames to a device and features back, without making the models wait."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Transfer:
    """On a CPU, nothing needs to move."""

    gpu: int | None = None

    def allocate(self, size: int) -> Any:
        """Memory for a decoder's frames."""
        return np.empty(size, np.uint8)

    def upload(self, arrays: list[np.ndarray]) -> Tensor:
        """The caller keeps the arrays until a later download has arrived."""
        tensors = [torch.from_numpy(array) for array in arrays]
        return torch.cat(tensors) if len(tensors) > 1 else tensors[0]

    def download(self, outputs: dict[str, Tensor]) -> Callable[[], dict[str, np.ndarray]]:
        """Starts the copy, and gives a function that waits for it."""
        return lambda: {name: output.numpy() for name, output in outputs.items()}


class CudaTransfer(Transfer):
    """Frames arrive in pinned memory, and a stream of their own copies them while models run."""

    def __init__(self, device: torch.device) -> None:
        self.gpu = torch.cuda.current_device() if device.index is None else device.index
        self._stream = torch.cuda.Stream(self.gpu)

    def allocate(self, size: int) -> Any:
        with torch.cuda.device(self.gpu):  # else pinning memory takes room on the first GPU
            return torch.empty(size, dtype=torch.uint8, pin_memory=True).numpy()

    def upload(self, arrays: list[np.ndarray]) -> Tensor:
        counts, models = [len(array) for array in arrays], torch.cuda.current_stream(self.gpu)
        with torch.cuda.stream(self._stream):
            shape = (sum(counts), *arrays[0].shape[1:])
            frames = torch.empty(shape, dtype=torch.uint8, device=self._stream.device)
            for part, array in zip(frames.split(counts), arrays, strict=True):
                part.copy_(torch.from_numpy(array), non_blocking=True)
        models.wait_stream(self._stream)
        frames.record_stream(models)
        return frames

    def download(self, outputs: dict[str, Tensor]) -> Callable[[], dict[str, np.ndarray]]:
        arrays = super().download(
            {name: output.to("cpu", non_blocking=True) for name, output in outputs.items()}
        )
        arrived = torch.cuda.Event(blocking=True)  # sleeps, and so leaves a core to the decoders
        arrived.record(torch.cuda.current_stream(self.gpu))

        def wait() -> dict[str, np.ndarray]:
            arrived.synchronize()
            return arrays()

        return wait
