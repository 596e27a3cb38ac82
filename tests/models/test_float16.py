"""The GPU's float16 path and its fallback. Without a GPU, the same code runs on the CPU."""

import os

import numpy as np
import pytest
import timm
import torch
from torch import nn

from reference.agreement import cosines, match_regions
from reference.clips import REAL, scene
from tests.support.notices import record_notices
from tests.support.videos import sampled
from vidmt.models.extractors import float16
from vidmt.models.extractors.convolution import FusedConvolution
from vidmt.models.extractors.fusion import fuse
from vidmt.models.extractors.runner import Runner
from vidmt.models.kernels import onednn
from vidmt.models.kernels.plain import PlainKernel
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampling
from vidmt.pipeline.features.extract.inference import load_extractor
from vidmt.pipeline.workspace import Workspace

DEVICE = torch.device(os.environ.get("VIDMT_TEST_DEVICE", "cpu"))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def runner(feature, dtype=torch.float16, **settings):
    overrides = [f"features.{feature}.{name}={value}" for name, value in settings.items()]
    extractor = load_extractor(Workspace.open("/nonexistent", overrides), feature, DEVICE).extractor
    return Runner(extractor, DEVICE, dtype, batch_size=2)


def in_both_formats(model, frames):
    frames = torch.from_numpy(frames).to(DEVICE)
    fast = model(frames)
    assert model.dtype == torch.float16
    exact = Runner(model.extractor, DEVICE, torch.float32, batch_size=2)(frames)
    return ({name: array.cpu() for name, array in each.items()} for each in (fast, exact))


def drawn(count=2, frames=1, height=64, width=96):
    random = np.random.default_rng(0)
    return np.array([[scene(random, height, width)[0]] * frames for _ in range(count)])


@pytest.mark.parametrize(
    ("convolution", "shape"),
    [
        (nn.Conv2d(3, 8, 7, 2, 3), (2, 3, 16, 20)),
        (nn.Conv2d(3, 8, 7, 2, 3), (2, 3, 15, 21)),
        (nn.Conv3d(3, 8, (5, 7, 7), (1, 2, 2), (2, 3, 3)), (2, 3, 8, 12, 9)),
        (nn.Conv2d(8, 16, 1), (2, 8, 5, 6)),
        (nn.Conv2d(8, 16, 1, 2, bias=False), (2, 8, 5, 6)),
        (nn.Conv3d(8, 8, 3, padding=1, groups=2), (2, 8, 3, 5, 6)),
    ],
)
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_every_kernel_equals_torchs_own_layers(convolution, shape, relu, dtype):
    fused = FusedConvolution(convolution, None, relu).to(DEVICE)
    fused.set_dtype(dtype)
    inputs = torch.randn(shape)
    sums = convolution(inputs)
    for residual in (None, torch.randn(sums.shape)):
        wanted = sums if residual is None else sums + residual
        found = fused(inputs.to(DEVICE), None if residual is None else residual.to(DEVICE))
        assert found.dtype == dtype
        wanted = wanted.relu() if relu else wanted
        torch.testing.assert_close(found.float().cpu(), wanted, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    "window", [((1, 3, 3), (1, 2, 2), (0, 1, 1)), ((2, 1, 1), (2, 1, 1), 0), (3, 2, 1)]
)
@pytest.mark.parametrize("frames", [4, 5])
def test_pooling_equals_torchs(window, frames):
    pool, maps = nn.MaxPool3d(*window), torch.randn(2, 8, frames, 7, 10, device=DEVICE).half()
    assert torch.equal(float16.MaxPool3d(pool)(maps), pool(maps))


def test_doubling_equals_interpolation():
    maps = torch.randn(2, 16, 3, 5, device=DEVICE).half()
    for size in [(6, 10), (5, 9)]:
        assert torch.equal(float16.interpolate(maps, size), nn.functional.interpolate(maps, size))


@pytest.mark.downloads
@pytest.mark.parametrize(
    ("feature", "model", "sampling"),
    [
        ("appearance", "resnet18.a1_in1k", Sampling(0.2)),
        ("appearance", "resnet50.a1_in1k", Sampling(0.2)),
        ("motion", "i3d_r50_inflated_imagenet", Sampling(0.1, MOTION_OFFSETS, 64)),
    ],
)
def test_real_weights_agree_in_float16(shared, feature, model, sampling):
    frames = sampled(shared / "clips" / REAL[1], sampling)[1]
    fast, exact = in_both_formats(runner(feature, model=model, size=96), frames)
    assert cosines(fast["values"], exact["values"]).min() >= 0.9995


