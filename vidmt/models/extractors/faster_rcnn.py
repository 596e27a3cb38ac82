"""Objects: torchvision's Faster R-CNN, run on a whole batch with tensors of fixed shape.

A region's box is the proposal that its feature was pooled from, as in Anderson et al. (2018).
"""

from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import FrozenBatchNorm2d

from vidmt.errors import unknown
from vidmt.models.extractors.base import Extractor, Normalise, Setup, stills
from vidmt.models.extractors.checkpoints import load_checkpoint, read_checkpoint
from vidmt.models.extractors.fusion import fuse
from vidmt.models.extractors.regions import best_regions, long_side, nms_mask, take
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
        for layer in model.modules():
            if isinstance(layer, FrozenBatchNorm2d):
                layer.eps = 0.0  # as torchvision sets it for that file
    return model.eval()


class _ProposalHead(nn.Module):
    """The RPN's two predictions from one pass over its hidden layer."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        parts = (head.cls_logits, head.bbox_pred)
        self.hidden = head.conv
        count = sum(part.out_channels for part in parts)
        # Tensor cores want a multiple of eight outputs; the spare ones are never read.
        self.predict = nn.Conv2d(parts[0].in_channels, count + -count % 8, 1)
        for name, tensor in self.predict.state_dict().items():
            tensor[:count] = torch.cat([getattr(part, name) for part in parts])

    def forward(self, level: Tensor) -> Tensor:
        return self.predict(self.hidden(level))


class FasterRcnn(Extractor):
    check_bfloat16 = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model = build_detector(setup)
        coco = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]
        if model.roi_heads.box_predictor.cls_score.out_features == len(coco):
            self.label_names = coco
        self.size = setup.recipe.size or 0
        self.input_pixels = self.size * long_side(self.size)
        self.normalise = Normalise(model.transform.image_mean, model.transform.image_std)
        self.backbone = fuse(model.backbone)
        self.proposal_head = fuse(_ProposalHead(model.rpn.head), float32_layers=0)
        self.rpn, self.classify = model.rpn, model.roi_heads.box_predictor.cls_score
        head = model.roi_heads.box_head
        # Pooled cells come channels-last.
        head.fc6.weight.copy_(head.fc6.weight.unflatten(1, (-1, CELLS**2)).mT.flatten(1))
        self.float32_box_head = self.box_head = head
        self._anchors: dict[torch.Size, Tensor] = {}

    def set_dtype(self, dtype: torch.dtype) -> None:
        super().set_dtype(dtype)
        self.box_head = deepcopy(self.float32_box_head).to(dtype)

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        images = stills(samples)
        scale = min(self.size / min(images.shape[2:]), long_side(self.size) / max(images.shape[2:]))
        height, width = (int(side * scale) for side in images.shape[2:])
        images = nn.functional.interpolate(images.float(), (height, width), mode="bilinear")
        images = nn.functional.pad(
            self.normalise(images), (0, -width % STRIDE, 0, -height % STRIDE)
        )
        levels = list(self.backbone(images).values())
        boxes, mask, overflowed = self._propose(images, levels, height, width)
        values = self.box_head(pyramid_roi_align(levels[:4], boxes).flatten(0, 1)).float()
        # An overflow or broken weights must show as NaN features, not as objects that are missing.
        values = values.unflatten(0, boxes.shape[:2]).masked_fill_(overflowed[..., None], torch.nan)
        probabilities = self.classify(values).softmax(dim=-1)
        probabilities[..., 0] = -1  # the background
        boxes[..., 0::2] /= width
        boxes[..., 1::2] /= height
        return best_regions(
            values, boxes, probabilities, mask | overflowed, self.setup.recipe.boxes or 0
        )

    def _propose(
        self, images: Tensor, levels: list[Tensor], height: int, width: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The best [frames, proposals, 4] boxes after suppression within each level.

        Also their mask, and [frames, 1] whether any of a frame's scores overflowed.
        """
        rpn, per_cell = self.rpn, self.rpn.head.cls_logits.out_channels
        counts = [level.shape[-2] * level.shape[-1] * per_cell for level in levels]
        count = min(rpn.pre_nms_top_n(), max(counts))
        found = []
        for level, anchors in zip(
            levels, self._anchors_of(images, levels).split(counts), strict=True
        ):
            predictions = self.proposal_head(level).movedim(1, -1).flatten(1, 2)
            scores, best = predictions[..., :per_cell].flatten(1).topk(min(count, len(anchors)))
            # Small levels are padded, so that all levels are suppressed together.
            spare = (0, count - best.shape[1])
            scores = nn.functional.pad(scores, spare, value=-torch.inf)
            best = nn.functional.pad(best, spare)
            cells = take(predictions, best // per_cell)[..., per_cell : 5 * per_cell]
            deltas = take(cells.reshape(-1, per_cell, 4), (best % per_cell).view(-1, 1))
            found.append((scores, deltas.view(-1, count, 4), anchors[best]))
        scores, deltas, anchors = (
            torch.stack(each, 1).float() for each in zip(*found, strict=True)
        )
        boxes = _shifted(anchors, deltas, rpn.box_coder.bbox_xform_clip).flatten(0, 1)
        boxes[..., 0::2].clamp_(0, width)
        boxes[..., 1::2].clamp_(0, height)
        mask = (boxes[..., 2:] - boxes[..., :2] >= rpn.min_size).all(dim=-1)
        mask &= scores.view_as(mask) != -torch.inf
        limit = min(self.setup.recipe.proposals or 0, sum(min(each, count) for each in counts))
        kept = nms_mask(boxes, mask, rpn.nms_thresh, limit).view_as(scores)
        overflowed = ~(scores < torch.inf).flatten(1).all(dim=1, keepdim=True)  # topk takes NaN too
        scores, best = scores.masked_fill(~kept, -torch.inf).flatten(1).topk(limit)
        return take(boxes.view(len(images), -1, 4), best), scores != -torch.inf, overflowed

    def _anchors_of(self, images: Tensor, levels: list[Tensor]) -> Tensor:
        shape = images.shape[2:]
        if shape not in self._anchors:
            # The generator takes its number format from the maps, and bfloat16 would blur them.
            shapes = [images.new_empty(0, 0, *level.shape[2:]) for level in levels]
            one_image = ImageList(images[:1], [(shape[0], shape[1])])
            self._anchors[shape] = self.rpn.anchor_generator(one_image, shapes)[0]
        return self._anchors[shape]


def _shifted(anchors: Tensor, deltas: Tensor, max_log_scale: float) -> Tensor:
    """Ren et al. (2015), equation 2. torchvision's own decoder waits for the GPU."""
    sizes = anchors[..., 2:] - anchors[..., :2]
    centres = deltas[..., :2] * sizes + (anchors[..., :2] + 0.5 * sizes)
    halves = 0.5 * deltas[..., 2:].clamp(max=max_log_scale).exp() * sizes
    return torch.cat([centres - halves, centres + halves], dim=-1).nan_to_num_()
