import os
import shutil

import numpy as np
import pytest
import timm
import torch

import vidmt as package
from reference.agreement import cosines
from tests.support.forks import command, command_json
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, outcomes, pipeline_in
from vidmt.errors import VidmtError
from vidmt.models.extractors.appearance import Appearance
from vidmt.pipeline.features.extract import inference

SMALL = ("features.appearance.model=resnet18.a1_in1k", "features.appearance.size=64")


def extracted(steps):
    return steps.extract()["appearance"].extracted


def extract_files(folder, *paths, overrides=SMALL):
    return pipeline_in(folder, *overrides).extract(["appearance"], [*map(str, paths)])["appearance"]


def test_files_need_no_settings_and_give_all_three_features(tmp_path):
    clock_video(tmp_path / "in/long.MP4", 14)
    clock_video(tmp_path / "in/deeper/-short.webm", 0.2, size=(64, 96))
    (tmp_path / "in/empty.mp4").touch()
    (tmp_path / "in/notes.txt").write_text("not a video")
    settings = [*SMALL, "features.motion.size=32", "features.objects.size=64"]
    settings += ["features.motion.weights=random", "features.objects.weights=random"]
    done = command(
        "extract", tmp_path / "in", "-C", tmp_path / "out", *(f"--set={s}" for s in settings)
    )
    assert "empty.mp4: the file is empty" in done.stderr
    for feature, row in {"appearance": (512,), "motion": (2048,), "objects": (36, 1024)}.items():
        store = package.open_features(tmp_path / "out", feature)
        assert {clip: each.values.shape for clip, each in store.items()} == {
            "long": (14, *row),
            "-short": (1, *row),
        }
        assert store["long"].times.tolist() == [second + 0.5 for second in range(14)]
    assert store["long"].boxes.min() >= 0
    assert store["long"].boxes.max() <= 1
    assert command_json("status", "-C", tmp_path / "out")["reasons"]["corrupt"]["clips"] == 1
    assert command_json("gc", "-C", tmp_path / "out")["unused_stores"] == {}


