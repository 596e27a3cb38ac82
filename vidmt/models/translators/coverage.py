"""Steering search towards translations that account for every word of the source.

A neural translator likes to skip the words that it knows least. A table of word translations,
IBM Model 1 (Brown et al., 1993), learns them from a few sightings, and notices.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from vidmt.models.translators.inputs import END, PAD

ROUNDS = 6
MIN_PROBABILITY = 1e-4  # smaller ones are dropped, which leaves the table sparse
WEIGHT = 0.4
UNCOVERED = 0.003  # the coverage of a word before anything is written
CANDIDATES = 12  # of each beam's next tokens


def learn_lexicon(batches: Sequence[tuple[Tensor, Tensor]], sources: int, targets: int) -> Tensor:
    """P(source token | target token) as [targets, sources], by EM on padded sentence pairs."""
    table = torch.ones(targets, sources)
    for _ in range(ROUNDS):
        counts = torch.zeros_like(table)
        for source, target in batches:
            cells = target[:, :, None] * sources + source[:, None]  # [B, T, N]
            probabilities = table.take(cells) * (target != PAD)[:, :, None]
            shares = (
                probabilities
                / (probabilities.sum(dim=1, keepdim=True) + 1e-12)
                * (source != PAD)[:, None]
            )
            counts.view(-1).index_add_(0, cells.flatten(), shares.flatten())
        table = counts / (counts.sum(dim=1, keepdim=True) + 1)  # rare tokens are not so sure
    return table * (table >= MIN_PROBABILITY)


class CoverageReward:
    """Adds WEIGHT x the sum, over source words, of the log of how far each is translated."""

    def __init__(self, lexicon: Tensor, source: Tensor) -> None:
        self.lexicon, self.source = lexicon, source

    def __call__(self, scores: Tensor, prefixes: Tensor, sentences: Tensor) -> Tensor:
        """Adds to the scores [B, K, vocabulary] what the likeliest next tokens would cover."""
        source = self.source[sentences][:, None, None]
        is_word = source > END
        candidates = scores.topk(min(CANDIDATES, scores.shape[-1])).indices
        covered = UNCOVERED + self._look_up(prefixes, source).sum(dim=2, keepdim=True)
        then = covered + self._look_up(candidates, source)  # [B, K, candidates, N]
        gains = (then.clamp(max=1) / covered.clamp(max=1)).log() * is_word
        if prefixes.shape[-1] == 1:  # the reward of an empty translation
            scores += WEIGHT * math.log(UNCOVERED) * is_word.sum(dim=-1)
        return scores.scatter_add_(-1, candidates, WEIGHT * gains.sum(dim=-1).to(scores.dtype))

    def _look_up(self, tokens: Tensor, source: Tensor) -> Tensor:
        """`lexicon[tokens[..., None], source]`, three times as fast on a CPU."""
        cells = tokens[..., None] * self.lexicon.shape[1] + source
        return self.lexicon.flatten().index_select(0, cells.flatten()).view(cells.shape)
