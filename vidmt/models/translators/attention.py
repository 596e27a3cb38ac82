"""Single-headed attention. A reader is made once for a memory, then called at every step."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vidmt.models.translators.loop import Reused, reused
from vidmt.models.translators.memory import Memory

NEVER = -1e9  # not infinity: a frame that is all padding must not give NaN


class Attended(NamedTuple):
    context: Tensor  # [..., Q, D]
    weights: Tensor  # [..., Q, items]


Reader = Callable[[Tensor], Attended]


def weigh(scores: Tensor, real: Tensor) -> Tensor:
    return torch.where(real, scores, NEVER).softmax(dim=-1)


def dot_reader(memory: Memory) -> Reader:
    """Scaled dot-product attention of [rows, ..., Q, D] over a memory's items."""
    keys, values = Reused(memory.keys.mT), Reused(memory.values)
    scale, real = memory.keys.shape[-1] ** -0.5, memory.real.unsqueeze(-2)

    def read(queries: Tensor) -> Attended:
        weights = weigh(queries @ keys * scale, real)
        return Attended(weights @ values, weights)

    return read


def attend_once(query: Tensor, items: Tensor, real: Tensor) -> Attended:
    """Dot-product attention of [..., D] over items [..., items, D] that are its alone."""
    weights = weigh((items * query.unsqueeze(-2)).sum(dim=-1) * query.shape[-1] ** -0.5, real)
    return Attended((weights.unsqueeze(-1) * items).sum(dim=-2), weights)


def per_sentence(memory: Memory, read: Reader) -> Reader:
    """Let sentences query a memory that has a row for each clip."""

    def read_clips(queries: Tensor) -> Attended:
        return Attended(*map(memory.by_sentence, read(memory.by_row(queries))))

    return read_clips


class GeneralAttention(nn.Module):
    """Luong et al.'s "general" score, h W m, with W applied to the memory once."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(inputs, width, bias=False)
        self.value = nn.Linear(inputs, width)

    def remember(self, items: Tensor, real: Tensor, clip_of: Tensor | None = None) -> Memory:
        return Memory(self.key(items), self.value(items), real, clip_of)

    def reader(self, memory: Memory) -> Reader:
        return per_sentence(memory, dot_reader(memory))


class AdditiveAttention(GeneralAttention):
    """Bahdanau et al.'s score, v tanh(W h + U m)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width)
        self.query = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def reader(self, memory: Memory) -> Reader:
        query, values = reused(self.query), Reused(memory.values)

        def read(hidden: Tensor) -> Attended:
            energy = torch.tanh((hidden @ query)[:, :, None] + memory.keys[:, None])
            weights = weigh(self.score(energy)[..., 0], memory.real[:, None])
            return Attended(weights @ values, weights)

        return per_sentence(memory, read)
