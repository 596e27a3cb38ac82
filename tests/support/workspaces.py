"""Small workspaces, and the installed command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.workspace import Workspace

COMMAND = str(Path(sys.executable).with_name("vidmt"))

# Real weights at a small size. The addresses lead nowhere, so no test can reach the real ones.
SETTINGS = """
[corpus]
train = "train.jsonl"
[videos]
sources = ["clips"]
mirror_url = "http://127.0.0.1:9"
youtube_url = "http://127.0.0.1:9/{id}"
backoff_seconds = 0.05
[features.appearance]
model = "resnet18.a1_in1k"
size = 64
[translator]
streams = ["appearance"]
size = "small"
[training]
steps = 5
"""

WORD_SETTINGS = """
[corpus]
train = "train.jsonl"
dev = "dev.jsonl"
test = "test.jsonl"
[features.motion]
model = "imported"
[features.objects]
model = "imported"
[translator]
size = "small"
[training]
steps = 8
batch_size = 16
"""


def vidmt(*arguments, status=0, stdin=None):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, input=stdin
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def vidmt_json(*arguments):
    return json.loads(vidmt(*arguments, "--json").stdout)


def write_rows(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def pipeline_in(folder, *overrides):
    return Pipeline(Workspace.open(folder, overrides))


def clip_workspace(folder, clips, *overrides):
    """`clips` are ids, or rows with more columns."""
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    (folder / "vidmt.toml").write_text(SETTINGS)
    rows = [{"clip": clip} if isinstance(clip, str) else clip for clip in clips]
    write_rows(
        folder / "train.jsonl", [row | {"source": "A bin.", "target": "箱子。"} for row in rows]
    )
    return pipeline_in(folder, *overrides)


def outcomes(steps):
    with steps.workspace.ledger() as ledger:
        return {clip: each.reason or each.state for clip, each in ledger.downloads().items()}


def word_workspace(folder):
    """Simulated features settle what "bin" means. Every fifth clip has none."""
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    (folder / "vidmt.toml").write_text(WORD_SETTINGS)
    shapes = {"motion": (16,), "objects": (3, 16)}
    for split, count in {"train": 60, "dev": 6, "test": 20}.items():
        rows = []
        for number in range(count):
            clip, sense = f"{split}{number}", number % 2
            for english, chinese in [("A red", "红"), ("The big", "大"), ("One very old", "旧")]:
                target = f"一个{chinese}{['箱子', '垃圾桶'][sense]}。"
                rows.append({"clip": clip, "source": f"{english} bin.", "target": target})
            for feature, shape in shapes.items() if number % 5 else ():
                values = random.normal(size=(1 + number % 3, *shape)) + 3 * (
                    np.arange(16) % 2 == sense
                )
                (folder / feature).mkdir(exist_ok=True)
                np.save(folder / feature / f"{clip}.npy", values)
        write_rows(folder / f"{split}.jsonl", rows)
    for feature in shapes:
        import_features(Workspace.open(folder), feature, folder / feature)
    return folder
