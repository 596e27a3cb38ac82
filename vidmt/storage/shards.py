"""Zarr arrays whose rows are appended once, in checksummed chunks, and read back quickly."""

import sys
from math import prod
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from vidmt.errors import DamagedData
from vidmt.interrupts import deferred
from vidmt.storage.files import read_json
from vidmt.storage.locations import is_remote
from vidmt.storage.ranges import LocalFile, RemoteFile

CHUNK_BYTES = 2**14  # or one row, where a row is larger
SHARD_BYTES = 2**26
CRC_BYTES = 4


def checksum(array: np.ndarray, running: int = 0) -> int:
    """CRC-32C of a contiguous array, continuing from the arrays before it."""
    return google_crc32c.extend(running, array)


class ShardWriter:
    """Holds at most one shard in memory and writes each shard once."""

    def __init__(self, folder: Path, like: np.ndarray) -> None:
        row_bytes = like.itemsize * prod(like.shape[1:])
        self._folder = folder
        self._chunk_rows = max(1, CHUNK_BYTES // row_bytes)
        chunks = max(1, SHARD_BYTES // (self._chunk_rows * row_bytes))
        self._buffer = np.empty((chunks * self._chunk_rows, *like.shape[1:]), like.dtype)
        self._buffered = 0
        self._array: Any = None
        self.intact = True  # false after a write that failed

    def append(self, rows: np.ndarray) -> None:
        while len(rows):
            fitting = rows[: len(self._buffer) - self._buffered]
            self._buffer[self._buffered : self._buffered + len(fitting)] = fitting
            self._buffered += len(fitting)
            rows = rows[len(fitting) :]
            if self._buffered == len(self._buffer):
                self.flush()

    def flush(self) -> None:
        if self._buffered:
            with deferred():
                self.intact = False
                if self._array is None:
                    self._array = self._create()
                self._array.append(self._buffer[: self._buffered])
                self._buffered, self.intact = 0, True

    def _create(self) -> Any:
        import zarr.codecs  # slow to import, and readers do without it

        row_shape = self._buffer.shape[1:]
        chunk_rows = min(self._chunk_rows, self._buffered)
        shard_rows = -(-self._buffered // chunk_rows) * chunk_rows
        return zarr.create_array(
            str(self._folder) if is_remote(self._folder) else self._folder,
            shape=(0, *row_shape),
            dtype=self._buffer.dtype,
            chunks=(chunk_rows, *row_shape),
            shards=(shard_rows, *row_shape),
            compressors=zarr.codecs.Crc32cCodec(),
            chunk_key_encoding={"name": "default", "separator": "."},
            config={"write_empty_chunks": True},  # all-zero rows are data, not a gap
        )


class ShardReader:
    """Reads rows straight from the shards.

    zarr itself fills a lost shard with zeros, and takes ten times as long over a clip.
    """

    def __init__(self, folder: Path) -> None:
        try:
            metadata = read_json(folder / "zarr.json")
            self.row_shape = tuple(metadata["shape"][1:])
            self.dtype = np.dtype(metadata["data_type"])
            self._shard_rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
            self._chunk_rows = metadata["codecs"][0]["configuration"]["chunk_shape"][0]
        except (FileNotFoundError, LookupError, TypeError):
            raise DamagedData(f"{folder / 'zarr.json'} is lost or damaged") from None
        self._folder, self._chunk_shape = str(folder), (self._chunk_rows, *self.row_shape)
        self._remote = is_remote(folder)
        self._offsets: dict[int, list[int]] = {}
        self._recognised: set[tuple[int, int]] = set()

    def read(self, start: int, out: np.ndarray, expected: int | None = None) -> None:
        """Fill a contiguous array with the rows from `start` on.

        Chunks are always checked. The `expected` checksum of the rows exposes a valid shard in
        another's place, so it is checked until it has once held for these shards.
        """
        size = self._shard_rows
        shards = start // size, (start + len(out) - 1) // size
        for shard in range(shards[0], shards[1] + 1):
            skipped = start - shard * size
            self._read_shard(shard, max(0, skipped), out[max(0, -skipped) : size - skipped])
        if expected is not None and shards not in self._recognised:
            if checksum(out) != expected:
                raise DamagedData(f"{self._folder} holds other values than were written")
            self._recognised.add(shards)

    def _read_shard(self, shard: int, row: int, out: np.ndarray) -> None:
        file = f"{self._folder}/c.{shard}{'.0' * len(self.row_shape)}"
        try:
            opened = (
                RemoteFile(file, out.nbytes + 2 * CHUNK_BYTES) if self._remote else LocalFile(file)
            )
        except FileNotFoundError:
            raise DamagedData(f"{file} is lost") from None
        try:
            if shard not in self._offsets:
                self._offsets[shard] = self._read_index(opened, file)
            while len(out):
                chunk, skipped = divmod(row, self._chunk_rows)
                count = min(len(out), self._chunk_rows - skipped)
                whole = count == self._chunk_rows
                rows = out[:count] if whole else np.empty(self._chunk_shape, self.dtype)
                _read_checked(opened, self._offsets[shard][chunk], rows, file)
                if not whole:
                    out[:count] = rows[skipped : skipped + count]
                row, out = row + count, out[count:]
        finally:
            opened.close()

    def _read_index(self, opened: LocalFile | RemoteFile, file: str) -> list[int]:
        """A shard ends with the offset and length of each of its chunks."""
        index = np.empty((self._shard_rows // self._chunk_rows, 2), "<u8")
        offset = opened.size() - index.nbytes - CRC_BYTES
        _read_checked(opened, offset, index, file)
        return index[:, 0].tolist()


def _read_checked(opened: LocalFile | RemoteFile, offset: int, out: np.ndarray, file: str) -> None:
    stored = bytearray(CRC_BYTES)
    if (
        not 0 <= offset < sys.maxsize
        or opened.read_into([out.data, stored], offset) != out.nbytes + CRC_BYTES
        or checksum(out) != int.from_bytes(stored, "little")
    ):
        raise DamagedData(f"{file} is damaged: it fails its checksum")
