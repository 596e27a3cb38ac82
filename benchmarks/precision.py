"""How far `fast` strays from `exact`: the lowest cosine of any row.

With `HF_HUB_OFFLINE` set, only the seeded weights are compared, since the others are downloads.
"""

import numpy as np
import torch
from huggingface_hub.constants import HF_HUB_OFFLINE

import vidmt
from benchmarks.clips import originals
from benchmarks.extraction import extract, seeded
from benchmarks.fitted_detector import fitted_detector
from benchmarks.measure import Row
from reference.agreement import cosines, match_regions
from reference.checkpoints import write_checkpoints
from reference.clips import scene
from vidmt.pipeline.features.extract.inference import load_extractor
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES

PRECISIONS = ("fast", "exact")
REAL_WEIGHTS = [
    ("appearance", "resnet18.a1_in1k"),
    ("appearance", "resnet50.a1_in1k"),
    ("motion", "i3d_r50_inflated_imagenet"),
]
CONFIDENT = 0.7


def measure(bench):
    few = originals(bench)[1]
    clips = [bench.shared / "clips"] if bench.shared else few
    if bench.device == "cuda" or HF_HUB_OFFLINE:
        yield from with_seeded_weights(bench, clips if bench.device == "cuda" else few[:1])
    if not HF_HUB_OFFLINE:
        yield from with_real_weights(bench, clips)
        yield from with_the_fitted_detector(bench)


def with_seeded_weights(bench, clips):
    weights = write_checkpoints(bench.folder / "seeded")
    fast, exact = (stored(bench, clips, FEATURES, seeded(weights, each)) for each in PRECISIONS)
    for feature, name in [("appearance", "ResNet-152"), ("motion", "I3D")]:
        found = cosines(fast[feature]["values"], exact[feature]["values"])
        yield lowest(f"{name} (seeded weights), {len(found)} rows", found)
    yield from regions("Faster R-CNN (seeded weights)", fast["objects"], exact["objects"])


def with_real_weights(bench, clips):
    for feature, model in REAL_WEIGHTS:
        chosen = f"features.{feature}.model={model}"
        fast, exact = (
            stored(bench, clips, [feature], [chosen, f"features.{feature}.precision={each}"])
            for each in PRECISIONS
        )
        found = cosines(fast[feature]["values"], exact[feature]["values"])
        yield lowest(f"{model}, {len(found)} rows", found)


def with_the_fitted_detector(bench):
    random = np.random.default_rng(1)
    frames = torch.from_numpy(np.stack([scene(random, 600, 1000, 6)[0] for _ in range(8)]))[:, None]
    fast, exact = (detect(bench, frames, precision) for precision in PRECISIONS)
    confident, share = match_regions(exact, fast, CONFIDENT)
    name = "Faster R-CNN (fitted)"
    yield lowest(f"{name}, {len(confident)} confident boxes", confident)
    yield Row(f"{name}, confident boxes that `fast` finds", "%", [100 * share])
    loosely = match_regions(exact, fast, CONFIDENT, min_overlap=0.5)[1]
    yield Row(f"{name}, the same at an overlap of 0.5", "%", [100 * loosely])
    yield from regions(name, fast, exact)


def regions(name, fast, exact):
    every, share = match_regions(exact, fast)
    yield lowest(f"{name}, all {len(every)} matched boxes", every)
    yield Row(f"{name}, all boxes that `fast` finds", "%", [100 * share])


def lowest(name, found):
    return Row(name, "lowest cosine", [float(found.min())], target="0.995")


def stored(bench, clips, features, overrides):
    """Each feature's arrays through the command, with all clips' rows together."""
    extract(bench, clips, bench.folder, ",".join(features), overrides)
    found = {}
    for feature in features:
        store = vidmt.open_features(bench.folder, feature, overrides)
        arrays = [store[clip].arrays() for clip in sorted(store)]
        found[feature] = {name: np.concatenate([a[name] for a in arrays]) for name in arrays[0]}
    return found


def detect(bench, frames, precision):
    chosen = [
        f"features.objects.weights={fitted_detector()}",
        f"features.objects.precision={precision}",
    ]
    device = torch.device(bench.device)
    detector = load_extractor(Workspace.open(bench.folder, chosen), "objects", device)
    return {name: found.cpu() for name, found in detector(frames.to(device)).items()}
