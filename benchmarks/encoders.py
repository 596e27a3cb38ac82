"""Hugging Face image encoders with real weights, against transformers' own processor and model.

Both sides are whole commands, start-up included, on JPEGs that nearly all differ in size. Those are
made from the photographs in the folder `VIDMT_PICTURES`, or else drawn.
"""

import os
import sys
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import torch
from PIL import Image

import vidmt
from benchmarks.measure import VIDMT, Row, alternately, command_seconds, settings
from reference.agreement import cosines
from reference.clips import scene
from reference.encoders import image_encoder

# With the number of pictures for a CPU.
MODELS = {
    "google/siglip-base-patch16-224": 600,
    "facebook/dinov2-small": 600,
    "google/vit-base-patch16-224": 300,
}
GPU_PICTURES = 7000
COMPARED = 100
PATCHES_COMPARED = 25
GRID = 2
TARGETS = {"exact": 0.9999, "fast": 0.995}


def measure(bench):
    for model, count in MODELS.items():
        yield from agreement(bench, model)
        yield from speed(bench, model, GPU_PICTURES if bench.device == "cuda" else count)


def agreement(bench, model):
    encode = image_encoder(model)
    for count, grid in [(COMPARED, None), (PATCHES_COMPARED, GRID)]:
        kind, folder = pictures(bench, count)
        files = sorted(folder.iterdir())
        found = [encode([Image.open(file)]) for file in files]
        wanted = torch.cat([cells(states) if grid else pooled for pooled, states in found])
        for precision, target in TARGETS.items():
            chosen = [f"precision={precision}", *([f"grid={grid}"] if grid else [])]
            extract(bench, model, folder, out := mkdtemp(dir=bench.folder), *chosen)
            store = vidmt.open_features(out, "appearance")
            ours = np.concatenate([store[file.stem].values for file in files])
            lowest = cosines(ours.reshape(wanted.shape), wanted).min()
            work = f"{model}, {', '.join(chosen)}, {count} {kind}"
            yield Row(work, "lowest cosine", [float(lowest)], target=f"{target} or more")


def cells(states):
    """One picture's patches, which follow any class token, averaged over each cell of the grid."""
    step = int(states.shape[1] ** 0.5) // GRID
    patches = states[0, -((GRID * step) ** 2) :]
    return patches.view(GRID, step, GRID, step, -1).mean(dim=(1, 3)).flatten(0, 1)


def speed(bench, model, count):
    kind, folder = pictures(bench, count)
    half = "float16" if bench.device == "cuda" else "bfloat16"

    def ours():
        return count / extract(bench, model, folder, mkdtemp(dir=bench.folder))

    def plain(*options):
        script = [sys.executable, "-m", "benchmarks.baselines.encoders"]
        out = mkdtemp(dir=bench.folder)
        return count / command_seconds(*script, folder, out, model, bench.device, *options)

    rates = alternately(bench.repeats, ours, plain, partial(plain, f"--half={half}"))
    work = f"{model}, {count:,} {kind}"
    yield Row(f"{work}, against float32", "pictures/s", rates[0], rates[1], "2x")
    yield Row(f"{work}, against {half} autocast", "pictures/s", rates[0], rates[2])


def extract(bench, model, folder, out, *chosen):
    overrides = [f"features.appearance.{each}" for each in (f"model={model}", *chosen)]
    overrides = settings(f"device={bench.device}", *overrides)
    return command_seconds(
        *VIDMT, "extract", folder, "-C", out, "--features=appearance", *overrides
    )


def pictures(bench, count):
    """Sized as Flickr30K's are: 500 pixels on the long side, which may be either."""
    source = os.environ.get("VIDMT_PICTURES")
    photographs = sorted(Path(source).glob("*.jpg")) if source else []
    folder, random = bench.folder / f"pictures-{count}", np.random.default_rng(0)
    if not folder.exists():
        folder.mkdir()
        for number in range(count):
            size = random.permutation([500, random.integers(280, 501)]).tolist()
            if photographs:
                image = Image.open(photographs[number % len(photographs)]).convert("RGB")
            else:
                image = Image.fromarray(scene(random, 375, 500)[0])
            image.resize(size).save(folder / f"{number:05d}.jpg", quality=90)
    return "photographs" if photographs else "drawn pictures", folder
