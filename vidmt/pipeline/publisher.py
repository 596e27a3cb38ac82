"""Making parts visible, with the ledger kept in step. The caller is the features' one writer."""

from collections.abc import Iterable
from dataclasses import dataclass

from vidmt.pipeline.workspace import Workspace
from vidmt.records import Recipe
from vidmt.storage.ledger import Extraction, Ledger, State
from vidmt.storage.locations import remove_tree
from vidmt.storage.part_series import PARTS_PER_CORPUS, PartSeries
from vidmt.storage.store import METADATA, part_folders
from vidmt.storage.store_writer import PartWriter, SealedPart


@dataclass
class Publisher:
    workspace: Workspace
    ledger: Ledger

    def publish(self, part: SealedPart) -> None:
        store = part.recipe.name
        part.publish(self.workspace.stores / store)
        self.ledger.record_extractions(
            Extraction(store, clip, State.DONE, digest=entry.digest)
            if entry
            else Extraction(store, clip, State.PENDING)
            for clip, entry in part.clips.items()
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
        """What a killed command or a lost worker left."""
        for part in part_folders(self.workspace.stores / recipe.name):
            if not (part / METADATA).exists():
                remove_tree(part)
