"""The base class of every translator: what training and search ask of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from vidmt.hyperparameters import ModelConfig, TrainingConfig
from vidmt.models.translators.inputs import BEGIN, Batch, Source
from vidmt.models.translators.linear import linear
from vidmt.models.translators.memory import Memory
from vidmt.records import InputSizes

Context = Mapping[str, Tensor | Memory]
# Takes the next token's scores [B, K, vocabulary], the prefixes [B, K, T], and the index [B] of
# each unfinished sentence in its batch. Returns new scores, and may change the given ones.
LogitsProcessor = Callable[[Tensor, Tensor, Tensor], Tensor]

# For some ten thousand pairs and a CPU, whichever the model.
SMALL_TRAINING = TrainingConfig(
    optimizer="muon",
    learning_rate=6e-3,
    schedule="linear",
    warmup=50,
    beta2=0.98,
    weight_decay=0.2,
    averaging=0.1,
    epochs=30,
    batch_size=128,
    label_smoothing=0.1,
    tailr_gamma=0.1,
    merges=1500,
)


class Preset(NamedTuple):
    """A model's defaults at one `translator.size`. Settings override any field of either."""

    model: ModelConfig
    training: TrainingConfig = SMALL_TRAINING


@dataclass(frozen=True)
class Tuning:
    """What a model chose on dev when its training ended. The run keeps it."""

    length_penalty: float = 1.0
    choices: dict[str, bool | float] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)


class TranslationModel(nn.Module):
    """The base class of translators. A subclass writes `encode` and `decode`.

    It provides `source_embedding` and `target_embedding`, and an output layer that is tied to the
    latter. A sentence's result must not depend on the rest of its batch, or on padding.

    Args:
        config: The preset's config, with the settings applied.
        sizes: The sizes of the vocabularies and of each stream's features. The text-only twin is
            the same class with no streams.

    Attributes:
        presets: The defaults for each `translator.size`. One preset serves every size.
        readable: The streams that the model can read. The first is its default.
        max_streams: How many of them it can read at once.
    """

    presets: ClassVar[dict[str, Preset]] = {"small": Preset(ModelConfig())}
    readable: ClassVar[tuple[str, ...]] = ()
    max_streams: ClassVar[int] = 3

    def __init__(self, config: ModelConfig, sizes: InputSizes) -> None:
        super().__init__()
        self.make_embeddings(config, sizes)

    def make_embeddings(self, config: ModelConfig, sizes: InputSizes) -> None:
        """Optional: a model that brings its own embeddings overrides this, and `logits`."""
        self.source_embedding = nn.Embedding(sizes.source_vocabulary, config.embedding_dim)
        self.target_embedding = nn.Embedding(sizes.target_vocabulary, config.embedding_dim)
        self.embedding_scale = config.embedding_dim**0.5
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=1 / self.embedding_scale)
        self.output_bias = nn.Parameter(torch.zeros(sizes.target_vocabulary))

    def encode(self, source: Source) -> Context:
        """Reads a batch of source sentences and their video.

        Args:
            source: The tokens, and the streams that any sentence of the batch has.

        Returns:
            What `decode` needs, by name. Each tensor has a row for each sentence.
        """
        raise NotImplementedError

    def decode(self, context: Context, tokens: Tensor) -> Tensor:
        """Reads the translation so far.

        Args:
            context: The result of `encode`.
            tokens: [B, T], beginning with the start token.

        Returns:
            [B, T, embedding_dim]. Position t predicts the next token, and must not see it.
        """
        raise NotImplementedError

    def logits(self, outputs: Tensor) -> Tensor:
        """Maps the outputs of `decode` [..., embedding_dim] to [..., vocabulary]."""
        return linear(outputs, self.target_embedding.weight, self.output_bias)

    def forward(self, source: Source, target: Tensor) -> Tensor:
        """The outputs [B, T, embedding_dim] that predict each token of `target` [B, T]."""
        return self.decode(self.encode(source), shift_right(target))

    def attention_maps(self, source: Source, target: Tensor) -> dict[str, Tensor]:
        """Optional: where the model looks as it writes `target`, for the report.

        Returns:
            Weights [B, T, N] under "text", and [B, T, X * Y] under each stream's name.
        """
        return {}

    def start_search(self, source: Source) -> "Decoding":
        """Optional: a model that can cache its states returns a `Decoding` of its own."""
        return Decoding(self, source)

    def tune(
        self,
        candidates: list[Tuning],
        train: Iterable[Batch],
        dev_bleu: Callable[[Tuning], float],
    ) -> Tuning:
        """Optional: chooses how to search, once training has ended.

        Args:
            candidates: One for each of `training.length_penalties`.
            train: One pass over the training pairs, a clip's sentences all in the same batch.
            dev_bleu: Applies a tuning to this model, and scores it on dev.

        Returns:
            The tuning to keep.
        """
        return max(candidates, key=dev_bleu) if len(candidates) > 1 else candidates[0]

    def apply_tuning(self, tuning: Tuning) -> None:
        """Optional: takes up a result of `tune`, in place of any earlier one."""

    def logits_processors(
        self, source: Source, length_penalty: float | None
    ) -> list[LogitsProcessor]:
        """Optional: changes to the scores of beam search.

        Args:
            source: The batch that is being translated.
            length_penalty: The user's own, if it replaces the tuned one.
        """
        return []


class Decoding:
    """One model's progress through a beam search. This one reads each whole prefix again."""

    def __init__(self, model: TranslationModel, source: Source) -> None:
        self.model = model
        self.context = model.encode(source)

    def log_probabilities(self, prefixes: Tensor) -> Tensor:
        """[B, K, T] to the next token's [B, K, vocabulary]."""
        sentences, beams, _ = prefixes.shape
        rows = torch.arange(sentences, device=prefixes.device).repeat_interleave(beams)
        context = {name: each[rows] for name, each in self.context.items()}
        outputs = self.model.decode(context, prefixes.flatten(0, 1))[:, -1]
        return self.model.logits(outputs).log_softmax(dim=-1).view(sentences, beams, -1)

    def reorder(self, sentences: Tensor, beams: Tensor, fewer: bool) -> None:
        """Goes on with these sentences [B'], and with these beams [B', K] of each."""
        if fewer:
            self.context = {name: each[sentences] for name, each in self.context.items()}


def shift_right(target: Tensor) -> Tensor:
    """The decoder's input for teacher forcing."""
    return nn.functional.pad(target[:, :-1], (1, 0), value=BEGIN)
