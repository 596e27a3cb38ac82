"""Workspaces that releases wrote must open whole. Add to `formats/`; never rewrite one."""

import json
import shutil

import pytest

from tests.support.keepsake import contents
from tests.support.paths import TESTS
from tests.support.workspaces import pipeline_in
from vidmt.pipeline.upkeep.verify import verify


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_workspace_opens_whole(tmp_path, release):
    folder = shutil.copytree(TESTS / "formats" / release, tmp_path / "moved")
    then, now = json.loads((folder / "contents.json").read_text()), contents(folder)
    assert (now["status"], now["features"]) == (then["status"], then["features"])
    assert len(then["translations"]) == 7
    for run, (text, score) in then["translations"].items():
        assert now["translations"][run] == (text, pytest.approx(score, abs=1e-4))

    steps = pipeline_in(folder)
    assert not verify(steps.workspace).problems
    assert steps.extract()["appearance"].up_to_date == 3
    assert steps.evaluate(split="train").right_video.sentences == 3
