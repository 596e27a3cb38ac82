"""Reading a feature store, which is a Zarr group of parts."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np

from vidmt.errors import DamagedData
from vidmt.records import Features, Recipe
from vidmt.storage.files import read_json, require_format
from vidmt.storage.ledger import Expected
from vidmt.storage.locations import is_remote
from vidmt.storage.locks import SharedLock
from vidmt.storage.parts import METADATA, Entry, Index, Part
from vidmt.storage.parts import part_folders as part_folders
from vidmt.storage.shards import ShardReader

FORMAT = 1
REMOTE_READS_AT_ONCE = 32
ADVICE = "; run `vidmt verify --repair`"
NOTHING_EXPECTED = Expected({}, set(), set())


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

    A clip that was never stored is a `KeyError`. One that is lost or altered is `DamagedData`,
    and `expected` lets a lost part be noticed too. Once a repair has queued such a clip, it counts
    as never stored for as long as it cannot be read.
    """

    def __init__(self, folder: Path, expected: Expected = NOTHING_EXPECTED) -> None:
        self.folder = folder
        self.lock: SharedLock | None = None  # while it is held, `gc` removes nothing
        if (folder / METADATA).exists():
            stored_recipe(folder)
        index = Index(folder, expected)
        self.parts, self.damaged_parts, self._homes = index.parts, index.damaged_parts, index.homes
        self._readers: dict[tuple[Part, str], ShardReader] = {}
        self._searched: list[Path] = []
        self.queued = {clip: why for clip in expected.queued if (why := self.damage(clip))}
        for clip in self.queued:
            del self._homes[clip]

    def __len__(self) -> int:
        return len(self._homes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __contains__(self, clip: object) -> bool:
        return clip in self._homes

    def __getitem__(self, clip: str) -> Features:
        return Features(**{array: self.read(clip, array) for array in self._part_of(clip).arrays})

    @property
    def label_names(self) -> list[str] | None:
        """The name of each of a detector's labels, by its number. None if they are not known."""
        return next((part.label_names for part in reversed(self.parts) if part.label_names), None)

    def without(self, clips: Collection[str]) -> Self:
        """A view in which these clips count as never stored."""
        view, hidden = copy(self), set(clips)
        if hidden:
            view._homes = {clip: part for clip, part in self._homes.items() if clip not in hidden}
        return view

    def count(self, clips: Iterable[str]) -> int:
        """How many of these clips are stored."""
        return sum(map(self._homes.__contains__, clips))

    def entry(self, clip: str) -> Entry:
        return Entry._make(self._part_of(clip).clips[clip] or ())

    def damage(self, clip: str) -> str | None:
        """Read a clip back, and say why that fails, if it does."""
        try:
            self.get(clip)
        except DamagedData as error:
            return str(error)
        return None

    def digests(self) -> dict[str, str | None]:
        """What each clip was made from, unless its part is lost."""
        return {
            clip: entry[3]
            for clip, part in self._homes.items()
            if part and (entry := part.clips[clip])
        }

    def checksums(self, clips: Iterable[str]) -> dict[str, int]:
        """The checksums of those of the clips that are stored."""
        homes = self._homes
        return {
            clip: entry[2]
            for clip in clips
            if clip in homes and (entry := (homes[clip] or self._part_of(clip)).clips[clip])
        }

    def is_complete(self) -> bool:
        """Whether every clip that the ledger expects has its part, and none awaits repair."""
        return not self.queued and not self.damaged_parts and all(self._homes.values())

    def parts_in_use(self) -> dict[Path, list[str]]:
        """The clips that are read from each part."""
        clips = defaultdict(list)
        for clip in self:
            clips[self._part_of(clip).folder].append(clip)
        return clips

    def has(self, clip: str, array: str) -> bool:
        return array in self._part_of(clip).arrays

    def shape(self, clip: str, array: str = "values") -> tuple[int, ...]:
        reader, entry = self._reader(clip, array), self.entry(clip)
        return (entry.stop - entry.start, *reader.row_shape)

    def read(self, clip: str, array: str = "values", out: np.ndarray | None = None) -> np.ndarray:
        """One array of one clip, optionally straight into a slice of a batch."""
        part, entry = self._part_of(clip), self.entry(clip)
        try:
            reader = self._open(part, array)
            if out is None:
                out = np.empty((entry.stop - entry.start, *reader.row_shape), reader.dtype)
            reader.read(entry.start, out, entry.checksum if array == "values" else None)
        except DamagedData as error:
            self._follow_compaction(clip, part, error)
            return self.read(clip, array, out)
        return out

    def read_batch(
        self,
        clips: Sequence[str],
        array: str = "values",
        max_rows: int = sys.maxsize,
        out: np.ndarray | None = None,
    ) -> tuple[np.ndarray, list[int]]:
        """[clips, rows, ...] padded with zeros, and each one's length.

        Of a clip with more than `max_rows`, evenly spaced rows are taken. `out` may have more
        clips and rows than are needed. Its first clips are then filled, padded to all of its rows,
        and returned; its other clips are left as they were.
        """
        stored = [entry.stop - entry.start for entry in map(self.entry, clips)]
        lengths = [min(rows, max_rows) for rows in stored]
        reader = self._reader(clips[0], array)
        shape = (len(clips), max(lengths), *reader.row_shape)
        batch = np.empty(shape, reader.dtype) if out is None else out[: len(clips)]
        if (
            (batch.dtype, len(batch), batch.shape[2:]) != (reader.dtype, len(clips), shape[2:])
            or batch.shape[1] < shape[1]
            or not batch[0].flags.c_contiguous
        ):
            raise ValueError(f"out must be contiguous {reader.dtype}, with room for {shape}")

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

    def _reader(self, clip: str, array: str) -> ShardReader:
        part = self._part_of(clip)
        try:
            return self._open(part, array)
        except DamagedData as error:
            self._follow_compaction(clip, part, error)
            return self._reader(clip, array)

    def _open(self, part: Part, array: str) -> ShardReader:
        if (part, array) not in self._readers:
            self._readers[part, array] = ShardReader(part.folder / array)
        return self._readers[part, array]

    def _follow_compaction(self, clip: str, part: Part, error: DamagedData) -> None:
        """Find the same rows in a newer part, or raise the error.

        No lock reaches a reader of a bucket on another machine, so `gc` may move its clips.
        """
        gone = self._homes[clip] is part and not (part.folder / METADATA).exists()
        if gone and (present := part_folders(self.folder)) != self._searched:
            for other, home in Index(self.folder, NOTHING_EXPECTED).homes.items():
                old = self._homes.get(other)
                if old and home and home.number > old.number:
                    before, after = old.clips[other] or [], home.clips[other] or []
                    if before[2:] == after[2:]:  # the checksum and the digest
                        self._homes[other] = home
            self._searched = present
        if self._homes[clip] is part:
            raise DamagedData(f"clip {clip}: {error}{ADVICE}") from None

    def _part_of(self, clip: str) -> Part:
        part = self._homes[clip]
        if part is None:
            raise DamagedData(f"clip {clip}: its part of {self.folder} is lost or damaged{ADVICE}")
        return part
