"""A command reads the ledger and checks each video once, and the next one notices any change."""

import pytest

from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in
from vidmt import open_features
from vidmt.pipeline.data.sources import checker
from vidmt.pipeline.experiment import fetch_and_extract
from vidmt.records import Clip
from vidmt.storage.ledger import Download, State

QUICK = ["features.appearance.model=test_resnet", "features.appearance.weights=random"]


@pytest.fixture
def steps(tmp_path):
    steps = clip_workspace(tmp_path, "abc", *QUICK)
    for clip in "ab":
        clock_video(tmp_path / f"clips/{clip}.mp4", 1)
    assert extracted(steps) == 2
    return steps


def extracted(steps, *runner):
    return fetch_and_extract(steps.inputs, *runner).extract["appearance"].extracted


def test_each_video_is_looked_at_once_and_again_by_the_next_call(tmp_path, steps, monkeypatch):
    looked, stamp = [], checker.stamp
    monkeypatch.setattr(checker, "stamp", lambda path: looked.append(path) or stamp(path))
    assert extracted(steps) == 0
    assert sorted(looked) == [f"{tmp_path}/clips/{clip}.mp4" for clip in "ab"]
    for clip in "ac":
        clock_video(tmp_path / f"clips/{clip}.mp4", 3)
    assert extracted(steps) == 2
    store = open_features(tmp_path, "appearance", QUICK)
    assert {clip: len(each.values) for clip, each in store.items()} == {"a": 3, "b": 1, "c": 3}


def test_what_another_command_fetches_between_the_steps_is_extracted(tmp_path, steps):
    def runner(name, step):
        if name == "extract":
            clock_video(tmp_path / "clips/c.mp4", 2)
            pipeline_in(tmp_path, *QUICK).fetch()
        return step()

    assert extracted(steps, runner) == 1


def test_no_answer_of_the_ledger_outlives_a_write(tmp_path):
    ours, theirs = (clip_workspace(tmp_path, "a").workspace for _ in range(2))
    a, b = Clip("a", "train"), Clip("b", "train")

    def after(workspace, clips, fetched=()):
        with workspace.ledger() as ledger:
            ledger.set_corpus(clips)
            ledger.record_downloads(Download(clip, State.DONE) for clip in fetched)
            counts = ledger.download_counts()
            return counts["fetched"], counts["pending"]

    assert after(ours, [a]) == after(ours, [a]) == (0, 1)
    assert after(ours, [a, b]) == after(ours, [a, b]) == (0, 2)
    assert after(theirs, [a], fetched="a") == (1, 0)
    assert after(ours, [a, b]) == (1, 1)
    assert after(ours, [a, b], fetched="b") == (2, 0)
