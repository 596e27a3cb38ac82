"""Features of videos that belong to no workspace."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from vidmt.config import Config
from vidmt.config_file import changed, overridden
from vidmt.errors import VidmtError, some
from vidmt.pipeline.features.extract.files import add_videos
from vidmt.pipeline.features.extract.step import extract
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, Features
from vidmt.storage.store import FeatureStore

ON_THIS_MACHINE: dict[str, JsonValue] = {
    "storage.features": None,
    "extraction.cluster": None,
    "extraction.processes": 1,
}


def extract_features(video: Path | str, feature: str, overrides: Sequence[str] = ()) -> Features:
    """Extracts one feature from one video, and stores nothing.

    Args:
        video: A video file.
        feature: "appearance", "motion" or "objects".
        overrides: Settings, as for `--set`, such as "features.objects.fps=2".

    Returns:
        A row for each sampled moment. Objects also have boxes, scores and labels.

    Raises:
        VidmtError: If the video cannot be decoded, or the model cannot be loaded.
    """
    with scratch_workspace(overridden(Config(), overrides), Path.cwd()) as scratch:
        return extract_all(scratch, {"video": Path(video).resolve()}, [feature])[feature]["video"]


@contextmanager
def scratch_workspace(config: Config, base: Path) -> Iterator[Workspace]:
    """An empty workspace that lasts for the block. The config's files are found from `base`."""
    files: dict[str, JsonValue] = {
        f"features.{feature}.{key}": str(file)
        for feature in FEATURES
        for key in ("model", "weights")
        if (
            file := base / Path(getattr(getattr(config.features, feature), key)).expanduser()
        ).is_file()
    }
    with tempfile.TemporaryDirectory() as folder:
        yield Workspace(Path(folder), changed(config, ON_THIS_MACHINE | files, "settings"))


def extract_all(
    scratch: Workspace, videos: Mapping[str, Path], features: list[str]
) -> dict[str, FeatureStore]:
    """Each feature's store, with every one of the videos under its key."""
    for feature in features:
        if scratch.recipe(feature).imported:
            raise VidmtError(f"features.{feature}.model is imported, so vidmt cannot compute it")
    extract(scratch, add_videos(scratch, videos), features)
    stores = {name: scratch.store(scratch.recipe(name).name) for name in features}
    failed = [
        str(path) for key, path in videos.items() if any(key not in s for s in stores.values())
    ]
    if failed:
        raise VidmtError(f"no features could be extracted from {some(failed)}")
    return stores
