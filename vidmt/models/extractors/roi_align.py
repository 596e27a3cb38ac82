"""torchvision's multi-scale RoIAlign as one weighted lookup.

Its own kernel wants float32 in the other memory layout, and a loop over levels. Each output cell
is a weighted sum of sixteen pixels of one level, which is what `embedding_bag` computes.
"""

import torch
from torch import Tensor, nn

CELLS = 7
SAMPLES = 2  # in a cell, along each axis
FINEST_LEVEL, CANONICAL_LEVEL, CANONICAL_SIZE = 2, 4, 224  # Lin et al. (2017), equation 1


def pyramid_roi_align(levels: list[Tensor], boxes: Tensor) -> Tensor:
    """Maps [frames, C, H, W] of strides 4 to 32 and boxes [frames, n, 4] to [frames, n, 49, C]."""
    table = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1)
    frames, pixels, channels = table.shape
    x1, y1, x2, y2 = boxes.unbind(-1)
    level = torch.floor(
        CANONICAL_LEVEL + torch.log2(((x2 - x1) * (y2 - y1)).sqrt() / CANONICAL_SIZE) + 1e-6
    )
    level = level.clamp(FINEST_LEVEL, FINEST_LEVEL + len(levels) - 1).long()
    # The input was padded to a multiple of 32, so each level is exactly half of the one before.
    height, width = (size // 2 ** (level - FINEST_LEVEL) for size in levels[0].shape[-2:])
    first_pixel = (levels[0].shape[-2] * levels[0].shape[-1] - height * width) * 4 // 3
    first_pixel += torch.arange(frames, device=boxes.device)[:, None] * pixels
    rows, row_weights = _taps(y1 / 2**level, y2 / 2**level, height)
    columns, column_weights = _taps(x1 / 2**level, x2 / 2**level, width)
    rows = first_pixel[..., None, None] + rows * width[..., None, None]
    index = rows[..., :, None, :, None] + columns[..., None, :, None, :]
    weights = row_weights[..., :, None, :, None] * column_weights[..., None, :, None, :]
    taps = (2 * SAMPLES) ** 2
    pooled = nn.functional.embedding_bag(
        index.view(-1, taps),
        table.view(-1, channels),
        per_sample_weights=weights.view(-1, taps).to(table.dtype),
        mode="sum",
    )
    return pooled.view(*boxes.shape[:2], CELLS**2, channels)


def _taps(start: Tensor, end: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Along one axis, the four pixels that each cell interpolates, and their weights."""
    shares = (torch.arange(CELLS * SAMPLES, device=start.device) + 0.5) / (CELLS * SAMPLES)
    points = start[..., None] + shares * (end - start).clamp(min=1)[..., None]
    last = size[..., None] - 1
    inside = points <= last + 1
    points = torch.minimum(points, last)
    low = points.long()
    pixels = torch.stack([low, torch.minimum(low + 1, last)], dim=-1)
    weights = torch.stack([1 - (points - low), points - low], dim=-1) * inside[..., None] / SAMPLES
    shape = (*start.shape, CELLS, 2 * SAMPLES)
    return pixels.view(shape), weights.view(shape)
