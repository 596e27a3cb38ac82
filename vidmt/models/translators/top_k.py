"""The few best of a vocabulary's scores."""

import torch
from torch import Tensor

BLOCK = 64


def top_k(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Like `scores.topk(k)`, which on a CPU takes the scores one by one.

    Maxima are vectorized, and the k best scores lie in the k blocks with the largest maxima.
    """
    size = scores.shape[-1]
    if not scores.is_cpu or size < 4 * k * BLOCK:
        return scores.topk(min(k, size))
    blocks = scores.unfold(-1, BLOCK, BLOCK)
    starts = blocks.amax(dim=-1).topk(k).indices * BLOCK
    inside = (starts[..., None] + torch.arange(BLOCK)).flatten(-2)
    left_over = torch.arange(size - size % BLOCK, size).expand(*scores.shape[:-1], -1)
    candidates = torch.cat([inside, left_over], dim=-1)
    best, ranks = scores.gather(-1, candidates).topk(k)
    return best, candidates.gather(-1, ranks)
