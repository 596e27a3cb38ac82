"""The text-only Transformer, with places where its heirs let video in."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidmt.models.translators.base import (
    SMALL_REGIMEN,
    Context,
    Interface,
    Regimen,
    Shape,
    State,
    Trace,
    TranslationModel,
)
from vidmt.models.translators.inputs import PAD, Source
from vidmt.models.translators.layers import Dropout, positional_encoding
from vidmt.models.translators.multi_head import CrossBlock, FeedForward, SelfBlock


class Transformer(TranslationModel):
    norm_first = False
    rotary = False
    sizes: ClassVar = {
        "paper": (
            Shape(embedding=512, width=512, layers=6, dropout=0.3, heads=8, feed_forward=2048),
            Regimen(
                7e-4,
                "inverse_sqrt",
                batch_size=256,
                beta2=0.98,
                warmup=4000,
                weight_decay=1e-5,
                label_smoothing=0.1,
            ),
        ),
        "small": (
            Shape(embedding=256, width=256, layers=2, dropout=0.15, heads=4, feed_forward=512),
            SMALL_REGIMEN,
        ),
    }

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        first, depths = self.norm_first, range(shape.layers)
        self.dropout = Dropout(shape.dropout)
        self.encoder_self = nn.ModuleList(SelfBlock(shape, first, self.rotary) for _ in depths)
        self.encoder_feed = nn.ModuleList(FeedForward(shape, first) for _ in depths)
        self.decoder_self = nn.ModuleList(SelfBlock(shape, first, self.rotary) for _ in depths)
        self.decoder_cross: Any = nn.ModuleList(CrossBlock(shape, first) for _ in depths)
        self.decoder_feed = nn.ModuleList(FeedForward(shape, first) for _ in depths)
        self.encoder_norm, self.decoder_norm = (
            nn.LayerNorm(shape.width) if first else nn.Identity() for _ in range(2)
        )

    def encode_video(self, source: Source) -> Context:
        return {}

    def in_encoder(self, depth: int, text: Tensor, videos: Context) -> Tensor:
        """Between a layer's self-attention and its feed-forward block."""
        return text

    def after_encoder(self, text: Tensor, real: Tensor, videos: Context) -> Tensor:
        return text

    def in_decoder(
        self, depth: int, words: Tensor, context: Context, trace: Trace | None
    ) -> Tensor:
        """Between a layer's attention to the text and its feed-forward block."""
        return words

    def embed(self, embedding: nn.Embedding, tokens: Tensor, start: int = 0) -> Tensor:
        words = embedding(tokens) * self.embedding_scale
        if torch.is_autocast_enabled(words.device.type):
            words = words.to(torch.get_autocast_dtype(words.device.type))
        return self.dropout(words if self.rotary else words + positional_encoding(words, start))

    def encode(self, source: Source) -> Context:
        real, videos = source.tokens != PAD, self.encode_video(source)
        text = self.embed(self.source_embedding, source.tokens)
        for depth, feed_forward in enumerate(self.encoder_feed):
            text, _ = self.encoder_self[depth](text, real[:, None, None])
            text = feed_forward(self.in_encoder(depth, text, videos))
        text = self.after_encoder(self.encoder_norm(text), real, videos)
        return videos | {
            f"text {depth}": block.attention.remember(text, real)
            for depth, block in enumerate(self.decoder_cross)
        }

    def decode(
        self, context: Context, tokens: Tensor, state: State | None, trace: Trace | None = None
    ) -> tuple[Tensor, State]:
        start, length = state[0].shape[-2] if state else 0, tokens.shape[-1]
        earlier = tokens.new_ones(length, start + length, dtype=torch.bool).tril(start)
        words, caches = self.embed(self.target_embedding, tokens, start), []
        for depth, feed_forward in enumerate(self.decoder_feed):
            words, cache = self.decoder_self[depth](words, earlier, state[depth] if state else None)
            # Beams share their sentence's memory, as so many more queries.
            mixed, on_text = self.decoder_cross[depth](
                words.flatten(1, 2), context[f"text {depth}"]
            )
            words = feed_forward(self.in_decoder(depth, mixed, context, trace)).view(words.shape)
            caches.append(cache)
        if trace is not None:
            trace["text"] = [on_text]
        return self.decoder_norm(words), caches
