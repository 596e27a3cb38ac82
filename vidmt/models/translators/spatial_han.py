"""Gu et al. (2021): video-guided translation with a spatial hierarchical attention network.

Comments give the paper's equation numbers.
"""

from typing import Any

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
from vidmt.models.translators.configs import SpatialHanConfig
from vidmt.models.translators.gru import BiGru, GruCell
from vidmt.models.translators.incremental import (
    DecoderState,
    IncrementalModel,
    Memories,
    Trace,
    record,
)
from vidmt.models.translators.inputs import Source, Video
from vidmt.models.translators.layers import Dropout, FeatureInput, positional_encoding
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.presets import SPATIAL_HAN
from vidmt.models.translators.shared_weights import shared_weight
from vidmt.records import InputSizes

MIDDLE_LAYERS = {"gru": nn.GRU, "lstm": nn.LSTM}


class SpatialAttention(nn.Module):
    """Attention over each frame's objects or patches, and then over the frames."""

    def __init__(self, stream: str, stored_width: int, width: int, middle: str = "none") -> None:
        super().__init__()
        self.features = FeatureInput(stream, stored_width, width)
        self.object_query = nn.Linear(width, width, bias=False)  # l_o
        self.frame_query = nn.Linear(width, width, bias=False)  # l_f
        layer = MIDDLE_LAYERS.get(middle)
        self.middle = layer(width, width, batch_first=True) if layer else None  # f_d

    def forward(self, video: Video) -> Memory:
        objects = self.features(video.values)  # [C, X, Y, D]
        objects = objects + positional_encoding(objects, axis=-3)  # (6)
        return Memory(objects, objects, video.mask, video)

    def reader(self, memory: Memory) -> Reader:
        read_objects = dot_reader(memory)
        object_query, frame_query = (
            shared_weight(self.object_query),
            shared_weight(self.frame_query),
        )
        frame_mask = memory.mask.any(dim=-1)[:, None]

        def read(hidden: Tensor) -> Attended:  # [C, Q, D]
            query = (hidden @ object_query)[:, None].expand(-1, memory.mask.shape[1], -1, -1)  # (7)
            frames, on_objects = (each.transpose(1, 2) for each in read_objects(query))  # (8, 9)
            if self.middle is not None:
                frames = self.middle(frames.flatten(0, 1))[0].view(frames.shape)  # (10)
            video, on_frames = attend_once(hidden @ frame_query, frames, frame_mask)  # (11, 12)
            return Attended(video, (on_frames[..., None] * on_objects).detach())

        return per_sentence(memory, read)


class SequenceAttention(GeneralAttention):
    """A bidirectional GRU over motion or appearance, and attention over its states."""

    def __init__(self, stream: str, stored_width: int, config: SpatialHanConfig) -> None:
        super().__init__(2 * config.width, config.width)
        self.features = FeatureInput(stream, stored_width, config.width)
        self.encoder = BiGru(config.width, config.width, config.layers)

    def forward(self, video: Video) -> Memory:
        mask = video.mask[..., 0]
        motion = self.encoder(self.features(video.frames()), mask)
        return self.project_kv(motion + positional_encoding(motion), mask, video)  # (1)


class SpatialHan(IncrementalModel):
    readable = ("objects", "motion", "appearance")
    presets = SPATIAL_HAN

    def __init__(self, config: SpatialHanConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        width = config.width
        self.dropout = Dropout(config.dropout)
        self.encoder = BiGru(config.embedding, width, config.layers)
        self.streams: Any = nn.ModuleDict({"text": GeneralAttention(2 * width, width)})
        for name, stored_width in sizes.streams.items():
            self.streams[name] = (
                SpatialAttention(name, stored_width, width, config.middle)
                if name == "objects" or name in sizes.grids
                else SequenceAttention(name, stored_width, config)
            )
        self.stream_query = nn.Linear(width, width, bias=False)
        self.word_input = nn.Linear(config.embedding, 3 * width)
        self.inputs: Any = nn.ModuleList(
            nn.Linear(width, 3 * width, bias=False) for _ in range(config.layers)
        )
        self.cells: Any = nn.ModuleList(GruCell(width) for _ in range(config.layers))
        self.output = nn.Linear(2 * width, config.embedding)

    def encode(self, source: Source) -> Memories:
        mask = source.mask
        words = self.dropout(self.source_embedding(source.tokens) * self.embedding_scale)
        context = {
            "text": self.streams["text"].project_kv(self.dropout(self.encoder(words, mask)), mask)
        }
        return context | {name: self.streams[name](video) for name, video in source.videos.items()}

    def advance(
        self,
        context: Memories,
        tokens: Tensor,
        state: DecoderState | None,
        trace: Trace | None = None,
    ) -> tuple[Tensor, DecoderState]:
        readers = {name: self.streams[name].reader(memory) for name, memory in context.items()}
        present = torch.stack([memory.present for memory in context.values()], dim=-1)[:, None]
        stream_query = shared_weight(self.stream_query)
        inputs, cells = (
            [*map(shared_weight, self.inputs)],
            [cell.step_function() for cell in self.cells],
        )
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
