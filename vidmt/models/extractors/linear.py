"""A Transformer's linear layers, rewritten for inference."""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.kernels import onednn

# transformers' names for GELU, and the `approximate` that torch gives each.
GELUS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}


class FusedLinear(nn.Module):
    """A linear layer and the GELU that follows it, if any.

    Autocast would convert the weights for every batch, and oneDNN would lay them out again. Here
    both happen once. The float32 weights stay, so that the number format can change at any time.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.gelu: str | None = None
        self.set_dtype(torch.float32)

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self._prepared: tuple[Tensor, Tensor | None] | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        fused = inputs.is_cpu and self.dtype != torch.float16 and onednn.linear_works()
        if self._prepared is None:
            weight = self.weight.detach().to(self.dtype)
            bias = None if self.bias is None else self.bias.detach().to(self.dtype)
            self._prepared = onednn.pack_linear(weight) if fused else weight, bias
        if fused:
            return onednn.linear(inputs.to(self.dtype), *self._prepared, self.gelu)
        outputs = nn.functional.linear(inputs.to(self.dtype), *self._prepared)
        return nn.functional.gelu(outputs, approximate=self.gelu) if self.gelu else outputs


def fuse_linear_layers(model: nn.Module, activation: str | None) -> None:
    """Replaces them in place. `activation` is the `hidden_act` of the model's config."""
    modules: list[Any] = [*model.modules()]
    for module in modules:
        for name, child in [*module.named_children()]:
            if type(child) is nn.Linear:  # MultiheadAttention never calls its subclass
                setattr(module, name, FusedLinear(child))
        is_mlp = [name for name, _ in module.named_children()] == ["activation_fn", "fc1", "fc2"]
        if is_mlp and activation in GELUS:
            module.fc1.gelu, module.activation_fn = GELUS[activation], nn.Identity()
