"""Objects: a Hugging Face DETR, whose decoder gives one feature for each box.

It runs in float32 even in `fast`: in bfloat16 some of its rows fall to a cosine of 0.85.
"""

import torch
import transformers
from torch import Tensor
from torchvision.ops import box_convert

from vidmt.models.extractors.base import Extractor, Setup, stills
from vidmt.models.extractors.fusion import fuse
from vidmt.models.extractors.pretrained import load_config, load_model, load_processor
from vidmt.models.extractors.regions import best_regions, long_side


class Detr(Extractor):
    float32_only = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        size, config = setup.recipe.size or 0, load_config(setup)
        self.input_pixels = size * long_side(size)
        self.processor = load_processor(transformers.AutoImageProcessor, setup)
        self.size = {"shortest_edge": size, "longest_edge": long_side(size)}
        self.model = load_model(transformers.AutoModelForObjectDetection, setup, config)
        self.label_names = [config.id2label.get(n, "N/A") for n in range(config.num_labels)]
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
