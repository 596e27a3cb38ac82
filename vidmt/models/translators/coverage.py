"""Steering search towards translations that account for every word of the source.

A neural translator likes to skip the words that it knows least. A table of word translations,
IBM Model 1 (Brown et al., 1993), learns them from a few sightings, and notices.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from vidmt.models.translators.inputs import END, PAD

ROUNDS = 6
LEAST_CHANCE = 1e-4  # smaller ones are dropped, which leaves the table sparse
WEIGHT = 0.4
UNCOVERED = 0.003  # the coverage of a word before anything is written
CANDIDATES = 12  # of each beam's next tokens


def learn_lexicon(batches: Sequence[tuple[Tensor, Tensor]], sources: int, targets: int) -> Tensor:
    """P(source token | target token) as [targets, sources], by EM on padded sentence pairs."""
    table = torch.ones(targets, sources)
    for _ in range(ROUNDS):
        counts = torch.zeros_like(table)
        for source, target in batches:
            cells = target[:, :, None] * sources + source[:, None]  # [B, T, S]
            chances = table.take(cells) * (target != PAD)[:, :, None]
            shares = chances / (chances.sum(dim=1, keepdim=True) + 1e-12) * (source != PAD)[:, None]
            counts.view(-1).index_add_(0, cells.flatten(), shares.flatten())
        table = counts / (counts.sum(dim=1, keepdim=True) + 1)  # rare tokens are not so sure
    return table * (table >= LEAST_CHANCE)


@dataclass
class Coverage:
    """Adds WEIGHT x the sum, over source words, of the log of how far each is translated."""

    lexicon: Tensor
    source: Tensor  # [B, S]

    def at_start(self) -> Tensor:
        """[B, 1]: the score of an empty translation."""
        words = (self.source > END).sum(dim=1, keepdim=True)
        return WEIGHT * words * torch.tensor(UNCOVERED).log()

    def reward(self, step: Tensor, prefixes: Tensor, sentences: list[int]) -> Tensor:
        """Add to the scores [B, K, vocabulary] what the likeliest next tokens would cover."""
        source = self.source[sentences][:, None, None]
        candidates = step.topk(min(CANDIDATES, step.shape[-1])).indices
        covered = UNCOVERED + self.lexicon[prefixes[..., None], source].sum(dim=2, keepdim=True)
        then = covered + self.lexicon[candidates[..., None], source]  # [B, K, candidates, S]
        gains = (then.clamp(max=1) / covered.clamp(max=1)).log() * (source > END)
        return step.scatter_add_(-1, candidates, WEIGHT * gains.sum(dim=-1).to(step.dtype))
