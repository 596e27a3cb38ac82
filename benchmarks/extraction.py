"""The installed `vidmt extract` beside the usual script, store writes included.

Start-up is a run on one clip of one second. The steady rate is the further rows of a long run,
counted ten to a clip, over its further time.
"""

import shutil
import sys

import torch

from benchmarks.checkpoints import write_checkpoints
from benchmarks.clips import drawn_clip, folder_of, originals
from benchmarks.fitted_detector import fitted_detector
from benchmarks.measure import VIDMT, Row, alternately, command_seconds, seconds, settings
from vidmt.models.hardware import working_dtype

ALL = "appearance,motion,objects"
# Counted by torch's FlopCounterMode for one sample of a 16:9 video.
GFLOP = {"appearance": 23.0, "motion": 56.8, "objects": 229.6}
CPU_CLIPS = {ALL: 4, "appearance": 16, "motion": 8, "objects": 4}
GPU_CLIPS = {"ours": 400, "baseline": 24}


def measure(bench):
    seeded = write_checkpoints(bench.folder / "seeded")
    kind, paths = originals(bench)
    short = drawn_clip(bench.folder / "short/short.mp4", seconds=1).parent
    peak = matrix_peak(bench.device)
    yield Row("Matrix product in `fast` precision", "GFLOP/s", [peak])

    def timer(side, features, weights, precision="fast"):
        count = CPU_CLIPS[features] if bench.device == "cpu" else GPU_CLIPS[side]
        clips = bench.folder / f"clips-{count}"
        clips.exists() or folder_of(clips, paths, count)

        def once(folder):
            shutil.rmtree(out := bench.folder / "out", ignore_errors=True)
            if side == "baseline":
                script = (sys.executable, "-m", "benchmarks.baselines.extraction")
                return command_seconds(*script, folder, weights, out, features, bench.device)
            chosen = [f"features.{name}.weights={weights}/{name}.pth" for name in GFLOP]
            chosen += [f"features.{name}.precision={precision}" for name in GFLOP]
            options = (
                "-C",
                out,
                "--features",
                features,
                *settings(f"device={bench.device}", *chosen),
            )
            return command_seconds(*VIDMT, "extract", folder, *options)

        def startup_and_rate():
            startup = once(short)
            return startup, (count - 0.1) / (once(clips) - startup)

        return startup_and_rate

    def rows(name, features, ours, baseline, target):
        (startups, rates), (their_startups, their_rates) = (
            zip(*each, strict=True) for each in (ours, baseline)
        )
        yield Row(f"{name}, {kind}", "clips/s", [*rates], [*their_rates], target)
        if "exact" not in name:
            yield Row(f"{name}: start-up", "s", [*startups], [*their_startups])
            work = 10 * sum(GFLOP[feature] for feature in features.split(","))
            yield Row(
                f"{name}: share of that peak", "%", [100 * work * rate / peak for rate in rates]
            )

    sides = [("ours", ALL, seeded), ("ours", ALL, seeded, "exact"), ("baseline", ALL, seeded)]
    fast, exact, baseline = alternately(bench.repeats, *(timer(*side) for side in sides))
    on_gpu = bench.device == "cuda"
    yield from rows("All three", ALL, fast, baseline, "10x and 25" if on_gpu else "2.5x")
    yield from rows("All three, exact", ALL, exact, baseline, "" if on_gpu else "1.2x")
    if on_gpu:
        return
    shutil.copy(fitted_detector(), seeded / "objects.pth")
    for feature, name in zip(GFLOP, ["ResNet-152", "I3D", "Faster R-CNN (fitted)"], strict=True):
        timers = (timer(side, feature, seeded) for side in ("ours", "baseline"))
        yield from rows(name, feature, *alternately(bench.repeats, *timers), "2.2x")


def matrix_peak(device):
    size = 8192 if device == "cuda" else 2048
    matrix = torch.randn(size, size, device=device).to(working_dtype(torch.device(device), "fast"))
    return (
        2 * size**3 / 1e9 / min(seconds(lambda: (matrix @ matrix)[0, 0].item()) for _ in range(20))
    )
