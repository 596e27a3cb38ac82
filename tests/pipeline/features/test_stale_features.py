"""A clip's features come from the video that the settings name today, or it has none."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.archives import tar_of
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, outcomes, pipeline_in
from vidmt import open_features
from vidmt.errors import VidmtError

pytestmark = pytest.mark.usefixtures("quick_model")


@pytest.fixture
def quick_model(monkeypatch):
    from tests.support import workspaces

    quick = 'model = "test_resnet"\nweights = "random"'
    monkeypatch.setattr(
        workspaces, "SETTINGS", workspaces.SETTINGS.replace('model = "resnet18.a1_in1k"', quick)
    )


def stored(folder):
    """A clip has a row for each second, so the lengths tell the videos apart."""
    return {clip: len(each.values) for clip, each in open_features(folder, "appearance").items()}


def refresh(steps, fetch=True):
    if fetch:
        steps.fetch()
    return steps.extract()["appearance"].extracted


@pytest.fixture
def steps(tmp_path, quick_model):
    """Clip a has one row, and clip b two."""
    steps = clip_workspace(tmp_path, "ab")
    clock_video(tmp_path / "clips/a.avi", 1)
    clock_video(tmp_path / "clips/b.mp4", 2)
    assert refresh(steps) == 2
    return steps


@pytest.mark.parametrize("fetch", [True, False])
def test_a_file_replaced_under_another_suffix(tmp_path, steps, fetch):
    (tmp_path / "clips/a.avi").unlink()
    clock_video(tmp_path / "clips/a.mp4", 3)
    assert refresh(steps, fetch) == 1
    assert stored(tmp_path) == {"a": 3, "b": 2}


@pytest.mark.parametrize("name", ["a.avi", "a.mp4"])
def test_a_file_replaced_by_an_unusable_one(tmp_path, steps, name):
    (tmp_path / "clips/a.avi").unlink()
    (tmp_path / "clips" / name).write_bytes(b"junk")
    refresh(steps)
    assert stored(tmp_path) == {"b": 2}


@pytest.mark.parametrize(
    ("sources", "fetch", "expected"),
    [
        ("['new']", True, {"a": 3}),
        ("['new']", False, {"a": 3}),
        ("['new', 'clips']", True, {"a": 3, "b": 2}),
        ("['clips', 'new']", True, {"a": 1, "b": 2}),
    ],
)
def test_other_sources(tmp_path, steps, sources, fetch, expected):
    clock_video(tmp_path / "new/a.mp4", 3)
    refresh(pipeline_in(tmp_path, f"videos.sources={sources}"), fetch)
    assert stored(tmp_path) == expected


def test_another_path(tmp_path):
    for seconds, name in enumerate(["one", "two"], start=1):
        clock_video(tmp_path / f"{name}.mp4", seconds)
    clock_video(tmp_path / "clips/b.mp4", 1)
    for path, fetch, rows in [("one", True, 1), ("two", False, 2), ("nowhere", True, None)]:
        refresh(clip_workspace(tmp_path, [{"clip": "a", "path": f"{path}.mp4"}, "b"]), fetch)
        assert stored(tmp_path).get("a") == rows


def test_a_replaced_archive(tmp_path):
    steps = clip_workspace(tmp_path, "a")
    for seconds in (1, 2):
        video = clock_video(tmp_path / "v.mp4", seconds).read_bytes()
        (tmp_path / "clips/all.tar.gz").write_bytes(tar_of({"a.mp4": video}))
        refresh(steps)
        assert stored(tmp_path) == {"a": seconds}
    [copy] = steps.workspace.downloads.glob("*.mp4")
    copy.unlink()
    assert (refresh(steps), stored(tmp_path), copy.exists()) == (0, {"a": 2}, False)


def test_an_older_archive_in_a_new_source(tmp_path):
    for seconds, name in enumerate(["first", "second"], start=1):
        video = clock_video(tmp_path / "v.mp4", seconds).read_bytes()
        (tmp_path / f"{name}.tgz").write_bytes(tar_of({"a.mp4": video}))
    for seconds, name in enumerate(["first", "second"], start=1):
        refresh(clip_workspace(tmp_path, "a", f"videos.sources=['{name}.tgz']"))
        assert stored(tmp_path) == {"a": seconds}
        (tmp_path / f"{name}.tgz").unlink()


def test_a_file_read_another_way(tmp_path):
    clock_video(tmp_path / "clips/a.mp4", 5)
    for kind, rows in {"clips": 5, "whole": 3, "auto": 3}.items():
        row = {"clip": "a", "start": 1, "end": 4}
        refresh(clip_workspace(tmp_path, [row], f"videos.local_files={kind}"))
        assert stored(tmp_path) == {"a": rows}


def test_a_loose_file_takes_over_no_clip_of_the_corpus(tmp_path):
    for name in ("a", "c", "beach"):
        clock_video(tmp_path / f"holiday/{name}.mp4", 3)
    for name in "ab":
        clock_video(tmp_path / f"clips/{name}.mp4", 1)
    steps = clip_workspace(tmp_path, "bde")
    steps.extract(paths=[tmp_path / "holiday"])
    steps = clip_workspace(tmp_path, "abc")
    (tmp_path / "holiday/c.mp4").rename(tmp_path / "c.mp4")
    refresh(steps)
    assert stored(tmp_path) == {"a": 1, "b": 1, "beach": 3}
    for path in ("holiday/a.mp4", "c.mp4"):
        with pytest.raises(VidmtError, match="rename"):
            steps.extract(paths=[tmp_path / path])


def test_files_extracted_by_name_from_the_source_count_even_when_deleted(tmp_path):
    steps = clip_workspace(tmp_path, ["a", {"clip": "b", "path": "films/b.mp4"}])
    videos = [clock_video(tmp_path / name, 1) for name in ("clips/a.mp4", "films/b.mp4")]
    steps.extract(paths=videos)
    for video in videos:
        video.unlink()
    assert (refresh(steps), stored(tmp_path)) == (0, {"a": 1, "b": 1})


def test_deleting_unmounting_moving_and_copying_lose_nothing(tmp_path, steps):
    def unharmed(*sources):
        again = pipeline_in(tmp_path, f"videos.sources={[*sources]}")
        return (refresh(again), stored(tmp_path)) == (0, {"a": 1, "b": 2})

    clock_video(tmp_path / "spare/a.mp4", 3)
    (tmp_path / "clips").rename(tmp_path / "away")
    assert unharmed("clips", "spare")
    (tmp_path / "away").rename(tmp_path / "clips")
    assert unharmed("clips", "spare")
    assert unharmed("not mounted yet")
    assert unharmed(str(tmp_path / "clips") + "/")
    shutil.copytree(tmp_path / "clips", tmp_path / "copy")
    assert unharmed("copy")
    (tmp_path / "copy/a.avi").unlink()
    assert unharmed("copy")
    (tmp_path / "copy").rename(tmp_path / "moved")
    assert unharmed("moved")
    # Another recipe needs the deleted video, and finds none.
    pipeline_in(tmp_path, "videos.sources=['moved']", "features.appearance.fps=2").fetch()
    assert outcomes(steps)["a"] == "not_found"
    assert unharmed("moved")


def test_a_path_beside_the_corpus_file_may_be_deleted(tmp_path):
    clip_workspace(tmp_path / "data", [{"clip": "a", "path": "a.mp4"}])
    (tmp_path / "data/vidmt.toml").rename(tmp_path / "vidmt.toml")
    video = clock_video(tmp_path / "data/a.mp4", 1)
    assert refresh(pipeline_in(tmp_path, "corpus.train=data/train.jsonl")) == 1
    video.unlink()
    assert refresh(pipeline_in(tmp_path, "corpus.train=data/train.jsonl")) == 0
    assert stored(tmp_path) == {"a": 1}


def test_of_an_earlier_release_only_the_hdr_clip_is_redone(tmp_path, ffmpeg):
    steps = clip_workspace(tmp_path, ["hdr", "sdr"])
    tags = ["-color_trc", "arib-std-b67", "-color_primaries", "bt2020", "-colorspace", "bt2020nc"]
    sdr = clock_video(tmp_path / "clips/sdr.mp4", 1)
    subprocess.run(["ffmpeg", "-v", "error", "-i", sdr, *tags, sdr.with_stem("hdr")], check=True)
    steps.fetch()

    def in_ledger(sql):
        with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as db, db:
            return db.execute(sql).fetchall()

    # 0.2.0 had no marker in a digest. The other is altered, so that hashing again would show.
    in_ledger("UPDATE downloads SET digest = replace(digest, '+hdr', '')")
    in_ledger("UPDATE downloads SET digest = digest || '.0' WHERE clip = 'sdr'")
    assert refresh(steps, fetch=False) == 2
    in_ledger("UPDATE downloads SET stamp = replace(stamp, 'v2:', '')")
    assert [refresh(steps), refresh(steps)] == [1, 0]
    assert in_ledger("SELECT clip FROM extractions WHERE digest LIKE '%+hdr%'") == [("hdr",)]
    assert not in_ledger("SELECT * FROM downloads WHERE stamp NOT LIKE 'v2:%'")


def test_training_after_a_fetch_alone_does_not_read_a_replaced_videos_features(tmp_path):
    pipeline = clip_workspace(tmp_path, "abcde")
    for start, clip in enumerate("abcde"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 1, start)
    pipeline.fetch(), pipeline.extract()
    assert pipeline.train().sentences.with_video == 4
    clock_video(tmp_path / f"clips/{pipeline.corpus.sentences['train'][0].clip}.mp4", 1, 99)
    pipeline.fetch()
    assert pipeline.evaluate(split="train").coverage == {"clips": 4, "appearance": 3}
    assert pipeline.train().sentences.with_video == 3
    pipeline.extract()
    assert pipeline.train().sentences.with_video == 4
