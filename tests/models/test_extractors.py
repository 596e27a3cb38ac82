import importlib.util
import os
from pathlib import Path

import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import MultiScaleRoIAlign, box_iou

from reference import extraction as plain
from reference.agreement import cosines, match_regions
from reference.clips import REAL, drawn_clip
from tests.support.videos import sampled
from vidmt.errors import VidmtError
from vidmt.models.extractors.regions import batched_nms_mask, best_regions, nms_mask
from vidmt.models.extractors.roi_align import pyramid_roi_align
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampling
from vidmt.pipeline.features.extract.inference import load_extractor
from vidmt.pipeline.workspace import Workspace

DEVICE = torch.device(os.environ.get("VIDMT_TEST_DEVICE", "cpu"))
DETR = "facebook/detr-resnet-50"


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    if "VIDMT_SHARED" in os.environ:
        return Path(os.environ["VIDMT_SHARED"], "clips", REAL[1]).resolve()
    return drawn_clip(tmp_path_factory.mktemp("clip") / "drawn.mp4")


@pytest.fixture(scope="module")
def frames(clip):
    return sampled(clip)[1][[0, 6]]


def extractor(feature, precision="exact", **settings):
    overrides = [
        f"features.{feature}.{k}={v}" for k, v in (settings | {"precision": precision}).items()
    ]
    model = load_extractor(Workspace.open("/nonexistent", overrides), feature, DEVICE)
    return lambda pixels: {
        k: v.cpu() for k, v in model(torch.from_numpy(pixels).to(DEVICE)).items()
    }


def test_resnet152_agrees_with_timm(checkpoints, frames):
    ours = extractor("appearance", weights=checkpoints / "appearance.pth")(frames)["values"]
    assert ours.shape == (2, 2048)
    assert (
        cosines(ours, plain.appearance(checkpoints / "appearance.pth")(frames)["values"]).min()
        >= 0.9999
    )


@pytest.mark.downloads
@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_real_weights_agree_with_timm_in_both_precisions(frames, name):
    wanted = plain.appearance(None, name=name)(frames)["values"]
    assert cosines(extractor("appearance", model=name)(frames)["values"], wanted).min() >= 0.9999
    assert (
        cosines(extractor("appearance", "fast", model=name)(frames)["values"], wanted).min()
        >= 0.995
    )


@pytest.mark.parametrize(
    "name", ["vit_tiny_patch16_224", "mobilenetv3_small_050", "resnet10t", "seresnet18"]
)
def test_other_timm_models_work(tmp_path, frames, name):
    torch.manual_seed(0)
    torch.save(timm.create_model(name).state_dict(), tmp_path / "w.pth")
    wanted = plain.appearance(tmp_path / "w.pth", name=name)(frames)["values"]
    ours = extractor("appearance", "fast", model=name, weights=tmp_path / "w.pth")(frames)["values"]
    assert cosines(ours, wanted).min() >= 0.995


def test_i3d_agrees_with_pytorchvideo(checkpoints, clip):
    whole, cropped = (sampled(clip, Sampling(0.1, MOTION_OFFSETS, crop))[1] for crop in (None, 224))
    ours = extractor("motion", weights=checkpoints / "motion.pth")(cropped)["values"]
    assert ours.shape == (1, 2048)
    assert cosines(ours, plain.motion(checkpoints / "motion.pth")(whole)["values"]).min() >= 0.9999


@pytest.mark.downloads
def test_the_inflated_i3d_sees_a_still_much_as_resnet50_does(clip):
    stills = sampled(clip, Sampling(0.2, crop=224))[1]
    ours = extractor("motion", model="i3d_r50_inflated_imagenet")(stills.repeat(8, axis=1))[
        "values"
    ]
    flat = plain.appearance(None, name="resnet50.a1_in1k")(stills)["values"]
    assert cosines(ours, flat).min() > 0.3  # its windows are padded with zeros in time


def test_faster_rcnn_agrees_with_torchvision_and_features_belong_to_boxes(checkpoints, frames):
    weights = checkpoints / "objects.pth"
    ours = extractor("objects", weights=weights)(frames)
    assert ours["values"].shape == (2, 36, 1024)
    wanted = plain.objects(weights)(frames)
    agreement, share = match_regions(wanted, ours)
    assert agreement.min() >= 0.9999
    assert share == 1
    assert torch.equal(ours["labels"].long(), wanted["labels"])

    model = plain.detector(weights)
    images, _ = model.transform([*torch.from_numpy(frames[:, 0]).permute(0, 3, 1, 2) / 255])
    boxes = ours["boxes"] * torch.tensor(images.image_sizes[0][::-1] * 2)
    pooled = model.roi_heads.box_roi_pool(
        model.backbone(images.tensors), [*boxes], images.image_sizes
    )
    assert cosines(ours["values"].flatten(0, 1), model.roi_heads.box_head(pooled)).min() >= 0.9999


