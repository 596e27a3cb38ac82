import os
import signal
import time
import traceback

import numpy as np
import pytest

from vidmt.errors import ClipError
from vidmt.pipeline.worker import Worker
from vidmt.records import Reason


@pytest.fixture
def worker():
    with Worker() as started:
        yield started


def test_an_error_keeps_its_type_and_the_workers_traceback(worker):
    with pytest.raises(ValueError, match="Integers to negative") as raised:
        worker.call(exec, "import numpy\ndef deep(): numpy.int8(2) ** -1\ndeep()", {}, timeout=30)
    assert "line 2, in deep" in "".join(traceback.format_exception(raised.value))


def test_an_error_that_cannot_be_pickled_is_still_told(worker):
    with pytest.raises(RuntimeError, match="Local: no luck"):
        worker.call(exec, "class Local(Exception): pass\nraise Local('no luck')", {}, timeout=30)
    assert worker.call(abs, -1, timeout=30) == 1


def test_large_arrays_arrive_whole_in_the_callers_memory(worker):
    given = []

    def allocate(size):
        given.append(np.empty(size, np.uint8))
        return given[-1]

    arrays = [np.random.default_rng(0).random(shape) for shape in [(900, 700), (3,), (0, 2)]]
    arrays += [arrays[0].T, arrays[0][::2]]
    (found,) = worker.stream(list, arrays, timeout=30, allocate=allocate)
    np.testing.assert_equal(found, arrays)
    assert np.shares_memory(found[0], given[0])


def test_a_hang_or_a_crash_costs_one_job(worker):
    with pytest.raises(ClipError) as hung:
        worker.call(time.sleep, 60, timeout=0.1)
    assert hung.value.reason == Reason.TIMEOUT
    with pytest.raises(ClipError, match="a worker died"):
        worker.call(os.kill, worker.call(os.getpid, timeout=30), signal.SIGKILL, timeout=30)
    assert worker.call(abs, -1, timeout=30) == 1
