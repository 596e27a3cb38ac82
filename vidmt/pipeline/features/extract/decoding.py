"""Decoding clips in worker processes, ahead of the models and in a fixed order."""

import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from math import inf
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Lock, Semaphore
from typing import NamedTuple, Self

from vidmt.errors import ClipError
from vidmt.pipeline.channel import Allocate
from vidmt.pipeline.data.video.decode import PIECE_BYTES, Decoded, Piece, decode, decode_together
from vidmt.pipeline.data.video.samples import Request
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.records import Segment
from vidmt.storage.locations import is_remote

MAX_WAITING_PIECES = 3  # of one clip, so that a long video takes no more memory than a short one
MAX_GPU_DECODERS = 8  # each keeps a CUDA context, which takes some of the card's memory
NVIDIA_DRIVER = Path("/dev/nvidiactl")
# Short clips go to a worker in groups: the cues of a film, or pictures. A group's frames should fit
# in the waiting pieces, for otherwise the workers would take turns.
MAX_GROUP_CLIPS, GROUP_BYTES = 64, (MAX_WAITING_PIECES + 1) * PIECE_BYTES
MAX_SHORT_SAMPLES = 48  # a clip in a group is held until it is whole
FULL_HD_BYTES = 1920 * 1080 * 3


class Job(NamedTuple):
    clip: str
    segment: Segment
    digest: str
    features: dict[str, Sampling]  # those that the clip still lacks

    @property
    def request(self) -> Request:
        return Request(self.segment, [*dict.fromkeys(self.features.values())])

    @property
    def samples(self) -> float:
        """How many it has in its densest sampling, as far as is known before decoding."""
        path, start, end = self.segment
        if end is None and not is_picture(path):
            return inf
        return max(each.samples_in((end or 0) - start) for each in self.features.values())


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
    jobs: list[Job]
    deliveries: SimpleQueue[list[Delivery] | None]
    room: Semaphore  # for further pieces
    guessed: bool  # whether it was sized before any frame had been seen


class Decoders:
    """Work starts at once, so that it overlaps the loading of the models.

    Once the models are on a GPU, `gpu` and `allocate` can be set for the clips that follow.
    """

    def __init__(self, jobs: Iterable[Job], workers: int, timeout: float, fast: bool) -> None:
        self.gpu: int | None = None
        self.allocate: Allocate = bytearray
        self._jobs, self._timeout, self._fast = deque(jobs), timeout, fast
        self._sample_bytes: float | None = None  # as the latest group showed
        self._pool, self._closing = WorkerPool(workers), Event()
        # The others keep the cores busy.
        self._may_use_gpu = self._pool.workers[: min(workers // 2, MAX_GPU_DECODERS)]
        self._under_way: deque[tuple[_Decoding, Future[None]]] = deque()
        self._ahead = 2 * workers  # so that one slow clip does not idle the other workers
        self._submitting = Lock()
        self._submit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._submitting:
            self._closing.set()
        self._pool.__exit__()

    def __iter__(self) -> Iterator[Delivery]:
        while self._under_way:
            decoding, future = self._under_way.popleft()
            for deliveries in iter(decoding.deliveries.get, None):
                decoding.room.release()
                yield from deliveries
            future.result()
            self._submit()

    def _submit(self, beyond: int = 0) -> None:
        """Fills the queue, or adds so many beyond it."""
        with self._submitting:
            for _ in range(beyond or self._ahead - len(self._under_way)):
                if self._jobs and not self._closing.is_set():
                    room, guessed = Semaphore(MAX_WAITING_PIECES), self._sample_bytes is None
                    decoding = _Decoding(self._group(), SimpleQueue(), room, guessed)
                    self._under_way.append((decoding, self._pool.submit(self._decode, decoding)))

    def _group(self) -> list[Job]:
        group = [self._jobs.popleft()]
        path, samples = group[0].segment.path, group[0].samples
        max_samples = GROUP_BYTES / (self._sample_bytes or FULL_HD_BYTES)
        while self._jobs and _go_together(group[-1], self._jobs[0]):
            samples += self._jobs[0].samples
            full = len(group) == MAX_GROUP_CLIPS or samples > max_samples
            if full and (is_picture(path) or not is_remote(path)):  # each group downloads its film
                break
            group.append(self._jobs.popleft())
        return group

    def _decode(self, worker: Worker, decoding: _Decoding) -> None:
        jobs, queue, room, guessed = decoding
        try:
            with closing(self._deliveries(worker, jobs)) as batches:
                for deliveries in batches:
                    while any(each.piece for each in deliveries) and not room.acquire(timeout=0.1):
                        if self._closing.is_set():
                            return
                    queue.put(deliveries)
            if guessed and (self._sample_bytes or inf) < FULL_HD_BYTES / 2:
                self._submit(beyond=1)  # it was too small to last while the models load
        finally:
            queue.put(None)

    def _deliveries(self, worker: Worker, jobs: list[Job]) -> Generator[list[Delivery], None, None]:
        gpu = self.gpu if worker in self._may_use_gpu else None
        stream = partial(worker.stream, timeout=self._timeout, allocate=self.allocate)
        left = dict(enumerate(jobs))
        if len(jobs) > 1:
            requests = [job.request for job in jobs]
            with suppress(ClipError):  # it hung or died, and only one clip may be to blame
                for batch in stream(_in_batches, requests, gpu, self._fast, self._timeout / 4):
                    yield [each for n, got in batch for each in self._whole(left.pop(n), got)]
        for job in left.values():
            if self._closing.is_set():
                return
            try:
                for piece in stream(decode, *job.request, gpu, self._fast):
                    yield [Delivery(job, piece)]
                yield [Delivery(job)]
            except ClipError as error:
                yield [Delivery(job, error=error)]

    def _whole(self, job: Job, pieces: list[Piece] | ClipError) -> list[Delivery]:
        if isinstance(pieces, ClipError):
            return [Delivery(job, error=pieces)]
        self._sample_bytes = _size(pieces) / job.samples
        return [*(Delivery(job, piece) for piece in pieces), Delivery(job)]


def in_decoding_order(jobs: Iterable[Job]) -> list[Job]:
    """The clips of one file follow each other by their starts; otherwise the order is kept."""
    by_file = defaultdict(list)
    for job in jobs:
        by_file[job.segment.path].append(job)
    return [job for same in by_file.values() for job in sorted(same, key=lambda j: j.segment.start)]


def _go_together(first: Job, second: Job) -> bool:
    one, other = first.segment, second.segment
    pictures = is_picture(one.path) and is_picture(other.path)
    later = one.path == other.path and one.start <= other.start
    return (pictures or later) and max(first.samples, second.samples) <= MAX_SHORT_SAMPLES


def _in_batches(
    requests: list[Request], gpu: int | None, fast: bool, max_seconds: float
) -> Iterator[list[Decoded]]:
    """What a worker runs. A batch leaves once it is as large as a piece, or has waited too long."""
    batch, size, began = [], 0, time.monotonic()
    for number, pieces in decode_together(requests, gpu, fast):
        batch.append((number, pieces))
        size += 0 if isinstance(pieces, ClipError) else _size(pieces)
        if size >= PIECE_BYTES or time.monotonic() - began > max_seconds:
            yield batch
            batch, size, began = [], 0, time.monotonic()
    if batch:
        yield batch


def _size(pieces: list[Piece]) -> int:
    return sum(samples.pixels.nbytes for piece in pieces for samples in piece.values())
