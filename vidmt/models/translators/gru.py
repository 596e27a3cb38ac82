"""GRUs for step loops: the same equations as `nn.GRU`, with cheap gradients."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.loop import Reused


def gru_update(from_input: Tensor, from_hidden: Tensor, hidden: Tensor) -> Tensor:
    """The next state, from the two projections [..., 3D] for reset, update and candidate."""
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

    def stepper(self) -> Callable[[Tensor, Tensor], Tensor]:
        weights = Reused(self.recurrent.weight.T)

        def step(from_input: Tensor, hidden: Tensor) -> Tensor:
            from_hidden = hidden @ weights
            bias = self.recurrent.bias.to(from_hidden.dtype)
            return gru_update(from_input, from_hidden + bias, hidden)

        return step


class BiGru(nn.Module):
    """[rows, items, inputs] to [rows, items, 2 * width]. Padding must come last."""

    def __init__(self, inputs: int, width: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.GRU(2 * width if depth else inputs, width, batch_first=True, bidirectional=True)
            for depth in range(layers)
        )
        self.dropout = Dropout(dropout)

    def forward(self, inputs: Tensor, real: Tensor) -> Tensor:
        run = _with_cudnn if inputs.is_cuda else _both_ways_at_once
        for depth, layer in enumerate(self.layers):
            assert isinstance(layer, nn.GRU)
            inputs = run(layer, self.dropout(inputs) if depth else inputs, real.sum(dim=1))
        return inputs


def _with_cudnn(layer: nn.GRU, inputs: Tensor, lengths: Tensor) -> Tensor:
    rnn = nn.utils.rnn
    packed = rnn.pack_padded_sequence(inputs, lengths.cpu(), True, enforce_sorted=False)
    return rnn.pad_packed_sequence(layer(packed)[0], True, total_length=inputs.shape[1])[0]


def _both_ways_at_once(layer: nn.GRU, inputs: Tensor, lengths: Tensor) -> Tensor:
    """The backward direction reads each row reversed within its own length."""
    rows, items, _ = inputs.shape
    row = torch.arange(rows)[:, None]
    mirrored = (row * items + (lengths[:, None] - 1 - torch.arange(items)) % items).flatten()

    def mirror(sequences: Tensor) -> Tensor:
        return sequences.flatten(0, 1).index_select(0, mirrored).view(sequences.shape)

    def both(name: str) -> list[Tensor]:
        return [getattr(layer, f"{name}_l0"), getattr(layer, f"{name}_l0_reverse")]

    directions = zip((inputs, mirror(inputs)), both("weight_ih"), both("bias_ih"), strict=True)
    from_inputs = torch.stack([nn.functional.linear(*direction) for direction in directions])
    weights = Reused(torch.stack(both("weight_hh")).mT)
    bias = torch.stack(both("bias_hh"))[:, None].to(from_inputs.dtype)
    hidden, outputs = from_inputs.new_zeros(2, rows, layer.hidden_size), []
    for from_input in from_inputs.unbind(2):
        hidden = gru_update(from_input, hidden @ weights + bias, hidden)
        outputs.append(hidden)
    forward, backward = torch.stack(outputs, dim=2)
    return torch.cat([forward, mirror(backward)], dim=-1)
