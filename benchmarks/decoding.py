"""Decoding alone: a clip's cost, the rate of all cores with and without NVDEC, and seeking."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import av
import numpy as np

from benchmarks.clips import REAL, drawn_clip
from benchmarks.measure import Row, alternately, seconds
from vidmt.pipeline.data.video.decode import decode
from vidmt.pipeline.data.video.sampling import MOTION_OFFSETS, Sampling
from vidmt.pipeline.worker import Worker
from vidmt.records import Segment

SAMPLINGS = [Sampling(1.0), Sampling(1.0, MOTION_OFFSETS, 224)]  # those of all three features
CLIPS_A_WORKER = 5


def measure(bench):
    for height, width, real in ((360, 640, REAL[1]), (720, 1280, REAL[3])):
        if bench.shared:
            name, path = f"real {height}p", bench.shared / "clips" / real
        else:
            name = f"drawn {height}p"
            path = drawn_clip(bench.folder / f"{height}.mp4", height=height, width=width)
        yield from costs(bench, name, str(path))
        yield from rates(bench, name, str(path))
    yield seeking(bench)


def cpu_seconds(work):
    began = time.process_time()
    work()
    return time.process_time() - began


def drain(segment, samplings=SAMPLINGS, **options):
    for _ in decode(segment, samplings, **options):
        pass


def every_frame(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def costs(bench, name, path):
    exact, fast, plain = alternately(
        2 * bench.repeats,
        lambda: cpu_seconds(lambda: drain(Segment(path))),
        lambda: cpu_seconds(lambda: drain(Segment(path), fast=True)),
        lambda: cpu_seconds(lambda: every_frame(path)),
    )
    for mode, ours in (("exact", exact), ("fast", fast)):
        yield Row(f"Sampling {name}, {mode}, beside decoding every frame", "CPU s", ours, plain)


def rates(bench, name, path):
    """A worker for each core, of which the first few may use NVDEC."""
    cores = len(os.sched_getaffinity(0))

    def rate(on_gpu):
        def work(number):
            gpu = 0 if number < on_gpu else None
            for _ in range(CLIPS_A_WORKER):
                for _ in workers[number].stream(decode, Segment(path), SAMPLINGS, gpu, timeout=60):
                    pass

        times = threads.map(lambda number: seconds(lambda: work(number)), range(cores))
        return sum(CLIPS_A_WORKER / each for each in times)

    with ExitStack() as stack, ThreadPoolExecutor(cores) as threads:
        workers = [stack.enter_context(Worker()) for _ in range(cores)]
        for on_gpu in (0, cores // 4, cores // 2, cores) if bench.device == "cuda" else (0,):
            _, *samples = (rate(on_gpu) for _ in range(1 + bench.repeats))  # the first warms up
            yield Row(f"{cores} workers on {name}, {on_gpu} given the GPU", "clips/s", samples)


def seeking(bench):
    """Each run has a file of its own, so that it pays for the index."""
    minute = drawn_clip(bench.folder / "minute.ts", 60, height=180, width=320).read_bytes()

    def segments(first):
        path = bench.folder / "hour.ts"
        path.write_bytes(60 * minute)
        starts = (first + 10 * np.arange(50.0)).tolist()
        return cpu_seconds(lambda: [drain(Segment(str(path), s, s + 10)) for s in starts])

    late, early = alternately(bench.repeats, lambda: segments(3100), lambda: segments(0))
    return Row("50 segments at the end of a one-hour .ts, beside its start", "CPU s", late, early)
