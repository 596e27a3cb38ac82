"""Decoding clips in worker processes, ahead of the models and in a fixed order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import islice
from queue import Full, Queue
from threading import Event
from typing import NamedTuple, Self

from vidmt.errors import ClipError
from vidmt.pipeline.video.decode import Piece, decode
from vidmt.pipeline.video.sampling import Sampling
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool
from vidmt.records import Segment


class Job(NamedTuple):
    clip: str
    segment: Segment
    digest: str
    features: dict[str, Sampling]  # those that the clip still lacks


class Delivery(NamedTuple):
    """A piece of a clip, or with no piece the clip's end, which may be an error."""

    job: Job
    piece: Piece | None = None
    error: ClipError | None = None


class Decoders:
    """Work starts at once, so that it overlaps the loading of the models."""

    def __init__(self, jobs: Iterable[Job], workers: int, timeout: float) -> None:
        self._jobs, self._timeout = iter(jobs), timeout
        self._pool, self._closing = WorkerPool(workers), Event()
        self._under_way: deque[tuple[Queue[Delivery | None], Future[None]]] = deque()
        self._submit(workers + 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._pool.__exit__()

    def __iter__(self) -> Iterator[Delivery]:
        while self._under_way:
            deliveries, future = self._under_way.popleft()
            yield from iter(deliveries.get, None)
            future.result()
            self._submit(1)

    def _submit(self, count: int) -> None:
        for job in islice(self._jobs, count):
            deliveries: Queue[Delivery | None] = Queue(maxsize=3)  # a short clip and its end
            self._under_way.append((deliveries, self._pool.submit(self._decode, (job, deliveries))))

    def _decode(self, worker: Worker, work: tuple[Job, Queue[Delivery | None]]) -> None:
        job, deliveries = work

        def deliver(delivery: Delivery | None) -> None:
            while not self._closing.is_set():
                with suppress(Full):
                    return deliveries.put(delivery, timeout=0.1)

        try:
            samplings = [*job.features.values()]
            for piece in worker.stream(decode, job.segment, samplings, timeout=self._timeout):
                deliver(Delivery(job, piece))
            deliver(Delivery(job))
        except ClipError as error:
            deliver(Delivery(job, error=error))
        finally:
            deliver(None)
