"""vidmt's own translator: a modern Transformer that consults the video through a gate."""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidmt.models.translators.base import Context, Interface, Regimen, Shape, Trace, record
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.spatial_han import SpatialAttention
from vidmt.models.translators.transformer import Transformer

REGIMEN = Regimen(
    1e-2,
    "linear",
    batch_size=128,
    optimiser="muon",
    beta2=0.98,
    warmup=50,
    epochs=30,
    weight_decay=0.2,
    label_smoothing=0.1,
    merges=1500,
    averaging=0.1,
    doubt=0.1,
    word_dropout=0.05,
    video_dropout=0.5,
    length_penalties=(1.0, 1.2, 1.4),
)


class GatedVideo(nn.Module):
    """Adds what hierarchical attention finds, as far as each word wants it."""

    def __init__(self, stored_width: int, shape: Shape) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.width)
        self.attention = SpatialAttention(stored_width, shape.width)
        self.gate = nn.Linear(2 * shape.width, 1)
        self.output = nn.Linear(shape.width, shape.width, bias=False)  # no clip, no change
        self.dropout = Dropout(shape.dropout)


class Best(Transformer):
    norm_first = True
    rotary = True
    readable = ("appearance", "motion", "objects")
    sizes: ClassVar = {
        "paper": (
            Shape(embedding=512, width=512, layers=6, dropout=0.2, heads=8, feed_forward=1024),
            replace(REGIMEN, learning_rate=3e-3, batch_size=512, merges=8000),
        ),
        "small": (
            Shape(embedding=192, width=192, layers=3, dropout=0.2, heads=4, feed_forward=384),
            REGIMEN,
        ),
    }

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.streams: Any = nn.ModuleDict(
            {name: GatedVideo(stored, shape) for name, stored in interface.streams.items()}
        )

    def encode_video(self, source: Source) -> Context:
        return {name: self.streams[name].attention(video) for name, video in source.videos.items()}

    def in_decoder(
        self, depth: int, words: Tensor, context: Context, trace: Trace | None
    ) -> Tensor:
        if depth < len(self.decoder_feed) - 1:
            return words
        for name, stream in self.streams.items():
            if name in context:
                query = stream.norm(words)
                seen = stream.attention.reader(context[name])(query)
                gate = torch.sigmoid(stream.gate(torch.cat([query, seen.context], dim=-1)))
                words = words + stream.dropout(gate * stream.output(seen.context))
                record(trace, {name: seen}, gate)
        return words
