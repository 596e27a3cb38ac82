"""The layers of a convolutional network in the forms that are quickest on a GPU, in float16.

All of them also run on a CPU, where plain operations stand in for cuDNN's two fused calls.
"""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.extractors.plain import Geometry, PlainKernel

STEM_SIZE = 7
STEM_CHANNELS = 4  # red, green, blue and one of zeros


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

    Each 2 x 2 block of pixels becomes one pixel of 16 channels (space-to-depth). The 7 x 7 filter
    of stride 2 then is a 4 x 4 filter of stride 1, with the same results.
    """

    @staticmethod
    def suits(weight: Tensor, geometry: Geometry) -> bool:
        stride, padding, dilation, groups = geometry
        spatial = (weight.shape[1], *weight.shape[-2:], *stride[-2:], *padding[-2:])
        return spatial == (3, STEM_SIZE, STEM_SIZE, 2, 2, 3, 3) and {*dilation, groups} == {1}

    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool) -> None:
        stride, padding = [*geometry.stride[:-2], 1, 1], [*geometry.padding[:-2], 0, 0]
        weight = _space_to_depth(nn.functional.pad(weight, (1, 0, 1, 0)), 0, 0)
        super().__init__(weight, bias, geometry._replace(stride=stride, padding=padding), relu)

    def __call__(self, inputs: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        height, width = inputs.shape[-2:]
        if height % 2 or width % 2:
            inputs = nn.functional.pad(inputs, (0, width % 2, 0, height % 2))
        return super().__call__(_space_to_depth(inputs, 2, 1), residual, overwrite)


def _space_to_depth(maps: Tensor, before: int, after: int) -> Tensor:
    """[n, 3, ..., 2h, 2w] to float16 [n, 16, ..., h, w], with so many zeros around h and w."""
    blocks = maps.movedim(1, -1).unflatten(-2, (-1, 2)).unflatten(-4, (-1, 2)).transpose(-4, -3)
    *outer, height, width = blocks.shape[:-3]
    shape = (*outer, before + height + after, before + width + after, 2, 2, STEM_CHANNELS)
    padded = maps.new_zeros(shape, dtype=torch.float16)
    padded[..., before : before + height, before : before + width, :, :, :3] = blocks
    return padded.flatten(-3).movedim(-1, 1)


class MaxPool(nn.Module):
    """In float16, one axis at a time: torch's kernels also record where each maximum lay."""

    def __init__(self, pool: nn.MaxPool2d | nn.MaxPool3d) -> None:
        super().__init__()
        self.pool, axes = pool, 2 if isinstance(pool, nn.MaxPool2d) else 3
        sizes, strides, paddings = (
            [each] * axes if isinstance(each, int) else each
            for each in (pool.kernel_size, pool.stride, pool.padding)
        )
        self.windows = list(zip(sizes, strides, paddings, strict=True))
        centred = all(2 * padding < size for size, _, padding in self.windows)
        self.by_axis = centred and not pool.ceil_mode and pool.dilation == 1

    def forward(self, maps: Tensor) -> Tensor:
        if maps.dtype != torch.float16 or not self.by_axis:
            return self.pool(maps)
        maps = maps.movedim(1, -1)
        for axis, window in enumerate(self.windows, start=1):
            maps = _max_along(maps.movedim(axis, 0), *window).movedim(0, axis)
        return maps.movedim(-1, 1)


def _max_along(maps: Tensor, size: int, stride: int, padding: int) -> Tensor:
    """Pool the first axis, as the maximum of one strided view for each place in the window."""
    count = (len(maps) + 2 * padding - size) // stride + 1
    views = []
    for offset in range(-padding, size - padding):
        first = max(0, -(offset // stride))  # for earlier windows, this place is in the padding
        views.append((first, maps[offset + first * stride :: stride][: count - first]))
    (_, pooled), *others = sorted(views, key=lambda each: -len(each[1]))
    if others:
        # The first step makes a new tensor, which the later steps may overwrite.
        whole = len(others[0][1]) == count
        pooled = torch.maximum(pooled, others.pop(0)[1]) if whole else pooled.clone()
    for first, view in others:
        pooled[first : first + len(view)].clamp_(min=view)
    return pooled


def interpolate(maps: Tensor, size: Any = None, mode: str = "nearest", **options: Any) -> Tensor:
    """Doubling a map, as a feature pyramid does, is a copy; it moves 16 bytes at a time."""
    count, channels, height, width = maps.shape
    doubles = mode == "nearest" and tuple(size or ()) == (2 * height, 2 * width)
    if maps.dtype != torch.float16 or channels % 8 or not doubles:
        return nn.functional.interpolate(maps, size, mode=mode, **options)
    pixels = maps.movedim(1, -1).contiguous().view(torch.complex128)
    doubled = pixels[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1).contiguous()
    return doubled.view(maps.dtype).view(count, *size, channels).movedim(-1, 1)
