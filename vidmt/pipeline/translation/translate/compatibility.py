"""Giving a run only what it was trained to read: its languages, and features of its recipes."""

from dataclasses import asdict

from pydantic import JsonValue

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError
from vidmt.models.plugins import refuse_if_inside
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.translation.text.languages import primary
from vidmt.pipeline.workspace import Workspace
from vidmt.storage.run import Run
from vidmt.storage.store import FeatureStore


def stores_for(workspace: Workspace, run: Run) -> dict[str, FeatureStore]:
    """The stores of the run's own recipes, whatever the settings now say."""
    stores = {}
    for name, recipe in run.recipes.items():
        store = stores[name] = current_store(workspace, recipe)
        if not store:
            raise VidmtError(
                f"{run.name} reads {name} features of the recipe {recipe.to_json()}, and refuses "
                f"any other, but {workspace.stores} has no store {recipe.name}"
            )
        width, wanted = (
            store.shape(next(iter(store)))[-1],
            run.description.sizes.streams[name],
        )
        if width != wanted:
            raise VidmtError(
                f"{run.name} reads {name} {wanted} wide, but {store.folder} is {width}"
            )
    return stores


def check_languages_match(run: Run, corpus: CorpusSettings) -> None:
    ours, theirs = (run.spec.source, run.spec.target), (corpus.source, corpus.target)
    if [*map(primary, ours)] != [*map(primary, theirs)]:
        raise VidmtError(
            "{} translates from '{}' to '{}', but the corpus goes from '{}' to '{}'".format(
                run.name, *ours, *theirs
            )
        )


def extraction_settings(run: Run) -> dict[str, JsonValue]:
    """Settings under which a new video gets exactly the run's features."""
    settings: dict[str, JsonValue] = {}
    for name, recipe in run.recipes.items():
        if recipe.imported:
            raise VidmtError(
                f"{run.name} was trained on imported {name} features, which vidmt cannot compute "
                "for a new video; import the video's features and pass its clip id"
            )
        refuse_if_inside(recipe.model, run.folder)
        section = recipe.to_json() | asdict(run.description.extractors[name])
        section.pop("feature"), section.pop("code", None)
        settings[f"features.{name}"] = section
    return settings
