"""A Faster R-CNN that finds drawn things, for random weights rank boxes by chance."""

from pathlib import Path

import numpy as np
import timm
import torch

from reference.clips import scene
from reference.extraction import detector

STEPS = 160
FILE = Path(__file__).parent / "results/fitted-detector.pth"


def fitted_detector():
    """Real ImageNet weights stay frozen in the backbone; the rest is fitted once, and kept."""
    if FILE.exists():
        return FILE
    torch.manual_seed(0)
    random, model = np.random.default_rng(0), detector(size=160)
    resnet = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0)
    model.backbone.body.load_state_dict(resnet.state_dict())
    model.backbone.body.requires_grad_(False)
    model.roi_heads.fg_bg_sampler.batch_size_per_image = 32
    model.rpn._post_nms_top_n["training"] = 200
    optimiser = torch.optim.Adam([each for each in model.parameters() if each.requires_grad])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-4, total_steps=STEPS)
    for _ in range(STEPS):
        pictures, boxes, labels = zip(*(scene(random, 160, 256, 2) for _ in range(2)), strict=True)
        images = [torch.from_numpy(picture).permute(2, 0, 1) / 255 for picture in pictures]
        targets = [
            {"boxes": torch.from_numpy(b), "labels": torch.from_numpy(n)}
            for b, n in zip(boxes, labels, strict=True)
        ]
        sum(model.train()(images, targets).values()).backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    FILE.parent.mkdir(exist_ok=True)
    torch.save(model.state_dict(), FILE)
    return FILE
