"""Ctrl-C and SIGTERM. Both stop a command as a KeyboardInterrupt, so both keep the same work."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Launchers such as `timeout` signal a process and then its group, so one request can come twice.
ECHO_SECONDS = 1.0

Handler = Callable[[int, FrameType | None], None]


class Interrupt:
    """A signal handler that raises KeyboardInterrupt, and remembers which signal came."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._time = -ECHO_SECONDS

    def __call__(self, number: int, _: FrameType | None) -> None:
        if time.monotonic() - self._time >= ECHO_SECONDS:
            self.signal, self._time = number, time.monotonic()
            raise KeyboardInterrupt


@contextmanager
def handled_by(handler: Handler) -> Iterator[None]:
    """Send both signals to `handler`, except one that is ignored, as in a background job."""
    before = {}
    try:
        if threading.current_thread() is threading.main_thread():  # no other thread gets signals
            for number in SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    before[number] = signal.signal(number, handler)
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


@contextmanager
def as_keyboard_interrupt() -> Iterator[None]:
    """Inside a framework that has its own handler for SIGTERM, which gets the signal afterwards."""
    interrupt = Interrupt()
    try:
        with handled_by(interrupt):
            yield
    except KeyboardInterrupt:
        if interrupt.signal == signal.SIGTERM:
            signal.raise_signal(signal.SIGTERM)
        raise


@contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block has ended. A second Ctrl-C does not wait."""
    held: list[tuple[int, float]] = []

    def hold(number: int, _: FrameType | None) -> None:
        if not held:
            held.append((number, time.monotonic()))
        elif number == signal.SIGINT and time.monotonic() - held[0][1] >= ECHO_SECONDS:
            raise KeyboardInterrupt

    try:
        with handled_by(hold):
            yield
    finally:
        if held:
            signal.raise_signal(held[0][0])
