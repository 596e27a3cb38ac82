"""The fused oneDNN kernels that `torch.compile` would choose on a CPU, with no compiler.

They are private to torch. Only this file calls them, and only after `works` has tried them.
"""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any

import torch
from torch import Tensor

from vidmt.models.kernels.plain import Geometry, PlainKernel
from vidmt.progress import log

TYPICAL_TOKENS = 2048  # of a batch; oneDNN lays weights out to suit it


class OneDnnKernel(PlainKernel):
    _packed = False

    def __call__(self, inputs: Tensor, residual: Tensor | None, overwrite: bool) -> Tensor:
        kernels, inputs = torch.ops.mkldnn, self.prepare(inputs)
        stride, padding, dilation, groups = self.geometry
        geometry = (padding, stride, dilation, groups)
        if not self._packed:
            self.weight = kernels._reorder_convolution_weight(self.weight, *geometry, inputs.shape)
            self._packed = True
        rest: tuple[Any, ...] = (self.weight, self.bias, *geometry)
        if residual is None:
            activation = "relu" if self.relu else "none"
            return kernels._convolution_pointwise(inputs, *rest, activation, [], "")
        rest += ("add", 1.0, "relu" if self.relu else None, [], "")
        if overwrite:
            return kernels._convolution_pointwise_.binary(self.prepare(residual), inputs, *rest)
        return kernels._convolution_pointwise.binary(inputs, self.prepare(residual), *rest)


def pack_linear(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_TOKENS)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None, gelu: str | None = None) -> Tensor:
    """The weight may be packed. `gelu` is the `approximate` of a GELU that follows."""
    activation: tuple[Any, ...] = ("gelu", [], gelu) if gelu else ("none", [], "")
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, *activation)


@cache
def works() -> bool:
    """Whether this torch has the convolutions, and each gives what the public operations give."""
    return _passes(_compare, product((2, 3), (False, True), ("none", "add", "overwrite")))


@cache
def linear_works() -> bool:
    return _passes(_compare_linear, [(None,), ("none",), ("tanh",)])


def _passes(compare: Callable[..., None], cases: Iterable[tuple]) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    try:
        with torch.device("cpu"), torch.autocast("cpu", enabled=False):
            for case in cases:
                compare(*case)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        log.warning(f"This torch's fused CPU kernels failed ({cause}); using the plain ones.")
        return False
    return True


def _compare(axes: int, relu: bool, residual_use: str) -> None:
    generator = torch.Generator().manual_seed(0)
    weight, bias, inputs, residual = (
        torch.randn(shape, generator=generator)
        for shape in ([4, 4, *[3] * axes], [4], [2, 4, *[7] * axes], [2, 4, *[2] * axes])
    )
    geometry = Geometry([3] * axes, [1] * axes, [2] * axes, 1)  # all differ, to show their order
    plain, fused = (
        kernel(weight, bias, geometry, relu)(
            inputs, None if residual_use == "none" else residual, residual_use == "overwrite"
        )
        for kernel in (PlainKernel, OneDnnKernel)
    )
    if not torch.allclose(plain, fused, atol=1e-3):
        raise ValueError("they give other values")


def _compare_linear(gelu: str | None) -> None:
    generator = torch.Generator().manual_seed(0)
    inputs, weight, bias = (
        torch.randn(shape, generator=generator) for shape in ([2, 3, 4], [5, 4], [5])
    )
    plain = torch.nn.functional.linear(inputs, weight, bias)
    plain = torch.nn.functional.gelu(plain, approximate=gelu) if gelu else plain
    for laid_out in (weight, pack_linear(weight)):
        if not torch.allclose(plain, linear(inputs, laid_out, bias, gelu), atol=1e-5):
            raise ValueError("they give other values")
