import json
import shutil

import numpy as np
import pytest

import vidmt as package
from tests.support.forks import command
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in, word_workspace
from vidmt.errors import DamagedData
from vidmt.pipeline.upkeep.doctor import examine
from vidmt.pipeline.upkeep.gc import collect_garbage
from vidmt.pipeline.upkeep.status import status
from vidmt.pipeline.upkeep.verify import verify


@pytest.fixture
def steps(tmp_path):
    """Three clips, each in a part of its own."""
    steps = clip_workspace(tmp_path, "abc")
    for start, clip in enumerate("abc"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 2, start)
        steps.fetch()
        steps.extract()
    return steps


def snapshot(steps):
    store = package.open_features(steps.workspace.root, "appearance")
    return {clip: each.arrays() for clip, each in store.items()}


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: (part / "values/c.0.0").unlink(),
        lambda part: (part / "times/c.0").write_bytes(b"junk"),
        lambda part: (part / "values/zarr.json").unlink(),
        lambda part: (part / "zarr.json").write_text("{"),
        shutil.rmtree,
    ],
    ids=["lost shard", "altered shard", "lost metadata", "altered index", "lost part"],
)
def test_verify_finds_damage_and_queues_just_those_clips(steps, damage):
    before = snapshot(steps)
    assert verify(steps.workspace).problems == []
    damage(sorted(steps.workspace.stores.glob("*/part-*"))[1])
    with pytest.raises(DamagedData, match="clip b"):
        snapshot(steps)
    assert {each.clip for each in verify(steps.workspace).problems} - {None} == {"b"}
    verify(steps.workspace, repair=True)
    assert sum(status(steps.workspace).features["appearance"].clips.values()) == 2
    assert steps.extract()["appearance"].extracted == 1
    assert verify(steps.workspace).problems == []
    collect_garbage(steps.workspace, remove=True)
    np.testing.assert_equal(snapshot(steps), before)


def test_verify_fails_as_a_command_and_restores_a_stores_description(steps):
    (description,) = steps.workspace.stores.glob("*/zarr.json")
    before = description.read_bytes()
    description.write_text("{}")
    command("verify", "-C", steps.workspace.root, status=1)
    command("verify", "-C", steps.workspace.root, "--repair")
    assert description.read_bytes() == before


def test_gc_lists_unused_stores_and_removes_one_only_when_told(steps):
    before, workspace = snapshot(steps), steps.workspace
    trained_on = steps.with_settings({"features.appearance": {"model": "resnet18", "size": 48}})
    unused = steps.with_settings({"features.appearance": {"model": "resnet18", "size": 32}})
    names = [each.extract()["appearance"].store for each in (steps, trained_on, unused)]
    trained_on.train()
    files = sorted(workspace.stores.rglob("*"))
    found = collect_garbage(workspace)
    assert ([*found.unused_stores], found.compactable_parts) == (names[2:], {names[0]: 3})
    assert sorted(workspace.stores.rglob("*")) == files
    collect_garbage(workspace, remove=True, stores=names[2:])
    assert sorted(part.parent.name for part in workspace.stores.glob("*/part-*")) == sorted(
        names[:2]
    )
    np.testing.assert_equal(snapshot(steps), before)
    assert verify(workspace).problems == []
    assert collect_garbage(workspace).compactable_parts == {}


def test_deleting_videos_after_extraction_costs_nothing(steps):
    shutil.rmtree(steps.workspace.root / "clips")
    assert steps.fetch().fetched == steps.extract()["appearance"].up_to_date == 3


def test_status_counts_imported_features_by_split(tmp_path):
    steps = pipeline_in(word_workspace(tmp_path))
    steps.train()
    assert status(steps.workspace).features["objects"].clips == {
        "train": 48,
        "dev": 4,
        "test": 16,
    }


def test_doctor_passes_a_good_set_up_and_names_each_fault(tmp_path, monkeypatch, ffmpeg):
    steps = clip_workspace(tmp_path, "ab", "videos.sources=['clips', 'youtube']")
    assert [each for each in examine(steps.workspace) if not each.ok] == []
    rows = [{"clip": f"c{n}", "start": 0, "end": 40_000} for n in range(2000)]
    faults = [
        "videos.sources=['nowhere', 'youtube']",
        "device=cuda:63",
        "features.appearance.model=resnt18",
    ]
    clip_workspace(tmp_path, rows)
    monkeypatch.setenv("PATH", "")
    done = command(
        "doctor", "-C", tmp_path, "--json", *(f"--set={each}" for each in faults), status=1
    )
    failed = {each["check"] for each in json.loads(done.stdout) if not each["ok"]}
    assert failed == {"source nowhere", "ffmpeg", "device", "appearance weights", "disk"}
