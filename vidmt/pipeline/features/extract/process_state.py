"""What extraction changes in its process while it runs, and restores afterwards."""

import ctypes
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout

import torch

STDOUT, STDERR = 1, 2
PARALLEL_ELEMENTS = 2**16  # enough for torch to share an operation among its threads


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Standard output is for results, but libraries print there, from C as well as Python."""
    original = sys.stdout

    def flush() -> None:
        original.flush()
        ctypes.CDLL(None).fflush(None)

    flush()
    saved = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        flush()
        os.dup2(saved, STDOUT)
        os.close(saved)


@contextmanager
def sleeping_threads() -> Iterator[None]:
    """Have torch's idle threads sleep, where they would spin on cores that the decoders can use.

    GNU OpenMP reads `GOMP_SPINCOUNT` only once, and training wants its default. But it also stops
    spinning while it has more threads than cores, so a second, idle team of threads is kept.
    """
    with ThreadPoolExecutor(1) as owner:
        owner.submit(torch.ones, PARALLEL_ELEMENTS).result()
        yield
