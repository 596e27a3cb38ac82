"""Deciding when a store gets its next part, and keeping the ledger in step with it."""

import shutil
import time
from typing import Self

from vidmt.pipeline.workspace import Workspace
from vidmt.records import Features, Recipe
from vidmt.storage.ledger import Extraction, Ledger, State
from vidmt.storage.store import METADATA, part_folders
from vidmt.storage.store_writer import PartWriter

# A kill loses the open part, and every part costs files: these two set the balance.
PARTS_PER_CORPUS = 80
LEAST_SECONDS_PER_PART = 20


class Publisher:
    """The caller holds the workspace's lock on features."""

    _arrays: list[str] | None  # of the open part

    def __init__(
        self, workspace: Workspace, ledger: Ledger, recipe: Recipe, corpus_size: int
    ) -> None:
        self._ledger, self._recipe = ledger, recipe
        self._store = workspace.stores / recipe.name
        self._least_clips = corpus_size // PARTS_PER_CORPUS
        for part in part_folders(self._store):
            if not (part / METADATA).exists():
                shutil.rmtree(part)  # left by a kill
        self._begin_part()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After a failed or interrupted write, the part's arrays cannot be trusted.
        if not self._writing:
            self.publish()

    def append(self, features: Features) -> None:
        arrays = list(features.arrays())
        if self._arrays not in (None, arrays):
            self.publish()  # all clips of a part have the same arrays
        self._arrays, self._writing = arrays, True
        self._part.append(features)
        self._writing = False

    def end_clip(self, clip: str, digest: str | None) -> None:
        self._part.end_clip(clip, digest)
        old_enough = time.monotonic() - self._began >= LEAST_SECONDS_PER_PART
        if old_enough and len(self._part.clips) >= self._least_clips:
            self.publish()

    def abandon_clip(self) -> None:
        self._part.abandon_clip()

    def withdraw(self, clip: str) -> None:
        self._part.withdraw(clip)

    def publish(self) -> None:
        self._writing = True
        self._part.publish()
        self._ledger.record_extractions(
            Extraction(self._recipe.name, clip, State.DONE, digest=entry.digest)
            if entry
            else Extraction(self._recipe.name, clip, State.PENDING)
            for clip, entry in self._part.clips.items()
        )
        self._begin_part()

    def _begin_part(self) -> None:
        self._part = PartWriter(self._store, self._recipe)
        self._arrays = None
        self._began, self._writing = time.monotonic(), False
