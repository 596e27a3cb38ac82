import os
import shutil
import zipfile

import pytest

from tests.support.archives import tar_of
from tests.support.videos import clock_video, every_second, seconds_fetched
from tests.support.workspaces import clip_workspace, outcomes, vidmt
from vidmt.errors import ClipError, VidmtError
from vidmt.pipeline.data.sources.placement import place
from vidmt.records import Clip

VIDEO, FIRST, SECOND = "-bcdefg_ijk", "-bcdefg_ijk_000008_000018", "-bcdefg_ijk_000020_000030"


@pytest.mark.parametrize("name", [FIRST, VIDEO])
@pytest.mark.parametrize(("start", "seconds"), [(8, 10), (0, 40)], ids=["trimmed", "whole"])
def test_the_right_seconds_are_used_and_the_file_is_left_alone(tmp_path, name, start, seconds):
    steps = clip_workspace(tmp_path, [FIRST])
    path = clock_video(tmp_path / f"clips/any/{name}.mkv", seconds, start)
    before = path.read_bytes(), path.stat().st_mtime_ns
    steps.fetch()
    assert seconds_fetched(steps.workspace, FIRST) == every_second(8, 18)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


def test_one_whole_video_supplies_two_clips_but_a_trimmed_one_cannot(tmp_path):
    steps = clip_workspace(tmp_path, [FIRST, SECOND, "other"])
    clock_video(tmp_path / "clips/other.mp4", 1)
    clock_video(tmp_path / f"clips/{VIDEO}.mp4", 10, 8)
    steps.fetch()
    assert outcomes(steps) == {FIRST: "ambiguous", SECOND: "ambiguous", "other": "done"}
    clock_video(tmp_path / f"clips/{VIDEO}.mp4", 40)
    steps.fetch()
    assert seconds_fetched(steps.workspace, FIRST) == every_second(8, 18)
    assert seconds_fetched(steps.workspace, SECOND) == every_second(20, 30)


@pytest.mark.parametrize(
    ("start", "seconds", "kind", "expected"),
    [
        (0, 12, "auto", (0, 10)),
        (100, 11.5, "auto", (0, None)),
        (100, 7, "auto", (0, None)),
        (100, 107, "auto", (100, 110)),
        (1, 11.5, "auto", "ambiguous"),
        (1, 11.5, "whole", (1, 11)),
        (1, 11.5, "clips", (0, None)),
        (100, 2, "auto", "wrong_length"),
        (100, 50, "auto", "wrong_length"),
    ],
)
def test_placement(start, seconds, kind, expected):
    try:
        found = place(Clip("a", "train", start, start + 10), seconds, kind)
    except ClipError as error:
        found = error.reason
    assert found == expected


def test_each_missing_clip_gets_its_reason_and_is_exported(tmp_path):
    steps = clip_workspace(tmp_path, ["good", "empty", "twice", "=1+1", FIRST])
    for start, name in enumerate(["good.mp4", "twice.mp4", "deeper/twice.webm", f"{FIRST}.mp4"]):
        clock_video(tmp_path / "clips" / name, 1, start)
    (tmp_path / "clips/empty.mp4").touch()
    assert dict(steps.fetch()) == {"new": 1, "fetched": 1, "missing": 4, "pending": 0}
    assert outcomes(steps) == {
        "good": "done",
        "empty": "corrupt",
        "twice": "ambiguous",
        "=1+1": "not_found",
        FIRST: "wrong_length",
    }
    assert "wrong_length" in vidmt("status", "-C", tmp_path, "--missing", tmp_path / "m.csv").stdout
    exported = (tmp_path / "m.csv").read_text("utf-8-sig").splitlines()
    assert len(exported) == 5
    assert any(line.startswith("'=1+1,") for line in exported)


def test_fetching_nothing_fails_and_says_why(tmp_path):
    clip_workspace(tmp_path, "ab")
    assert (
        "2 not_found: in none of the sources (clips)"
        in vidmt("fetch", "-C", tmp_path, status=1).stderr
    )
    with pytest.raises(VidmtError, match="did you mean 'youtube'"):
        clip_workspace(tmp_path, "ab", "videos.sources=['youtub']").fetch()


