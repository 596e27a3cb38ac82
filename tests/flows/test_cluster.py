"""Extraction in several processes, on a two-node Ray cluster, and with S3-compatible storage."""

import json
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

from reference.agreement import cosines
from tests.support.services import (
    NOWHERE,
    environment,
    kill_tree,
    ray_cluster,
    s3_server,
    wait_for,
)
from tests.support.videos import clock_video
from tests.support.workspaces import COMMAND, clip_workspace, pipeline_in, vidmt, vidmt_json
from vidmt import VidmtError, open_features
from vidmt.errors import DamagedData
from vidmt.flows.cluster import layout_for
from vidmt.pipeline.features.extract.staging import check_reach
from vidmt.pipeline.features.extract.work import Work
from vidmt.pipeline.translation.translate.translator import Translator
from vidmt.pipeline.upkeep.gc import collect_garbage
from vidmt.pipeline.upkeep.verify import verify
from vidmt.storage.locations import locate, remote_versions, remove_tree
from vidmt.storage.store import METADATA, Part, part_folders

CLIPS = [f"clip{number:02d}" for number in range(48)]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with (
        s3_server(tmp_path_factory.mktemp("s3")) as variables,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        locate("s3://lab").fs.clear_instance_cache()  # fsspec remembers an earlier server
        yield variables


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """An undisturbed extraction in one process."""
    steps = clip_workspace(tmp_path_factory.mktemp("local"), CLIPS)
    for number, clip in enumerate(CLIPS):
        clock_video(steps.workspace.root / f"clips/{clip}.mp4", 1 + number % 3, 5 * number)
    steps.fetch(), steps.extract()
    return steps.workspace.root


def twin_of(local, folder, *overrides, clips=CLIPS):
    steps = clip_workspace(folder, clips, *overrides)
    shutil.copytree(local / "clips", folder / "clips", dirs_exist_ok=True)
    steps.fetch()
    return steps


def assert_whole(workspace, local, clips=CLIPS):
    """The local run's features, each clip once, and nothing left over."""
    found = workspace.store(workspace.recipe("appearance").name)
    wanted = open_features(local, "appearance")
    stored = Counter(clip for part in part_folders(found.folder) for clip in Part(part).clips)
    assert stored == Counter(clips)
    for clip in clips:
        np.testing.assert_equal(found[clip].times, wanted[clip].times)
        assert cosines(found[clip].values, wanted[clip].values).min() > 0.9999


def test_several_processes_share_the_work(local, tmp_path):
    steps = twin_of(local, tmp_path, "extraction.processes=2", "device=cpu")
    assert steps.extract()["appearance"].extracted == len(CLIPS)
    assert len([*tmp_path.glob("features/*/part-*")]) == 6
    assert_whole(steps.workspace, local)


def test_ray_loses_a_node_and_no_clip_is_lost_or_doubled(local, s3, tmp_path):
    with ray_cluster(tmp_path, s3) as (address, second, variables):
        overrides = ["storage.features=s3://lab/ray", "storage.clips=s3://lab/staged"]
        overrides += [f"extraction.cluster={address}"]
        workspace = twin_of(local, tmp_path / "work", *overrides).workspace
        store = workspace.stores / workspace.recipe("appearance").name
        command = [COMMAND, "extract", "-C", workspace.root, "--json"]
        command += [f"--set={each}" for each in overrides]

        def decoding_on_second():
            return any(
                "vidmt.pipeline.worker" in line
                for each in second.children(recursive=True)
                for line in each.as_dict(["cmdline"])["cmdline"] or []
            )

        with subprocess.Popen(command, env=environment(**variables), stdout=-1) as extraction:
            wait_for(
                lambda: extraction.poll() is not None or (store / METADATA).exists(), pause=0.05
            )
            wait_for(lambda: extraction.poll() is not None or decoding_on_second(), pause=0.02)
            assert extraction.poll() is None
            kill_tree(second)
            printed = extraction.communicate(timeout=240)[0].decode()
    assert printed.startswith("{"), printed
    counts = json.loads(printed)["appearance"]
    assert (counts["extracted"], counts["failed"]) == (len(CLIPS), 0)
    assert len(remote_versions(locate("s3://lab/staged"))) == len(CLIPS)
    assert not (workspace.root / "features").exists()
    assert_whole(workspace, local)


def test_a_batch_that_runs_twice_is_published_once_and_models_load_once(
    local, tmp_path, monkeypatch
):
    loads, load = [], Work.load_models
    monkeypatch.setattr(Work, "load_models", lambda work: loads.append(work) or load(work))
    monkeypatch.setattr("vidmt.pipeline.features.extract.work._resident", {})

    def stuttering(work):
        for batch in work.batches(workers=2):
            batch.as_batch()
            yield batch.as_batch()

    steps = twin_of(local, tmp_path, clips=CLIPS[:10])
    steps.extract(spread=stuttering)
    assert_whole(steps.workspace, local, CLIPS[:10])
    assert len(loads) == 1


def test_parts_that_this_machine_cannot_see_are_not_published(local, tmp_path):
    def on_another_disk(work):
        outcomes = work.as_batch()
        shutil.rmtree(work.workspace.stores)
        yield outcomes

    steps = twin_of(local, tmp_path, clips=CLIPS[:2])
    with pytest.raises(DamagedData, match="do all machines see it"):
        steps.extract(spread=on_another_disk)
    assert steps.extract()["appearance"].extracted == 2
    with pytest.raises(VidmtError, match="does not see"):
        check_reach(Work(pipeline_in(tmp_path / "unmounted").workspace, (), []))


def test_there_is_a_worker_for_each_gpu_or_else_for_each_node():
    nodes = [{"CPU": 4}, {"CPU": 64, "GPU": 8}, {"CPU": 24, "GPU": 2}, {}]
    assert layout_for(nodes, "auto") == (10, 1, 8)
    assert layout_for([{"CPU": 16, "GPU": 1}, {"CPU": 16}], "cpu") == (2, 0, 16)
    with pytest.raises(VidmtError, match="no node for device = 'cuda'"):
        layout_for([{"CPU": 4}], "cuda")


def test_the_whole_job_with_clips_and_stores_in_a_bucket(local, s3, tmp_path):
    def put(clip, video):
        locate(f"s3://lab/videos/a #1 [b]?/{clip}.mp4").write_bytes(video)

    clips = CLIPS[:4]
    for clip in clips:
        put(clip, (local / f"clips/{clip}.mp4").read_bytes())
    put("junk", b"not a video")
    overrides = ["videos.sources=['s3://lab/videos/']", "storage.features=s3://lab/whole/"]
    steps = clip_workspace(tmp_path, [*clips, "junk", "absent"], *overrides)
    workspace = steps.workspace
    assert dict(steps.fetch()) == {"new": 4, "fetched": 4, "missing": 2, "pending": 0}
    steps.extract()
    assert_whole(workspace, local, clips)
    steps.train(), steps.report()
    assert [*tmp_path.glob("report/clips/*.jpg")]
    before = remote_versions(workspace.stores)
    Translator(workspace, []).translate(["A bin."], [local / "clips/clip09.mp4"])
    assert remote_versions(workspace.stores) == before

    put(clips[0], (local / "clips/clip47.mp4").read_bytes())
    assert steps.extract()["appearance"].extracted == 1
    foreign = locate("s3://lab/whole/my-arrays/zarr.json")
    foreign.write_text("{}")
    collect_garbage(workspace, remove=True)
    store = open_features(tmp_path, "appearance", overrides)
    (part,) = part_folders(store.folder)
    assert foreign.exists()
    replaced = open_features(local, "appearance")["clip47"].values
    assert cosines(store[clips[0]].values, replaced).min() > 0.9999

    remove_tree(part / "values")
    assert len(verify(workspace, repair=True).problems) == 4
    assert steps.extract()["appearance"].extracted == 4
    assert not verify(workspace).problems


def test_two_workspaces_cannot_write_to_the_same_stores(local, s3, tmp_path):
    setting = "storage.features=s3://lab/owned"
    twin_of(local, tmp_path / "first", setting, clips=CLIPS[:1]).extract()
    with pytest.raises(VidmtError, match="another workspace writes"):
        collect_garbage(pipeline_in(tmp_path / "second", setting).workspace, remove=True)
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert vidmt_json("extract", "-C", moved, "--set", setting)["appearance"]["up_to_date"] == 1


def test_storage_that_cannot_be_used_is_named(local, s3, tmp_path, monkeypatch):
    twin_of(local, tmp_path, clips=CLIPS[:1])
    command = ("extract", "-C", tmp_path, "--set", "storage.features=s3://no-such/stores")
    assert "cannot write to s3://no-such/stores" in vidmt(*command, status=1).stderr
    monkeypatch.setenv("AWS_ENDPOINT_URL", NOWHERE)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    assert "Could not connect" in vidmt(*command, status=1).stderr
