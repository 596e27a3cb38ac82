"""Appearance: the pooled features of any timm image model."""

import timm
import torch
from torch import Tensor, nn
from torchvision import transforms
from torchvision.transforms import v2

from vidmt.errors import unknown
from vidmt.models.extractors.base import Extractor, Normalise, Setup, stills
from vidmt.models.extractors.checkpoints import load_checkpoint, read_checkpoint
from vidmt.models.extractors.fusion import fuse, is_fusable
from vidmt.models.hardware import autocast

TRUSTED_COSINE = 0.998  # on a first batch, with a margin over the 0.995 that `fast` promises


class Appearance(Extractor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name, size = setup.recipe.model, setup.recipe.size
        if ":" not in name and not timm.is_model(name):
            raise unknown("timm model", name, timm.list_models())
        model = timm.create_model(name, pretrained=setup.pretrained, num_classes=0).eval()
        if setup.weights:
            head = model.pretrained_cfg["classifier"]
            unused = tuple(f"{layer}." for layer in ([head] if isinstance(head, str) else head))
            load_checkpoint(model, read_checkpoint(setup.weights), setup.weights, unused)
        data = timm.data.resolve_data_config({"input_size": size and (3, size, size)}, model=model)
        self.input_pixels = data["input_size"][1] * data["input_size"][2]
        *geometry, _, _ = timm.data.create_transform(**data).transforms
        # v2 resizes uint8 directly, as PIL does, and several times faster than v1.
        self.geometry = [
            v2.Resize(step.size, step.interpolation)
            if isinstance(step, transforms.Resize)
            else step
            for step in geometry
        ]
        self.normalise = Normalise(data["mean"], data["std"])
        plain_resnet = isinstance(model, timm.models.ResNet) and is_fusable(model)
        self.network = fuse(model, setup.dtype) if plain_resnet else _Audited(model, setup.dtype)

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        images = stills(samples)
        for step in self.geometry:
            images = step(images)
        return {"values": self.network(self.normalise(images)).half()}


class _Audited(nn.Module):
    """Some architectures lose much in bfloat16, so it is kept only if a first batch agrees."""

    def __init__(self, model: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.model, self.dtype, self.audited = model, dtype, dtype == torch.float32

    def forward(self, images: Tensor) -> Tensor:
        with autocast(images.device, self.dtype):
            values = self.model(images)
        if not self.audited:
            self.audited, exact = True, self.model(images)
            if not torch.cosine_similarity(values.float(), exact).min() >= TRUSTED_COSINE:
                self.dtype, values = torch.float32, exact
        return values