def test_a_corpus_may_give_paths_and_times(tmp_path):
    clock_video(tmp_path / "films/one.mp4", 20)
    rows = [
        {"clip": f"../s{n}", "path": "films/one.mp4", "start": n, "end": n + 3} for n in (0, 11)
    ]
    steps = clip_workspace(tmp_path, [*rows, {"clip": "gone", "path": "nowhere.mp4"}])
    steps.fetch()
    assert seconds_fetched(steps.workspace, "../s11") == every_second(11, 14)
    assert outcomes(steps)["gone"] == "not_found"


@pytest.mark.parametrize("suffix", [".tar.gz", ".zip"])
def test_archives_give_only_wanted_clips_and_cannot_reach_outside(tmp_path, suffix):
    video = clock_video(tmp_path / "v.mp4", 10, 8).read_bytes()
    members = {
        f"../../{FIRST}.mp4": video,
        f"./._{SECOND}.mp4": b"resource fork",
        f"{tmp_path}/absolute.mp4": video,
        "unwanted.mp4": video,
        "broken.mp4": video[:99],
    }
    steps = clip_workspace(tmp_path / "a/b", [FIRST, SECOND, "absolute", "broken"])
    archive = tmp_path / f"a/b/clips/videos{suffix}"
    archive.write_bytes(tar_of(members))
    if suffix == ".zip":
        with zipfile.ZipFile(archive, "w") as zipped:
            for name, data in members.items():
                zipped.writestr(name, data)
    for _ in range(2):
        steps.fetch()
        assert outcomes(steps) == {
            FIRST: "done",
            SECOND: "not_found",
            "absolute": "done",
            "broken": "corrupt",
        }
    assert seconds_fetched(steps.workspace, FIRST) == every_second(8, 18)
    written = {path for path in tmp_path.rglob("*.mp4") if path.name != "v.mp4"}
    assert [path.parent for path in written] == [steps.workspace.downloads] * 2
    shutil.rmtree(steps.workspace.downloads)
    assert steps.fetch().new == 2


def test_a_hung_decoder_costs_one_timeout(tmp_path):
    steps = clip_workspace(tmp_path, ["hangs", "good"], "extraction.timeout_seconds=2")
    clock_video(tmp_path / "clips/good.mp4", 1)
    os.mkfifo(tmp_path / "clips/hangs.mp4")  # opening it blocks for ever
    steps.fetch()
    assert outcomes(steps) == {"hangs": "timeout", "good": "done"}


class TestMirror:
    @pytest.fixture
    def steps(self, tmp_path, server):
        names = {"playing (a) drum.tar.gz": (FIRST, 8), "zumba.tar.gz": (SECOND, 20)}
        for name, (clip, start) in names.items():
            video = clock_video(tmp_path / "v.mp4", 10, start).read_bytes()
            server.files[name] = tar_of({f"./{clip}.mp4": video, "./other.mp4": os.urandom(9999)})
        listing = "".join(f"http://127.0.0.1:9/kinetics/{name}\r\n" for name in names)
        server.files["k600_val_path.txt"] = listing.encode()
        settings = ("videos.sources=['kinetics-mirror']", f"videos.mirror_url={server.url}")
        return clip_workspace(tmp_path, [FIRST, SECOND, "abcdefghijk_000000_000010"], *settings)

    def test_throttling_and_a_cut_lose_nothing_and_no_archive_is_read_twice(self, steps, server):
        server.faults["zumba.tar.gz"] = [(429, "Slow down"), (503, "Slow down"), "cut"]
        assert dict(steps.fetch()) == {"new": 2, "fetched": 2, "missing": 1, "pending": 0}
        assert seconds_fetched(steps.workspace, SECOND) == every_second(20, 30)
        server.requests.clear()
        steps.fetch()
        assert server.requests == ["annotations/val.txt", "k600_val_path.txt"]

    def test_it_resumes_at_the_archive_that_failed(self, steps, server):
        server.faults["zumba.tar.gz"] = [(500, "Oops")] * 3
        assert dict(steps.fetch()) == {"new": 1, "fetched": 1, "missing": 0, "pending": 2}
        server.requests.clear()
        assert dict(steps.fetch()) == {"new": 1, "fetched": 2, "missing": 1, "pending": 0}
        assert server.requests == ["annotations/val.txt", "k600_val_path.txt", "zumba.tar.gz"]
