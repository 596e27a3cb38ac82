"""A store as translators read it: without the features of videos that have been replaced."""

from vidmt.errors import some
from vidmt.pipeline.data.sources.base import YOUTUBE
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import Recipe
from vidmt.storage.store import FeatureStore


def current_store(workspace: Workspace, recipe: Recipe) -> FeatureStore:
    """`extract` withdraws such features, but only in the stores that the settings name today."""
    store = workspace.store(recipe.name)
    if recipe.imported:
        return store
    with workspace.ledger(create=False) as ledger:
        # Downloading a clip again changes its bytes, and not what it shows.
        replaced = sorted(clip for clip in ledger.replaced(recipe.name, YOUTUBE) if clip in store)
    if replaced:
        log.warning(
            f"{some(replaced)}: the video has changed since {recipe.name} was extracted, so those "
            "features are left out; `vidmt extract` makes them again."
        )
    return store.without(replaced)
