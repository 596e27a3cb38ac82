"""Against detectron2's own forward pass, with seeded weights: `make test-detectron2`."""

import numpy as np
import pytest
import torch
from detectron2 import model_zoo
from detectron2.data.transforms import ResizeShortestEdge
from detectron2.modeling import build_model

import vidmt
from reference.agreement import match_regions
from reference.clips import drawn_clip
from tests.support.videos import sampled
from tests.support.workspaces import pipeline_in
from vidmt.errors import VidmtError

C4, FPN = (f"COCO-Detection/faster_rcnn_R_50_{kind}_1x.yaml" for kind in ("C4", "FPN"))


def seeded(name, file):
    config = model_zoo.get_config(name)
    config.MODEL.DEVICE, config.MODEL.RPN.POST_NMS_TOPK_TEST = "cpu", 50
    torch.manual_seed(0)
    model = build_model(config).eval()
    for path, layer in model.named_modules():
        if path.endswith(("conv3.norm", "stem.conv1.norm")):
            layer.weight.fill_(0.02 if "stem" in path else 0.3)  # else activations explode
    torch.save({"model": model.state_dict()}, file)
    return model


def extract(folder, model, precision="exact"):
    chosen = {"model": model, "weights": "weights.pth", "size": 180, "proposals": 50}
    overrides = [
        f"features.objects.{k}={v}" for k, v in (chosen | {"precision": precision}).items()
    ]
    pipeline_in(folder, *overrides).extract(["objects"], [str(folder / "clip.mp4")])
    return vidmt.open_features(folder, "objects", overrides)["clip"].arrays()


@pytest.mark.parametrize(("name", "width"), [(C4, 2048), (FPN, 1024)])
@torch.no_grad()
def test_features_and_boxes_are_detectron2s_own(tmp_path, name, width):
    model = seeded(name, tmp_path / "weights.pth")
    picture = sampled(drawn_clip(tmp_path / "clip.mp4", 1, 180, 300))[1][0, 0, ..., ::-1]
    picture = ResizeShortestEdge(180, 300).get_transform(picture).apply_image(picture)
    seen = {}
    model.proposal_generator.register_forward_hook(lambda _, i, o: seen.update(proposals=o[0][0]))
    model.roi_heads.box_predictor.register_forward_hook(lambda _, i, o: seen.update(x=i[0], y=o[0]))
    model([{"image": torch.from_numpy(picture.copy()).permute(2, 0, 1)}])
    boxes = seen["proposals"].proposal_boxes.tensor / torch.tensor([300, 180] * 2)

    ours = extract(tmp_path, name)
    assert ours["values"].shape == (1, 36, width)
    agreement, share = match_regions(ours, {"values": seen["x"][None], "boxes": boxes[None]})
    assert agreement.min() >= 0.9999
    assert share == 1
    assert ours["scores"].max() == pytest.approx(
        seen["y"].softmax(1)[:, :-1].max().item(), rel=1e-3
    )
    assert np.min(match_regions(ours, extract(tmp_path, name, "fast"))[0]) >= 0.995


def test_a_config_file_works_and_another_configs_weights_are_refused(tmp_path):
    seeded(C4, tmp_path / "weights.pth")
    drawn_clip(tmp_path / "clip.mp4", 1, 180, 300)
    (tmp_path / "mine.yaml").write_text(model_zoo.get_config(C4).dump())
    np.testing.assert_equal(extract(tmp_path, "mine.yaml"), extract(tmp_path, C4))
    with pytest.raises(VidmtError, match="another config"):
        extract(tmp_path, FPN)


def test_a_config_that_would_run_code_is_refused(tmp_path):
    seeded(C4, tmp_path / "weights.pth")
    drawn_clip(tmp_path / "clip.mp4", 1, 180, 300)
    code = f"VERSION: !!python/object/apply:builtins.open ['{tmp_path}/ran', 'w']"
    (tmp_path / "mine.yaml").write_text(code)
    with pytest.raises(VidmtError, match="could not load"):
        extract(tmp_path, "mine.yaml")
    assert not (tmp_path / "ran").exists()
