"""Objects: torchvision's Faster R-CNN, run on a whole batch with tensors of fixed shape.

A region's box is the proposal that its feature was pooled from, as in Anderson et al. (2018).
"""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection._utils import overwrite_eps
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList

from vidmt.errors import unknown
from vidmt.models.extractors.base import Extractor, Normalise, Setup, stills
from vidmt.models.extractors.checkpoints import load_checkpoint, read_checkpoint
from vidmt.models.extractors.fusion import fuse
from vidmt.models.extractors.regions import best_regions, long_side, survivors, take
from vidmt.models.extractors.roi_align import CELLS, pyramid_roi_align

NAME = "fasterrcnn_resnet50_fpn"
COCO_CLASSES = 91
STRIDE = 32


def build_detector(setup: Setup) -> detection.FasterRCNN:
    if setup.recipe.model != NAME:
        raise unknown("detector", setup.recipe.model, [NAME])
    if setup.pretrained:
        return detection.fasterrcnn_resnet50_fpn(weights="COCO_V1").eval()
    weights = read_checkpoint(setup.weights) if setup.weights else {}
    classes = len(weights.get("roi_heads.box_predictor.cls_score.bias", range(COCO_CLASSES)))
    model = detection.FasterRCNN(
        resnet_fpn_backbone(backbone_name="resnet50", weights=None), classes
    )
    if setup.weights:
        load_checkpoint(model, weights, setup.weights)
    if "rpn.head.conv.weight" in weights:  # a name that only the published COCO file still has
        overwrite_eps(model, 0.0)  # as torchvision does for it
    return model.eval()


class _ProposalHead(nn.Module):
    """The RPN's two predictions from one pass over its hidden layer."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        parts = (head.cls_logits, head.bbox_pred)
        self.hidden = head.conv
        self.predict = nn.Conv2d(parts[0].in_channels, sum(p.out_channels for p in parts), 1)
        self.predict.load_state_dict(
            {
                name: torch.cat([getattr(part, name) for part in parts])
                for name in ("weight", "bias")
            }
        )

    def forward(self, level: Tensor) -> Tensor:
        return self.predict(self.hidden(level))


class FasterRcnn(Extractor):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model = build_detector(setup)
        self.size = setup.recipe.size or 0
        self.input_pixels = self.size * long_side(self.size)
        self.normalise = Normalise(model.transform.image_mean, model.transform.image_std)
        self.backbone = fuse(model.backbone, setup.dtype)
        self.proposal_head = fuse(_ProposalHead(model.rpn.head), setup.dtype, exact_layers=0)
        self.rpn, self.classify = model.rpn, model.roi_heads.box_predictor.cls_score
        head = model.roi_heads.box_head
        # Pooled cells come channels-last.
        head.fc6.weight.copy_(head.fc6.weight.unflatten(1, (-1, CELLS**2)).mT.flatten(1))
        self.box_head = head.to(setup.dtype)
        self._anchors: dict[torch.Size, Tensor] = {}

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        images = stills(samples)
        scale = min(self.size / min(images.shape[2:]), long_side(self.size) / max(images.shape[2:]))
        height, width = (int(side * scale) for side in images.shape[2:])
        images = nn.functional.interpolate(images.float(), (height, width), mode="bilinear")
        images = nn.functional.pad(
            self.normalise(images), (0, -width % STRIDE, 0, -height % STRIDE)
        )
        levels = list(self.backbone(images).values())
        boxes, real = self._propose(images, levels, height, width)
        values = self.box_head(pyramid_roi_align(levels[:4], boxes).flatten(0, 1)).float()
        values = values.unflatten(0, boxes.shape[:2])
        probabilities = self.classify(values).softmax(dim=-1)
        probabilities[..., 0] = -1  # the background
        boxes[..., 0::2] /= width
        boxes[..., 1::2] /= height
        return best_regions(values, boxes, probabilities, real, self.setup.recipe.boxes or 0)

    def _propose(
        self, images: Tensor, levels: list[Tensor], height: int, width: int
    ) -> tuple[Tensor, Tensor]:
        """The best [frames, proposals, 4] boxes after suppression within each level."""
        rpn, per_cell = self.rpn, self.rpn.head.cls_logits.out_channels
        counts = [level.shape[-2] * level.shape[-1] * per_cell for level in levels]
        found = []
        for level, anchors in zip(
            levels, self._anchors_of(images, levels).split(counts), strict=True
        ):
            predictions = self.proposal_head(level).permute(0, 2, 3, 1).float()
            scores, best = (
                predictions[..., :per_cell].flatten(1).topk(min(rpn.pre_nms_top_n(), len(anchors)))
            )
            deltas = take(predictions[..., per_cell:].reshape(len(images), -1, 4), best)
            boxes = rpn.box_coder.decode_single(deltas.flatten(0, 1), anchors[best].flatten(0, 1))
            boxes = boxes.view(len(images), -1, 4).nan_to_num_()
            boxes[..., 0::2].clamp_(0, width)
            boxes[..., 1::2].clamp_(0, height)
            sizeable = (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(dim=-1)
            found.append(
                (boxes, scores.masked_fill(~survivors(boxes, sizeable, rpn.nms_thresh), -torch.inf))
            )
        boxes, scores = (torch.cat(parts, dim=1) for parts in zip(*found, strict=True))
        scores, best = scores.topk(min(self.setup.recipe.proposals or 0, scores.shape[1]))
        # Broken weights must show as NaN features, not as a frame with no objects.
        real = (scores != -torch.inf) | (scores[:, :1] == -torch.inf)
        return take(boxes, best), real

    def _anchors_of(self, images: Tensor, levels: list[Tensor]) -> Tensor:
        shape = images.shape[2:]
        if shape not in self._anchors:
            # The generator takes its number format from the maps, and bfloat16 would blur them.
            shapes = [images.new_empty(0, 0, *level.shape[2:]) for level in levels]
            one_image = ImageList(images[:1], [(shape[0], shape[1])])
            self._anchors = {shape: self.rpn.anchor_generator(one_image, shapes)[0]}
        return self._anchors[shape]
