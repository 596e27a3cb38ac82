"""The text-only Transformer, with hooks through which its subclasses add video."""

from typing import Any

from torch import Tensor, nn

from vidmt.models.translators.cache import KeyValueCache
from vidmt.models.translators.configs import TransformerConfig
from vidmt.models.translators.incremental import IncrementalModel, Memories, Trace
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.layers import Dropout, Rotation, compute_dtype, positional_encoding
from vidmt.models.translators.multi_head import CrossBlock, FeedForward, SelfBlock
from vidmt.models.translators.presets import TRANSFORMER
from vidmt.records import InputSizes


class Transformer(IncrementalModel):
    norm_first = False
    rotary = False
    presets = TRANSFORMER

    def __init__(self, config: TransformerConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        first, depths = self.norm_first, range(config.layers)
        self.heads, self.dropout = config.heads, Dropout(config.dropout)
        self.encoder_self = nn.ModuleList(SelfBlock(config, first) for _ in depths)
        self.encoder_feed = nn.ModuleList(FeedForward(config, first) for _ in depths)
        self.decoder_self = nn.ModuleList(SelfBlock(config, first) for _ in depths)
        self.decoder_cross: Any = nn.ModuleList(CrossBlock(config, first) for _ in depths)
        self.decoder_feed = nn.ModuleList(FeedForward(config, first) for _ in depths)
        self.encoder_norm, self.decoder_norm = (
            nn.LayerNorm(config.width) if first else nn.Identity() for _ in range(2)
        )
        self.source_norm, self.target_norm = (
            nn.LayerNorm(config.width) if config.embedding_norm else None for _ in range(2)
        )

    def encode_video(self, source: Source) -> Memories:
        return {}

    def in_encoder(self, depth: int, text: Tensor, videos: Memories) -> Tensor:
        """Between a layer's self-attention and its feed-forward block."""
        return text

    def after_encoder(self, text: Tensor, mask: Tensor, videos: Memories) -> Tensor:
        return text

    def in_decoder(
        self, depth: int, words: Tensor, context: Memories, trace: Trace | None
    ) -> Tensor:
        """Between a layer's attention to the text and its feed-forward block."""
        return words

    def embed(self, words: Tensor, norm: nn.LayerNorm | None, start: int = 0) -> Tensor:
        dtype = compute_dtype(words)
        words = (words * self.embedding_scale).to(dtype)
        words = words.tanh() if norm else words
        words = words if self.rotary else words + positional_encoding(words, start)
        return self.dropout(norm(words) if norm else words)

    def encode(self, source: Source) -> Memories:
        videos = self.encode_video(source)
        return self.project_memories(self.encode_text(source, videos), source.mask, videos)

    def encode_text(self, source: Source, videos: Memories) -> Tensor:
        """The last encoder layer's states, [B, N, D]."""
        mask = source.mask[:, None, None]
        text = self.embed(self.source_embedding(source.tokens), self.source_norm)
        rotate = Rotation(text, self.heads) if self.rotary else None
        for depth, feed_forward in enumerate(self.encoder_feed):
            text = self.encoder_self[depth](text, mask, rotate)
            text = feed_forward(self.in_encoder(depth, text, videos))
        return text

    def project_memories(self, text: Tensor, mask: Tensor, videos: Memories) -> Memories:
        text = self.after_encoder(self.encoder_norm(text), mask, videos)
        return videos | {
            f"text {depth}": block.attention.project_kv(text, mask)
            for depth, block in enumerate(self.decoder_cross)
        }

    def advance(
        self,
        context: Memories,
        tokens: Tensor,
        state: KeyValueCache | None,
        trace: Trace | None = None,
    ) -> tuple[Tensor, KeyValueCache]:
        cache = state or KeyValueCache()
        words = self.embed(self.target_embedding(tokens), self.target_norm, cache.length)
        rotate = Rotation(words, self.heads, cache.length) if self.rotary else None
        # A sentence's beams share its memories and its cache, as so many more queries.
        words, earlier = words.flatten(1, 2), cache.allocate(tokens)
        for depth, feed_forward in enumerate(self.decoder_feed):
            words = self.decoder_self[depth](words, earlier, rotate, cache)
            words, on_text = self.decoder_cross[depth](words, context[f"text {depth}"])
            words = feed_forward(self.in_decoder(depth, words, context, trace))
        if trace is not None:
            trace["text"] = [on_text]
        return self.decoder_norm(words).unflatten(1, tokens.shape[1:]), cache

    def reorder_state(
        self, state: KeyValueCache, sentences: Tensor, beams: Tensor
    ) -> KeyValueCache:
        state.reorder(sentences, beams)
        return state
