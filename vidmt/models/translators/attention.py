"""Single-headed attention. A reader is made once for a memory, then called at every step."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from vidmt.models.translators.inputs import Video
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.shared_weights import SharedWeight, shared_weight

MASKED_SCORE = -1e9  # not infinity: a frame that is all padding must not give NaN
VECTOR_WIDTH = 16  # torch's softmax on a CPU is several times slower over fewer items than this


class Attended(NamedTuple):
    context: Tensor  # [..., Q, D]
    weights: Tensor  # [..., Q, items]


Reader = Callable[[Tensor], Attended]


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    scores, items = scores.add(~mask, alpha=MASKED_SCORE), scores.shape[-1]
    if scores.is_cpu and items < VECTOR_WIDTH:
        padded = nn.functional.pad(scores, (0, VECTOR_WIDTH - items), value=-torch.inf)
        return padded.softmax(dim=-1)[..., :items].contiguous()
    return scores.softmax(dim=-1)


def dot_reader(memory: Memory) -> Reader:
    """Scaled dot-product attention of [rows, ..., Q, D] over a memory's items."""
    keys, values = SharedWeight(memory.keys.mT), SharedWeight(memory.values)
    scale, mask = memory.keys.shape[-1] ** -0.5, memory.mask.unsqueeze(-2)

    def read(queries: Tensor) -> Attended:
        weights = masked_softmax(queries @ keys * scale, mask)
        return Attended(weights @ values, weights)

    return read


def attend_once(query: Tensor, items: Tensor, mask: Tensor) -> Attended:
    """Dot-product attention of [..., D] over items [..., items, D] that are its alone."""
    weights = masked_softmax(
        (items * query.unsqueeze(-2)).sum(dim=-1) * query.shape[-1] ** -0.5, mask
    )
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

    def project_kv(self, items: Tensor, mask: Tensor, video: Video | None = None) -> Memory:
        return Memory(self.key(items), self.value(items), mask, video)

    def reader(self, memory: Memory) -> Reader:
        return per_sentence(memory, dot_reader(memory))


class AdditiveAttention(GeneralAttention):
    """Bahdanau et al.'s score, v tanh(W h + U m)."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__(inputs, width)
        self.query = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def reader(self, memory: Memory) -> Reader:
        query, values = shared_weight(self.query), SharedWeight(memory.values)

        def read(hidden: Tensor) -> Attended:
            energy = torch.tanh((hidden @ query)[:, :, None] + memory.keys[:, None])
            weights = masked_softmax(self.score(energy)[..., 0], memory.mask[:, None])
            return Attended(weights @ values, weights)

        return per_sentence(memory, read)
