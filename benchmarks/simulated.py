"""A workspace with captions and simulated features."""

import json
import sys

import numpy as np

from benchmarks.measure import run
from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.features.importing import import_features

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


def small_features(bench, folder=None):
    """The real captions, with all that `tools/proxy_features.py` writes at its default size."""
    if bench.shared is None:
        raise SystemExit("this benchmark needs real captions in VIDMT_SHARED")
    folder = folder or bench.folder
    pipeline = _workspace(bench, folder, bench.shared / "vatex")
    run(sys.executable, bench.shared / "tools/proxy_features.py", folder / "proxy")
    for feature, name in {"motion": "motion.zip", "objects": "objects"}.items():
        import_features(pipeline.workspace, feature, folder / "proxy" / name)
    return pipeline


def full_size_objects(bench, clips=None):
    """The first `clips` of train, and all of dev, get one random array; its values cost nothing.

    A GPU gets random words, whose vocabularies are as large as those of the whole of VATEX.
    """
    real = bench.shared and bench.device == "cpu"
    captions = bench.shared / "vatex" if real else _random_captions(bench.folder)
    pipeline = _workspace(bench, bench.folder, captions)
    np.save(bench.folder / "one.npy", np.random.default_rng(0).random(FULL_SIZE).astype("f2"))
    (files := bench.folder / "objects").mkdir()
    for split, count in {"train": clips, "dev": None}.items():
        for record in json.loads((captions / f"{split}.json").read_bytes())[:count]:
            (files / f"{record['videoID']}.npy").symlink_to(bench.folder / "one.npy")
    import_features(pipeline.workspace, "objects", files)
    return pipeline


def _workspace(bench, folder, captions):
    folder.mkdir(exist_ok=True)
    (folder / "vidmt.toml").write_text(SETTINGS.format(device=bench.device, captions=captions))
    return Pipeline(folder)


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
