"""Motion: pytorchvideo's I3D on windows of eight frames."""

import warnings
from typing import Any

from torch import Tensor, nn

from vidmt.errors import unknown
from vidmt.models.extractors.base import Extractor, Normalise, Setup
from vidmt.models.extractors.checkpoints import load_checkpoint, read_checkpoint
from vidmt.models.extractors.fusion import fuse

with warnings.catch_warnings(action="ignore"):  # it uses torch.jit, which torch deprecates
    from pytorchvideo.models.hub import i3d_r50

KINETICS = "i3d_r50"
INFLATED = "i3d_r50_inflated_imagenet"  # has never seen a video
INFLATED_FROM = "resnet50.a1_in1k"
STATISTICS = {
    KINETICS: ([0.45] * 3, [0.225] * 3),
    INFLATED: ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
}


class Motion(Extractor):
    check_bfloat16 = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name = setup.recipe.model
        if name not in STATISTICS:
            raise unknown("motion model", name, STATISTICS)
        model = i3d_r50(pretrained=setup.pretrained and name == KINETICS)
        if setup.weights:
            load_checkpoint(model, read_checkpoint(setup.weights), setup.weights, ("blocks.6.",))
        elif setup.pretrained and name == INFLATED:
            inflate(model)
        self.input_pixels = 8 * (setup.recipe.size or 0) ** 2
        self.normalise = Normalise(*STATISTICS[name])
        self.network = fuse(nn.Sequential(*model.blocks[:-1]))

    def forward(self, samples: Tensor) -> dict[str, Tensor]:
        maps = self.network(self.normalise(samples.movedim(-1, 1)))
        return {"values": maps.float().mean(dim=(2, 3, 4))}


def inflate(model: Any) -> None:
    """Repeat ResNet-50's filters through time (Carreira and Zisserman, 2017)."""
    import timm

    resnet = timm.create_model(INFLATED_FROM, pretrained=True)
    stem, stages = model.blocks[0], [model.blocks[n] for n in (1, 3, 4, 5)]
    pairs = [(stem.conv, stem.norm, resnet.conv1, resnet.bn1)]
    for number, stage in enumerate(stages, start=1):
        for block, flat in zip(stage.res_blocks, getattr(resnet, f"layer{number}"), strict=True):
            branch = block.branch2
            pairs += [
                (branch.conv_a, branch.norm_a, flat.conv1, flat.bn1),
                (branch.conv_b, branch.norm_b, flat.conv2, flat.bn2),
                (branch.conv_c, branch.norm_c, flat.conv3, flat.bn3),
            ]
            if flat.downsample:
                pairs.append((block.branch1_conv, block.branch1_norm, *flat.downsample))
    for convolution, norm, flat_convolution, flat_norm in pairs:
        convolution.weight.copy_(flat_convolution.weight[:, :, None] / convolution.kernel_size[0])
        norm.load_state_dict(flat_norm.state_dict())