def test_the_detector_agrees_in_float16(checkpoints):
    model = runner("objects", weights=checkpoints / "objects.pth", size=64, proposals=50)
    fast, exact = in_both_formats(model, drawn())
    agreement, share = match_regions(exact, fast)
    assert agreement.min() >= 0.995
    assert share >= 0.8


@pytest.mark.parametrize("layer", ["conv1", "layer2.0.conv1", "layer3.1.conv2"])
def test_an_overflow_deep_in_a_network_reaches_its_output(layer):
    """A ReLU that turned NaN into zero would hide it, and wrong features would be stored."""
    torch.manual_seed(0)
    model = timm.create_model("resnet18", num_classes=0, global_pool="", zero_init_last=False)
    model.get_submodule(layer).weight.mul_(1e4)
    network, images = fuse(model).to(DEVICE), 30 * torch.randn(1, 3, 64, 64, device=DEVICE)
    assert network(images).isfinite().all()
    for each in network.modules():
        if isinstance(each, FusedConvolution):
            each.set_dtype(torch.float16)
    assert not network(images).isfinite().all()


def test_an_overflow_among_proposals_is_not_taken_for_fewer_objects(checkpoints):
    model = runner("objects", torch.float32, weights=checkpoints / "objects.pth", size=64)

    def spoil(_module, _inputs, predictions):
        predictions[0, :, 0, 0] = torch.nan

    model.extractor.proposal_head.register_forward_hook(spoil)
    values = model(torch.from_numpy(drawn()).to(DEVICE))["values"]
    assert values.isfinite().flatten(1).all(dim=1).tolist() == [False, True]


@pytest.mark.parametrize(("feature", "frames"), [("appearance", 1), ("motion", 8), ("objects", 1)])
def test_no_step_waits_for_a_value(feature, frames):
    """Tensors on the meta device have no values, so reading one, or a shape by one, fails."""
    settings = {"model": "resnet18"} if feature == "appearance" else {"size": 32}
    extractor = runner(feature, weights="random", **settings).extractor.to("meta")
    samples = torch.empty(3, frames, 32, 32, 3, dtype=torch.uint8, device="meta")
    samples = extractor.preprocess(samples) if feature == "appearance" else samples
    assert len(extractor(samples)["values"]) == 3


def broken(*_):
    raise RuntimeError("no engine was found")


@pytest.mark.parametrize(
    ("kernel", "notice"),
    [
        (broken, "no engine was found"),
        (lambda *arguments: PlainKernel.__call__(*arguments).flip(1), "gives other features"),
    ],
)
def test_a_bad_kernel_is_named_once_and_float32_takes_over(monkeypatch, kernel, notice):
    model = runner("appearance", model="resnet18", weights="random", size=32)
    frames = torch.from_numpy(drawn(5)).to(DEVICE)
    monkeypatch.setattr(float16.CudnnKernel, "__call__", kernel)
    notices = record_notices(monkeypatch)
    found = [model(frames)["values"] for _ in range(2)]
    (said,) = notices
    assert notice in said
    wanted = Runner(model.extractor, DEVICE, torch.float32, batch_size=2)(frames)["values"]
    assert all(torch.equal(each, wanted) for each in found)


def test_changed_private_cpu_kernels_give_way_to_public_ones(monkeypatch):
    assert onednn.works() == torch.backends.mkldnn.is_available()
    monkeypatch.setattr(torch.ops.mkldnn, "_convolution_pointwise", broken)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    notices = record_notices(monkeypatch)
    onednn.works.cache_clear()
    try:
        for convolution in (nn.Conv2d(4, 4, 3), nn.Conv2d(4, 4, 1)):
            inputs = torch.randn(1, 4, 5, 5)
            found = FusedConvolution(convolution, None, relu=False)(inputs)
            torch.testing.assert_close(found, convolution(inputs))
    finally:
        onednn.works.cache_clear()
    (said,) = notices
    assert "using the plain ones" in said
