"""Timing, and the rows that benchmarks report."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

SCRIPT = Path(sys.executable).with_name("vidmt")
VIDMT = [SCRIPT] if SCRIPT.exists() else [sys.executable, "-m", "vidmt"]


@dataclass
class Bench:
    folder: Path  # scratch space
    device: str
    repeats: int

    @property
    def shared(self):
        """Real clips and captions; without them benchmarks use drawn ones, and say so."""
        return Path(os.environ["VIDMT_SHARED"]).resolve() if "VIDMT_SHARED" in os.environ else None


@dataclass
class Row:
    work: str
    unit: str
    ours: list[float]
    baseline: list[float] = field(default_factory=list)
    target: str = ""

    @property
    def ratio(self):
        if self.baseline:
            return statistics.median(self.ours) / statistics.median(self.baseline)

    def cells(self):
        ratio = f"{self.ratio:.2f}x" if self.baseline else ""
        return [
            self.work,
            self.unit,
            _spread(self.ours),
            _spread(self.baseline),
            ratio,
            self.target,
        ]


def _spread(samples):
    def number(value):
        return (
            f"{value:,.0f}" if value >= 100 else f"{value:.4g}" if value > 0.98 else f"{value:.3g}"
        )

    if len(samples) < 2:
        return "".join(map(number, samples))
    return (
        f"{number(statistics.median(samples))} ({number(min(samples))} to {number(max(samples))})"
    )


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def run(*command):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def command_seconds(*command):
    return seconds(lambda: run(*command))


def alternately(repeats, *measurements):
    """Taking turns spreads a noisy machine's moods evenly."""
    rounds = [[measure() for measure in measurements] for _ in range(repeats)]
    return [list(column) for column in zip(*rounds, strict=True)]


def peak_megabytes(*command):
    """Resident memory of a command and its workers together."""
    peak = 0
    with psutil.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            try:
                peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children()]))
            except psutil.Error:
                continue
            time.sleep(0.05)
    assert process.returncode == 0
    return peak / 1e6


def settings(*pairs):
    return [f"--set={pair}" for pair in pairs]
