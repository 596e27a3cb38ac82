"""Seeded weights for the three default extractors, each in its published checkpoint's layout."""

import re
import warnings

import timm
import torch

from reference.extraction import detector


def enliven(model):
    """Fresh batch norms are identities, or zero, and would hide a mistake in folding them."""
    for name, layer in model.named_modules():
        if hasattr(layer, "running_var"):
            closes_block = name.endswith(("bn3", "norm_c"))
            layer.weight.data.uniform_(*((0.05, 0.25) if closes_block else (0.8, 1.2)))
            layer.bias.data.normal_(0, 0.1)
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.7, 1.3)
    return model


def in_coco_layout(state):
    """The COCO file predates torchvision's wrapping of these convolutions."""
    old = r"\1\2"
    return {
        re.sub(
            r"(rpn.head.conv)(?:\.0\.0)(\..*)", old, re.sub(r"(_blocks\.\d)\.0(\..*)", old, name)
        ): value
        for name, value in state.items()
    }


def write_checkpoints(folder):
    with warnings.catch_warnings(action="ignore"):
        from pytorchvideo.models.hub import i3d_r50
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    torch.save(enliven(timm.create_model("resnet152")).state_dict(), folder / "appearance.pth")
    torch.save({"model_state": enliven(i3d_r50()).state_dict()}, folder / "motion.pth")
    faster_rcnn = enliven(detector())
    faster_rcnn.roi_heads.box_predictor.cls_score.weight.data *= 30  # so that scores do not tie
    torch.save(in_coco_layout(faster_rcnn.state_dict()), folder / "objects.pth")
    return folder
