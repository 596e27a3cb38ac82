"""Finding the features that a run was trained to read."""

from vidmt.errors import VidmtError
from vidmt.pipeline.workspace import Workspace
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore


def stores_for(workspace: Workspace, run: Run) -> dict[str, FeatureStore]:
    """The stores of the run's own recipes, whatever the settings now say."""
    stores = {}
    for name, recipe in run.recipes.items():
        store = stores[name] = workspace.store(recipe.name)
        if not store:
            raise VidmtError(
                f"{run.name} reads {name} features of the recipe {recipe.to_json()}, and refuses "
                f"any other, but {workspace.stores} has no store {recipe.name}"
            )
        width, wanted = store.shape(next(iter(store)))[-1], run.description["interface"]["streams"][name]
        if width != wanted:
            raise VidmtError(f"{run.name} reads {name} {wanted} wide, but {store.folder} is {width}")
    return stores