@pytest.mark.downloads
def test_detr_agrees_with_transformers_alone_and_in_a_batch(frames):
    from transformers import AutoImageProcessor, AutoModelForObjectDetection

    detr = extractor("objects", "fast", model=DETR, size=240)
    ours, size = detr(frames), {"shortest_edge": 240, "longest_edge": 400}
    processor = AutoImageProcessor.from_pretrained(DETR, size=size)
    found = AutoModelForObjectDetection.from_pretrained(DETR)(
        **processor([*frames[:, 0]], return_tensors="pt")
    )
    results = processor.post_process_object_detection(found, 0, [(1, 1)] * 2)
    wanted = {"values": found.last_hidden_state, "boxes": [r["boxes"].clamp(0, 1) for r in results]}
    for first, second in [(ours, wanted), (detr(frames[:1]), ours)]:
        agreement, share = match_regions(first, second)
        assert agreement.min() >= 0.9999
        assert share == 1
    assert ours["labels"][0, 0] == results[0]["labels"][results[0]["scores"].argmax()]


@pytest.mark.parametrize("feature", ["appearance", "motion", "objects"])
def test_weights_of_another_model_are_refused(checkpoints, feature):
    other = checkpoints / ("motion.pth" if feature == "appearance" else "appearance.pth")
    with pytest.raises(VidmtError, match="for another model"):
        extractor(feature, weights=other)


def test_a_deeper_networks_weights_are_refused(checkpoints):
    with pytest.raises(VidmtError, match="also has layer2"):
        extractor("appearance", model="resnet50", weights=checkpoints / "appearance.pth")


@pytest.mark.skipif(bool(importlib.util.find_spec("detectron2")), reason="detectron2 is installed")
def test_without_detectron2_the_error_says_how_to_get_it():
    with pytest.raises(VidmtError, match="conda-forge detectron2"):
        extractor("objects", model="COCO-Detection/faster_rcnn_R_50_C4_1x.yaml")


def random_boxes(seed, rows, count, side):
    generator = torch.Generator().manual_seed(seed)
    corners = torch.rand(rows, count, 2, generator=generator) * side
    sizes = torch.rand(rows, count, 2, generator=generator) ** 3 * side + 0.01
    return torch.cat([corners, (corners + sizes).clamp(max=side)], dim=-1)


@given(
    seed=st.integers(0, 999),
    overlap=st.sampled_from([0.05, 0.5, 0.7]),
    limit=st.sampled_from([1, 36, 400]),
)
def test_batched_suppression_equals_torchvisions(seed, overlap, limit):
    boxes = random_boxes(seed, 3, 300, 50)
    mask = boxes[..., 0] > torch.tensor([[5], [45], [99]])
    kept = batched_nms_mask(boxes.to(DEVICE), mask.to(DEVICE), overlap, limit)
    assert torch.equal(kept.cpu(), nms_mask(boxes, mask, overlap, limit))


@given(seed=st.integers(0, 999))
def test_roi_align_equals_torchvisions(seed):
    torch.manual_seed(seed)
    levels = [torch.randn(2, 3, 704 // stride, 768 // stride) for stride in (4, 8, 16, 32)]
    boxes = random_boxes(seed, 2, 40, 704)
    boxes[0, 0] = torch.tensor([0, 0, 768, 704])
    wanted = MultiScaleRoIAlign([*"0123"], 7, 2)(
        dict(zip("0123", levels, strict=True)), [*boxes], [(704, 768)] * 2
    )
    ours = pyramid_roi_align([level.to(DEVICE) for level in levels], boxes.to(DEVICE)).cpu()
    torch.testing.assert_close(ours.flatten(0, 1).mT, wanted.flatten(2), atol=1e-3, rtol=0)


def test_regions_are_distinct_ranked_and_padded():
    boxes = torch.tensor([[[0, 0, 1, 1], [0, 0, 0.9, 1], [0, 0, 0.2, 0.2], [0.5, 0.5, 0.6, 0.6]]])
    probabilities = torch.tensor([[[0.1, 0.6], [0.7, 0.1], [0.2, 0.1], [0.9, 0.0]]])
    mask = torch.tensor([[True, True, True, False]])
    found = best_regions(torch.arange(1.0, 5)[None, :, None], boxes, probabilities, mask, 5)
    assert found["values"].flatten().tolist() == [2, 3, 0, 0, 0]
    assert found["labels"].flatten().tolist() == [0, 0, -1, -1, -1]
    assert box_iou(found["boxes"][0, :1], boxes[0, 1:2]) == 1
