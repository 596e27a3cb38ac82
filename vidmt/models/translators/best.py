"""vidmt's own translator: a modern Transformer that consults the video through a gate."""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidmt.models.translators.base import (
    SMALL_REGIMEN,
    Context,
    Interface,
    Shape,
    Trace,
    record,
)
from vidmt.models.translators.inputs import Source, Video
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.spatial_han import SpatialAttention
from vidmt.models.translators.transformer import Transformer

REGIMEN = replace(
    SMALL_REGIMEN,
    learning_rate=1e-2,
    word_dropout=0.05,
    video_dropout=0.3,
    length_penalties=(1.2,),
    covering_penalties=(0.1, 0.25, 0.4),
    emphases=(1.0, 2.0),
)
SHAPE = Shape(
    embedding=192,
    width=192,
    layers=3,
    dropout=0.2,
    heads=4,
    feed_forward=384,
    feature_dropout=0.3,
    gist=True,
)


class GatedVideo(nn.Module):
    def __init__(self, stored_width: int, shape: Shape) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.width)
        self.attention = SpatialAttention(stored_width, shape.width)
        self.gate = nn.Linear(2 * shape.width, 1)
        self.output = nn.Linear(shape.width, shape.width, bias=False)  # no clip, no change
        self.gist = nn.Linear(shape.width, shape.width, bias=False) if shape.gist else None
        self.dropout, self.feature_dropout = Dropout(shape.dropout), Dropout(shape.feature_dropout)

    def remember(self, video: Video) -> Memory:
        # Without noise, a clip's features are a name under which to learn its captions by heart.
        return self.attention(replace(video, values=self.feature_dropout(video.values)))

    def add_gist(self, words: Tensor, video: Memory) -> Tensor:
        """What the clip is about, early enough for every layer to use it."""
        if self.gist is None:
            return words
        real = video.real[..., None]
        gist = self.gist((video.values * real).sum(dim=(1, 2)) / real.sum(dim=(1, 2)).clamp(min=1))
        gists = video.by_sentence(gist[:, None].expand_as(video.by_row(words)))
        return words + self.dropout(gists)

    def consult(self, name: str, words: Tensor, video: Memory, trace: Trace | None) -> Tensor:
        """Add what hierarchical attention finds, as far as each word wants it."""
        query = self.norm(words)
        seen = self.attention.reader(video)(query)
        gate = torch.sigmoid(self.gate(torch.cat([query, seen.context], dim=-1)))
        record(trace, {name: seen}, gate)
        return words + self.dropout(gate * self.output(seen.context))


class Best(Transformer):
    norm_first = True
    rotary = True
    readable = ("appearance", "motion", "objects")
    sizes: ClassVar = {
        "paper": (
            replace(SHAPE, embedding=512, width=512, layers=6, heads=8, feed_forward=1024),
            replace(REGIMEN, learning_rate=3e-3, batch_size=512, merges=8000),
        ),
        "small": (SHAPE, REGIMEN),
    }

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.streams: Any = nn.ModuleDict(
            {name: GatedVideo(stored, shape) for name, stored in interface.streams.items()}
        )

    def emphasise(self, factor: float) -> None:
        for stream in self.streams.values():
            stream.output.weight.data *= factor

    def encode_video(self, source: Source) -> Context:
        return {name: self.streams[name].remember(video) for name, video in source.videos.items()}

    def in_decoder(
        self, depth: int, words: Tensor, context: Context, trace: Trace | None
    ) -> Tensor:
        for name, stream in self.streams.items():
            if name in context and depth == 0:
                words = stream.add_gist(words, context[name])
            if name in context and depth == len(self.decoder_feed) - 1:
                words = stream.consult(name, words, context[name], trace)
        return words
