"""Decoding clips in worker processes, ahead of the models and in a fixed order."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Semaphore
from typing import NamedTuple, Self

from vidmt.errors import ClipError
from vidmt.pipeline.channel import Allocate
from vidmt.pipeline.data.video.decode import Piece, decode
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.records import Segment

MAX_WAITING_PIECES = 3  # of one clip, so that a long video takes no more memory than a short one
MAX_GPU_DECODERS = 8  # each keeps a CUDA context, which takes some of the card's memory
NVIDIA_DRIVER = Path("/dev/nvidiactl")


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


def default_decoders(device: str, cores: int | None = None) -> int:
    """One for each core and, beside a GPU, half as many again, since those that use it mostly wait.

    Decoders start before torch is imported, so the driver's file tells whether there is a GPU.
    """
    count = default_workers(cores)
    has_gpu = device.startswith("cuda") or (device == "auto" and NVIDIA_DRIVER.exists())
    return count + count // 2 if has_gpu else count


class _Decoding(NamedTuple):
    job: Job
    deliveries: SimpleQueue[Delivery | None]
    room: Semaphore  # for further pieces


class Decoders:
    """Work starts at once, so that it overlaps the loading of the models.

    Once the models are on a GPU, `gpu` and `allocate` can be set for the clips that follow.
    """

    def __init__(self, jobs: Iterable[Job], workers: int, timeout: float, fast: bool) -> None:
        self.gpu: int | None = None
        self.allocate: Allocate = bytearray
        self._jobs, self._timeout, self._fast = iter(jobs), timeout, fast
        self._pool, self._closing = WorkerPool(workers), Event()
        # The others keep the cores busy.
        self._may_use_gpu = self._pool.workers[: min(workers // 2, MAX_GPU_DECODERS)]
        self._under_way: deque[tuple[_Decoding, Future[None]]] = deque()
        self._submit(2 * workers)  # so that one slow clip does not idle the other workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._pool.__exit__()

    def __iter__(self) -> Iterator[Delivery]:
        while self._under_way:
            decoding, future = self._under_way.popleft()
            for delivery in iter(decoding.deliveries.get, None):
                decoding.room.release()
                yield delivery
            future.result()
            self._submit(1)

    def _submit(self, count: int) -> None:
        for job in islice(self._jobs, count):
            decoding = _Decoding(job, SimpleQueue(), Semaphore(MAX_WAITING_PIECES))
            self._under_way.append((decoding, self._pool.submit(self._decode, decoding)))

    def _decode(self, worker: Worker, decoding: _Decoding) -> None:
        job, deliveries, room = decoding
        gpu = self.gpu if worker in self._may_use_gpu else None
        arguments = (job.segment, [*job.features.values()], gpu, self._fast)
        try:
            for piece in worker.stream(
                decode, *arguments, timeout=self._timeout, allocate=self.allocate
            ):
                while not room.acquire(timeout=0.1):
                    if self._closing.is_set():
                        return
                deliveries.put(Delivery(job, piece))
            deliveries.put(Delivery(job))
        except ClipError as error:
            deliveries.put(Delivery(job, error=error))
        finally:
            deliveries.put(None)
