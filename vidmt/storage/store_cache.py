"""Opening each store once for a command, however many of its steps ask for it."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from pathlib import Path

from vidmt.storage.locations import is_remote
from vidmt.storage.parts import METADATA, part_folders
from vidmt.storage.store import FeatureStore


class StoreCache:
    def __init__(self) -> None:
        self._stores: dict[Path, tuple[object, FeatureStore]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return StoreCache, ()  # a workspace is sent to workers with every batch

    def get(
        self, folder: Path, ledger_revision: bytes, load: Callable[[], FeatureStore]
    ) -> FeatureStore:
        """The store is loaded again if the ledger or any of its indexes has changed."""
        parts = part_folders(folder)
        files = [each / METADATA for each in (folder, *parts)]
        state = ledger_revision, parts, [] if is_remote(folder) else list(map(_stamp, files))
        known = self._stores.pop(folder, None)
        # A clip that awaits repair may have come back with no change to an index.
        if known is None or known[0] != state or known[1].queued:
            del known  # so that two copies are not in memory at once
            known = state, load()
        self._stores[folder] = known
        return copy(known[1])  # the caller's lock must not live on in the cache


def _stamp(file: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_ctime_ns
    return None
