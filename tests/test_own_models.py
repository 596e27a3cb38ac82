"""The manual's own translator and extractor, from a package outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.forks import command, command_json
from tests.support.manual import code_blocks
from tests.support.paths import DOCS
from tests.support.videos import clock_video
from tests.support.workspaces import write_rows

(SETTINGS,) = code_blocks(DOCS / "extending.md", "toml")
TRANSLATOR, EXTRACTOR, _ = code_blocks(DOCS / "extending.md", "python")
REST = """
[corpus]
train = "train.jsonl"
test = "test.jsonl"
[videos]
sources = ["clips"]
[training]
steps = 80
batch_size = 16
"""
BOX, DUSTBIN = "一个箱子。", "一个垃圾桶。"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    (package := root / "code/mylab").mkdir(parents=True)
    for name, code in {"__init__": "", "models": TRANSLATOR, "vision": EXTRACTOR}.items():
        (package / f"{name}.py").write_text(code)
    (folder := root / "workspace").mkdir()
    (folder / "vidmt.toml").write_text(SETTINGS + REST)
    for split, count in {"train": 20, "test": 20}.items():
        for n in range(count):  # the frames show their time, and late ones mean a dustbin
            clock_video(folder / f"clips/{split}{n}.mp4", 1, n + 384 * (n % 2))
        pairs = [{"source": "A bin.", "target": (BOX, DUSTBIN)[n % 2]} for n in range(count)]
        write_rows(
            folder / f"{split}.jsonl", [{"clip": f"{split}{n}"} | p for n, p in enumerate(pairs)]
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(package.parent))
        return root, command_json("run", "-C", folder)


@pytest.fixture
def root(finished, tmp_path, monkeypatch):
    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "code"))
    monkeypatch.chdir(tmp_path / "workspace")
    return tmp_path


def test_they_go_through_run_study_report_and_translate(finished, root):
    assert len(TRANSLATOR.splitlines()) < 40
    result = finished[1]
    assert result["extract"]["appearance"]["extracted"] == 40
    assert result["train"]["run"].startswith("meangru-appearance-")
    assert result["report"]["verdict"].startswith("The video helped")

    study = command_json("study", "--set", 'study.vary."translator.video_weight"=[0.5, 0.0]')
    assert [row["system"] for row in study["rows"]] == [
        f"mylab.models:MeanGru (appearance, video_weight = {weight})" for weight in (0.5, 0.0)
    ]
    assert study["rows"][0]["runs"] == [result["train"]["run"]]
    assert [row["video"]["over_wrong_video"]["value"] > 0 for row in study["rows"]] == [True, False]
    assert "video_weight = 0.0" in Path(command_json("report")["report"]).read_text()

    new = clock_video(root / "new.mp4", 1, 399)
    assert command("translate", "A bin.", "--video", new).stdout == DUSTBIN + "\n"
    assert command("translate", "A bin.", "--clip", "test2").stdout == BOX + "\n"


def test_edited_code_makes_a_new_run_and_a_new_store_but_a_comment_does_not(finished, root):
    models, vision = root / "code/mylab/models.py", root / "code/mylab/vision.py"
    models.write_text(TRANSLATOR + "# A comment.\n")
    assert command_json("train")["run"] == finished[1]["train"]["run"]
    models.write_text(TRANSLATOR.replace("summary + self", "summary - self"))
    assert "has changed since" in command("translate", "A bin.").stderr
    assert command_json("train")["run"] != finished[1]["train"]["run"]

    vision.write_text(EXTRACTOR.replace("255", "128"))
    assert (
        command_json("extract")["appearance"]["store"]
        != finished[1]["extract"]["appearance"]["store"]
    )
    assert (
        "changed since" in command("translate", "A", "--video", "clips/test0.mp4", status=1).stderr
    )


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model=nolab.models:MeanGru", "no module 'nolab.models'"),
        ("model=mylab.models:MeanGRU", "did you mean 'MeanGru'"),
        ("model=mylab.models:Config", "not a subclass of vidmt.TranslationModel"),
        ("video_wieght=1", "did you mean 'translator.video_weight'"),
    ],
)
def test_a_mistake_is_named(root, setting, cause):
    assert cause in command("train", "--set", f"translator.{setting}", status=1).stderr


def test_a_run_cannot_bring_its_own_code(finished, root):
    run = root / "workspace/runs" / finished[1]["train"]["run"]
    (run / "brought.py").write_text("open('ran', 'w')")
    description = json.loads((run / "run.json").read_text())
    description["spec"]["video"]["model"] = "brought:Model"
    (run / "run.json").write_text(json.dumps(description))
    line = [sys.executable, "-m", "vidmt", "translate", "A bin.", "--run", "."]
    assert "may not bring" in subprocess.run(line, cwd=run, capture_output=True, text=True).stderr
    assert not (run / "ran").exists()
