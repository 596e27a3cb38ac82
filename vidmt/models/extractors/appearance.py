"""Appearance: the pooled features, or the patches, of any timm image model."""

from contextlib import nullcontext
from math import prod
from typing import Any

import timm
from torch import Tensor, nn
from torchvision import transforms
from torchvision.transforms import v2

from vidmt.errors import VidmtError, unknown
from vidmt.models.extractors.base import Normalise, ResizingExtractor, Setup, stills
from vidmt.models.extractors.checkpoints import load_checkpoint, read_checkpoint
from vidmt.models.extractors.fusion import fuse, is_fusable
from vidmt.models.extractors.patches import as_maps, pool_to_grid


class Appearance(ResizingExtractor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name, size = setup.recipe.model, setup.recipe.size
        if name.startswith("timm/"):
            name = f"hf-hub:{name}"
        if ":" not in name and not timm.is_model(name):
            raise unknown("timm model", name, timm.list_models())
        model = timm.create_model(name, pretrained=setup.pretrained, num_classes=0).eval()
        if setup.weights:
            head = model.pretrained_cfg["classifier"]
            unused = tuple(f"{layer}." for layer in ([head] if isinstance(head, str) else head))
            load_checkpoint(model, read_checkpoint(setup.weights), setup.weights, unused)
        native = model.pretrained_cfg["input_size"][-1]
        if size not in (None, native) and model.pretrained_cfg.get("fixed_input_size"):
            if not hasattr(model, "set_input_size"):
                raise VidmtError(
                    f"{name} takes only {native} x {native} pixels; remove features.appearance.size"
                )
            model.set_input_size(img_size=(size, size))  # resamples the position embeddings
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
        self.fused = isinstance(model, timm.models.ResNet) and is_fusable(model)
        self.channels_last = getattr(model, "output_fmt", None) == "NHWC"
        if setup.recipe.grid:
            self.patches = getattr(getattr(model, "patch_embed", None), "grid_size", ())
            model = _Unpooled(model)
        self.network = fuse(model) if self.fused else model
        self.check_bfloat16 = not self.fused  # some architectures lose much in it

    def preprocess(self, samples: Tensor) -> Tensor:
        images = stills(samples)
        for step in self.geometry:
            images = step(images)
        return images

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        with nullcontext() if self.fused else self.autocast():
            values = self.network(self.normalise(samples))
        if self.setup.recipe.grid:
            values = pool_to_grid(self._maps(values), self.setup.recipe)
        return {"values": values}

    def _maps(self, unpooled: Tensor) -> Tensor:
        if isinstance(unpooled, Tensor) and unpooled.dim() == 4:
            return unpooled.movedim(-1, 1) if self.channels_last else unpooled
        if not (isinstance(unpooled, Tensor) and 1 < prod(self.patches) <= unpooled.shape[1]):
            raise VidmtError(
                f"{self.setup.recipe.model} has no grid of patches; remove features.appearance.grid"
            )
        return as_maps(unpooled, *self.patches)


class _Unpooled(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return self.model.forward_features(images)
