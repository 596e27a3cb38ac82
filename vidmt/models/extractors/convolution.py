"""A convolution, batch norm, residual sum and ReLU as one layer, with a kernel for each device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from vidmt.models.extractors import float16
from vidmt.models.kernels import onednn
from vidmt.models.kernels.plain import Geometry, PlainKernel, channels_last

Convolution = nn.Conv2d | nn.Conv3d


class FusedConvolution(nn.Module):
    """Keeps its weights in float32, so that the number format can change at any time."""

    weight: Tensor
    bias: Tensor | None

    def __init__(
        self, convolution: Convolution, norm: Any, relu: bool, avoids_bfloat16: bool = False
    ) -> None:
        super().__init__()
        weight, bias = convolution.weight, convolution.bias
        if norm is not None:
            statistics = (norm.running_mean, norm.running_var, getattr(norm, "eps", 1e-5))
            weight, bias = fuse_conv_bn_weights(weight, bias, *statistics, norm.weight, norm.bias)
        self.register_buffer("weight", weight.detach())
        self.register_buffer("bias", None if bias is None else bias.detach())
        padding, stride, dilation = (
            [int(size) for size in sizes]
            for sizes in (convolution.padding, convolution.stride, convolution.dilation)
        )
        self.geometry = Geometry(stride, padding, dilation, convolution.groups)
        self.relu, self.avoids_bfloat16 = relu, avoids_bfloat16
        self.set_dtype(torch.float32)

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.dtype = torch.float32 if dtype == torch.bfloat16 and self.avoids_bfloat16 else dtype
        self._kernel: PlainKernel | None = None

    def forward(
        self, inputs: Tensor, residual: Tensor | None = None, overwrite: bool = False
    ) -> Tensor:
        """With `overwrite`, nothing else needs the residual, and the result may take its place."""
        if self._kernel is None:
            bias = None if self.bias is None else self.bias.to(self.dtype)
            weight = channels_last(self.weight, self.dtype)
            self._kernel = self._kernel_class()(weight, bias, self.geometry, self.relu)
        return self._kernel(inputs, residual, overwrite)

    def _kernel_class(self) -> type[PlainKernel]:
        if self.dtype == torch.float16:
            is_stem = float16.StemKernel.suits(self.weight, self.geometry)
            return float16.StemKernel if is_stem else float16.CudnnKernel
        if self.weight.is_cpu and onednn.works():
            return onednn.OneDnnKernel
        return PlainKernel
