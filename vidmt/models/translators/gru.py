"""GRUs for step loops: the same equations as `nn.GRU`, with cheap gradients."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from vidmt.models.translators.shared_weights import SharedWeight
from vidmt.progress import log


def gru_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    """The next state, from the two projections [..., 3D] for reset, update and candidate."""
    fused = hidden.is_cuda and _fused_kernel_works(hidden.device)
    return (_fused_update if fused else _plain_update)(from_input, from_hidden, hidden)


def _fused_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    """The one kernel behind `nn.GRUCell`, which itself takes no ready-made projections."""
    rows = (each.flatten(0, -2).to(from_hidden.dtype) for each in (from_input, from_hidden, hidden))
    return torch.ops.aten._thnn_fused_gru_cell(*rows)[0].view(hidden.shape)


@cache
def _fused_kernel_works(device: torch.device) -> bool:
    """It is private to torch, so it is compared with the equations before its first use."""
    values = torch.linspace(-40, 40, 56, device=device).sin().view(2, 28).split([12, 12, 4], dim=1)
    try:
        if torch.allclose(_fused_update(*values), _plain_update(*values), atol=1e-2):
            return True
    except (AttributeError, RuntimeError):
        pass
    log.warning("This torch's fused GRU kernel cannot be used, so recurrent models run slower.")
    return False


def _plain_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    sizes = [2 * hidden.shape[-1], hidden.shape[-1]]
    input_gates, input_candidate = from_input.split(sizes, dim=-1)
    hidden_gates, hidden_candidate = from_hidden.split(sizes, dim=-1)
    reset, update = torch.sigmoid(input_gates + hidden_gates).chunk(2, dim=-1)
    candidate = torch.tanh(torch.addcmul(input_candidate, reset, hidden_candidate))
    return torch.addcmul(candidate, update, hidden - candidate)


class GruCell(nn.Module):
    """The input's projection is the caller's, who can often take it out of the loop."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.recurrent = nn.Linear(width, 3 * width)

    def step_function(self) -> Callable[[Tensor, Tensor], Tensor]:
        weights = SharedWeight(self.recurrent.weight.T)

        def step(from_input: Tensor, hidden: Tensor) -> Tensor:
            from_hidden = hidden @ weights
            bias = self.recurrent.bias.to(from_hidden.dtype)
            return gru_update(from_input, from_hidden + bias, hidden)

        return step


class BiGru(nn.Module):
    """[rows, items, inputs] to [rows, items, 2 * width]. Padding must come last."""

    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.GRU(2 * width if depth else inputs, width, batch_first=True, bidirectional=True)
            for depth in range(layers)
        )

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(dim=1)
        for layer in self.layers:
            assert isinstance(layer, nn.GRU)
            inputs = _both_directions(layer, inputs, lengths)
        return inputs


def _both_directions(layer: nn.GRU, inputs: Tensor, lengths: Tensor) -> Tensor:
    """The backward direction reads each row reversed within its own length.

    `nn.GRU` would need packed sequences, whose shapes depend on the data, so a GPU could not
    replay the step as a graph.
    """
    rows, items, _ = inputs.shape
    row, item = (torch.arange(size, device=inputs.device) for size in (rows, items))
    mirrored = (row[:, None] * items + (lengths[:, None] - 1 - item) % items).flatten()

    def mirror(sequences: Tensor) -> Tensor:
        return sequences.flatten(0, 1).index_select(0, mirrored).view(sequences.shape)

    def both(name: str) -> list[Tensor]:
        return [getattr(layer, f"{name}_l0"), getattr(layer, f"{name}_l0_reverse")]

    directions = zip((inputs, mirror(inputs)), both("weight_ih"), both("bias_ih"), strict=True)
    from_inputs = torch.stack([nn.functional.linear(*direction) for direction in directions])
    weights = SharedWeight(torch.stack(both("weight_hh")).mT)
    bias = torch.stack(both("bias_hh"))[:, None].to(from_inputs.dtype)
    hidden, outputs = from_inputs.new_zeros(2, rows, layer.hidden_size), []
    for from_input in from_inputs.unbind(2):
        hidden = gru_update(from_input, hidden @ weights + bias, hidden)
        outputs.append(hidden)
    forward, backward = torch.stack(outputs, dim=2)
    return torch.cat([forward, mirror(backward)], dim=-1)
