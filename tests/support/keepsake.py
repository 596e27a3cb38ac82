"""Writing a tiny workspace for later versions to open: `python -m tests.support.keepsake DIR`."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np

from tests.support.bases import write_base
from tests.support.videos import clock_video
from tests.support.vlms import save_tiny_vlm
from tests.support.workspaces import pipeline_in, write_rows
from vidmt import Translator, open_features
from vidmt.models.catalogue import FROM_SCRATCH
from vidmt.pipeline.analysis.review.sheets import write_sheet
from vidmt.pipeline.analysis.review.tally import tally
from vidmt.pipeline.analysis.study.results import read_studies
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.upkeep.status import status

SETTINGS = """\
[corpus]
train = "train.jsonl"
[videos]
sources = ["clips"]
[features.appearance]
model = "resnet18.a1_in1k"
weights = "random"
size = 32
[features.motion]
model = "imported"
[features.objects]
model = "imported"
[translator]
size = "small"
[training]
steps = 30
precision = "exact"
"""
TINY = {"embedding": 8, "width": 8, "heads": 2, "feed_forward": 8}
PRETRAINED = {"model": "pretrained", "base": "./t5", "adapter_width": 8}


def contents(folder):
    """What a user can get out of a workspace."""
    workspace = pipeline_in(folder).workspace
    features = {
        feature: {
            clip: {
                name: [*array.shape, float(array.sum(dtype=float))]
                for name, array in each.arrays().items()
            }
            for clip, each in open_features(folder, feature).items()
        }
        for feature in wanted_features(workspace.config)
    }
    translations = {
        run.name: Translator.load(folder, run.name).n_best(["A red bin."], 1, clips=["a"])[0][0]
        for run in workspace.runs.all()
    }
    return {
        "status": status(workspace).model_dump(),
        "features": features,
        "translations": translations,
        "studies": {
            name: [[row.system, row.runs, row.bleu.value] for row in rows]
            for name, rows in read_studies(workspace.studies).items()
        },
        "reviews": [tally(workspace, sheet).wins for sheet in folder.glob("*.csv")],
    }


def write(folder):
    random = np.random.default_rng(0)
    (inputs := folder / "clips").mkdir(parents=True)
    (folder / "vidmt.toml").write_text(SETTINGS)
    pair = {"source": "A red bin.", "target": "一个红箱子。"}
    write_rows(folder / "train.jsonl", [{"clip": clip, **pair} for clip in "abcd"])
    steps = pipeline_in(folder)
    for start, clip in enumerate("abc"):
        clock_video(inputs / f"{clip}.mp4", 1, start)
    steps.fetch(), steps.extract()
    arrays = {
        "motion": {"values": (2, 4)},
        "objects": {"values": (2, 3, 4), "times": (2,), "boxes": (2, 3, 4), "scores": (2, 3)},
    }
    for feature, shapes in arrays.items():
        for clips in ("abc", "a"):  # the second part supersedes a clip of the first
            for clip in clips:
                np.savez(inputs / clip, **{name: random.random(s) for name, s in shapes.items()})
            import_features(steps.workspace, feature, inputs)
    _train(folder)
    _study_and_review(folder)
    for scratch in [
        inputs,
        folder / ".locks",
        folder / "report",
        *folder.glob("runs/*/tensorboard"),
    ]:
        shutil.rmtree(scratch)
    (folder / "contents.json").write_text(json.dumps(contents(folder), ensure_ascii=False))


def _with_translator(folder, fields, *overrides):
    settings = {f"translator.{key}": value for key, value in fields.items()}
    return pipeline_in(folder, *overrides).with_settings(settings)


def _train(folder):
    """A run of every kind."""
    (write_base(folder / "t5", "t5") / "pieces.model").unlink()  # the tokenizer has its own file
    save_tiny_vlm(folder / "vlm")
    for fields in (PRETRAINED, PRETRAINED | {"lora_rank": 2}, {"model": "vlm", "base": "./vlm"}):
        _with_translator(folder, fields).train()
    pair = {"source": "A red bin.", "target": "Eine rote Kiste."}
    write_rows(folder / "german.jsonl", [{"clip": clip, **pair} for clip in "abcd"])
    german = "corpus.target=de", "corpus.train=german.jsonl"  # for a joint vocabulary
    _with_translator(folder, TINY | {"model": "best"}, *german).train()
    for model in FROM_SCRATCH:
        _with_translator(folder, TINY | {"model": model}).train()


def _study_and_review(folder):
    on_train = "corpus.test=train.jsonl", "corpus.allow_overlap=true"  # dev has no video
    steps = _with_translator(folder, TINY | {"model": "best"}, *on_train)
    file = folder / "sheet.csv"
    steps.study()
    write_sheet(steps.inputs, file, "ab", 1, [])
    with file.open(encoding="utf-8-sig") as sheet:
        header, (item, _link, *texts, _, _) = csv.reader(sheet)
    with file.open("w") as sheet:
        csv.writer(sheet).writerows([header, [item, "", *texts, "A", ""]])


if __name__ == "__main__":
    write(Path(sys.argv[1]))
