"""Gu et al. (2021): video-guided translation with a spatial hierarchical attention network.

Comments give the paper's equation numbers.
"""

from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidmt.models.translators.attention import (
    Attended,
    GeneralAttention,
    Reader,
    attend_once,
    dot_reader,
    per_sentence,
)
from vidmt.models.translators.base import (
    SMALL_REGIMEN,
    Context,
    Interface,
    Regimen,
    Shape,
    State,
    Trace,
    TranslationModel,
    record,
)
from vidmt.models.translators.gru import BiGru, GruCell
from vidmt.models.translators.inputs import PAD, Source, Video
from vidmt.models.translators.layers import Dropout, FeatureInput, positional_encoding
from vidmt.models.translators.loop import reused
from vidmt.models.translators.memory import Memory

MIDDLE_LAYERS = {"gru": nn.GRU, "lstm": nn.LSTM}


class SpatialAttention(nn.Module):
    """Attention over each frame's objects, and then over the frames."""

    def __init__(self, stored_width: int, width: int, middle: str = "none") -> None:
        super().__init__()
        self.features = FeatureInput(stored_width, width)
        self.object_query = nn.Linear(width, width, bias=False)  # l_o
        self.frame_query = nn.Linear(width, width, bias=False)  # l_f
        layer = MIDDLE_LAYERS.get(middle)
        self.middle = layer(width, width, batch_first=True) if layer else None  # f_d

    def forward(self, video: Video) -> Memory:
        objects = self.features(video.values)  # [C, X, Y, D]
        objects = objects + positional_encoding(objects, axis=-3)  # (6)
        return Memory(objects, objects, video.real, video.clip_of)

    def reader(self, memory: Memory) -> Reader:
        read_objects = dot_reader(memory)
        object_query, frame_query = reused(self.object_query), reused(self.frame_query)
        real_frames = memory.real.any(dim=-1)[:, None]

        def read(hidden: Tensor) -> Attended:  # [C, Q, D]
            query = (hidden @ object_query)[:, None].expand(-1, memory.real.shape[1], -1, -1)  # (7)
            frames, on_objects = (each.transpose(1, 2) for each in read_objects(query))  # (8, 9)
            if self.middle is not None:
                frames = self.middle(frames.flatten(0, 1))[0].view(frames.shape)  # (10)
            video, on_frames = attend_once(hidden @ frame_query, frames, real_frames)  # (11, 12)
            return Attended(video, (on_frames[..., None] * on_objects).detach())

        return per_sentence(memory, read)


class SequenceAttention(GeneralAttention):
    """A bidirectional GRU over motion or appearance, and attention over its states."""

    def __init__(self, stored_width: int, shape: Shape) -> None:
        super().__init__(2 * shape.width, shape.width)
        self.features = FeatureInput(stored_width, shape.width)
        self.encoder = BiGru(shape.width, shape.width, shape.layers)

    def forward(self, video: Video) -> Memory:
        real = video.real[..., 0]
        motion = self.encoder(self.features(video.values[:, :, 0]), real)
        return self.remember(motion + positional_encoding(motion), real, video.clip_of)  # (1)


class SpatialHan(TranslationModel):
    readable = ("appearance", "motion", "objects")
    sizes: ClassVar = {
        "paper": (
            Shape(embedding=1024, width=512, layers=2, dropout=0.5),
            Regimen(1e-3, "constant", batch_size=256, max_length=40, merges=None, min_count=6),
        ),
        "small": (
            Shape(embedding=256, width=256, layers=1, dropout=0.25),
            replace(SMALL_REGIMEN, merges=None, min_count=2),
        ),
    }

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        width = shape.width
        self.dropout = Dropout(shape.dropout)
        self.encoder = BiGru(shape.embedding, width, shape.layers)
        self.streams: Any = nn.ModuleDict({"text": GeneralAttention(2 * width, width)})
        for name, stored_width in interface.streams.items():
            self.streams[name] = (
                SpatialAttention(stored_width, width, interface.middle)
                if name == "objects"
                else SequenceAttention(stored_width, shape)
            )
        self.stream_query = nn.Linear(width, width, bias=False)
        self.word_input = nn.Linear(shape.embedding, 3 * width)
        self.inputs: Any = nn.ModuleList(
            nn.Linear(width, 3 * width, bias=False) for _ in range(shape.layers)
        )
        self.cells: Any = nn.ModuleList(GruCell(width) for _ in range(shape.layers))
        self.output = nn.Linear(2 * width, shape.embedding)

    def encode(self, source: Source) -> Context:
        real = source.tokens != PAD
        words = self.dropout(self.source_embedding(source.tokens) * self.embedding_scale)
        context = {
            "text": self.streams["text"].remember(self.dropout(self.encoder(words, real)), real)
        }
        return context | {name: self.streams[name](video) for name, video in source.videos.items()}

    def decode(
        self, context: Context, tokens: Tensor, state: State | None, trace: Trace | None = None
    ) -> tuple[Tensor, State]:
        readers = {name: self.streams[name].reader(memory) for name, memory in context.items()}
        present = torch.stack([memory.present for memory in context.values()], dim=-1)[:, None]
        stream_query = reused(self.stream_query)
        inputs, cells = [*map(reused, self.inputs)], [cell.stepper() for cell in self.cells]
        words = self.word_input(self.dropout(self.target_embedding(tokens) * self.embedding_scale))
        hidden = list(
            state or [words.new_zeros(*tokens.shape[:2], words.shape[-1] // 3)] * len(cells)
        )
        outputs = []
        for word in words.unbind(2):
            read = {name: reader(hidden[-1]) for name, reader in readers.items()}  # (2, 3, 12)
            mixed, shares = read["text"].context, present
            if len(read) > 1:
                streams = torch.stack([each.context for each in read.values()], dim=2)
                mixed, shares = attend_once(hidden[-1] @ stream_query, streams, present)  # (4, 13)
            hidden[0] = cells[0](word + mixed @ inputs[0], hidden[0])  # (5, 14)
            for depth in range(1, len(cells)):
                hidden[depth] = cells[depth](hidden[depth - 1] @ inputs[depth], hidden[depth])
            outputs.append(torch.cat([hidden[-1], mixed], dim=-1))
            record(trace, read, shares)
        return self.dropout(torch.tanh(self.output(torch.stack(outputs, dim=2)))), hidden
