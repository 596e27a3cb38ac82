"""A workspace with captions and simulated features."""

import json
import runpy
import sys

import numpy as np

from benchmarks.measure import run
from vidmt.pipeline.importing import import_features
from vidmt.pipeline.steps import Steps

SETTINGS = """
device = "{device}"
[corpus]
train = "{captions}/train.json"
dev = "{captions}/dev.json"
test = "{captions}/test.json"
[features.motion]
model = "imported"
[features.objects]
model = "imported"
"""
FULL_SIZE = (10, 36, 2048)


def small_features(bench):
    """The real captions, with all that `tools/proxy_features.py` writes at its default size."""
    if bench.shared is None:
        raise SystemExit("this benchmark needs real captions in VIDMT_SHARED")
    steps = _workspace(bench, bench.shared / "vatex")
    run(sys.executable, bench.shared / "tools/proxy_features.py", bench.folder / "proxy")
    for feature, name in {"motion": "motion.zip", "objects": "objects"}.items():
        import_features(steps.workspace, feature, bench.folder / "proxy" / name)
    return steps


def full_size_objects(bench, clips):
    """Only the first training clips get them. Without real captions, words are random."""
    captions = bench.shared / "vatex" if bench.shared else _random_captions(bench.folder)
    steps, random = _workspace(bench, captions), np.random.default_rng(0)
    tool = runpy.run_path(str(bench.shared / "tools/proxy_features.py")) if bench.shared else None
    (files := bench.folder / "objects").mkdir()
    for record in json.loads((captions / "train.json").read_bytes())[:clips]:
        clip, words = record["videoID"], record["enCap"][:5]
        values = (
            tool["objects"](clip, words, *FULL_SIZE) if tool else random.random(FULL_SIZE, "f4")
        )
        np.save(files / f"{clip}.npy", values)
    import_features(steps.workspace, "objects", files)
    return steps


def _workspace(bench, captions):
    (bench.folder / "vidmt.toml").write_text(
        SETTINGS.format(device=bench.device, captions=captions)
    )
    return Steps.open(bench.folder, [], None)


def _random_captions(folder):
    """With VATEX's sentence lengths and vocabulary sizes."""
    random = np.random.default_rng(0)

    def record(clip):
        english = [random.integers(7949, size=random.integers(8, 25)) for _ in range(5)]
        chinese = [random.integers(2655, size=random.integers(12, 35)) for _ in range(5)]
        return {
            "videoID": clip,
            "enCap": [" ".join(f"w{word}" for word in each) for each in english],
            "chCap": ["".join(chr(0x4E00 + letter) for letter in each) for each in chinese],
        }

    for split, count in {"train": 2000, "dev": 20, "test": 200}.items():
        (folder / f"{split}.json").write_text(
            json.dumps([record(f"{split}{n}") for n in range(count)])
        )
    return folder
