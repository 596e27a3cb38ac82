"""Objects: a Hugging Face DETR, whose decoder gives one feature for each box.

It runs in float32 even in `fast`: in bfloat16 some of its rows fall to a cosine of 0.85.
"""

from typing import Any

import torch
import transformers
from torch import Tensor
from torchvision.ops import box_convert

from vidmt.errors import VidmtError, some
from vidmt.models.extractors.base import Extractor, Setup, stills
from vidmt.models.extractors.checkpoints import read_checkpoint
from vidmt.models.extractors.fusion import fuse
from vidmt.models.extractors.regions import best_regions, long_side


class Detr(Extractor):
    float32_only = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        size, name = setup.recipe.size or 0, setup.recipe.model
        self.input_pixels = size * long_side(size)
        self.processor = transformers.AutoImageProcessor.from_pretrained(name)
        self.size = {"shortest_edge": size, "longest_edge": long_side(size)}
        self.model = _load_model(name, setup).eval()
        if self.model.config.model_type == "detr" and hasattr(
            self.model.model.backbone.model, "conv1"
        ):
            backbone = self.model.model.backbone
            backbone.model = fuse(backbone.model)

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        inputs = self.processor(
            images=list(stills(samples)),
            size=self.size,
            input_data_format="channels_first",
            return_tensors="pt",
        )
        found = self.model(pixel_values=inputs["pixel_values"].to(samples.device))
        logits, classes = found.logits, self.model.config.num_labels
        # DETR has a class for "no object"; its successors score each class by itself.
        probabilities = (
            logits.softmax(-1)[..., :-1] if logits.shape[-1] > classes else logits.sigmoid()
        )
        boxes = box_convert(found.pred_boxes, "cxcywh", "xyxy").clamp(0, 1)
        values = found.last_hidden_state[:, -boxes.shape[1] :]
        mask = torch.ones_like(boxes[..., 0], dtype=torch.bool)
        return best_regions(values, boxes, probabilities, mask, self.setup.recipe.boxes or 0)


def _load_model(name: str, setup: Setup) -> Any:
    automatic = transformers.AutoModelForObjectDetection
    if setup.pretrained:
        model, report = automatic.from_pretrained(name, output_loading_info=True)
    else:
        model = automatic.from_config(transformers.AutoConfig.from_pretrained(name))
        if not setup.weights:
            return model
        # Through `from_pretrained`, which knows the names that older checkpoints use.
        model, report = type(model).from_pretrained(
            None,
            config=model.config,
            state_dict=read_checkpoint(setup.weights),
            output_loading_info=True,
        )
    if report["missing_keys"]:
        raise VidmtError(f"{setup.weights or name} lacks {some(sorted(report['missing_keys']), 3)}")
    return model
