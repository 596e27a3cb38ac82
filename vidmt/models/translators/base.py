"""The base class of every translator: what training and search ask of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from vidmt.hyperparameters import ModelConfig, TrainingConfig
from vidmt.models.translators.inputs import BEGIN, Batch, Source, drop_words
from vidmt.models.translators.linear import linear
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.presets import Preset
from vidmt.records import InputSizes

Context = Mapping[str, Tensor | Memory]
# Takes the next token's scores [B, K, vocabulary], the prefixes [B, K, T], and the index [B] of
# each unfinished sentence in its batch. Returns new scores, and may change the given ones.
LogitsProcessor = Callable[[Tensor, Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Tuning:
    """What a model chose on dev when its training ended. The run keeps it."""

    length_penalty: float = 1.0
    choices: dict[str, bool | float] = field(default_factory=dict)
    tensors: dict[str, Tensor] = field(default_factory=dict)


class RunFiles(NamedTuple):
    """Where a model that starts from a base finds it."""

    base: Path  # the run's copy of the base's config and tokenizer
    root: Path  # the workspace, from which relative paths start
    weights: Mapping[str, Tensor] | None  # the run's own, if it has been trained


class TranslationModel(nn.Module):
    """The base class of translators. A subclass writes `encode` and `decode`.

    It provides `source_embedding` and `target_embedding`, and an output layer that is tied to the
    latter. With a joint vocabulary all three are tied. A sentence's result must not depend on the
    rest of its batch, or on padding.

    Args:
        config: The preset's config, with the settings applied.
        sizes: The sizes of the vocabularies and of each stream's features. The text-only twin is
            the same class with no streams.

    Attributes:
        presets: The defaults for each `translator.size`. One preset serves every size.
        readable: The streams that the model can read. The first is its default.
        max_streams: How many of them it can read at once.
        forced_tokens: How many tokens, such as a language's, the decoder is given after its
            first. They count towards the length of a hypothesis.
    """

    presets: ClassVar[dict[str, Preset]] = {"small": Preset(ModelConfig())}
    readable: ClassVar[tuple[str, ...]] = ()
    max_streams: ClassVar[int] = 3
    forced_tokens: int = 0

    def __init__(self, config: ModelConfig, sizes: InputSizes) -> None:
        super().__init__()
        self.make_embeddings(config, sizes)

    @classmethod
    def pin_config(cls, config: ModelConfig, source: str, target: str, root: Path) -> ModelConfig:
        """Optional: settles what the settings leave open, such as the revision of a base.

        Args:
            config: The preset's config, with the settings applied.
            source: The source language.
            target: The target language.
            root: The workspace's folder.

        Returns:
            The config that names the run, and that the model is given from then on.
        """
        return config

    @classmethod
    def for_run(cls, config: ModelConfig, sizes: InputSizes, files: RunFiles) -> Self:
        """Optional: makes the model of a run, for one that needs more than its config.

        Args:
            config: As for the class.
            sizes: As for the class.
            files: What the run's folder holds. Its weights are loaded into the result afterwards.

        Returns:
            The model, on the CPU.
        """
        return cls(config, sizes)

    def make_embeddings(self, config: ModelConfig, sizes: InputSizes) -> None:
        """Optional: a model that brings its own embeddings overrides this, and `logits`."""
        self.source_embedding = nn.Embedding(sizes.source_vocabulary, config.embedding_dim)
        self.target_embedding = nn.Embedding(sizes.target_vocabulary, config.embedding_dim)
        self.embedding_scale = config.embedding_dim**0.5
        for embedding in (self.source_embedding, self.target_embedding):
            nn.init.normal_(embedding.weight, std=1 / self.embedding_scale)
        if sizes.joint_vocabulary:
            self.source_embedding.weight = self.target_embedding.weight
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

    def expect_targets(self, tokens: list[int]) -> None:
        """Optional: is told, before the first step, every token that the training targets hold."""

    def training_outputs(
        self, source: Source, target: Tensor, config: TrainingConfig
    ) -> tuple[Tensor, Tensor | float]:
        """Optional: a model may add a loss of its own. This one only applies word dropout.

        Args:
            source: A training batch, with no words dropped.
            target: Its translations, [B, T].
            config: The run's training settings.

        Returns:
            The outputs of `forward`, and an auxiliary loss that is summed over the batch.
        """
        source = replace(source, tokens=drop_words(source.tokens, config.word_dropout))
        return self(source, drop_words(target, config.word_dropout)), 0.0

    def training_logits(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Optional: a model may be trained on a part of its vocabulary.

        Args:
            outputs: Those of `decode`, [tokens, embedding_dim].
            labels: The token that each should predict, or padding.

        Returns:
            Logits [tokens, candidates], and each label's index among those. Padding stays 0.
        """
        return self.logits(outputs), labels

    def learning_rate_scales(self) -> dict[nn.Parameter, float]:
        """Optional: the weights that learn at another multiple of the learning rate than 1."""
        return {}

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

    forced_tokens = 0

    def __init__(self, model: TranslationModel, source: Source) -> None:
        self.model, self.forced_tokens = model, model.forced_tokens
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
