"""Multi-head attention and the blocks of a Transformer (Vaswani et al., 2017)."""

from torch import Tensor, nn

from vidmt.models.translators.attention import Attended, masked_softmax
from vidmt.models.translators.cache import KeyValueCache
from vidmt.models.translators.configs import TransformerConfig
from vidmt.models.translators.inputs import Video
from vidmt.models.translators.layers import Dropout, Rotation
from vidmt.models.translators.linear import Linear
from vidmt.models.translators.memory import Memory


class MultiHead(nn.Module):
    """The queries and the memory have the model's width, unless others are given."""

    def __init__(self, config: TransformerConfig, width: int = 0, memory_width: int = 0) -> None:
        super().__init__()
        width, memory_width = width or config.width, memory_width or config.width
        self.heads, self.dropout = config.heads, Dropout(config.attention_dropout)
        self.query, self.key, self.value, self.output = (
            Linear(inputs, width, bias=False)
            for inputs in (width, memory_width, memory_width, width)
        )

    def split(self, items: Tensor) -> Tensor:
        """[..., items, D] to [..., heads, items, D / heads]."""
        return items.unflatten(-1, (self.heads, -1)).transpose(-2, -3).contiguous()

    def project_kv(self, items: Tensor, mask: Tensor, video: Video | None = None) -> Memory:
        return Memory(self.split(self.key(items)), self.split(self.value(items)), mask, video)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Attended:
        # Spelt out: on sentences this short it beats the fused kernel, and it gives the weights.
        weights = masked_softmax(queries @ keys.mT * queries.shape[-1] ** -0.5, mask)
        mixed = (self.dropout(weights) @ values).transpose(-2, -3).flatten(-2)
        return Attended(self.output(mixed), weights)

    def forward(self, inputs: Tensor, memory: Memory) -> Attended:
        """[B, Q, D] attends to a memory; the weights are the mean over heads."""
        queries = self.split(memory.by_row(self.query(inputs)))
        mixed, weights = self.attend(
            queries, memory.keys, memory.values, memory.mask[:, None, None]
        )
        return Attended(memory.by_sentence(mixed), memory.by_sentence(weights.detach().mean(dim=1)))


class SelfAttention(MultiHead):
    def among(
        self, inputs: Tensor, mask: Tensor, rotate: Rotation | None, cache: KeyValueCache | None
    ) -> Tensor:
        """[B, Q, D] attends to itself, and to the earlier tokens in the cache."""
        queries, keys = self.split(self.query(inputs)), self.split(self.key(inputs))
        values = self.split(self.value(inputs))
        if rotate:
            queries, keys = rotate(queries), rotate(keys)
        if cache:
            keys, values = cache.store(self, keys, values)
        return self.attend(queries, keys, values, mask).context


class Residual(nn.Module):
    """The connection around a sublayer, normalised before it or, as in 2017, after."""

    def __init__(self, config: TransformerConfig, norm_first: bool, width: int = 0) -> None:
        super().__init__()
        self.norm, self.norm_first = nn.LayerNorm(width or config.width), norm_first
        self.dropout = Dropout(config.dropout)

    def enter(self, inputs: Tensor) -> Tensor:
        return self.norm(inputs) if self.norm_first else inputs

    def leave(self, inputs: Tensor, change: Tensor) -> Tensor:
        outputs = inputs + self.dropout(change)
        return outputs if self.norm_first else self.norm(outputs)


class FeedForward(Residual):
    def __init__(self, config: TransformerConfig, norm_first: bool) -> None:
        super().__init__(config, norm_first)
        self.expand = Linear(config.width, config.feed_forward, bias=False)
        self.contract = Linear(config.feed_forward, config.width, bias=False)
        self.activation_dropout = Dropout(config.activation_dropout)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.activation_dropout(self.expand(self.enter(inputs)).relu_())
        return self.leave(inputs, self.contract(hidden))


class SelfBlock(Residual):
    def __init__(self, config: TransformerConfig, norm_first: bool) -> None:
        super().__init__(config, norm_first)
        self.attention = SelfAttention(config)

    def forward(
        self,
        inputs: Tensor,
        mask: Tensor,
        rotate: Rotation | None,
        cache: KeyValueCache | None = None,
    ) -> Tensor:
        return self.leave(inputs, self.attention.among(self.enter(inputs), mask, rotate, cache))


class CrossBlock(Residual):
    def __init__(
        self, config: TransformerConfig, norm_first: bool, width: int = 0, memory_width: int = 0
    ) -> None:
        super().__init__(config, norm_first, width)
        self.attention = MultiHead(config, width, memory_width)

    def forward(self, inputs: Tensor, memory: Memory) -> Attended:
        change, weights = self.attention(self.enter(inputs), memory)
        return Attended(self.leave(inputs, change), weights)
