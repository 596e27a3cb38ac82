"""Cross-entropy with label smoothing and TaiLr, summed over the tokens that are not padding."""

from typing import Any

import torch
from torch import Tensor

from vidmt.models.translators.inputs import PAD

MIN_TAILR_WEIGHT = 0.2


def without_padding(outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """From [B, T, D] and [B, T] to rows. A GPU keeps the padding, or it would wait for a count."""
    outputs, labels = outputs.flatten(0, 1), labels.flatten()
    if not labels.is_cpu:
        return outputs, labels
    rows = (labels != PAD).nonzero()[:, 0]
    return outputs.index_select(0, rows), labels[rows]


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
        # TaiLr (Ji et al., 2023): learn less from tokens that nothing could predict.
        if tailr_gamma:
            likely = right.exp() / (tailr_gamma + (1 - tailr_gamma) * right.exp())
            weights *= likely.clamp(min=MIN_TAILR_WEIGHT)
        context.save_for_backward(gradient.to(logits.dtype), weights)
        return loss

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        gradient, weights = context.saved_tensors
        return gradient.mul_((weights * upstream).to(gradient.dtype)), None, None, None


cross_entropy = _CrossEntropy.apply
