"""vidmt removes or overwrites only what it wrote."""

import json
import shutil
import signal

import pytest

from tests.support.forks import command, command_json
from tests.support.paths import TESTS
from tests.support.random_commands import FOREIGN, changed, foreign_files, play
from tests.support.workspaces import pipeline_in, word_workspace
from vidmt.pipeline.workspace import Workspace

FORMATS = TESTS / "formats"


@pytest.mark.parametrize("seed", [0, 1])
def test_random_commands_and_kills_harm_no_foreign_file_and_no_store(tmp_path, seed, ffmpeg):
    endings = play(tmp_path / "work", seed, commands=12)
    assert endings[-signal.SIGKILL]


def test_a_report_goes_beside_the_users_own_and_stays_there(tmp_path):
    mine = foreign_files(word_workspace(tmp_path), ["report"])
    (tmp_path / "report/summary.json").unlink()
    del mine[tmp_path / "report/summary.json"]
    page = command_json("report", "-C", tmp_path)["report"]
    assert changed(mine) == []
    assert page == str(tmp_path / "vidmt-report/index.html")
    shutil.rmtree(tmp_path / "report")
    assert command_json("report", "-C", tmp_path)["report"] == page


def test_a_page_put_in_a_folder_that_was_vidmts_is_the_users(tmp_path):
    workspace = Workspace.open(tmp_path)
    (workspace.report / "index.html").write_text("mine")
    assert workspace.report == tmp_path / "vidmt-report"
    (workspace.report / "index.html").write_text("mine too")
    assert workspace.report == tmp_path / "vidmt-report-2"
    (workspace.study("grid").with_name("gu-table1")).mkdir()
    (tmp_path / "studies/gu-table1/table.csv").write_text("mine")
    assert workspace.study("gu-table1") == tmp_path / "studies/vidmt-gu-table1"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_workspace_keeps_its_paths_beside_files_added_since(tmp_path, release):
    folder = shutil.copytree(FORMATS / release, tmp_path / "work")
    theirs = {
        "downloads/a.0123456789.mp4": "",
        "captions/0123456789-train.json": "",
        ".trained/0123456789.json": "{}",
        ".prefect/migrated": "",
        ".locks/features": "",
        "report/index.html": "<script>function clipLoaded(id, clip) {",
        "reviews/01234567.json": json.dumps({"vidmt_format": 1}),
        "studies/grid/results.json": json.dumps({"vidmt_format": 1}),
    }
    for name, text in theirs.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    for each in folder.glob("*/"):
        (each / "notes.txt").write_text("mine")
    work = Workspace.open(folder)
    paths = [work.downloads, work.captions, work.trained, work.prefect_home, work.report]
    paths += [work.reviews, work.study("grid").parent, work.stores, work.runs.folder]
    paths += [work.lock_file("features").parent, work.ledger_file]
    assert {path.name for path in paths} == {*FOREIGN} - {"workspace-id", "missing.csv"}


def test_a_flow_in_a_home_folder_keeps_out_of_the_users_prefect(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Workspace.open(tmp_path).prefect_home == tmp_path / ".vidmt-prefect"


def test_a_link_to_a_disk_that_is_away_is_not_replaced_by_another_folder(tmp_path):
    (tmp_path / "features").symlink_to(tmp_path / "unmounted")
    assert Workspace.open(tmp_path).stores == tmp_path / "features"


def test_the_list_of_missing_clips_replaces_only_an_earlier_one(tmp_path):
    word_workspace(tmp_path)
    corpus = (tmp_path / "train.jsonl").read_bytes()
    ended = command("status", "-C", tmp_path, "--missing", tmp_path / "train.jsonl", status=None)
    assert (tmp_path / "train.jsonl").read_bytes() == corpus
    assert "name another file" in ended.stderr
    command("status", "-C", tmp_path, "--missing", tmp_path / "missing.tsv")
    steps = pipeline_in(tmp_path)
    with steps.workspace.ledger() as ledger:
        ledger.set_corpus(steps.corpus.clips.values())
    command("status", "-C", tmp_path, "--missing", tmp_path / "missing.tsv")
    assert (tmp_path / "missing.tsv").read_text().count("\tpending\t") == 86


def test_init_replaces_no_link(tmp_path):
    (tmp_path / "vidmt.toml").symlink_to(tmp_path / "unmounted/vidmt.toml")
    assert "already exists" in command("init", tmp_path, status=1).stderr
