"""The training objective."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.inputs import END, PAD, UNKNOWN, Source


def summed_loss(
    model: TranslationModel,
    source: Source,
    target: Tensor,
    smoothing: float = 0.0,
    word_dropout: float = 0.0,
) -> Tensor:
    """Cross-entropy with label smoothing, summed over the target's tokens.

    `word_dropout` hides words of the source and of the translation so far (Sennrich and Zhang,
    2019), so that the model leans on neither alone, and finds the video worth a look.
    """
    source = replace(source, tokens=_hide_words(source.tokens, word_dropout))
    outputs = model(source, _hide_words(target, word_dropout))
    real = (target != PAD).flatten().nonzero()[:, 0]
    logits = model.logits(outputs.flatten(0, 1).index_select(0, real))
    return _CrossEntropy.apply(logits, target.flatten()[real], smoothing)


def _hide_words(tokens: Tensor, share: float) -> Tensor:
    hidden = torch.rand(tokens.shape, device=tokens.device) < share
    return tokens.masked_fill(hidden & (tokens > END), UNKNOWN)


class _CrossEntropy(torch.autograd.Function):
    """torch's makes several copies of the logits, the largest tensor of a step; this makes one."""

    @staticmethod
    def forward(context: Any, logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        log_p = logits.log_softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
        rows, spread = torch.arange(len(labels), device=labels.device), smoothing / log_p.shape[1]
        loss = -(1 - smoothing) * log_p[rows, labels].sum() - spread * log_p.sum()
        gradient = log_p.exp_().sub_(spread)
        gradient[rows, labels] -= 1 - smoothing
        context.save_for_backward(gradient.to(logits.dtype))
        return loss

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return context.saved_tensors[0].mul_(upstream), None, None
