"""Objects: any of detectron2's Faster R-CNN configs, C4 (2048 wide) as well as FPN."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torchvision.transforms.v2.functional import resize

from vidmt.errors import VidmtError
from vidmt.models.extractors.base import Extractor, Setup, stills
from vidmt.models.extractors.checkpoints import load_every_layer, require_plain_data
from vidmt.models.extractors.regions import best_regions, long_side

try:
    from detectron2 import model_zoo
    from detectron2.checkpoint import DetectionCheckpointer
    from detectron2.config import get_cfg
    from detectron2.data import MetadataCatalog
    from detectron2.data.transforms import ResizeShortestEdge
    from detectron2.modeling import build_model
except ImportError as error:
    raise VidmtError(
        f"this detector needs detectron2 ({error}). It has no wheels: install it with "
        "`conda install -c conda-forge detectron2`, then install vidmt in that environment"
    ) from None


def build_detector(setup: Setup) -> Any:
    name, config = setup.recipe.model, get_cfg()
    config.merge_from_file(str(setup.config or model_zoo.get_config_file(name)), allow_unsafe=False)
    config.MODEL.DEVICE = "cpu"
    config.MODEL.RPN.POST_NMS_TOPK_TEST = setup.recipe.proposals
    if config.MODEL.META_ARCHITECTURE != "GeneralizedRCNN" or config.MODEL.LOAD_PROPOSALS:
        raise VidmtError(f"{name} is not a Faster R-CNN config")
    model = build_model(config).eval()
    for dataset in config.DATASETS.TRAIN[:1]:
        names = MetadataCatalog.get(dataset).get("thing_classes", [])
        if len(names) == config.MODEL.ROI_HEADS.NUM_CLASSES:
            model.label_names = names
    if setup.pretrained and setup.config:
        raise VidmtError(f"{setup.config} has no published weights; set features.objects.weights")
    if setup.weights:
        require_plain_data(setup.weights)
    if setup.recipe.weights != "random":
        file = str(setup.weights or model_zoo.get_checkpoint_url(name))
        load_every_layer(model, lambda: DetectionCheckpointer(model).load(file), file)
    return model


class Detectron(Extractor):
    check_bfloat16 = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.model, self.size = build_detector(setup), setup.recipe.size or 0
        self.label_names = getattr(self.model, "label_names", None)
        self.input_pixels = self.size * long_side(self.size)

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        model, heads, frames = self.model, self.model.roi_heads, stills(samples)
        height, width = ResizeShortestEdge.get_output_shape(
            *frames.shape[2:], self.size, long_side(self.size)
        )
        frames = resize(frames, [height, width])
        images = model.preprocess_image(
            [
                {"image": frame}
                for frame in (frames.flip(1) if model.input_format == "BGR" else frames)
            ]
        )
        with self.autocast():
            maps = model.backbone(images.tensor.contiguous(memory_format=torch.channels_last))
        maps = {name: level.float().contiguous() for name, level in maps.items()}
        boxes = [each.proposal_boxes for each in model.proposal_generator(images, maps)[0]]
        is_c4 = hasattr(heads, "res5")
        pooler, names = (
            (heads.pooler, heads.in_features)
            if is_c4
            else (heads.box_pooler, heads.box_in_features)
        )
        pooled = pooler([maps[name] for name in names], boxes)
        with self.autocast():
            values = (
                heads.res5(pooled).float().mean(dim=(2, 3))
                if is_c4
                else heads.box_head(pooled).float()
            )
        values = pad_sequence(values.split([len(each) for each in boxes]), batch_first=True)
        probabilities = heads.box_predictor.cls_score(values).softmax(dim=-1)[..., :-1]
        corners = pad_sequence([each.tensor for each in boxes], batch_first=True)
        fractions = corners / corners.new_tensor([width, height, width, height])
        return best_regions(
            values, fractions, probabilities, corners.any(dim=-1), self.setup.recipe.boxes or 0
        )
