"""Linear layers that search multiplies with oneDNN on a CPU.

torch gives float32 products to MKL, which runs them at half speed on AMD's processors. Its way
to oneDNN for ordinary tensors is private, so only this file takes it, and only after a check.
"""

from functools import cache

import torch
from torch import Tensor, nn

from vidmt.progress import log

MIN_MULTIPLICATIONS = 2**21  # a smaller product does not repay compiling a kernel for its shape


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `torch.nn.functional.linear`."""
    if (
        torch.is_inference_mode_enabled()  # the kernel has no gradient
        and inputs.is_cpu
        and inputs.dtype == weight.dtype == torch.float32
        and inputs.numel() * weight.shape[0] >= MIN_MULTIPLICATIONS
        and not torch.is_autocast_enabled("cpu")
        and _onednn_works()
    ):
        return _onednn_linear(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, "none", [], "")


@cache
def _onednn_works() -> bool:
    # MKL is only on x86. Elsewhere torch's own choice stands.
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return False
    values = torch.arange(49, dtype=torch.float32, device="cpu").sin()
    inputs, weight, bias = values[:24].view(2, 3, 4), values[24:44].view(5, 4), values[44:]
    try:
        plain = nn.functional.linear(inputs, weight, bias)
        if torch.allclose(_onednn_linear(inputs, weight, bias), plain, atol=1e-5):
            return True
    except (AttributeError, RuntimeError):
        pass
    log.warning("This torch's oneDNN matrix product cannot be used, so search may run slower.")
    return False
