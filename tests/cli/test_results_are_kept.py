"""Trials, subsets and mistakes, through the installed command: none passes for the real thing."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.forks import command, command_json
from tests.support.workspaces import word_workspace, write_rows

GREEDY = "\n[search]\nbeam = 1\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = word_workspace(tmp_path_factory.mktemp("trained") / "workspace")
    (folder / "vidmt.toml").write_text((folder / "vidmt.toml").read_text() + GREEDY)
    command("train", "-C", folder)
    command("report", "-C", folder)
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "workspace")


def rows_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_subset_is_called_one_and_leaves_the_full_results_alone(folder):
    files = [*folder.glob("runs/*/evaluation-test.json"), *folder.glob("report/**/*.*")]
    before = [file.read_bytes() for file in files]
    write_rows(folder / "subset.jsonl", rows_of(folder / "test.jsonl")[:9])

    printed = command("evaluate", "-C", folder, "--set", "corpus.test=subset.jsonl").stdout
    report = command_json("report", "-C", folder, "--limit", 3)["report"]
    wider = command_json("evaluate", "-C", folder, "--set", "search.beam=2")
    assert [file.read_bytes() for file in files] == before
    assert "only corpus.test = subset.jsonl" in printed
    assert " all " not in printed
    assert "only the first 3 clips" in Path(report).read_text()
    assert json.loads((folder / wider["translations"]).read_text())["result"] == wider


def test_a_trial_with_a_limit_is_marked_and_never_becomes_the_default(folder):
    (full,) = folder.glob("runs/*/")
    trial = command_json("train", "-C", folder, "--limit", 8)["run"]
    assert command_json("evaluate", "-C", folder)["run"] == full.name
    assert "-limit8-" in trial


def test_without_the_latest_run_the_one_before_it_is_used(folder):
    latest = command_json("train", "-C", folder, "--set", "training.seed=1")["run"]
    shutil.rmtree(folder / "runs" / latest)
    done = command("translate", "A red bin.", "-C", folder)
    assert done.stdout.strip()
    assert f"{latest}, is gone" in done.stderr


def test_a_test_set_cut_from_train_is_refused_unless_it_is_allowed(folder):
    write_rows(folder / "cut.jsonl", rows_of(folder / "train.jsonl")[:30])
    write_rows(folder / "rest.jsonl", rows_of(folder / "train.jsonl")[30:])
    cut = ("-C", folder, "--set", "corpus.test=cut.jsonl")
    for step in ("train", "evaluate"):
        assert "allow_overlap" in command(step, *cut, status=1).stderr
    # The corpus is now clean, but the run has seen those clips.
    refusal = command("evaluate", *cut, "--set", "corpus.train=rest.jsonl", status=1).stderr
    assert "was trained on 10 of the clips of test" in refusal
    allowed = command_json("evaluate", *cut, "--set", "corpus.allow_overlap=true")
    assert allowed["all"]["sentences"] == 30


def test_swapped_or_wrong_languages_are_refused(folder):
    swapped = [
        row | {"source": row["target"], "target": row["source"]}
        for row in rows_of(folder / "test.jsonl")
    ]
    write_rows(folder / "test.jsonl", swapped)
    languages = ("--set", "corpus.source=zh", "--set", "corpus.target=en")
    assert "from 'en' to 'zh'" in command("evaluate", "-C", folder, *languages, status=1).stderr
    assert "another script" in command("evaluate", "-C", folder, status=1).stderr
    # German would be split into characters, since the default target is Chinese.
    write_rows(
        folder / "train.jsonl",
        [r | {"target": "Eine Kiste."} for r in rows_of(folder / "train.jsonl")],
    )
    assert "corpus.target = 'zh'" in command("train", "-C", folder, status=1).stderr


@pytest.mark.parametrize(
    ("written", "wanted", "tokeniser"),
    [
        ("A man lifts the big box now.", "A man lifts the big bin.", "13a"),
        ("一个男人举起了箱子。", "一个男人举起了垃圾桶。", "char"),
        ("ผู้ชายยกกล่อง", "ผู้ชายยกถังขยะ", "char"),
    ],
)
def test_score_depends_on_the_files_alone(folder, written, wanted, tokeniser):
    files = folder / "written.txt", folder / "wanted.txt"
    files[0].write_text(written), files[1].write_text(wanted)
    plain = command_json("score", *files)
    assert (
        plain
        == command_json("score", *files, "--set", "device=cpu")
        == command_json("score", *files, "-C", folder)
    )
    assert f"tok:{tokeniser}" in plain["signatures"]["bleu"]


def test_a_submission_has_spaces_between_characters_and_replaces_no_other_file(folder):
    for _ in range(2):
        command("translate", "-C", folder, "--submission", folder / "out.json")
    texts = json.loads((folder / "out.json").read_text()).values()
    assert max(map(len, texts)) > 1
    assert all(len(word) == 1 for text in texts for word in text.split(" "))
    before = (folder / "test.jsonl").read_bytes()
    command("translate", "-C", folder, "--submission", folder / "test.jsonl", status=1)
    assert (folder / "test.jsonl").read_bytes() == before


def test_a_gpu_that_torch_cannot_use_is_not_passed_over_in_silence(folder, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "99")
    translate = ("translate", "A red bin.", "-C", folder)
    assert "device = 'cpu'" in command(*translate, status=1).stderr
    command(*translate, "--set", "device=cpu")
