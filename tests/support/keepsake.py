"""Writing a tiny workspace for later versions to open: `python -m tests.support.keepsake DIR`."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np

from tests.support.videos import clock_video
from tests.support.workspaces import pipeline_in, write_rows
from vidmt import Translator, open_features
from vidmt.models.catalogue import FROM_SCRATCH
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
    for model, listing in FROM_SCRATCH.items():
        tiny = {"embedding": 8, "width": 8, "heads": 2, "feed_forward": 8}
        chosen = {key: size for key, size in tiny.items() if key in listing.config.model_fields}
        steps.with_settings(
            {f"translator.{k}": v for k, v in (chosen | {"model": model}).items()}
        ).train()
    for scratch in [inputs, folder / ".locks", *folder.glob("runs/*/tensorboard")]:
        shutil.rmtree(scratch)
    (folder / "contents.json").write_text(json.dumps(contents(folder), ensure_ascii=False))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
