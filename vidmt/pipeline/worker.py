"""Running a function in a process of its own, so that a hang or a crash costs one job.

Unlike `multiprocessing`, a worker does not import the caller's script, and it dies together with
its children (ffmpeg, say) both on a timeout and when its parent is killed.
"""

import inspect
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

from vidmt.errors import ClipError
from vidmt.pipeline.channel import Allocate, Channel
from vidmt.records import Reason

STARTED, ITEM, DONE, FAILED = range(4)


class WorkerTraceback(Exception):
    """The cause of an error that a worker raised: its traceback there, as text."""


class Worker:
    """Starts on first use, and again after a failure."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = {**os.environ, **(environment or {})}
        self._process: subprocess.Popen | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def call(self, function: Callable[..., Any], *arguments: Any, timeout: float | None) -> Any:
        (result,) = self.stream(function, *arguments, timeout=timeout)
        return result

    def stream(
        self,
        function: Callable[..., Any],
        *arguments: Any,
        timeout: float | None,
        allocate: Allocate = bytearray,
    ) -> Iterator[Any]:
        """What a generator function yields; `timeout` bounds the wait for each item."""
        process = self._process or self._start()
        kind = STARTED
        try:
            self._channel.set_timeout(None)  # imports are not the job's time
            self._channel.send((function, arguments))
            while kind not in (DONE, FAILED):
                kind, payload = self._channel.receive(allocate)
                self._channel.set_timeout(timeout)
                if kind == ITEM:
                    yield payload
        except TimeoutError:
            raise ClipError(Reason.TIMEOUT, f"no progress in {timeout:g} s") from None
        except (EOFError, OSError, pickle.UnpicklingError):
            self.kill()
            raise ClipError(Reason.SETUP, f"a worker died (status {process.wait()})") from None
        finally:
            if kind not in (DONE, FAILED):
                self.kill()
        if kind == FAILED:
            error, text = payload
            raise error from WorkerTraceback(f"\n{text}")

    def kill(self) -> None:
        """Safe to call from another thread, whose wait it ends."""
        process, self._process = self._process, None
        if process is not None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()

    def _start(self) -> subprocess.Popen:
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=self._environment,
                start_new_session=True,
            )
        return self._process


def _die_with_parent() -> None:
    os.read(0, 1)  # nothing is ever written: this returns when the parent's end closes
    os.killpg(0, signal.SIGKILL)


def _serve(channel: Channel) -> None:
    while True:
        try:
            function, arguments = channel.receive()
            channel.send((STARTED, None))
            result = function(*arguments)
            for item in result if inspect.isgenerator(result) else [result]:
                channel.send((ITEM, item))
        except Exception as error:
            # If it was the channel that failed, this fails too, and ends the worker.
            channel.send((FAILED, (_picklable(error), traceback.format_exc())))
        else:
            channel.send((DONE, None))


def _picklable(error: Exception) -> Exception:
    try:
        return pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(ConnectionError):
        _serve(Channel(socket.socket(fileno=int(sys.argv[1]))))
    os.killpg(0, signal.SIGKILL)
