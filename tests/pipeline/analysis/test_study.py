import csv
import json

import pytest

from tests.support.forks import command_json
from tests.support.workspaces import pipeline_in, word_workspace
from vidmt import Pipeline
from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.study import results as studies
from vidmt.pipeline.analysis.study.designs import PRESETS
from vidmt.pipeline.analysis.tables import as_latex, as_markdown
from vidmt.pipeline.features.importing import import_features


def complete(pipeline, name):
    return [row.model_dump() for row in pipeline.study(name).rows]


def test_a_study_compares_each_cell_with_its_twin_and_reuses_runs(tmp_path):
    folder = word_workspace(tmp_path)
    grid = [
        "study.streams=[['motion'], ['objects']]",
        "study.masks=['none', 'progressive:2']",
        "study.seeds=[0, 1]",
    ]
    result = command_json("study", "-C", folder, *(f"--set={each}" for each in grid))
    assert [(row["system"], row["mask"], len(row["runs"])) for row in result["rows"]] == [
        (f"spatial-han ({stream})", mask, 2)
        for stream in ("motion", "objects")
        for mask in ("none", "progressive:2")
    ]
    weights = {file: file.stat().st_mtime_ns for file in folder.glob("runs/*/model.safetensors")}
    assert len(weights) == 8 + 4  # the two streams share their twins
    gain = result["rows"][0]["video"]["over_text_only"]
    assert gain["value"] == pytest.approx(sum(gain["by_seed"]) / 2)
    with (folder / "studies/grid/table.csv").open(encoding="utf-8-sig") as table:
        assert float(next(csv.DictReader(table))["Gain"]) == round(gain["value"], 2)
    assert "Study: grid" in (folder / "report/index.html").read_text()

    assert complete(pipeline_in(folder, *grid), "grid") == result["rows"]
    assert {
        file: file.stat().st_mtime_ns for file in folder.glob("runs/*/model.safetensors")
    } == weights


def test_a_preset_keeps_its_papers_conditions_and_cites_it_only_for_full_vatex(
    tmp_path, monkeypatch
):
    steps = pipeline_in(word_workspace(tmp_path), "features.appearance.model=imported")
    with pytest.raises(VidmtError, match="has appearance features"):
        steps.study("yang-table3")
    import_features(steps.workspace, "appearance", tmp_path / "motion")
    preset = PRESETS["yang-table3"]
    unmasked = [cell for cell in preset if cell.settings["translator.mask"] is None]
    monkeypatch.setitem(PRESETS, "yang-table3", unmasked)
    rows = complete(steps, "yang-table3")
    assert {row["sentences"] for row in rows} == {48}
    assert not any("published" in row for row in rows)
    runs = steps.workspace.runs.all()
    assert len(runs) == 6  # the text-only rows are the twins
    assert {run.outcome.sentences.trained_on for run in runs} == {144}
    evaluations = [json.loads(file.read_text()) for file in tmp_path.glob("runs/*/evaluation-*")]
    assert {each["result"]["search"]["beam"] for each in evaluations} == {1}
    monkeypatch.setattr(studies, "VATEX_CLIPS", {"training": 0, "validation": 0})
    assert [row["published"] for row in complete(steps, "yang-table3")][-2:] == [36.18, 35.93]


def test_gu_et_als_tables_share_their_runs(tmp_path):
    steps = pipeline_in(word_workspace(tmp_path), "training.steps=1", "search.beam=1")
    assert [len(complete(steps, name)) for name in ("gu-table1", "gu-table2")] == [3, 6]
    assert len(steps.workspace.runs.all()) == 7 + 1


def test_any_setting_is_varied_but_only_for_the_models_that_have_it(tmp_path):
    folder = word_workspace(tmp_path)
    (folder / "vidmt.toml").write_text(
        (folder / "vidmt.toml")
        .read_text()
        .replace("[translator]", '[translator]\nmiddle = "gru"\nwidth = 16')
        + '[search]\nbeam = 1\n[study]\nmodels = ["spatial-han", "best"]\n'
        + '[study.vary]\n"translator.heads" = [1, 2]\ntraining.learning_rate = [0.003]\n'
    )
    pipeline = pipeline_in(folder)
    result = pipeline.study()
    assert [row.system for row in result.rows] == [
        "spatial-han (objects, gru, learning_rate = 0.003)",
        "best (objects, heads = 1, learning_rate = 0.003)",
        "best (objects, heads = 2, learning_rate = 0.003)",
    ]
    specs = [pipeline.workspace.runs.find(row.runs[0]).spec for row in result.rows]
    assert [spec.architecture.get("heads") for spec in specs] == [None, 1, 2]
    assert {spec.training.learning_rate for spec in specs} == {0.003}

    table = (folder / "studies/grid/table.md").read_bytes()
    trial = Pipeline(folder, ["study.models=['text-rnn']", "study.vary={}"], limit=10).study()
    assert trial.study.startswith("grid-subset-")
    assert (folder / "studies/grid/table.md").read_bytes() == table
    with pytest.raises(VidmtError, match=r"did you mean 'training\.warmup'"):
        pipeline_in(folder, "study.vary.training.warm_up=[1]").study()


def test_text_stays_text_in_markdown_and_latex():
    table = [["a", "b"], [r"<script>|\input{x}", "=1+1 & 5%_$"]]
    assert r"| \<script\>\|\\input{x} |" in as_markdown(table)
    escaped = (
        r"\textless{}script\textgreater{}\textbar{}\textbackslash{}input\{x\} & =1+1 \& 5\%\_\$"
    )
    assert escaped in as_latex(table)
