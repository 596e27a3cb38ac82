import json
import os
import shutil

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save_file

from reference.agreement import cosines
from reference.clips import scene
from reference.encoders import image_encoder, video_encoder
from tests.support.encoders import save_encoder
from tests.support.notices import record_notices
from vidmt.errors import VidmtError
from vidmt.models.extractors.hub import is_transformers, video_input
from vidmt.models.extractors.linear import FusedLinear
from vidmt.models.extractors.runner import _slices
from vidmt.models.kernels import onednn
from vidmt.pipeline.features.extract.inference import load_extractor
from vidmt.pipeline.workspace import Workspace

DEVICE = torch.device(os.environ.get("VIDMT_TEST_DEVICE", "cpu"))
RANDOM = np.random.default_rng(0)
PICTURES = [scene(RANDOM, *shape)[0] for shape in [(90, 160), (333, 250), (64, 64)]]
IMAGES = [*map(Image.fromarray, PICTURES)]


def runner(model, feature="appearance", **settings):
    settings = {"model": model, "precision": "exact"} | settings
    overrides = [f"features.{feature}.{key}={value}" for key, value in settings.items()]
    return load_extractor(Workspace.open("/nonexistent", overrides), feature, DEVICE)


def features(model, **settings):
    samples = [torch.from_numpy(each)[None, None].to(DEVICE) for each in PICTURES]
    return runner(model, **settings)(*samples)["values"].float().cpu()


def cells(patches, side, grid):
    """[samples, side * side, width], averaged over each cell of the grid, row by row."""
    step = side // grid
    return patches.unflatten(1, (grid, step, grid, step)).mean(dim=(2, 4)).flatten(1, 2)


@pytest.mark.parametrize("kind", ["siglip", "clip", "dinov2", "vit"])
def test_image_encoders_agree_with_transformers(tmp_path, kind):
    model = save_encoder(tmp_path, kind)
    pooled, states = image_encoder(model)(IMAGES)
    assert cosines(pooled[:1], pooled[1:2]) < 0.995
    assert cosines(features(model), pooled).min() >= 0.9999
    assert cosines(features(model, precision="fast"), pooled).min() >= 0.995
    wanted = cells(states[:, -36:], 6, 2)
    found = features(model, grid=2, precision="fast")  # which for a grid is float32 too
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-3)
    assert features(model, size=64, grid=8).shape == (3, 64, 32)
    with pytest.raises(VidmtError, match="only 6 x 6 patches"):
        features(model, grid=7)


@pytest.mark.downloads
def test_real_dinov2_agrees_with_transformers():
    name = "facebook/dinov2-small"
    wanted, _ = image_encoder(name)(IMAGES)
    assert cosines(features(name), wanted).min() >= 0.9999
    assert cosines(features(name, precision="fast"), wanted).min() >= 0.995


@pytest.mark.parametrize("kind", ["videomae", "timesformer", "vivit", "vjepa2"])
def test_video_encoders_agree_with_transformers(tmp_path, kind):
    model = save_encoder(tmp_path, kind)
    window, short_side = video_input(str(model))
    assert (window, short_side) == {"videomae": (16, 56), "timesformer": (8, 56)}.get(
        kind, (4, 56 if kind == "vivit" else 54)
    )
    frames = np.stack([np.roll(PICTURES[0], 5 * step, axis=1) for step in range(window)])
    states = video_encoder(model)(frames)
    wanted = states.mean(dim=0) if kind in ("videomae", "vjepa2") else states[0]
    for precision, least in {"exact": 0.9999, "fast": 0.995}.items():
        ours = runner(model, "motion", precision=precision)
        found = ours(torch.from_numpy(frames)[None].to(DEVICE))["values"].cpu()
        assert cosines(found, wanted[None]) >= least


@pytest.mark.parametrize("name", ["resnet10t", "test_vit", "swin_tiny_patch4_window7_224"])
def test_timm_models_give_a_grid(tmp_path, name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0).eval()
    torch.save(model.state_dict(), tmp_path / "w.pth")
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    with torch.no_grad():
        maps = model.forward_features(torch.stack([*map(transform, IMAGES)]))
    wanted = {
        "resnet10t": lambda: maps.flatten(2).mT,
        "test_vit": lambda: maps[:, 1:],
    }.get(name, lambda: maps.flatten(1, 2))()
    found = features(name, weights=tmp_path / "w.pth", grid=round(wanted.shape[1] ** 0.5))
    assert cosines(found.flatten(0, 1), wanted.flatten(0, 1)).min() >= 0.999


@pytest.mark.parametrize(
    "name", ["resnet50", "hf-hub:timm/resnet50", "hf_hub:a/b", "timm/resnet50", "local-dir:/a/b"]
)
def test_timm_keeps_its_names(name):
    assert not is_transformers(name)


def test_a_model_with_code_of_its_own_is_refused(tmp_path):
    model = save_encoder(tmp_path / "model", "vit")
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (model / "config.json").write_text(json.dumps(own))
    with pytest.raises(VidmtError, match="custom code"):
        runner(model)
    assert not (tmp_path / "ran").exists()


def test_no_layer_is_left_random(tmp_path):
    file = save_encoder(tmp_path / "model", "siglip") / "model.safetensors"
    whole = shutil.copy(file, tmp_path / "whole.safetensors")
    wanted = features(file.parent)
    save_file({k: v for k, v in load_file(whole).items() if "probe" not in k}, file)
    with pytest.raises(VidmtError, match=r"lacks .*probe"):
        runner(file.parent)
    assert torch.equal(features(file.parent, weights=whole), wanted)


def test_models_of_another_kind_are_refused(tmp_path):
    model = save_encoder(tmp_path, "vit_mae")  # which hides patches at random
    with pytest.raises(VidmtError, match="no pooled feature"):
        features(model)
    with pytest.raises(VidmtError, match="is a 'vit_mae' model"):
        runner(model, "motion")


def test_a_folders_store_is_named_by_its_content(tmp_path):
    def store(folder, seed):
        save_encoder(tmp_path / folder / "vit", "vit", seed)
        overrides = [f"features.appearance.model={folder}/vit"]
        return Workspace.open(tmp_path, overrides).recipe("appearance").name

    assert store("a", 0) == store("b", 0) != store("a", 1)


def test_a_changed_private_linear_kernel_gives_way_to_the_public_one(monkeypatch):
    layer, inputs = torch.nn.Linear(4, 5), torch.randn(2, 4)
    monkeypatch.setattr(onednn, "linear", lambda *_: torch.zeros(2, 3, 5))
    record_notices(monkeypatch)
    onednn.linear_works.cache_clear()
    try:
        torch.testing.assert_close(FusedLinear(layer)(inputs), layer(inputs))
    finally:
        onednn.linear_works.cache_clear()


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.data())
def test_a_batch_is_a_slice_of_all_the_groups(sizes, data):
    rows = torch.arange(sum(sizes))
    start = data.draw(st.integers(0, len(rows) - 1))
    stop = data.draw(st.integers(start + 1, len(rows)))
    assert torch.equal(torch.cat([*_slices(rows.split(sizes), start, stop)]), rows[start:stop])
