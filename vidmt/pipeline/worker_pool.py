"""Several workers, each driven by a thread."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from queue import LifoQueue
from typing import Self, TypeVar

from vidmt.pipeline.worker import Worker

Item = TypeVar("Item")
Output = TypeVar("Output")

# The workers are the parallelism; their libraries need not start threads of their own.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
MAX_WORKERS = 16


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_workers(cores: int | None = None) -> int:
    return min(cores or usable_cores(), MAX_WORKERS)


class WorkerPool:
    def __init__(self, size: int, environment: Mapping[str, str] = ONE_THREAD) -> None:
        self.size = size
        self.workers = [Worker(environment) for _ in range(size)]
        self._idle: LifoQueue[Worker] = LifoQueue()  # a small job then starts few processes
        for worker in self.workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(size)
        self._unfinished: set[Future] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while True:  # a thread may start a new process just as its old one is killed
            busy = wait(self._unfinished.copy(), timeout=0.05).not_done
            for worker in self.workers:
                worker.kill()
            if not busy:
                return

    def submit(self, task: Callable[[Worker, Item], Output], item: Item) -> Future[Output]:
        def with_worker() -> Output:
            worker = self._idle.get()
            try:
                return task(worker, item)
            finally:
                self._idle.put(worker)

        future = self._threads.submit(with_worker)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def map(
        self, task: Callable[[Worker, Item], Output], items: Iterable[Item]
    ) -> Iterator[Output]:
        """In order, with a bounded number under way."""
        under_way: deque[Future[Output]] = deque()
        for item in items:
            under_way.append(self.submit(task, item))
            if len(under_way) > 4 * self.size:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
