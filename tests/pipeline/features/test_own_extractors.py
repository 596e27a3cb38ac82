"""Users' own extractors, and what any extractor may and may not do to the command."""

import json
import shutil

import av
import numpy as np
import pytest
import timm
import torch

from reference.agreement import cosines
from tests.support.manual import code_blocks
from tests.support.notices import record_notices
from tests.support.paths import DOCS, TESTS
from tests.support.videos import clock_video, sampled
from tests.support.workspaces import pipeline_in, vidmt
from vidmt import VidmtError, open_features
from vidmt.models.extractors.catalogue import extractor_class
from vidmt.models.extractors.checkpoints import load_every_layer
from vidmt.pipeline.features.extract import inference
from vidmt.records import Recipe

MYLAB = "tests.support.mylab"


def extract(folder, *settings, feature="appearance"):
    overrides = [f"features.{feature}.{each}" for each in settings]
    videos = sorted(folder.glob("*.mp4")) or [clock_video(folder / "a.mp4", 2)]
    pipeline_in(folder / "out", *overrides).extract([feature], [*map(str, videos)])
    return open_features(folder / "out", feature, overrides)


def test_extractors_from_outside_fill_all_three_stores_and_print_no_result(tmp_path, monkeypatch):
    shutil.copy(TESTS / "support/mylab.py", tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    models = {"appearance": "Noisy", "motion": "Colours", "objects": "Halves"}
    settings = [f"--set=features.{name}.model=mylab:{model}" for name, model in models.items()]
    video = clock_video(tmp_path / "a.mp4", 3)
    done = vidmt("extract", video, "-C", tmp_path / "out", "--json", *settings)
    assert [each["extracted"] for each in json.loads(done.stdout).values()] == [1, 1, 1]
    assert "running, from C" in done.stderr
    clips = {name: open_features(tmp_path / "out", name)["a"] for name in models}
    assert [clip.values.shape for clip in clips.values()] == [(3, 8), (3, 8), (3, 2, 8)]
    assert clips["objects"].boxes[0].tolist() == [[0, 0, 1, 0.5], [0, 0.5, 1, 1]]
    torch.manual_seed(0)
    wanted = torch.nn.Linear(3, 8)(torch.tensor(sampled(video)[1].mean(axis=(1, 2, 3))).float())
    assert cosines(clips["appearance"].values, wanted.detach()).min() > 0.995


def test_the_manuals_extractor_works(tmp_path, monkeypatch):
    *_, code = code_blocks(DOCS / "extending.md", "python")
    (tmp_path / "manuals_lab.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    store = extract(tmp_path, "model=manuals_lab:Mine", "weights=random")
    assert store["a"].values.shape == (2, 440)
    assert store["a"].values.any()


def test_what_a_library_prints_while_it_loads_stays_off_standard_output(
    tmp_path, monkeypatch, capfd
):
    create = timm.create_model
    monkeypatch.setattr(
        timm, "create_model", lambda *a, **k: print("Downloading") or create(*a, **k)
    )
    extract(tmp_path, "model=resnet10t", "weights=random", "size=32")
    printed = capfd.readouterr()
    assert not printed.out
    assert "Downloading" in printed.err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("nolab.vision:Mine", "finds no module 'nolab.vision'"),
        ("fractions:Fraction", "not a subclass of vidmt.Extractor"),
        (f"{MYLAB}:Unpooled", r"shape \[2, 1, 64, 96, 3\] for 2 samples, not \[samples, width\]"),
        (f"{MYLAB}:Listed", "returned list as its values, not a tensor"),
        (f"{MYLAB}:Misnamed", r"returned the keys \['features'\]"),
        (f"{MYLAB}:Ragged", "all rows of a store must have one shape"),
        (f"{MYLAB}:Failing", r"failed on frames .* KeyError: 'weights' \(.*mylab.py, line \d+\)"),
    ],
)
def test_a_mistake_in_an_extractor_is_named(tmp_path, model, message):
    clock_video(tmp_path / "a.mp4", 2, size=(96, 64))
    if "Ragged" in model:
        clock_video(tmp_path / "b.mp4", 2, size=(128, 64))
    with pytest.raises(VidmtError, match=message):
        extract(tmp_path, f"model={model}")


@pytest.mark.parametrize("name", ["hf_hub:resnet", "hf-hub:timm/resnet18.a1_in1k", "local-dir:net"])
def test_timms_own_prefixes_are_not_taken_for_packages(name):
    assert extractor_class(Recipe("appearance", name)).__name__ == "Appearance"


def test_a_vit_takes_another_size_as_timm_would(tmp_path):
    name, file = "vit_tiny_patch16_224", tmp_path / "w.pth"
    torch.manual_seed(0)
    torch.save(timm.create_model(name).state_dict(), file)
    store = extract(tmp_path, f"model={name}", f"weights={file}", "size=96", "precision=exact")
    model = timm.create_model(
        name, True, img_size=96, pretrained_cfg_overlay={"file": str(file), "custom_load": False}
    )
    model.eval().reset_classifier(0)
    data = timm.data.resolve_data_config({"input_size": (3, 96, 96)}, model=model)
    picture = av.VideoFrame.from_ndarray(sampled(tmp_path / "a.mp4")[1][0, 0]).to_image()
    wanted = model(timm.data.create_transform(**data)(picture)[None]).detach()
    assert cosines(store["a"].values[:1], wanted).min() > 0.9999


def test_a_model_of_one_size_refuses_another(tmp_path):
    with pytest.raises(VidmtError, match="takes only 224 x 224 pixels"):
        extract(tmp_path, "model=mixer_s32_224", "weights=random", "size=96")


@pytest.mark.parametrize("ahead", [0, 2])
def test_an_overflow_in_a_later_batch_is_redone_in_float32(tmp_path, monkeypatch, ahead):
    """With waves queued ahead by another thread, as on a GPU, and without."""
    for number, brightness in enumerate([10, 20, 250, 240, 30, 230]):
        with av.open(str(tmp_path / f"{number}.mp4"), "w") as container:
            stream = container.add_stream("libx264", 1, width=32, height=32)
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), brightness, np.uint8))
            container.mux([*stream.encode(frame), *stream.encode()])
    exact = extract(tmp_path, f"model={MYLAB}:Steep", "precision=exact")
    monkeypatch.setattr(inference, "number_format", lambda *_: torch.float16)
    for device in inference.LIMITS:
        monkeypatch.setitem(inference.LIMITS, device, inference.WaveLimits(1, 1, 2**20, ahead))
    notices = record_notices(monkeypatch)
    fast = extract(tmp_path, f"model={MYLAB}:Steep")
    (said,) = notices
    assert "overflows in float16" in said
    assert sorted(fast) == sorted(exact) == [*"012345"]
    for clip in exact:
        np.testing.assert_allclose(fast[clip].values, exact[clip].values, rtol=0.01)


def test_a_loader_that_skips_a_layer_is_caught_whatever_it_logs():
    model, saved = (torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)) for _ in "ab")
    with pytest.raises(VidmtError, match=r"w\.pkl is for another config: it lacks 1\.weight"):
        load_every_layer(model, lambda: model[0].load_state_dict(saved[0].state_dict()), "w.pkl")
    load_every_layer(model, lambda: model.load_state_dict(saved.state_dict()), "w.pkl")
    assert torch.equal(model[1].weight, saved[1].weight)
