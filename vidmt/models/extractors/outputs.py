"""Checking what an extractor returns: its shapes, and its agreement with float32."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import box_iou

from vidmt.errors import VidmtError
from vidmt.records import Recipe

Outputs = dict[str, Tensor]

STORED_DTYPES = {
    "values": torch.float16,
    "boxes": torch.float32,
    "scores": torch.float32,
    "labels": torch.int16,
}
MIN_COSINE = 0.998  # on a first batch, with a margin over the 0.995 that `fast` promises
SAME_BOX_OVERLAP = 0.98
MIN_SHARED_BOXES = 0.5  # rounding reorders boxes whose scores nearly tie


def as_stored(returned: Any, samples: int, recipe: Recipe) -> Outputs:
    """An extractor's result in a store's number formats, or an error that says what is wrong."""
    outputs = dict(returned) if isinstance(returned, Mapping) else {"values": returned}
    if problem := _problem(outputs, samples, recipe):
        raise VidmtError(f"{recipe.model} {problem}")
    return {
        name: outputs[name].to(dtype) for name, dtype in STORED_DTYPES.items() if name in outputs
    }


def _problem(outputs: dict, samples: int, recipe: Recipe) -> str | None:
    feature, patches = recipe.feature, recipe.grid and recipe.grid**2
    allowed = [*STORED_DTYPES] if feature == "objects" else ["values"]
    if "values" not in outputs or outputs.keys() - allowed:
        return f"returned the keys {[*outputs]}; {feature} needs 'values' and allows {allowed}"
    for name, output in outputs.items():
        if not isinstance(output, Tensor):
            return f"returned {type(output).__name__} as its {name}, not a tensor"
    shape = [*outputs["values"].shape]
    axes = ["samples", "boxes", "width"] if feature == "objects" else ["samples", "width"]
    if patches:
        axes.insert(1, str(patches))
    fits = len(shape) == len(axes) and shape[0] == samples and patches in (None, shape[1])
    if not fits or 0 in shape:
        return f"returned values of shape {shape} for {samples} samples, not [{', '.join(axes)}]"
    for name, wanted in {
        "boxes": [*shape[:2], 4],
        "scores": shape[:2],
        "labels": shape[:2],
    }.items():
        if name in outputs and [*outputs[name].shape] != wanted:
            return f"returned {name} of shape {[*outputs[name].shape]}, not {wanted}"
    return None


def agree(fast: Outputs, exact: Outputs) -> bool:
    """Whether each row of `exact` is close to its row of `fast`. Boxes are matched by overlap."""
    ours, wanted = (each["values"][: len(exact["values"])].float().cpu() for each in (fast, exact))
    if "boxes" in exact:
        boxes = exact["boxes"].cpu()
        pairs = zip(boxes, fast["boxes"].cpu(), strict=False)
        overlap, nearest = torch.stack([box_iou(*pair) for pair in pairs]).nan_to_num().max(dim=2)
        matched = overlap >= SAME_BOX_OVERLAP
        if matched.sum() < MIN_SHARED_BOXES * (boxes[..., 2:] > boxes[..., :2]).all(dim=-1).sum():
            return False
        ours, wanted = ours.take_along_dim(nearest[..., None], dim=1)[matched], wanted[matched]
    close = torch.cosine_similarity(ours, wanted, dim=-1) >= MIN_COSINE
    return bool((close | (ours == wanted).all(dim=-1)).all())  # rows of zeros have no cosine
