"""Yang et al.'s (2021) recurrent models: a conditional GRU with additive attention."""

from typing import Any

import torch
from torch import Tensor, nn

from vidmt.models.translators.attention import AdditiveAttention, Attended, masked_softmax
from vidmt.models.translators.configs import RnnConfig
from vidmt.models.translators.gru import BiGru, GruCell
from vidmt.models.translators.incremental import (
    DecoderState,
    IncrementalModel,
    Memories,
    Trace,
    record,
)
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.layers import Dropout, FeatureInput, positional_encoding
from vidmt.models.translators.presets import HIERARCHICAL_RNN, TEXT_RNN
from vidmt.models.translators.shared_weights import shared_weight
from vidmt.records import InputSizes


class StreamAttention(nn.Module):
    """The second level of hierarchical attention: which stream to listen to."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, hidden: Tensor, streams: Tensor, present: Tensor) -> Attended:
        energy = torch.tanh(self.query(hidden)[:, :, None] + self.key(streams))
        shares = masked_softmax(self.score(energy)[..., 0], present)
        return Attended((shares[..., None] * streams).sum(dim=2), shares)


class TextRnn(IncrementalModel):
    presets = TEXT_RNN

    def __init__(self, config: RnnConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        width = config.width
        self.dropout = Dropout(config.dropout)
        self.encoder = BiGru(config.embedding, width, config.layers)
        self.attention: Any = nn.ModuleDict({"text": AdditiveAttention(2 * width, width)})
        self.word_input = nn.Linear(config.embedding, 3 * width)
        self.word_cell = GruCell(width)
        self.context_input = nn.Linear(width, 3 * width, bias=False)
        self.context_cell = GruCell(width)
        self.output = nn.Linear(width, config.embedding)

    def encode(self, source: Source) -> Memories:
        mask = source.mask
        words = self.dropout(self.source_embedding(source.tokens) * self.embedding_scale)
        text = self.dropout(self.encoder(words, mask))
        return {"text": self.attention["text"].project_kv(text, mask)}

    def fuse(self, hidden: Tensor, contexts: list[Tensor], present: Tensor) -> Attended:
        return Attended(contexts[0], present)

    def advance(
        self,
        context: Memories,
        tokens: Tensor,
        state: DecoderState | None,
        trace: Trace | None = None,
    ) -> tuple[Tensor, DecoderState]:
        readers = {name: self.attention[name].reader(memory) for name, memory in context.items()}
        present = torch.stack([memory.present for memory in context.values()], dim=-1)[:, None]
        word_cell, context_cell = self.word_cell.step_function(), self.context_cell.step_function()
        context_input = shared_weight(self.context_input)
        words = self.word_input(self.target_embedding(tokens) * self.embedding_scale)
        hidden = state[0] if state else words.new_zeros(*tokens.shape[:2], words.shape[-1] // 3)
        outputs = []
        for word in words.unbind(2):
            hidden = word_cell(word, hidden)
            read = {name: reader(hidden) for name, reader in readers.items()}
            mixed, shares = self.fuse(hidden, [each.context for each in read.values()], present)
            hidden = context_cell(mixed @ context_input, hidden)
            outputs.append(hidden)
            record(trace, read, shares)
        return self.dropout(torch.tanh(self.output(torch.stack(outputs, dim=2)))), [hidden]


class HierarchicalRnn(TextRnn):
    """Attends to the text and to the frames, and then to the two results."""

    readable = ("motion", "appearance")
    presets = HIERARCHICAL_RNN

    def __init__(self, config: RnnConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        self.features = nn.ModuleDict()
        for name, stored_width in sizes.streams.items():
            self.features[name] = FeatureInput(name, stored_width, config.width)
            self.attention[name] = AdditiveAttention(config.width, config.width)
        self.stream_attention = StreamAttention(config.width)

    def encode(self, source: Source) -> Memories:
        context = super().encode(source)
        for name, video in source.videos.items():
            frames = self.features[name](video.frames())
            frames = self.dropout(frames + positional_encoding(frames))
            context[name] = self.attention[name].project_kv(frames, video.mask[..., 0], video)
        return context

    def fuse(self, hidden: Tensor, contexts: list[Tensor], present: Tensor) -> Attended:
        return self.stream_attention(hidden, torch.stack(contexts, dim=2), present)
