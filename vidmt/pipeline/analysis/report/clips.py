"""Each clip's frames and boxes, in files that the page loads when the clip is opened."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.data.video.strip import strip
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import Recipe, Segment, short_hash
from vidmt.storage.files import write_bytes
from vidmt.storage.ledger import State
from vidmt.storage.store import FeatureStore, spaced_rows, stored_recipe

MAX_TILES = 16
OUR_FILE = re.compile(r"[0-9a-f]{10}\.(js|jpg)")


def write_clips(
    workspace: Workspace,
    folder: Path,
    details: Mapping[str, dict[str, Any]],
    stores: Mapping[str, FeatureStore],
) -> None:
    """A script for each clip, since a page opened from disk may load nothing else."""
    with workspace.ledger(create=False) as ledger:
        downloads = ledger.downloads()
    recipes = {name: stored_recipe(store.folder) for name, store in stores.items() if store}
    folder = folder / "clips"
    folder.mkdir(parents=True, exist_ok=True)

    def picture_of(worker: Worker, clip: str, recipe: Recipe, rows: list[int]) -> str | None:
        video = downloads.get(clip)
        if not ((recipe.fps or recipe.frames) and video and video.state == State.DONE):
            return None
        sampling = Sampling(recipe.fps, count=recipe.frames)
        file = folder / f"{short_hash([video.digest, recipe.fps, recipe.frames, rows])}.jpg"
        if not file.exists():
            segment = Segment(workspace.absolute(video.path or ""), video.start, video.end)
            timeout = workspace.config.extraction.timeout_seconds
            try:
                write_bytes(file, worker.call(strip, segment, sampling, rows, timeout=timeout))
            except ClipError:
                return None  # the video may have been deleted since
        return file.name

    def write(worker: Worker, clip: str) -> list[str | None]:
        lengths = {name: store.shape(clip)[0] for name, store in stores.items() if clip in store}
        content: dict[str, Any] = {"attention": details[clip], "lengths": lengths}
        if lengths:
            lead = "objects" if "objects" in lengths else next(iter(lengths))
            content |= _tiles(stores[lead], clip) | {"lead": lead}
            content["picture"] = picture_of(worker, clip, recipes[lead], content["rows"])
        if "appearance" in lengths and details[clip]:
            content["grid"] = recipes["appearance"].grid
        script = folder / f"{short_hash(clip)}.js"
        script.write_text(f"clipLoaded({json.dumps(clip)}, {json.dumps(content)});")
        return [script.name, content.get("picture")]

    kept = set()
    with (
        WorkerPool(default_workers()) as pool,
        progress_bar("Drawing frames", len(details)) as update,
    ):
        for files in pool.map(write, details):
            kept.update(files)
            update(advance=1)
    for file in folder.iterdir():
        if file.name not in kept and OUR_FILE.fullmatch(file.name):
            file.unlink()


def _tiles(store: FeatureStore, clip: str) -> dict[str, Any]:
    rows = spaced_rows(store.shape(clip)[0], MAX_TILES)
    tiles = {"rows": rows.tolist()}
    for name in ("times", "boxes"):
        if store.has(clip, name):
            tiles[name] = store.read(clip, name)[rows].astype(float).round(3).tolist()
    return tiles
