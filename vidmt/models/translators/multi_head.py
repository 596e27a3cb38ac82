"""Multi-head attention and the blocks of a Transformer (Vaswani et al., 2017)."""

import torch
from torch import Tensor, nn

from vidmt.models.translators.attention import Attended, weigh
from vidmt.models.translators.base import Shape
from vidmt.models.translators.layers import Dropout, angles
from vidmt.models.translators.memory import Memory


class MultiHead(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = shape.heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(shape.width, shape.width, bias=False) for _ in range(4)
        )

    def split(self, items: Tensor) -> Tensor:
        """[..., items, D] to [..., heads, items, D / heads]."""
        return items.unflatten(-1, (self.heads, -1)).transpose(-2, -3).contiguous()

    def remember(self, items: Tensor, real: Tensor, clip_of: Tensor | None = None) -> Memory:
        return Memory(self.split(self.key(items)), self.split(self.value(items)), real, clip_of)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Attended:
        # Spelt out: on sentences this short it beats the fused kernel, and it gives the weights.
        weights = weigh(queries @ keys.mT * queries.shape[-1] ** -0.5, visible)
        mixed = (weights @ values).transpose(-2, -3).flatten(-2)
        return Attended(self.output(mixed), weights)

    def forward(self, inputs: Tensor, memory: Memory) -> Attended:
        """[B, Q, D] attends to a memory; the weights are the mean over heads."""
        queries = self.split(memory.by_row(self.query(inputs)))
        mixed, weights = self.attend(
            queries, memory.keys, memory.values, memory.real[:, None, None]
        )
        return Attended(memory.by_sentence(mixed), memory.by_sentence(weights.detach().mean(dim=1)))


class SelfAttention(MultiHead):
    def __init__(self, shape: Shape, rotary: bool) -> None:
        super().__init__(shape)
        self.rotary = rotary

    def extend(self, inputs: Tensor, visible: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        """Attend among [..., T, D] and the `past` keys and values, which come back extended."""
        queries, keys = self.split(self.query(inputs)), self.split(self.key(inputs))
        values = self.split(self.value(inputs))
        if self.rotary:
            start = 0 if past is None else past.shape[-2]
            phase = angles(start, queries.shape[-2], queries.shape[-1], queries.device)
            queries, keys = _rotate(queries, phase), _rotate(keys, phase)
        cache = torch.stack([keys, values], dim=2).detach()
        if past is not None:
            cache = torch.cat([past, cache], dim=-2)
            keys, values = cache.unbind(2)
        return self.attend(queries, keys, values, visible).context, cache


def _rotate(heads: Tensor, phase: Tensor) -> Tensor:
    """Rotary positions (Su et al., 2021): scores then depend on distance alone."""
    cos = torch.cat([phase.cos(), phase.cos()], dim=-1).to(heads.dtype)
    sin = torch.cat([-phase.sin(), phase.sin()], dim=-1).to(heads.dtype)
    return torch.addcmul(heads * cos, heads.roll(phase.shape[-1], dims=-1), sin)


class Residual(nn.Module):
    """The connection around a sublayer, normalised before it or, as in 2017, after."""

    def __init__(self, shape: Shape, norm_first: bool) -> None:
        super().__init__()
        self.norm, self.norm_first = nn.LayerNorm(shape.width), norm_first
        self.dropout = Dropout(shape.dropout)

    def enter(self, inputs: Tensor) -> Tensor:
        return self.norm(inputs) if self.norm_first else inputs

    def leave(self, inputs: Tensor, change: Tensor) -> Tensor:
        outputs = inputs + self.dropout(change)
        return outputs if self.norm_first else self.norm(outputs)


class FeedForward(Residual):
    def __init__(self, shape: Shape, norm_first: bool) -> None:
        super().__init__(shape, norm_first)
        self.expand = nn.Linear(shape.width, shape.feed_forward, bias=False)
        self.contract = nn.Linear(shape.feed_forward, shape.width, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.leave(inputs, self.contract(self.expand(self.enter(inputs)).relu_()))


class SelfBlock(Residual):
    def __init__(self, shape: Shape, norm_first: bool, rotary: bool) -> None:
        super().__init__(shape, norm_first)
        self.attention = SelfAttention(shape, rotary)

    def forward(
        self, inputs: Tensor, visible: Tensor, past: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        change, cache = self.attention.extend(self.enter(inputs), visible, past)
        return self.leave(inputs, change), cache


class CrossBlock(Residual):
    def __init__(self, shape: Shape, norm_first: bool) -> None:
        super().__init__(shape, norm_first)
        self.attention = MultiHead(shape)

    def forward(self, inputs: Tensor, memory: Memory) -> Attended:
        change, weights = self.attention(self.enter(inputs), memory)
        return Attended(self.leave(inputs, change), weights)
