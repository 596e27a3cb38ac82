"""Reading stretches of a file straight into arrays, from disk or from S3."""

import os
from typing import Any

from vidmt.storage.locations import filesystem, locate


class LocalFile:
    def __init__(self, file: str) -> None:
        self._descriptor = os.open(file, os.O_RDONLY)

    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read_into(self, buffers: list[Any], offset: int) -> int:
        return os.preadv(self._descriptor, buffers, offset)

    def close(self) -> None:
        os.close(self._descriptor)


class RemoteFile:
    """Reads `ahead` bytes at a time, so that a clip's chunks come in one request."""

    def __init__(self, file: str, ahead: int) -> None:
        self._file = filesystem(locate(file)).open(file, block_size=ahead, cache_type="readahead")

    def size(self) -> int:
        return self._file.size

    def read_into(self, buffers: list[Any], offset: int) -> int:
        self._file.seek(offset)
        return sum(map(self._file.readinto, buffers))

    def close(self) -> None:
        self._file.close()
