"""Making parts visible, with the ledger kept in step. The caller is the features' one writer."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

from vidmt.interrupts import deferred
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Recipe
from vidmt.storage.ledger import Extraction, Ledger, State
from vidmt.storage.part_series import PARTS_PER_CORPUS, PartSeries
from vidmt.storage.parts import UNPUBLISHED_NAME, part_folders, remove_parts
from vidmt.storage.store_writer import PartWriter, SealedPart


@dataclass
class Publisher:
    workspace: Workspace
    ledger: Ledger

    def publish(self, part: SealedPart) -> None:
        store = part.recipe.name
        with deferred():
            part.publish(
                self.workspace.stores / store, partial(self.ledger.take_part_number, store)
            )
            self.ledger.record_extractions(
                Extraction(store, clip, State.DONE, digest=entry.digest)
                if entry
                else Extraction(store, clip, State.PENDING)
                for clip, entry in part.clips.items()
            )

    def record_present(self, name: str, digests: dict[str, str | None]) -> None:
        """Enter the clips that a store holds and the ledger lacks, after a kill or a repair."""
        recorded = self.ledger.extractions(name, State.DONE).items()
        self.ledger.record_extractions(
            Extraction(name, clip, State.DONE, digest=digest)
            for clip, digest in filterfalse(recorded.__contains__, digests.items())
        )

    def series(self, recipe: Recipe, corpus_size: int) -> PartSeries:
        """Parts that are published as they fill."""
        self.remove_unpublished(recipe)
        store = self.workspace.stores / recipe.name
        return PartSeries(store, recipe, corpus_size // PARTS_PER_CORPUS, self.publish)

    def withdraw(self, recipe: Recipe, clips: Iterable[str]) -> None:
        part = PartWriter(self.workspace.stores / recipe.name, recipe)
        for clip in clips:
            part.withdraw(clip)
        if part.clips:
            self.publish(part.seal())

    def remove_unpublished(self, recipe: Recipe) -> None:
        """Remove what a killed command or a lost worker left."""
        remove_parts(part_folders(self.workspace.stores / recipe.name, UNPUBLISHED_NAME))
