"""Choosing a frame's best distinct regions, for a whole batch at once."""

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from vidmt.records import PADDING_LABEL

SAME_OBJECT_OVERLAP = 0.5
ROUNDS_BETWEEN_CHECKS = 16


def long_side(short_side: int) -> int:
    """A frame's long side is limited as 1000 is to 600."""
    return short_side * 1000 // 600


def take(items: Tensor, index: Tensor) -> Tensor:
    """items [frames, n, ...] at index [frames, k]."""
    return items[torch.arange(len(items), device=items.device)[:, None], index]


def best_regions(
    values: Tensor, boxes: Tensor, probabilities: Tensor, real: Tensor, count: int
) -> dict[str, Tensor]:
    """Rank [frames, n, ...] candidates by their best class; a short frame is padded."""
    scores, labels = probabilities.max(dim=-1)
    order = scores.masked_fill(~real, -1).argsort(dim=1, descending=True, stable=True)
    kept = survivors(take(boxes, order), take(real, order), SAME_OBJECT_OVERLAP)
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


def survivors(boxes: Tensor, real: Tensor, overlap: float) -> Tensor:
    """Non-maximum suppression of [rows, n, 4], each row sorted best first, as a mask."""
    if boxes.is_cuda:
        return survivors_by_matrix(boxes, real, overlap)
    kept = torch.zeros_like(real)
    for row, (candidates, usable) in enumerate(zip(boxes, real, strict=True)):
        index = usable.nonzero()[:, 0]
        kept[row, index[nms(candidates[index], -index.float(), overlap)]] = True
    return kept


def survivors_by_matrix(boxes: Tensor, real: Tensor, overlap: float) -> Tensor:
    """The same result with no loop over rows: drop what a survivor covers, until nothing moves."""
    x1, y1, x2, y2 = boxes.unbind(-1)

    def shared(low: Tensor, high: Tensor) -> Tensor:
        ends = torch.minimum(high[:, :, None], high[:, None])
        return (ends - torch.maximum(low[:, :, None], low[:, None])).clamp_(min=0)

    area, common = (x2 - x1) * (y2 - y1), shared(x1, x2) * shared(y1, y2)
    covers = (common / (area[:, :, None] + area[:, None] - common) > overlap).triu(1)
    kept = real
    while True:
        for _ in range(ROUNDS_BETWEEN_CHECKS):
            before, kept = kept, real & ~(covers & kept[:, :, None]).any(dim=1)
        if torch.equal(before, kept):
            return kept
