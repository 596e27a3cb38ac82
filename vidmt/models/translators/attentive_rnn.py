"""Yang et al.'s (2021) recurrent models: a conditional GRU with additive attention."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from vidmt.models.translators.attention import AdditiveAttention, Attended, weigh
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
from vidmt.models.translators.inputs import PAD, Source
from vidmt.models.translators.layers import Dropout, FeatureInput, positional_encoding
from vidmt.models.translators.loop import reused


class StreamAttention(nn.Module):
    """The second level of hierarchical attention: which stream to listen to."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, hidden: Tensor, streams: Tensor, present: Tensor) -> Attended:
        energy = torch.tanh(self.query(hidden)[:, :, None] + self.key(streams))
        shares = weigh(self.score(energy)[..., 0], present)
        return Attended((shares[..., None] * streams).sum(dim=2), shares)


class TextRnn(TranslationModel):
    sizes: ClassVar = {
        "paper": (
            Shape(embedding=1024, width=512, layers=2, dropout=0.5),
            Regimen(4e-4, "plateau", weight_decay=1e-5),
        ),
        "small": (
            Shape(embedding=256, width=256, layers=1, dropout=0.25),
            SMALL_REGIMEN,
        ),
    }

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        width = shape.width
        self.dropout = Dropout(shape.dropout)
        self.encoder = BiGru(shape.embedding, width, shape.layers)
        self.attention: Any = nn.ModuleDict({"text": AdditiveAttention(2 * width, width)})
        self.word_input = nn.Linear(shape.embedding, 3 * width)
        self.word_cell = GruCell(width)
        self.context_input = nn.Linear(width, 3 * width, bias=False)
        self.context_cell = GruCell(width)
        self.output = nn.Linear(width, shape.embedding)

    def encode(self, source: Source) -> Context:
        real = source.tokens != PAD
        words = self.dropout(self.source_embedding(source.tokens) * self.embedding_scale)
        text = self.dropout(self.encoder(words, real))
        return {"text": self.attention["text"].remember(text, real)}

    def fuse(self, hidden: Tensor, contexts: list[Tensor], present: Tensor) -> Attended:
        return Attended(contexts[0], present)

    def decode(
        self, context: Context, tokens: Tensor, state: State | None, trace: Trace | None = None
    ) -> tuple[Tensor, State]:
        readers = {name: self.attention[name].reader(memory) for name, memory in context.items()}
        present = torch.stack([memory.present for memory in context.values()], dim=-1)[:, None]
        word_cell, context_cell = self.word_cell.stepper(), self.context_cell.stepper()
        context_input = reused(self.context_input)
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

    readable = ("appearance", "motion")

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__(shape, interface)
        self.features = nn.ModuleDict()
        for name, stored_width in interface.streams.items():
            self.features[name] = FeatureInput(stored_width, shape.width)
            self.attention[name] = AdditiveAttention(shape.width, shape.width)
        self.stream_attention = StreamAttention(shape.width)

    def encode(self, source: Source) -> Context:
        context = super().encode(source)
        for name, video in source.videos.items():
            frames = self.features[name](video.values[:, :, 0])
            frames = self.dropout(frames + positional_encoding(frames))
            context[name] = self.attention[name].remember(frames, video.real[..., 0], video.clip_of)
        return context

    def fuse(self, hidden: Tensor, contexts: list[Tensor], present: Tensor) -> Attended:
        return self.stream_attention(hidden, torch.stack(contexts, dim=2), present)
