"""What training and search ask of every translator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from vidmt.models.translators.attention import Attended
from vidmt.models.translators.inputs import BEGIN, Source
from vidmt.models.translators.memory import Memory

Context = dict[str, Memory]
State = list[Tensor]  # each [B, K, ...], so that search can reorder beams
Trace = dict[str, list[Tensor]]  # attention weights by stream, in pieces [B, steps, items]


@dataclass(frozen=True)
class Shape:
    """A model's sizes. A run keeps them, so that it outlives a change of defaults."""

    embedding: int
    width: int
    layers: int
    dropout: float
    heads: int = 1
    feed_forward: int = 0
    feature_dropout: float = 0.0
    gist: bool = False  # whether the decoder's first layer gets the mean of a clip's features


@dataclass(frozen=True)
class Regimen:
    """How a model is trained unless the settings say otherwise."""

    learning_rate: float
    schedule: str  # "constant", "plateau", "inverse_sqrt" or "linear"
    batch_size: int = 64
    optimiser: str = "adam"  # or "muon"
    beta2: float = 0.999
    warmup: int = 1
    epochs: int = 100
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    max_length: int = 100
    merges: int | None = 8000  # of BPE; None means whole words
    min_count: int = 1
    averaging: float = 0.0  # the share of training over which weights are averaged
    doubt: float = 0.0  # in the references; tokens less likely than this count for less
    word_dropout: float = 0.0  # of the source, and of the translation so far
    video_dropout: float = 0.0
    length_penalties: Sequence[float] = (1.0,)  # the best on dev is kept
    covering_penalties: Sequence[float] = ()  # further candidates, each with a coverage reward
    emphases: Sequence[float] = ()  # on the video; candidates too, each with a visual prior
    revision: int = 0  # raised with any change to a size, so that older runs are not reused


# For some ten thousand pairs and a CPU, whichever the model.
SMALL_REGIMEN = Regimen(
    6e-3,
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
    revision=1,
)


@dataclass(frozen=True)
class Interface:
    """What the data and the settings decide about a model."""

    source_vocabulary: int
    target_vocabulary: int
    streams: dict[str, int]  # each one's width
    middle: str = "none"


class TranslationModel(nn.Module):
    sizes: ClassVar[dict[str, tuple[Shape, Regimen]]]
    readable: ClassVar[tuple[str, ...]] = ()  # the streams that it can take
    most_streams: ClassVar[int] = 3

    def __init__(self, shape: Shape, interface: Interface) -> None:
        super().__init__()
        self.source_embedding = nn.Embedding(interface.source_vocabulary, shape.embedding)
        self.target_embedding = nn.Embedding(interface.target_vocabulary, shape.embedding)
        self.embedding_scale = shape.embedding**0.5
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=1 / self.embedding_scale)
        self.output_bias = nn.Parameter(torch.zeros(interface.target_vocabulary))

    def encode(self, source: Source) -> Context:
        raise NotImplementedError

    def decode(
        self, context: Context, tokens: Tensor, state: State | None, trace: Trace | None = None
    ) -> tuple[Tensor, State]:
        """Read `tokens` [B, K, T] after those that led to `state`; give [B, K, T, embedding].

        Training passes whole sentences, search a token at a time.
        """
        raise NotImplementedError

    def emphasise(self, factor: float) -> None:
        """Give the video more say than training left it; only some models can."""

    def logits(self, outputs: Tensor) -> Tensor:
        return linear(outputs, self.target_embedding.weight, self.output_bias)

    def forward(self, source: Source, target: Tensor, trace: Trace | None = None) -> Tensor:
        """The outputs [B, T, embedding] that predict each token of `target` [B, T]."""
        previous = nn.functional.pad(target[:, :-1], (1, 0), value=BEGIN)
        return self.decode(self.encode(source), previous[:, None], None, trace)[0][:, 0]


def record(trace: Trace | None, read: dict[str, Attended], shares: Tensor) -> None:
    """Note where each stream was attended to, scaled by the stream's share [B, Q, streams]."""
    if trace is not None:
        for (name, (_, weights)), share in zip(read.items(), shares.unbind(-1), strict=True):
            scaled = weights.flatten(2) * share[..., None]
            trace.setdefault(name, []).append(scaled)
