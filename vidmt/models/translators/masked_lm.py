"""Predicting the source words that word dropout hid, as BERT does (Devlin et al., 2019).

The encoder then learns from the source sentences themselves, and not only through the decoder.
"""

import torch
from torch import Tensor, nn

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.cross_entropy import cross_entropy, without_padding

HIDDEN_FACTOR = 2  # the source loses so many times the share of words that the target does


class MaskedLmHead(nn.Module):
    def __init__(self, width: int, vocabulary: int) -> None:
        super().__init__()
        self.norm, self.bias = nn.LayerNorm(width), nn.Parameter(torch.zeros(vocabulary))

    def forward(
        self, states: Tensor, labels: Tensor, embeddings: Tensor, config: TrainingConfig
    ) -> Tensor:
        """The summed loss of `labels` [B, N], which are padding where no word was hidden."""
        states, labels = without_padding(states, labels)
        logits = nn.functional.linear(self.norm(states), embeddings, self.bias)
        return cross_entropy(logits, labels, config.label_smoothing, config.tailr_gamma)
