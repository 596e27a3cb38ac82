"""Python objects over a socket. Large arrays travel beside the pickle, in one system call each.

The receiver then holds the interpreter's lock only for a moment, and chooses the memory.
"""

import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any

MIN_SEPARATE_BYTES = 2**16
LENGTH = struct.Struct("Q")

Allocate = Callable[[int], Any]  # gives a writable buffer of so many bytes


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.setblocking(True)

    def set_timeout(self, seconds: float | None) -> None:
        """Of each wait to receive. Python's own timeout would have arrays arrive in small parts."""
        microseconds = 0 if seconds is None else max(1, round(min(seconds, 2**30) * 1e6))
        timeval = struct.pack("ll", *divmod(microseconds, 10**6))
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)

    def send(self, message: Any) -> None:
        arrays: list[memoryview] = []

        def in_band(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < MIN_SEPARATE_BYTES):
                arrays.append(buffer.raw())
            return small

        pickled = pickle.dumps(message, protocol=5, buffer_callback=in_band)
        header = pickle.dumps((pickled, [array.nbytes for array in arrays]))
        self._socket.sendall(LENGTH.pack(len(header)) + header)
        for array in arrays:
            self._socket.sendall(array)

    def receive(self, allocate: Allocate = bytearray) -> Any:
        """Raises EOFError once the other end has closed, and TimeoutError."""
        (length,) = LENGTH.unpack(self._fill(bytearray(LENGTH.size)))
        pickled, sizes = pickle.loads(self._fill(bytearray(length)))
        return pickle.loads(pickled, buffers=[self._fill(allocate(size)) for size in sizes])

    def _fill(self, buffer: Any) -> Any:
        rest = memoryview(buffer)
        while rest.nbytes:
            try:
                count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            except BlockingIOError:
                raise TimeoutError from None
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer
