"""Finding the features that a run was trained to read."""

from pathlib import Path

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
        width, wanted = (
            store.shape(next(iter(store)))[-1],
            run.description["interface"]["streams"][name],
        )
        if width != wanted:
            raise VidmtError(
                f"{run.name} reads {name} {wanted} wide, but {store.folder} is {width}"
            )
    return stores


def scratch_workspace(workspace: Workspace, run: Run, folder: Path) -> Workspace:
    """An empty workspace whose settings make exactly the run's features."""
    sections = {}
    for name, recipe in run.recipes.items():
        if recipe.imported:
            raise VidmtError(
                f"{run.name} was trained on imported {name} features, which vidmt cannot compute "
                "for a new video; import the video's features and pass its clip id"
            )
        section = getattr(run.config.features, name)
        files = {key: workspace.path(getattr(section, key)) for key in ("model", "weights")}
        sections[name] = section.model_copy(
            update={k: str(f) for k, f in files.items() if f.exists()}
        )
    features = run.config.features.model_copy(update=sections)
    here = workspace.varied(
        storage={"features": None}, extraction={"cluster": None, "processes": 1}
    )
    scratch = Workspace(folder, here.config.model_copy(update={"features": features}))
    for name, recipe in run.recipes.items():
        if scratch.recipe(name) != recipe:
            raise VidmtError(f"the {name} weights have changed since {run.name} was trained")
    return scratch
