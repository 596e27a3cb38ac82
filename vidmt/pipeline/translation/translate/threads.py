"""Dividing torch's CPU threads among several batches that run side by side.

A step of search is hundreds of small operations, which gain little from being split among threads.
"""

import ctypes
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

MAX_WORKERS = 4  # they take turns at Python's lock between operations

Item = TypeVar("Item")
Output = TypeVar("Output")


def max_workers() -> int:
    return min(MAX_WORKERS, torch.get_num_threads()) if _can_limit_threads() else 1


def side_by_side(
    work: Callable[[Item], Output], items: Iterable[Item], workers: int
) -> Generator[Output, None, None]:
    """Like `map`. An error or an interruption cancels the items that have not begun."""
    if workers <= 1:
        yield from map(work, items)
        return
    share = (max(1, torch.get_num_threads() // workers),)
    with ThreadPoolExecutor(workers, initializer=_limit_threads, initargs=share) as pool:
        yield from pool.map(work, items)


def _limit_threads(count: int) -> int:
    """For the calling thread alone; `torch.set_num_threads` would change the whole process."""
    torch.get_num_threads()  # torch applies its own setting when a thread first asks
    libraries = ctypes.CDLL(torch._C.__file__)
    libraries.omp_set_num_threads(count)
    if torch.backends.mkl.is_available():
        libraries.MKL_Set_Num_Threads_Local(count)
    return torch.get_num_threads()


@cache
def _can_limit_threads() -> bool:
    """Not every build of torch uses OpenMP, or lets its functions be found."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(_limit_threads, 1).result() == 1
        except (AttributeError, OSError):
            return False
