"""`vidmt runs`, names, and finding the workspace."""

import shutil
from importlib.metadata import version

import pytest

from tests.support.forks import command, command_json
from tests.support.workspaces import pipeline_in, word_workspace
from vidmt.errors import VidmtError


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = word_workspace(tmp_path_factory.mktemp("runs") / "workspace")
    pipeline_in(folder, "translator.width=16").experiment()
    command("train", "-C", folder, "--name", "wide", "--set", "translator.width=32")
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "workspace")


def test_the_table_shows_scores_and_only_the_settings_that_differ(folder):
    narrow, twin, wide = command_json("runs", "-C", folder)
    assert [each["settings"] for each in (narrow, twin, wide)] == [
        {"translator.width": width} for width in (16, 16, 32)
    ]
    assert (narrow["twin"], wide["names"], wide["default"]) == (twin["run"], ["wide"], True)
    assert narrow["test_bleu"] == pipeline_in(folder).evaluate(narrow["run"]).all.bleu
    assert (wide["steps"], wide["test_bleu"]) == (8, None)
    assert f"twin of {narrow['run'][-8:]}" in command("runs", "-C", folder).stdout


def test_a_run_is_found_by_its_given_name_or_a_unique_part_of_its_own(folder):
    pipeline = pipeline_in(folder)
    narrow, twin, wide = (each.run for each in pipeline.runs())
    found = [pipeline.workspace.runs.find(name).name for name in ("wide", "text", narrow[-6:])]
    assert found == [wide, twin, narrow]
    with pytest.raises(VidmtError, match="fits several runs"):
        pipeline.evaluate("objects")
    with pytest.raises(VidmtError, match="already names"):
        pipeline.train("wide")
    assert len(pipeline.runs()) == 3


def test_rm_takes_only_whole_names_and_leaves_the_users_own_files(folder):
    narrow, twin, wide = (each.run for each in pipeline_in(folder).runs())
    (folder / "runs" / wide / "notes.txt").write_text("mine")
    assert (
        "unknown run 'text'" in command("runs", "rm", "wide", "text", "-C", folder, status=1).stderr
    )
    assert command_json("runs", "rm", "wide", twin[-8:], "-C", folder) == [wide, twin]
    assert [file.name for file in (folder / "runs" / wide).iterdir()] == ["notes.txt"]
    assert not (folder / "runs" / twin).exists()
    assert [(each.run, each.default) for each in pipeline_in(folder).runs()] == [(narrow, True)]


def test_a_command_in_a_subfolder_finds_its_workspace(folder, monkeypatch):
    monkeypatch.chdir(folder / "objects")
    assert len(command_json("runs")) == 3
    assert "has no vidmt.toml" in command("runs", "-C", ".", status=1).stderr


def test_version():
    assert command("--version").stdout == f"vidmt {version('vidmt')}\n"
