"""Choosing a frame's best distinct regions, for a whole batch at once."""

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from vidmt.records import PADDING_LABEL

SAME_OBJECT_OVERLAP = 0.5
BLOCK = 128


def long_side(short_side: int) -> int:
    """A frame's long side is limited as 1000 is to 600."""
    return short_side * 1000 // 600


def take(items: Tensor, index: Tensor) -> Tensor:
    """items [frames, n, ...] at index [frames, k]."""
    return items[torch.arange(len(items), device=items.device)[:, None], index]


def best_regions(
    values: Tensor, boxes: Tensor, probabilities: Tensor, mask: Tensor, count: int
) -> dict[str, Tensor]:
    """Rank [frames, n, ...] candidates by their best class; a short frame is padded."""
    scores, labels = probabilities.max(dim=-1)
    order = scores.masked_fill(~mask, -1).argsort(dim=1, descending=True, stable=True)
    kept = nms_mask(take(boxes, order), take(mask, order), SAME_OBJECT_OVERLAP, count)
    spare = (0, count)  # slots, in case there are fewer candidates than that
    order, kept = nn.functional.pad(order, spare), nn.functional.pad(kept, spare)
    first = kept.argsort(dim=1, descending=True, stable=True)[:, :count]
    chosen, padding = take(order, first), ~take(kept, first)

    def gather(items: Tensor, blank: int = 0) -> Tensor:
        unused = padding.view(*padding.shape, *[1] * (items.dim() - 2))
        return take(items, chosen).masked_fill(unused, blank)

    return {
        "values": gather(values).half(),
        "boxes": gather(boxes).float(),
        "scores": gather(scores).float(),
        "labels": gather(labels, PADDING_LABEL).short(),
    }


def nms_mask(boxes: Tensor, mask: Tensor, threshold: float, limit: int) -> Tensor:
    """The first `limit` boxes that non-maximum suppression keeps in each row.

    Rows of `boxes` [rows, n, 4] are sorted best first, and `mask` marks the candidates in them.
    """
    if not boxes.is_cpu:
        return batched_nms_mask(boxes, mask, threshold, limit)
    kept = torch.zeros_like(mask)
    for row, (candidates, usable) in enumerate(zip(boxes, mask, strict=True)):
        index = usable.nonzero()[:, 0]
        kept[row, index[nms(candidates[index], -index.float(), threshold)[:limit]]] = True
    return kept


def batched_nms_mask(boxes: Tensor, mask: Tensor, threshold: float, limit: int) -> Tensor:
    """The same for all rows at once, in a fixed number of steps that never wait for a GPU.

    Each step keeps every row's best remaining box, and drops the boxes that overlap it.
    """
    compatible = _compatible(boxes, threshold)
    rows = torch.arange(len(boxes), device=boxes.device)
    remaining, chosen = mask.clone(), []
    for _ in range(min(limit, mask.shape[1])):
        # A row that has run out chooses its first box, which is either kept already or masked.
        chosen.append(remaining.view(torch.uint8).argmax(dim=1))
        remaining &= compatible[rows, chosen[-1]]
    return torch.zeros_like(mask).scatter_(1, torch.stack(chosen, dim=1), True) & mask


def _compatible(boxes: Tensor, threshold: float) -> Tensor:
    """[rows, i, j]: whether a later box j overlaps box i by at most the threshold."""
    x1, y1, x2, y2 = boxes.movedim(-1, 0).contiguous()
    # intersection / (a + b - intersection) <= t, rearranged to take fewer passes over the matrix.
    shares = (x2 - x1) * (y2 - y1) * (threshold / (1 + threshold))
    rows, count = x1.shape
    compatible = boxes.new_zeros(rows, count, count, dtype=torch.bool)
    for start in range(0, count, BLOCK):  # block by block, to skip most of the lower triangle
        i, j = np.s_[:, start : start + BLOCK, None], np.s_[:, None, start:]
        width = torch.minimum(x2[i], x2[j]).sub_(torch.maximum(x1[i], x1[j])).clamp_(min=0)
        height = torch.minimum(y2[i], y2[j]).sub_(torch.maximum(y1[i], y1[j]))
        excess = torch.addcmul(-shares[i], width, height, out=width)
        torch.le(excess, shares[j], out=compatible[:, start : start + BLOCK, start:])
    compatible.diagonal(dim1=1, dim2=2).fill_(False)
    return compatible
