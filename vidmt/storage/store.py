"""Reading a feature store.

A store is a Zarr group of parts. A part is a group of arrays with the rows of many clips, and its
attributes say which rows are whose. Parts are numbered; a later one supersedes an earlier.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vidmt.errors import DamagedData
from vidmt.records import Features, Recipe, short_hash
from vidmt.storage.files import read_json, require_format
from vidmt.storage.locations import is_remote, names_in
from vidmt.storage.shards import ShardReader

FORMAT = 1
METADATA = "zarr.json"
PART_NAME = re.compile(r"part-\d{8}-[0-9a-f]{8}")
REMOTE_READS_AT_ONCE = 32


class Entry(NamedTuple):
    start: int
    stop: int
    checksum: int  # of the values; a sound shard in another's place fails it
    digest: str | None  # of the video or file that the rows came from


class Part:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            attributes = read_json(folder / METADATA)["attributes"]
            self.arrays: list[str] = attributes["arrays"]
            self.clips: dict[str, list | None] = attributes["clips"]  # None withdraws a clip
            sound = attributes["checksum"] == short_hash([self.arrays, self.clips])
        except (LookupError, TypeError):
            sound = False
        if not sound:
            raise DamagedData(f"{folder / METADATA} is damaged: it fails its checksum")
        self._readers: dict[str, ShardReader] = {}

    def reader(self, array: str) -> ShardReader:
        if array not in self._readers:
            self._readers[array] = ShardReader(self.folder / array)
        return self._readers[array]


def part_folders(store: Path) -> list[Path]:
    """Oldest first, published or not."""
    return [store / name for name in names_in(store) if PART_NAME.fullmatch(name)]


def spaced_rows(stored: int, most: int) -> np.ndarray:
    count = min(stored, most)
    return (2 * np.arange(count) + 1) * stored // (2 * count)


def stored_recipe(store: Path) -> Recipe:
    try:
        attributes = read_json(store / METADATA)["attributes"]
        require_format(store, attributes["vidmt_format"], FORMAT)
        return Recipe(**attributes["recipe"])
    except (LookupError, TypeError):
        raise DamagedData(f"{store / METADATA} is damaged: it holds no recipe") from None


class FeatureStore(Mapping[str, Features]):
    """Clip id to features, as they stood when the store was opened.

    A clip that was never stored is a `KeyError`. One that is lost or altered is `DamagedData`:
    `expected` gives the digests known to have been stored, so that a lost part is noticed too.
    """

    def __init__(self, folder: Path, expected: Mapping[str, str | None] | None = None) -> None:
        self.folder = folder
        self.damaged_parts: list[Path] = []
        if (folder / METADATA).exists():
            stored_recipe(folder)
        awaited = dict(expected or {})
        self._homes: dict[str, Part | None] = dict.fromkeys(awaited)
        for part in self._published_parts():
            for clip, entry in part.clips.items():
                if clip in awaited and not (entry and entry[-1] == awaited[clip]):
                    continue  # superseded, even if its successor is lost
                awaited.pop(clip, None)
                if entry:
                    self._homes[clip] = part
                else:
                    self._homes.pop(clip, None)

    def _published_parts(self) -> Iterator[Part]:
        for folder in part_folders(self.folder):
            try:
                yield Part(folder)
            except FileNotFoundError:
                continue  # still being written, or left by a kill
            except DamagedData:
                self.damaged_parts.append(folder)

    def __len__(self) -> int:
        return len(self._homes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __contains__(self, clip: object) -> bool:
        return clip in self._homes

    def __getitem__(self, clip: str) -> Features:
        arrays = self._locate(clip)[0].arrays
        return Features(**{array: self.read(clip, array) for array in arrays})

    def entry(self, clip: str) -> Entry:
        return self._locate(clip)[1]

    def digests(self) -> dict[str, str | None]:
        """What each readable clip was made from."""
        return {clip: self.entry(clip).digest for clip, part in self._homes.items() if part}

    def checksums(self, clips: Iterable[str]) -> dict[str, int]:
        """Of those of the clips that are stored."""
        return {clip: self.entry(clip).checksum for clip in clips if clip in self}

    def parts_in_use(self) -> dict[Path, list[str]]:
        """The clips that are read from each part."""
        clips = defaultdict(list)
        for clip in self:
            clips[self._part_of(clip).folder].append(clip)
        return clips

    def has(self, clip: str, array: str) -> bool:
        return array in self._part_of(clip).arrays

    def shape(self, clip: str, array: str = "values") -> tuple[int, ...]:
        part, entry = self._locate(clip)
        return (entry.stop - entry.start, *part.reader(array).row_shape)

    def read(self, clip: str, array: str = "values", out: np.ndarray | None = None) -> np.ndarray:
        """One array of one clip, optionally straight into a slice of a batch."""
        part, entry = self._locate(clip)
        try:
            reader = part.reader(array)
            if out is None:
                out = np.empty((entry.stop - entry.start, *reader.row_shape), reader.dtype)
            reader.read(entry.start, out, entry.checksum if array == "values" else None)
        except DamagedData as error:
            raise DamagedData(f"clip {clip}: {error}; run `vidmt verify --repair`") from None
        return out

    def read_batch(
        self, clips: Sequence[str], array: str = "values", most_rows: int = sys.maxsize
    ) -> tuple[np.ndarray, list[int]]:
        """[clips, rows, ...] padded with zeros, and each one's length.

        Of a clip with more than `most_rows`, evenly spaced rows are taken.
        """
        stored = [entry.stop - entry.start for entry in map(self.entry, clips)]
        lengths = [min(rows, most_rows) for rows in stored]
        reader = self._part_of(clips[0]).reader(array)
        batch = np.empty((len(clips), max(lengths), *reader.row_shape), reader.dtype)

        def fill(clip: str, rows: int, length: int, out: np.ndarray) -> None:
            if rows == length:
                self.read(clip, array, out[:length])
            else:
                out[:length] = self.read(clip, array)[spaced_rows(rows, length)]
            if length < len(out):
                out[length:] = 0

        with ThreadPoolExecutor(REMOTE_READS_AT_ONCE) as threads:  # they hide a request's latency
            each = threads.map if is_remote(self.folder) else map
            list(each(fill, clips, stored, lengths, batch))
        return batch, lengths

    def _locate(self, clip: str) -> tuple[Part, Entry]:
        part = self._part_of(clip)
        return part, Entry._make(part.clips[clip] or ())

    def _part_of(self, clip: str) -> Part:
        part = self._homes[clip]
        if part is None:
            raise DamagedData(
                f"clip {clip}: its part of {self.folder} is lost or damaged; "
                "run `vidmt verify --repair`"
            )
        return part
