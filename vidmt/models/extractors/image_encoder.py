"""Appearance: an image encoder of the transformers library, such as SigLIP, CLIP, DINOv2 or ViT."""

from inspect import signature
from math import isqrt
from typing import Any

import transformers
from torch import Tensor

from vidmt.errors import VidmtError
from vidmt.models.extractors.base import ResizingExtractor, Setup, stills
from vidmt.models.extractors.linear import fuse_linear_layers
from vidmt.models.extractors.patches import as_maps, pool_to_grid
from vidmt.models.extractors.pretrained import load_config, load_model, load_processor

TEXT_TOWER = ("text_model.", "text_projection.", "logit_")
DENSE_POOLER = "pooler.dense."


class ImageEncoder(ResizingExtractor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        config, size = load_config(setup), setup.recipe.size
        self.processor = load_processor(transformers.AutoImageProcessor, setup)
        self.sizes = _sizes(self.processor, size) if size else {}
        self.input_pixels = (size or _native_side(self.processor)) ** 2
        self.model = load_model(transformers.AutoModel, setup, config, (*TEXT_TOWER, DENSE_POOLER))
        self.has_text_tower = hasattr(self.model, "text_model")
        if self.has_text_tower:
            del self.model.text_model
        # Classifiers are trained on ViT's class token, and their checkpoints have no such pooler.
        self.class_token = hasattr(getattr(self.model, "pooler", None), "dense")
        if self.class_token:
            self.model.pooler = None
        vision = getattr(config, "vision_config", config)
        self.patch_size = getattr(vision, "patch_size", 1)
        resamples = size and "interpolate_pos_encoding" in signature(self.model.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resamples else {}
        fuse_linear_layers(self.model, getattr(vision, "hidden_act", None))

    def preprocess(self, samples: Tensor) -> Tensor:
        inputs = self.processor(
            images=list(stills(samples)),
            input_data_format="channels_first",
            return_tensors="pt",
            **self.sizes,
        )
        return inputs["pixel_values"].to(samples.device)

    def forward(self, samples: Tensor) -> Tensor:
        encode = self.model.get_image_features if self.has_text_tower else self.model
        with self.autocast():
            outputs = encode(pixel_values=samples, **self.options)
        states = outputs.last_hidden_state
        pooled = states[:, 0] if self.class_token else outputs.get("pooler_output")
        if pooled is None:
            raise VidmtError(
                f"{self.setup.recipe.model} gives no pooled feature of an image; appearance takes "
                "an image encoder, such as SigLIP, CLIP, DINOv2 or ViT"
            )
        if not self.setup.recipe.grid:
            return pooled.flatten(1)
        if states.dim() == 3:
            # Fewer where the model merges patches, as Swin does.
            side = min(samples.shape[-1] // self.patch_size, isqrt(states.shape[1]))
            states = as_maps(states, side, side)
        return pool_to_grid(states, self.setup.recipe)


def _native_side(processor: Any) -> int:
    final = processor.crop_size if processor.do_center_crop else processor.size
    return final.get("height") or final["shortest_edge"]


def _sizes(processor: Any, size: int) -> dict[str, dict[str, int]]:
    """The processor's sizes, all scaled alike so that it gives `size` pixels a side."""
    native = _native_side(processor)
    return {
        name: {key: round(side * size / native) for key, side in dict(sides).items() if side}
        for name in ("size", "crop_size")
        if (sides := getattr(processor, name, None))
    }
