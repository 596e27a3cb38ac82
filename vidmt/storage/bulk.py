"""Making millions of small objects, without Python searching them for cycles again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

MIN_OBJECTS = 100_000  # fewer are searched in a moment


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] >= MIN_OBJECTS and not gc.get_freeze_count():
            # This moves the new objects, unsearched, to the generation that is seldom collected.
            gc.freeze()
            gc.unfreeze()
        if enabled:
            gc.enable()
