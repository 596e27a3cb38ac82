"""Features of videos that belong to no workspace."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from vidmt.config import Config
from vidmt.config_file import changed, overridden
from vidmt.errors import VidmtError, some
from vidmt.pipeline.features.extract.files import add_segments
from vidmt.pipeline.features.extract.step import extract
from vidmt.pipeline.workspace import Workspace, local_model
from vidmt.records import FEATURES, Features, Segment
from vidmt.storage.store import FeatureStore

ON_THIS_MACHINE: dict[str, JsonValue] = {
    "storage.features": None,
    "extraction.cluster": None,
    "extraction.processes": 1,
    "videos.local_files": "whole",  # times count from the file's start, however short it is
}


def extract_features(video: Path | str, feature: str, overrides: Sequence[str] = ()) -> Features:
    """Extracts one feature from one video, and stores nothing.

    Args:
        video: A video file, a picture or a folder of numbered frames.
        feature: "appearance", "motion" or "objects".
        overrides: Settings, as for `--set`, such as "features.objects.fps=2".

    Returns:
        A row for each sampled moment. Objects also have boxes, scores and labels.

    Raises:
        VidmtError: If the video cannot be decoded, or the model cannot be loaded.
    """
    with scratch_workspace(overridden(Config(), overrides), Path.cwd()) as scratch:
        whole = Segment(str(Path(video).resolve()))
        return extract_all(scratch, {"video": whole}, [feature])[feature]["video"]


@contextmanager
def scratch_workspace(config: Config, base: Path) -> Iterator[Workspace]:
    """An empty workspace that lasts for the block. The config's files are found from `base`."""
    files: dict[str, JsonValue] = {
        f"features.{feature}.{key}": str(file)
        for feature in FEATURES
        for key in ("model", "weights")
        if (file := local_model(base, getattr(getattr(config.features, feature), key)))
    }
    with tempfile.TemporaryDirectory() as folder:
        yield Workspace(Path(folder), changed(config, ON_THIS_MACHINE | files, "settings"))


def extract_all(
    scratch: Workspace, segments: Mapping[str, Segment], features: list[str]
) -> dict[str, FeatureStore]:
    """Each feature's store, with the segments under their keys.

    Every file must give features, though some of its segments may not, as those past its end.
    """
    for feature in features:
        if scratch.recipe(feature).imported:
            raise VidmtError(f"features.{feature}.model is imported, so vidmt cannot compute it")
    extract(scratch, add_segments(scratch, segments), features)
    stores = {name: scratch.store(scratch.recipe(name).name) for name in features}
    done = {each.path for key, each in segments.items() if all(key in s for s in stores.values())}
    failed = sorted({each.path for each in segments.values()} - done)
    if failed:
        raise VidmtError(f"no features could be extracted from {some(failed)}")
    return stores
