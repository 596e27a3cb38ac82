"""The training objective."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.base import TranslationModel
from vidmt.models.translators.inputs import END, PAD, UNKNOWN, Source

PLAIN = TrainingConfig()
MIN_TAILR_WEIGHT = 0.2


def summed_loss(
    model: TranslationModel, source: Source, target: Tensor, config: TrainingConfig = PLAIN
) -> Tensor:
    """Cross-entropy, summed over the target's tokens."""
    source = replace(source, tokens=_drop_words(source.tokens, config.word_dropout))
    outputs = model(source, _drop_words(target, config.word_dropout)).flatten(0, 1)
    labels = target.flatten()
    if labels.is_cpu:  # a CPU gains by skipping the padding; a GPU would have to wait for the count
        rows = (labels != PAD).nonzero()[:, 0]
        outputs, labels = outputs.index_select(0, rows), labels[rows]
    logits, labels = model.training_logits(outputs, labels)
    return cross_entropy(logits, labels, config.label_smoothing, config.tailr_gamma)


def _drop_words(tokens: Tensor, rate: float) -> Tensor:
    if not rate:
        return tokens
    dropped = torch.rand(tokens.shape, device=tokens.device) < rate
    return tokens.masked_fill(dropped & (tokens > END), UNKNOWN)


class _CrossEntropy(torch.autograd.Function):
    """torch's makes several copies of the logits, the largest tensor of a step; this makes one."""

    @staticmethod
    def forward(
        context: Any, logits: Tensor, labels: Tensor, smoothing: float, tailr_gamma: float
    ) -> Tensor:
        log_p = logits.log_softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
        labels, uniform = labels[:, None], smoothing / log_p.shape[1]
        right, weights = log_p.gather(1, labels), (labels != PAD).to(log_p.dtype)
        losses = -(1 - smoothing) * right - uniform * log_p.sum(dim=1, keepdim=True)
        loss = (losses * weights).sum()
        gradient = log_p.exp_().sub_(uniform)
        gradient.scatter_add_(1, labels, torch.full_like(right, smoothing - 1))
        if (
            tailr_gamma
        ):  # TaiLr (Ji et al., 2023): learn less from tokens that nothing could predict
            likely = right.exp() / (tailr_gamma + (1 - tailr_gamma) * right.exp())
            weights *= likely.clamp(min=MIN_TAILR_WEIGHT)
        context.save_for_backward(gradient.to(logits.dtype), weights)
        return loss

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, weights = context.saved_tensors
        return gradient.mul_((weights * upstream).to(gradient.dtype)), None, None, None


cross_entropy = _CrossEntropy.apply
