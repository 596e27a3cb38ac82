"""A fused convolution in torch's public operations, which the faster kernels must equal."""

from typing import NamedTuple

import torch
from torch import Tensor


class Geometry(NamedTuple):
    """In the order of `torch.conv2d`'s arguments."""

    stride: list[int]
    padding: list[int]
    dilation: list[int]
    groups: int


def channels_last(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    layout = torch.channels_last if tensor.dim() == 4 else torch.channels_last_3d
    return tensor.to(dtype, memory_format=layout).contiguous(memory_format=layout)


class PlainKernel:
    def __init__(self, weight: Tensor, bias: Tensor | None, geometry: Geometry, relu: bool) -> None:
        self.weight, self.bias, self.geometry, self.relu = weight, bias, geometry, relu

    def __call__(self, inputs: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        convolve = torch.conv2d if inputs.dim() == 4 else torch.conv3d
        outputs = convolve(self.prepare(inputs), self.weight, self.bias, *self.geometry)
        return self.finish(outputs, residual)

    def prepare(self, maps: Tensor) -> Tensor:
        return channels_last(maps, self.weight.dtype)

    def finish(self, outputs: Tensor, residual: Tensor | None) -> Tensor:
        if residual is not None:
            outputs += residual
        return outputs.relu_() if self.relu else outputs
