"""How far `fast` strays from `exact`: the lowest cosine of any row."""

import numpy as np
import torch

import vidmt
from benchmarks.agreement import cosines, match_regions
from benchmarks.clips import originals, scene
from benchmarks.fitted_detector import fitted_detector
from benchmarks.measure import VIDMT, Row, run, settings
from vidmt.pipeline.extract.inference import load_extractor
from vidmt.pipeline.workspace import Workspace

REAL_WEIGHTS = [
    ("appearance", "resnet18.a1_in1k"),
    ("appearance", "resnet50.a1_in1k"),
    ("motion", "i3d_r50_inflated_imagenet"),
]
CONFIDENT = 0.7


def measure(bench):
    clips = [bench.shared / "clips"] if bench.shared else originals(bench)[1]
    for feature, model in REAL_WEIGHTS:
        values = []
        for precision in ("fast", "exact"):
            chosen = [
                f"features.{feature}.model={model}",
                f"features.{feature}.precision={precision}",
            ]
            options = (
                "-C",
                bench.folder,
                "--features",
                feature,
                *settings(f"device={bench.device}", *chosen),
            )
            run(*VIDMT, "extract", *clips, *options)
            store = vidmt.open_features(bench.folder, feature, chosen)
            values.append(np.concatenate([store[clip].values for clip in sorted(store)]))
        found = cosines(*values)
        yield Row(
            f"{model}, {len(found)} rows", "lowest cosine", [float(found.min())], target="0.995"
        )

    random = np.random.default_rng(1)
    frames = torch.from_numpy(np.stack([scene(random, 600, 1000, 6)[0] for _ in range(8)]))[:, None]
    fast, exact = (detect(bench, frames, precision) for precision in ("fast", "exact"))
    confident, share = match_regions(exact, fast, CONFIDENT)
    name = "Faster R-CNN (fitted)"
    yield Row(
        f"{name}, {len(confident)} confident boxes",
        "lowest cosine",
        [float(confident.min())],
        target="0.995",
    )
    yield Row(f"{name}, confident boxes that `fast` finds", "%", [100 * share])
    loosely = match_regions(exact, fast, CONFIDENT, least_overlap=0.5)[1]
    yield Row(f"{name}, the same at an overlap of 0.5", "%", [100 * loosely])
    every, share = match_regions(exact, fast)
    yield Row(
        f"{name}, all {len(every)} matched boxes",
        "lowest cosine",
        [float(every.min())],
        target="0.995",
    )
    yield Row(f"{name}, all boxes that `fast` finds", "%", [100 * share])


def detect(bench, frames, precision):
    chosen = [
        f"features.objects.weights={fitted_detector()}",
        f"features.objects.precision={precision}",
    ]
    device = torch.device(bench.device)
    detector = load_extractor(Workspace.open(bench.folder, chosen), "objects", device)
    with torch.inference_mode():
        return {name: found.cpu() for name, found in detector(frames.to(device)).items()}
