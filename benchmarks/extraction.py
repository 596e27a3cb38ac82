"""The installed `vidmt extract` beside the usual script, store writes included.

Start-up is a run on one clip of one second. The steady rate is the further rows of a long run,
counted ten to a clip, over its further time. The card's busy share is of that time too.
Like is set against like: `fast` against the script under autocast, `exact` against its float32.
"""

import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import mean
from typing import NamedTuple

import torch

from benchmarks.clips import as_downloaded, folder_of, large_original, originals
from benchmarks.fitted_detector import fitted_detector
from benchmarks.measure import VIDMT, Row, alternately, run, seconds, settings
from reference.checkpoints import write_checkpoints
from reference.clips import drawn_clip
from vidmt.models.extractors.runner import number_format

# Counted by torch's FlopCounterMode for one sample of a 16:9 video.
GFLOP = {"appearance": 23.0, "motion": 56.8, "objects": 229.6}
ALL = ",".join(GFLOP)
CPU_CLIPS = {ALL: 4, "appearance": 16, "motion": 8, "objects": 4}
GPU_CLIPS = {"fast": 1200, "exact": 32, "half": 24, "float32": 24}  # half as many at 720p


class Timing(NamedTuple):
    startup: float
    rate: float  # clips a second
    busy: float  # the card's share of that time


def measure(bench):
    weights = write_checkpoints(bench.folder / "seeded")
    on_gpu, (kind, paths) = bench.device == "cuda", originals(bench)
    short = drawn_clip(bench.folder / "short/short.mp4", seconds=1).parent
    dtype = number_format(torch.device(bench.device), "fast")
    peak = matrix_peak(bench.device, dtype)
    yield Row(f"Matrix product in {dtype}", "GFLOP/s", [peak])

    def once(side, features, clips):
        """The seconds that a run takes, and those for which the card is busy."""
        shutil.rmtree(out := bench.folder / "out", ignore_errors=True)
        began = time.perf_counter()
        with utilisation(on_gpu) as shares:
            if side in ("fast", "exact"):
                extract(bench, [clips], out, features, seeded(weights, side))
            else:
                half = side == "half" and dtype != torch.float32
                options = ["--half", str(dtype).removeprefix("torch.")] if half else []
                script = (sys.executable, "-m", "benchmarks.baselines.extraction")
                run(*script, clips, weights, out, features, bench.device, *options)
            elapsed = time.perf_counter() - began
        return elapsed, elapsed * mean(shares or [0])

    def timer(side, features, large=()):
        count = GPU_CLIPS[side] if on_gpu else CPU_CLIPS[features]
        jobs = [(paths, count), *(([video], count // 2) for video in large)]

        def timings():
            (startup, startup_busy), found = once(side, features, short), []
            for videos, count in jobs:
                shutil.rmtree(clips := bench.folder / "clips", ignore_errors=True)
                elapsed, busy = once(side, features, folder_of(clips, videos, count))
                further = elapsed - startup
                found += [Timing(startup, (count - 0.1) / further, (busy - startup_busy) / further)]
            return found

        return timings

    def row(name, unit, field, ours, theirs=(), job=0, scale=1, target=""):
        columns = ([scale * getattr(run[job], field) for run in runs] for runs in (ours, theirs))
        return Row(name, unit, *columns, target)

    def rows(name, features, fast, half, target=""):
        yield row(
            f"{name}, {kind}: `fast` and autocast", "clips/s", "rate", fast, half, target=target
        )
        yield row(f"{name}: start-up", "s", "startup", fast, half)
        work = 10 * sum(GFLOP[feature] for feature in features.split(","))
        yield row(f"{name}: share of that peak", "%", "rate", fast, scale=100 * work / peak)

    large = [large_original(bench)] if on_gpu else []
    large += [as_downloaded(bench, video) for video in large]
    fast, half, exact, float32 = alternately(
        bench.repeats,
        *(timer(side, ALL, large) for side in ("fast", "half")),
        *(timer(side, ALL) for side in ("exact", "float32")),
    )
    yield from rows("All three", ALL, fast, half, "40" if on_gpu else "")
    yield row(f"All three, {kind}: `exact` and float32", "clips/s", "rate", exact, float32)
    yield row(f"All three, {kind}: `fast` and float32, unlike", "clips/s", "rate", fast, float32)
    if on_gpu:
        name = f"All three, {kind.replace('360', '720')}: `fast` and autocast"
        yield row(name, "clips/s", "rate", fast, half, job=1, target="18")
        yield row("The same, as vidmt downloads it", "clips/s", "rate", fast, half, 2, target="18")
        for job, size in enumerate(["360p", "720p", "720p as downloaded"]):
            yield row(f"The card is busy, {size}", "%", "busy", fast, half, job, scale=100)
        return
    shutil.copy(fitted_detector(), weights / "objects.pth")
    for feature, name in zip(GFLOP, ["ResNet-152", "I3D", "Faster R-CNN (fitted)"], strict=True):
        timers = (timer(side, feature) for side in ("fast", "half"))
        yield from rows(name, feature, *alternately(bench.repeats, *timers))


def seeded(weights, precision):
    files = [f"features.{name}.weights={weights}/{name}.pth" for name in GFLOP]
    return files + [f"features.{name}.precision={precision}" for name in GFLOP]


def extract(bench, videos, out, features, overrides):
    """Fails if a model left half precision, for the figures would then not be those of `fast`."""
    options = ("-C", out, "--features", features, *settings(f"device={bench.device}", *overrides))
    command = [*map(str, (*VIDMT, "extract", *videos, *options))]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode or "goes on in float32" in done.stderr or " features for " in done.stderr:
        raise RuntimeError(done.stderr)


@contextmanager
def utilisation(on_gpu):
    """Gives a list, which afterwards holds the share of each 0.1 s in which a kernel ran."""
    shares = []
    if not on_gpu:
        yield shares
        return
    card = f"--id=GPU-{torch.cuda.get_device_properties(0).uuid}"
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    with subprocess.Popen(["nvidia-smi", card, *query], stdout=subprocess.PIPE) as watcher:
        try:
            yield shares
        finally:
            watcher.terminate()
        shares += [int(percent) / 100 for percent in watcher.stdout.read().split()]


def matrix_peak(device, dtype):
    size = 8192 if device == "cuda" else 2048
    matrix = torch.randn(size, size, device=device).to(dtype)
    return (
        2 * size**3 / 1e9 / min(seconds(lambda: (matrix @ matrix)[0, 0].item()) for _ in range(20))
    )
