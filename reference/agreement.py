"""How closely two sets of features agree."""

import numpy as np
import torch
from torchvision.ops import box_iou

SAME_BOX = 0.9  # intersection over union


def cosines(first, second):
    first, second = (torch.as_tensor(np.asarray(each, np.float32)) for each in (first, second))
    return torch.cosine_similarity(first, second, dim=-1).flatten().numpy()


def match_regions(first, second, min_score=0.0, min_overlap=SAME_BOX):
    """The cosines of `first`'s regions that `second` has too, and their share of all of them."""
    found, wanted = [], 0
    for frame in range(len(first["boxes"])):
        rows = np.flatnonzero(np.asarray(first["scores"][frame]) > min_score)
        boxes = (torch.as_tensor(each["boxes"][frame]) for each in (first, second))
        overlap, nearest = (each.numpy() for each in box_iou(*boxes)[rows].nan_to_num().max(dim=1))
        same = overlap >= min_overlap
        found += [
            *cosines(first["values"][frame][rows[same]], second["values"][frame][nearest[same]])
        ]
        wanted += len(rows)
    return np.array(found), len(found) / wanted
