"""Adding parts to a feature store."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.errors import DamagedData
from vidmt.records import Features, Recipe, short_hash
from vidmt.storage.files import sync, write_json
from vidmt.storage.locations import is_remote, move_tree
from vidmt.storage.parts import METADATA, Entry, part_folders, part_number
from vidmt.storage.shards import ShardWriter, checksum
from vidmt.storage.store import FORMAT


def _write_group(folder: Path, **attributes: Any) -> None:
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_json(folder / METADATA, group)


def write_store_metadata(store: Path, recipe: Recipe) -> None:
    _write_group(store, vidmt_format=FORMAT, recipe=recipe.to_json())


class SealedPart(NamedTuple):
    """The index of a part whose arrays are written. Until it is published, the part is unseen."""

    recipe: Recipe
    name: str
    arrays: list[str]
    clips: dict[str, Entry | None]
    label_names: list[str] | None = None

    def publish(self, store: Path, number_after: Callable[[int], int] = lambda n: n + 1) -> None:
        """Give the part its number and its index. One process at a time may publish."""
        written = store / self.name
        if not all((written / array / METADATA).exists() for array in self.arrays):
            raise DamagedData(f"{written} was written, but is not there; do all machines see it?")
        if not (store / METADATA).exists():
            write_store_metadata(store, self.recipe)
        number = number_after(max(map(part_number, part_folders(store)), default=0))
        folder = store / f"part-{number:08d}-{self.name[-8:]}"
        if self.arrays:
            move_tree(written, folder)
        digest = short_hash([self.arrays, self.clips])
        names = {"label_names": self.label_names} if self.label_names else {}
        _write_group(folder, arrays=self.arrays, clips=self.clips, checksum=digest, **names)
        if not is_remote(folder):
            sync(folder)
            sync(store)


class PartWriter:
    """One new part. A clip's rows may arrive in several pieces."""

    def __init__(self, store: Path, recipe: Recipe) -> None:
        self.clips: dict[str, Entry | None] = {}
        self._recipe = recipe
        self._folder = store / f"part-unpublished-{uuid.uuid4().hex}"
        self._arrays: dict[str, ShardWriter] = {}
        self._clip_start = self._rows = self._checksum = 0

    @property
    def intact(self) -> bool:
        """False once a write has failed. The rows of a clip that was never ended do no harm."""
        return all(array.intact for array in self._arrays.values())

    def append(self, features: Features) -> None:
        for name, rows in features.arrays().items():
            if name not in self._arrays:
                self._arrays[name] = ShardWriter(self._folder / name, like=rows)
            self._arrays[name].append(rows)
        self._rows += len(features.values)
        self._checksum = checksum(features.values, self._checksum)

    def end_clip(self, clip: str, digest: str | None) -> None:
        """Give the rows appended since the last clip to this one."""
        self.clips[clip] = Entry(self._clip_start, self._rows, self._checksum, digest)
        self.abandon_clip()

    def abandon_clip(self) -> None:
        self._clip_start, self._checksum = self._rows, 0

    def withdraw(self, clip: str) -> None:
        """Hide what earlier parts hold for a clip."""
        self.clips[clip] = None

    def seal(self, label_names: list[str] | None = None) -> SealedPart:
        for array in self._arrays.values():
            array.flush()
        if not is_remote(self._folder):
            for path in self._folder.rglob("*"):
                sync(path)  # zarr does not, and the index must never outlive its data
        arrays = list(self._arrays)
        return SealedPart(self._recipe, self._folder.name, arrays, self.clips, label_names)
