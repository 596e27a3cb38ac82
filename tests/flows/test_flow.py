"""`vidmt run` and `vidmt demo`, with a real Prefect server."""

import json
import sqlite3

from tests.support.demo_report import check_report_of_demo
from tests.support.paths import DOCS
from tests.support.transcripts import check_transcripts
from tests.support.videos import clock_video
from tests.support.workspaces import clip_workspace, pipeline_in, vidmt, vidmt_json
from vidmt.pipeline.demo.senses import sense_accuracy


def test_a_second_run_recomputes_nothing_and_a_late_clip_is_the_only_one_extracted(tmp_path):
    clip_workspace(tmp_path, "abcde")
    for start, clip in enumerate("abcd"):
        clock_video(tmp_path / f"clips/{clip}.mp4", 2, start)
    first = vidmt("run", "-C", tmp_path, "--json")
    assert json.loads(first.stdout)["extract"]["appearance"]["extracted"] == 4
    progress = ("Fetching", "Extracting", "Training ", "step 5: loss")
    assert all(line.startswith(progress) for line in first.stderr.splitlines())

    def products():
        files = [file for name in ("features", "runs") for file in (tmp_path / name).rglob("*.*")]
        return {file: file.stat().st_mtime_ns for file in files}

    before = products()
    assert vidmt_json("run", "-C", tmp_path)["evaluate"] == json.loads(first.stdout)["evaluate"]
    assert products() == before

    clock_video(tmp_path / "clips/e.mp4", 2, 9)
    assert vidmt_json("fetch", "-C", tmp_path)["new"] == 1
    counts = vidmt_json("extract", "-C", tmp_path, "--flow")["appearance"]
    assert (counts["extracted"], counts["up_to_date"]) == (1, 4)
    with sqlite3.connect(tmp_path / ".prefect/prefect.db") as history:
        assert history.execute("SELECT state_name FROM flow_run").fetchall() == [("Completed",)] * 3


def test_a_failing_flow_gives_only_the_cause(tmp_path):
    clip_workspace(tmp_path, "ab")
    assert vidmt("run", "-C", tmp_path, status=1).stderr.startswith(
        "error: no clip could be fetched"
    )


def test_in_the_demo_only_the_video_settles_the_sense(tmp_path):
    result = vidmt_json("demo", tmp_path)
    assert 0.09 < result["fetch"]["missing"] / 480 < 0.11
    accuracy = result["senses"]["accuracy"]
    assert min(accuracy["right_video"].values()) >= 0.9
    assert all(
        0.35 < share < 0.65
        for name in ("wrong_video", "text_only")
        for share in accuracy[name].values()
    )
    pairs = {name: each["value"] for name, each in result["senses"]["contrastive"].items()}
    assert pairs["right_video"] > 90
    assert pairs["text_only"] == pairs["withheld_video"] == 50
    assert 30 < pairs["wrong_video"] < 70
    assert len(result["train"]["history"]) == 8

    check_report_of_demo(tmp_path)

    check_transcripts(DOCS / "walkthrough.md", tmp_path)
    objects_only = pipeline_in(tmp_path)  # the walkthrough trained that run last
    translations = objects_only.translations()
    sentences = [
        s for s in objects_only.corpus.sentences["test"] if s.id in translations.wrong_video
    ]
    assert sense_accuracy(sentences, translations.all)["nouns"] >= 0.9


def test_the_demo_never_writes_over_other_files(tmp_path):
    (tmp_path / "vidmt.toml").write_text("# mine")
    assert "not empty" in vidmt("demo", tmp_path, status=1).stderr
