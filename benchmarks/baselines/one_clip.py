"""The least that a torch script does to save one clip's resnet18 features."""

import sys

import av
import numpy as np
import timm
import torch

model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
prepare = timm.data.create_transform(**timm.data.resolve_data_config({}, model=model))
images = []
for frame in av.open(sys.argv[1]).decode(video=0):
    if frame.time >= len(images) + 0.5:
        images.append(prepare(frame.to_image()))
with torch.inference_mode():
    np.save(sys.argv[2], model(torch.stack(images)).numpy())
