"""vidmt's own translator: a modern Transformer that attends to the video through a gate."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.base import LogitsProcessor, Tuning, shift_right
from vidmt.models.translators.configs import BestConfig
from vidmt.models.translators.coverage import CoverageReward, learn_lexicon
from vidmt.models.translators.incremental import Memories, Trace, record
from vidmt.models.translators.inputs import PAD, Batch, Source, Video, drop_words, masked_mean
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.masked_lm import HIDDEN_FACTOR, MaskedLmHead
from vidmt.models.translators.memory import Memory
from vidmt.models.translators.presets import BEST
from vidmt.models.translators.spatial_han import SpatialAttention
from vidmt.models.translators.transformer import Transformer
from vidmt.models.translators.visual_prior import PriorLearner, VisualPrior
from vidmt.records import InputSizes


class GatedVideo(nn.Module):
    def __init__(self, stream: str, stored_width: int, config: BestConfig) -> None:
        super().__init__()
        width = config.width
        self.norm = nn.LayerNorm(width)
        self.attention = SpatialAttention(stream, stored_width, width)
        self.gate = nn.Linear(2 * width, 1)
        self.output = nn.Linear(width, width, bias=False)  # no clip, no change
        self.pooled = nn.Linear(width, width, bias=False) if config.pooled_video else None
        self.dropout = Dropout(config.dropout)
        self.feature_dropout = Dropout(config.feature_dropout)

    def encode(self, video: Video) -> Memory:
        # Without noise, the model tells clips apart by their features and memorizes their captions.
        return self.attention(replace(video, values=self.feature_dropout(video.values)))

    def add_pooled(self, words: Tensor, memory: Memory) -> Tensor:
        """Adds what the clip is about, early enough for every layer to use it."""
        if self.pooled is None or memory.video is None:
            return words
        pooled = self.pooled(masked_mean(memory.values, memory.mask))
        return words + self.dropout(memory.video.per_sentence(pooled)[:, None].expand_as(words))

    def attend(self, name: str, words: Tensor, memory: Memory, trace: Trace | None) -> Tensor:
        """What hierarchical attention finds, scaled by a gate for each word."""
        query = self.norm(words)
        seen = self.attention.reader(memory)(query)
        gate = torch.sigmoid(self.gate(torch.cat([query, seen.context], dim=-1)))
        record(trace, {name: seen}, gate)
        return self.dropout(gate * self.output(seen.context))


class Best(Transformer):
    norm_first = True
    rotary = True
    readable = ("objects", "motion", "appearance")
    presets = BEST

    def __init__(self, config: BestConfig, sizes: InputSizes) -> None:
        super().__init__(config, sizes)
        self.config, self.sizes = config, sizes
        if config.masked_lm:
            self.masked_lm = MaskedLmHead(config.width, sizes.source_vocabulary)
        self.streams: Any = nn.ModuleDict(
            {name: GatedVideo(name, width, config) for name, width in sizes.streams.items()}
        )
        self.apply_tuning(Tuning())

    def encode_video(self, source: Source) -> Memories:
        return {name: self.streams[name].encode(video) for name, video in source.videos.items()}

    def in_decoder(
        self, depth: int, words: Tensor, context: Memories, trace: Trace | None
    ) -> Tensor:
        for name, stream in self.streams.items():
            if name in context and depth == 0:
                words = stream.add_pooled(words, context[name])
            if name in context and depth == len(self.decoder_feed) - 1:
                seen = stream.attend(name, words, context[name], trace)
                words = words.add(seen, alpha=self.video_scale)
        return words

    def training_outputs(
        self, source: Source, target: Tensor, config: TrainingConfig
    ) -> tuple[Tensor, Tensor | float]:
        if not (self.config.masked_lm and config.word_dropout):
            return super().training_outputs(source, target, config)
        tokens = drop_words(source.tokens, HIDDEN_FACTOR * config.word_dropout)
        videos = self.encode_video(source)
        text = self.encode_text(replace(source, tokens=tokens), videos)
        context = self.project_memories(text, source.mask, videos)
        outputs = self.decode(context, shift_right(drop_words(target, config.word_dropout)))
        hidden = source.tokens.masked_fill(tokens == source.tokens, PAD)
        return outputs, self.masked_lm(text, hidden, self.source_embedding.weight, config)

    def tune(
        self,
        candidates: list[Tuning],
        train: Iterable[Batch],
        dev_bleu: Callable[[Tuning], float],
    ) -> Tuning:
        """Tries the coverage reward, and then the visual prior. On a tie the simpler is kept."""
        pairs, learner = [], PriorLearner(len(self.output_bias))
        for source, target in train:
            pairs.append((source.tokens, target))
            learner.add(source, target)

        if self.config.coverage_length_penalties:
            sizes = self.sizes.source_vocabulary, self.sizes.target_vocabulary
            lexicon = learn_lexicon(pairs, *sizes)
            cells = lexicon.flatten().nonzero()[:, 0]
            sparse = {"cells": cells, "probabilities": lexicon.take(cells)}
            candidates = candidates + [
                Tuning(penalty, {"coverage": True}, sparse)
                for penalty in self.config.coverage_length_penalties
            ]
        scores = [*map(dev_bleu, candidates)]

        if (priors := learner.priors()) and len(priors) == len(self.streams):
            chosen = candidates[scores.index(max(scores))]
            tensors = chosen.tensors | priors
            for scale in self.config.video_scales:
                choices = chosen.choices | {"visual_prior": True, "video_scale": scale}
                candidates = [*candidates, Tuning(chosen.length_penalty, choices, tensors)]
                scores.append(dev_bleu(candidates[-1]))
        return candidates[scores.index(max(scores))]

    def apply_tuning(self, tuning: Tuning) -> None:
        tensors = {name: each.to(self.output_bias.device) for name, each in tuning.tensors.items()}
        self.video_scale = tuning.choices.get("video_scale", 1.0)
        self.lexicon = None
        if tuning.choices.get("coverage"):
            shape = self.sizes.target_vocabulary, self.sizes.source_vocabulary
            probabilities = tensors["probabilities"]
            self.lexicon = probabilities.new_zeros(shape).put_(tensors["cells"], probabilities)
        has_prior = tuning.choices.get("visual_prior")
        self.priors = {name: tensors[name] for name in self.streams if has_prior}

    def logits_processors(
        self, source: Source, length_penalty: float | None
    ) -> list[LogitsProcessor]:
        processors: list[LogitsProcessor] = []
        if self.priors and source.videos:
            processors.append(VisualPrior(self.priors, source))
        # The reward lengthens translations, so it only suits the penalty that was tuned with it.
        if self.lexicon is not None and length_penalty is None:
            processors.append(CoverageReward(self.lexicon, source.tokens))
        return processors
