"""Linear layers that search multiplies with oneDNN on a CPU.

torch gives float32 products to MKL, which runs them at half speed on AMD's processors.
"""

import torch
from torch import Tensor, nn

from vidmt.models.kernels import onednn

MIN_MULTIPLICATIONS = 2**21  # a smaller product does not repay compiling a kernel for its shape


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The same as `torch.nn.functional.linear`."""
    if (
        torch.is_inference_mode_enabled()  # the kernel has no gradient
        and inputs.is_cpu
        and inputs.dtype == weight.dtype == torch.float32
        and inputs.numel() * weight.shape[0] >= MIN_MULTIPLICATIONS
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkl.is_available()  # only on x86; elsewhere torch's own choice stands
        and onednn.linear_works()
    ):
        return onednn.linear(inputs, weight, bias)
    return nn.functional.linear(inputs, weight, bias)


class Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)