def test_only_what_is_new_or_replaced_is_extracted(tmp_path):
    steps = clip_workspace(tmp_path, "abc")
    for start, clip in enumerate("ab"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 2, start)
    steps.fetch()
    assert [extracted(steps), extracted(steps)] == [2, 0]
    clock_video(tmp_path / "clips/c.mp4", 2, 9)
    assert steps.fetch().new == 1
    assert extracted(steps) == 1

    before = (tmp_path / "clips/a.mp4").stat()
    shutil.copy(tmp_path / "clips/c.mp4", tmp_path / "clips/a.mp4")
    os.utime(tmp_path / "clips/a.mp4", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert extracted(steps) == 1
    store = package.open_features(tmp_path, "appearance")
    assert cosines(store["a"].values, store["c"].values).min() > 0.9999

    assert extracted(pipeline_in(tmp_path, "features.appearance.fps=2")) == 3
    assert len([*tmp_path.glob("features/appearance-*")]) == 2
    assert extracted(pipeline_in(shutil.copytree(tmp_path, tmp_path.with_name("moved")))) == 0


def test_features_do_not_depend_on_their_batch(tmp_path):
    paths = [
        clock_video(tmp_path / f"{n}.mp4", 1 + 5 * n, n, (96, 64 + 16 * (n % 2))) for n in range(4)
    ]
    exact = (*SMALL, "features.appearance.precision=exact")
    extract_files(tmp_path / "together", *paths, overrides=(*exact, "extraction.workers=3"))
    for path in paths:
        extract_files(tmp_path / "alone", path, overrides=(*exact, "extraction.batch_size=1"))
    together, alone = (
        package.open_features(tmp_path / n, "appearance") for n in ("together", "alone")
    )
    assert min(cosines(together[c].values, alone[c].values).min() for c in "0123") >= 0.9999


def test_two_files_with_one_stem_are_never_confused(tmp_path):
    first, second = (
        clock_video(tmp_path / name, 1, n) for n, name in enumerate(["x/a.mp4", "y/a.mp4"])
    )
    with pytest.raises(VidmtError, match=r"x/a\.mp4 and .*y/a\.mp4"):
        extract_files(tmp_path / "out", tmp_path)
    extract_files(tmp_path / "out", first)
    with pytest.raises(VidmtError, match=r"taken by .*x/a\.mp4"):
        extract_files(tmp_path / "out", second)
    assert extract_files(tmp_path / "out", shutil.move(first, tmp_path / "a.mp4")).up_to_date == 1


def test_damage_that_shows_only_in_decoding_sends_fetch_to_the_next_source(tmp_path):
    steps = clip_workspace(tmp_path, "ab", "videos.sources=['clips', 'spare']")
    for name in ("clips/a.mp4", "clips/b.mp4", "spare/a.mp4"):
        clock_video(tmp_path / name, 30)
    content = bytearray((tmp_path / "clips/a.mp4").read_bytes())
    end = content.index(b"moov") - 300
    content[end - 300 : end] = b"\xff" * 300
    (tmp_path / "clips/a.mp4").write_bytes(content)
    assert steps.fetch().fetched == 2
    assert steps.extract()["appearance"].failed == 1
    assert outcomes(steps) == {"a": "corrupt", "b": "done"}
    assert len(package.open_features(tmp_path, "appearance")["b"].values) == 30
    assert (steps.fetch().new, extracted(steps)) == (1, 1)


def test_features_of_other_seconds_are_withdrawn(tmp_path):
    clock_video(tmp_path / "clips/a.mp4", 20)
    clock_video(tmp_path / "clips/b.mp4", 1)
    for start, stored in [(5, ["a", "b"]), (50, ["b"])]:
        steps = clip_workspace(tmp_path, [{"clip": "a", "start": start, "end": start + 3}, "b"])
        steps.fetch()
        steps.extract()
        assert sorted(package.open_features(tmp_path, "appearance")) == stored


def test_values_that_float16_cannot_hold_are_never_stored(tmp_path):
    weights = timm.create_model("resnet18").state_dict()
    weights["layer4.1.bn2.bias"] += 1e6
    torch.save(weights, tmp_path / "huge.pth")
    overrides = (*SMALL, f"features.appearance.weights={tmp_path}/huge.pth")
    with pytest.raises(VidmtError, match="too large for float16"):
        extract_files(tmp_path, clock_video(tmp_path / "a.mp4", 1), overrides=overrides)
    assert not [*tmp_path.glob("features/*/part-*/zarr.json")]


def test_the_batch_shrinks_when_memory_runs_out(tmp_path, monkeypatch):
    forward, sizes = Appearance.forward, []

    def cramped(self, samples):
        sizes.append(len(samples))
        if len(samples) > 3:
            raise torch.OutOfMemoryError
        return forward(self, samples)

    monkeypatch.setattr(Appearance, "forward", cramped)
    extract_files(tmp_path, clock_video(tmp_path / "a.mp4", 10))
    assert sizes == [10, 5, 2, 2, 2, 2, 2]
    assert np.isfinite(package.open_features(tmp_path, "appearance")["a"].values).all()


def test_a_requested_gpu_is_never_swapped_for_the_cpu(tmp_path):
    with pytest.raises(VidmtError, match="cuda:63"):
        extract_files(
            tmp_path, clock_video(tmp_path / "a.mp4", 1), overrides=(*SMALL, "device=cuda:63")
        )


def test_waves_queued_ahead_give_what_one_at_a_time_gives(tmp_path, monkeypatch):
    """A GPU's schedule, with clips of two shapes that span waves, and a short batch padded."""
    paths = [
        clock_video(tmp_path / f"{n}.mp4", 1 + 7 * n, n, (96, 64 + 16 * (n % 2))) for n in range(5)
    ]
    extract_files(tmp_path / "plain", *paths)
    monkeypatch.setitem(inference.LIMITS, "cpu", inference.WaveLimits(20, 20, 2**30, ahead=2))
    monkeypatch.setattr(inference, "number_format", lambda *_: torch.float16)
    extract_files(tmp_path / "ahead", *paths, overrides=(*SMALL, "extraction.batch_size=24"))
    plain, ahead = (package.open_features(tmp_path / n, "appearance") for n in ("plain", "ahead"))
    for clip in "01234":
        assert ahead[clip].times.tolist() == plain[clip].times.tolist()
        assert cosines(ahead[clip].values, plain[clip].values).min() >= 0.999
