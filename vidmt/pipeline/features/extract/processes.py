"""Extraction in several processes of one machine, a GPU to each."""

from collections.abc import Iterator
from contextlib import suppress

from vidmt.errors import ClipError
from vidmt.models.hardware import choose_devices
from vidmt.pipeline.features.extract.work import Outcome, Work
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, usable_cores


def in_processes(work: Work) -> Iterator[list[Outcome]]:
    config = work.workspace.config
    devices = choose_devices(config.device, config.extraction.processes)
    cores = max(1, usable_cores() // len(devices))
    with WorkerPool(len(devices), {"OMP_NUM_THREADS": str(cores)}) as pool:
        device_of = dict(zip(pool.workers, devices, strict=True))

        def extract(worker: Worker, batch: Work) -> list[Outcome]:
            task = batch.on(str(device_of[worker]), cores).as_batch
            with suppress(ClipError):  # the worker died, and a new one takes its place
                return worker.call(task, timeout=None)
            return worker.call(task, timeout=None)

        yield from pool.map(extract, work.batches(len(devices)))
