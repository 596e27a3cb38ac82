"""The training objective."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidmt.models.translators.base import Regimen, TranslationModel
from vidmt.models.translators.inputs import END, PAD, UNKNOWN, Source

PLAIN = Regimen(learning_rate=0, schedule="constant")
LEAST_WEIGHT = 0.2


def summed_loss(
    model: TranslationModel, source: Source, target: Tensor, regimen: Regimen = PLAIN
) -> Tensor:
    """Cross-entropy, summed over the target's tokens."""
    source = replace(source, tokens=_hide_words(source.tokens, regimen.word_dropout))
    outputs = model(source, _hide_words(target, regimen.word_dropout))
    real = (target != PAD).flatten().nonzero()[:, 0]
    logits = model.logits(outputs.flatten(0, 1).index_select(0, real))
    return _CrossEntropy.apply(logits, target.flatten()[real], regimen)


def _hide_words(tokens: Tensor, share: float) -> Tensor:
    hidden = torch.rand(tokens.shape, device=tokens.device) < share
    return tokens.masked_fill(hidden & (tokens > END), UNKNOWN)


class _CrossEntropy(torch.autograd.Function):
    """torch's makes several copies of the logits, the largest tensor of a step; this makes one."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, regimen: Regimen) -> Tensor:
        smoothing, doubt = regimen.label_smoothing, regimen.doubt
        log_p = logits.log_softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
        rows, spread = torch.arange(len(labels), device=labels.device), smoothing / log_p.shape[1]
        right = log_p[rows, labels]
        loss = -(1 - smoothing) * right.sum() - spread * log_p.sum()
        gradient = log_p.exp_().sub_(spread)
        gradient[rows, labels] -= 1 - smoothing
        if doubt:  # TaiLr (Ji et al., 2023): learn less from tokens that nothing could predict
            weights = right.exp() / (doubt + (1 - doubt) * right.exp())
            gradient *= weights.clamp(min=LEAST_WEIGHT)[:, None]
        context.save_for_backward(gradient.to(logits.dtype))
        return loss

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0].mul_(upstream), None, None
