"""The layers of a convolutional network in the forms that are quickest on a GPU, in float16.

All of them also run on a CPU, where plain operations stand in for cuDNN's two fused calls.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from vidmt.models.kernels.plain import Geometry, PlainKernel

BLOCK_CHANNELS = 12  # of 2 x 2 pixels in three colours


class CudnnKernel(PlainKernel):
    def __call__(self, inputs: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        if self.relu and inputs.is_cuda:
            inputs, rest = self.prepare(inputs), (self.bias, *self.geometry)
            if residual is None:
                return torch.cudnn_convolution_relu(inputs, self.weight, *rest)
            residual = self.prepare(residual)
            return torch.cudnn_convolution_add_relu(inputs, self.weight, residual, 1, *rest)
        if self._is_pointwise():  # a matrix product adds its bias at no cost; a convolution cannot
            pixels = self.prepare(inputs).movedim(1, -1)
            outputs = nn.functional.linear(pixels, self.weight.flatten(1), self.bias)
            return self.finish(outputs.movedim(-1, 1), residual)
        return super().__call__(inputs, residual, overwrite)

    def _is_pointwise(self) -> bool:
        stride, padding, _, groups = self.geometry
        return {*self.weight.shape[2:], *stride, groups} == {1} and not any(padding)


class StemKernel(CudnnKernel):
    """A ResNet's first convolution, whose three channels are too few for tensor cores.

    Each 2 x 2 block of pixels becomes one pixel (space-to-depth), and a 3-D filter's frames are
    stacked as channels too. The 7 x 7 filter of stride 2 then is a 2-D 4 x 4 filter of stride 1,
    with the same results.
    """

    @staticmethod
    def suits(weight: Tensor, geometry: Geometry) -> bool:
        stride, padding, dilation, groups = geometry
        spatial = (weight.shape[1], *weight.shape[-2:], *stride[-2:], *padding[-2:])
        return spatial == (3, 7, 7, 2, 2, 3, 3) and {*stride[:-2], *dilation, groups} == {1}

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool) -> None:
        self.is_3d = weight.dim() == 5
        self.frames, self.time_padding = (
            (weight.shape[2], geometry.padding[0]) if self.is_3d else (1, 0)
        )
        weight = self._stack(nn.functional.pad(weight, (1, 0, 1, 0)), 0, 0, 0)
        super().__init__(weight, bias, Geometry([1, 1], [0, 0], [1, 1], 1), relu)

    def __call__(self, inputs: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        height, width = inputs.shape[-2:]
        if height % 2 or width % 2:
            inputs = nn.functional.pad(inputs, (0, width % 2, 0, height % 2))
        stacked = self._stack(inputs, 2, 1, self.time_padding)
        if not self.is_3d:
            return super().__call__(stacked, residual, overwrite)
        outputs = super().__call__(stacked, None if residual is None else _frames(residual), False)
        return _windows(outputs, len(inputs))

    def _stack(self, maps: Tensor, before: int, after: int, time_padding: int) -> Tensor:
        """[n, 3, (t,) 2h, 2w] to float16 [n * windows, channels, h, w], with zeros around h, w."""
        maps = maps if self.is_3d else maps[:, :, None]
        blocks = maps.unflatten(4, (-1, 2)).unflatten(3, (-1, 2)).permute(0, 3, 5, 2, 4, 6, 1)
        count, height, width, frames = blocks.shape[:4]
        # A window's channels are a run of one pixel's frames, extended to a multiple of 16. In the
        # filter, which is one window, the extension is zeros.
        spare = -self.frames * BLOCK_CHANNELS % 16
        length = (frames + 2 * time_padding) * BLOCK_CHANNELS + spare
        shape = (count, before + height + after, before + width + after, length)
        padded = maps.new_zeros(shape, dtype=torch.float16)
        inside = padded[:, before : before + height, before : before + width]
        inside = inside.narrow(3, time_padding * BLOCK_CHANNELS, frames * BLOCK_CHANNELS)
        inside.unflatten(3, blocks.shape[3:]).copy_(blocks)
        # As int64, the copy moves four channels at a time.
        size, step = (self.frames * BLOCK_CHANNELS + spare) // 4, BLOCK_CHANNELS // 4
        windows = padded.view(torch.int64).unfold(3, size, step).movedim(3, 1).contiguous()
        return windows.flatten(0, 1).view(torch.float16).movedim(-1, 1)


class MaxPool3d(nn.Module):
    """In float16, I3D's two kinds of pool avoid torch's 3-D kernel, which is slow on a GPU."""

    def __init__(self, pool: nn.MaxPool3d) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, maps: Tensor) -> Tensor:
        pool: Any = self.pool
        if maps.dtype == torch.float16 and not pool.ceil_mode and pool.dilation == 1:
            sizes = (pool.kernel_size, pool.stride, pool.padding)
            time, *space = zip(*(np.broadcast_to(each, 3).tolist() for each in sizes), strict=True)
            if time == (1, 1, 0):
                size, stride, padding = zip(*space, strict=True)
                pooled = nn.functional.max_pool2d(_frames(maps), size, stride, padding)
                return _windows(pooled, len(maps))
            if time == (2, 2, 0) and space == [(1, 1, 0)] * 2:
                return torch.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
        return pool(maps)


def _frames(maps: Tensor) -> Tensor:
    """[n, channels, t, h, w] to [n * t, channels, h, w], with no copy if channels come last."""
    return maps.movedim(1, -1).flatten(0, 1).movedim(-1, 1)


def _windows(frames: Tensor, count: int) -> Tensor:
    return frames.unflatten(0, (count, -1)).transpose(1, 2)


def interpolate(maps: Tensor, size: Any = None, mode: str = "nearest", **options: Any) -> Tensor:
    """Doubling a map, as a feature pyramid does, is a copy; it moves 16 bytes at a time."""
    count, channels, height, width = maps.shape
    doubles = mode == "nearest" and tuple(size or ()) == (2 * height, 2 * width)
    if maps.dtype != torch.float16 or channels % 8 or not doubles:
        return nn.functional.interpolate(maps, size, mode=mode, **options)
    pixels = maps.movedim(1, -1).contiguous().view(torch.complex128)
    doubled = pixels[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1).contiguous()
    return doubled.view(maps.dtype).view(count, *size, channels).movedim(-1, 1)
