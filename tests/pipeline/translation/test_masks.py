import importlib.util
import json

import pytest

from tests.conftest import need
from tests.support.workspaces import pipeline_in, vidmt, word_workspace
from vidmt.errors import VidmtError
from vidmt.pipeline.translation.text.masks import apply_mask
from vidmt.pipeline.translation.text.vocabulary import load_vocabulary


def ours_and_yangs(shared, kind, name):
    records = json.loads((shared / "vatex/test.json").read_bytes())
    ours = apply_mask(kind, [caption for record in records for caption in record["enCap"][5:]])
    return list(
        zip(ours, (shared / f"vatex/masks/{name}.txt").read_text().splitlines(), strict=True)
    )


@pytest.mark.parametrize(
    ("kind", "name"), [("progressive:0", "plain"), ("progressive:4", "progressive4")]
)
def test_lines_equal_yang_et_als(shared, kind, name):
    assert sum(ours == theirs for ours, theirs in ours_and_yangs(shared, kind, name)) >= 990


@pytest.mark.parametrize(("kind", "share"), [("noun", 0.282), ("verb", 0.141), ("color", 0.0044)])
def test_tagged_masks_agree_with_yang_et_als(shared, kind, share):
    need(importlib.util.find_spec("en_core_web_sm"), "spaCy's English tagger")
    lines = ours_and_yangs(shared, kind, kind)
    tokens = [pair for a, b in lines for pair in zip(a.split(), b.split(), strict=True)]
    assert sum(ours == theirs for ours, theirs in tokens) / len(tokens) >= 0.97
    assert sum(ours == f"[{kind[0]}]" for ours, _ in tokens) / len(tokens) == pytest.approx(
        share, rel=0.15
    )


def test_the_command_keeps_lines_aligned():
    assert (
        vidmt("mask", "progressive:2", stdin="A red bin.\n\nHi").stdout == "a red [p] [p]\n\n[p]\n"
    )
    with pytest.raises(VidmtError, match="did you mean 'noun'"):
        apply_mask("nouns", [])


def test_a_mask_holds_in_training_and_in_evaluation(tmp_path):
    steps = pipeline_in(
        word_workspace(tmp_path), "translator.mask=progressive:30", "training.steps=150"
    )
    steps.train(), steps.evaluate()
    run = steps.workspace.runs.find()
    assert load_vocabulary(run.folder / "source", is_source=True).tokens[4:] == ["[p]"]
    texts = steps.translations().all
    assert texts["test1&0"] == texts["test1&1"]  # "A red bin." and "The big bin." look alike
    assert "旧" in texts["test1&2"]  # told apart by its length alone
