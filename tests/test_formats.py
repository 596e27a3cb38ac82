"""Workspaces that releases wrote must open whole. Add to `formats/`; never rewrite one."""

import json
import shutil

import pytest

from tests.support.keepsake import contents
from tests.support.paths import TESTS
from tests.support.workspaces import pipeline_in
from vidmt.pipeline.upkeep.verify import verify


@pytest.mark.parametrize(("release", "runs"), [("0.1.0", 7), ("0.2.0", 7), ("0.3.0", 12)])
def test_a_released_workspace_opens_whole(tmp_path, release, runs):
    folder = shutil.copytree(TESTS / "formats" / release, tmp_path / "moved")
    then, now = json.loads((folder / "contents.json").read_text()), contents(folder)
    for kind in then.keys() - {"translations"}:
        assert now[kind] == then[kind]
    assert len(then["translations"]) == runs
    for run, (text, score) in then["translations"].items():
        assert now["translations"][run] == (text, pytest.approx(score, abs=1e-4))

    steps = pipeline_in(folder)
    assert not verify(steps.workspace).problems
    assert steps.extract()["appearance"].up_to_date == 3
    assert steps.evaluate(split="train").right_video.sentences == 3


def test_training_starts_from_a_run_that_is_older_than_some_of_the_models_settings(tmp_path):
    folder = shutil.copytree(TESTS / "formats/0.2.0", tmp_path / "moved")
    steps = pipeline_in(folder, "translator.model=best", "training.init_from=best-objects")
    spec = steps.workspace.runs.find(steps.train().run).spec
    assert (spec.architecture["width"], spec.architecture["masked_lm"]) == (8, False)
