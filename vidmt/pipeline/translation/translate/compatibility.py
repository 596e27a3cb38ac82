"""Giving a run only what it was trained to read: its languages, and features of its recipes."""

from collections.abc import Collection
from dataclasses import asdict

from pydantic import JsonValue

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError
from vidmt.models.plugins import refuse_if_inside
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.features.frames import Frames
from vidmt.pipeline.translation.text.languages import primary
from vidmt.pipeline.translation.translate.interface import Streams
from vidmt.pipeline.translation.translate.journal import JOURNAL, Journal
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FRAMES, Clip
from vidmt.storage.run import Run
from vidmt.storage.store import FeatureStore


def streams_for(workspace: Workspace, run: Run, clips: Collection[Clip]) -> Streams:
    """All that the run can read of these clips: its stores, or else their videos' frames."""
    if not (count := frames_seen(run)):
        return stores_for(workspace, run)
    with workspace.ledger(create=False) as ledger:
        if not ledger.download_counts()["fetched"]:
            raise VidmtError(
                f"{run.name} looks at the videos themselves, but {workspace.root} has none; "
                "run `vidmt fetch`"
            )
    frames, journal = Frames.of(workspace, clips, count), Journal(run.folder / JOURNAL)
    keys = {clip: f"decodes {digest}" for clip, digest in frames.checksums(frames).items()}
    frames = frames.decodable(trusted={clip for clip, key in keys.items() if key in journal})
    journal.add({keys[clip]: True for clip in frames if keys[clip] not in journal})
    return {FRAMES: frames}


def frames_seen(run: Run) -> int:
    """How many frames of a clip the run looks at. One that reads features looks at none."""
    count = run.spec.model_settings["frames"] if FRAMES in run.spec.streams else 0
    assert isinstance(count, int)
    return count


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
