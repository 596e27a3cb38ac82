"""Each clip's frames and boxes, in files that the page loads when the clip is opened."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vidmt.errors import ClipError
from vidmt.pipeline.video.strip import strip
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, usable_cores
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import Segment, short_hash
from vidmt.storage.files import write_bytes
from vidmt.storage.ledger import State
from vidmt.storage.store import FeatureStore, spaced_rows, stored_recipe

MOST_TILES = 16


def write_clips(
    workspace: Workspace,
    folder: Path,
    details: Mapping[str, dict[str, Any]],
    stores: Mapping[str, FeatureStore],
) -> None:
    """A script for each clip, since a page opened from disk may load nothing else."""
    with workspace.ledger(create=False) as ledger:
        videos = {
            clip: each for clip, each in ledger.downloads().items() if each.state == State.DONE
        }
    rates = {name: stored_recipe(store.folder).fps for name, store in stores.items() if store}
    (folder / "clips").mkdir(parents=True, exist_ok=True)

    def write(worker: Worker, clip: str) -> list[str]:
        lengths = {name: store.shape(clip)[0] for name, store in stores.items() if clip in store}
        content: dict[str, Any] = {"attention": details[clip], "lengths": lengths}
        files = [f"{short_hash(clip)}.js"]
        if lengths:
            lead = "objects" if "objects" in lengths else next(iter(lengths))
            content |= _tiles(stores[lead], clip) | {"lead": lead}
            if (video := videos.get(clip)) and rates[lead]:
                picture = (
                    folder
                    / "clips"
                    / f"{short_hash([video.digest, rates[lead], content['rows']])}.jpg"
                )
                with suppress(ClipError):  # the video may have been deleted since
                    if not picture.exists():
                        segment = Segment(
                            workspace.absolute(video.path or ""), video.start, video.end
                        )
                        timeout = workspace.config.extraction.timeout_seconds
                        write_bytes(
                            picture,
                            worker.call(
                                strip, segment, rates[lead], content["rows"], timeout=timeout
                            ),
                        )
                    content["picture"] = f"clips/{picture.name}"
                    files.append(picture.name)
        script = f"clipLoaded({json.dumps(clip)}, {json.dumps(content, separators=(',', ':'))});"
        (folder / "clips" / files[0]).write_text(script)
        return files

    kept = set()
    with (
        WorkerPool(min(16, usable_cores())) as pool,
        progress_bar("Drawing frames", len(details)) as update,
    ):
        for files in pool.map(write, details):
            kept.update(files)
            update(advance=1)
    for file in (folder / "clips").iterdir():
        if file.name not in kept:
            file.unlink()


def _tiles(store: FeatureStore, clip: str) -> dict[str, Any]:
    rows = spaced_rows(store.shape(clip)[0], MOST_TILES)
    extras = {
        name: store.read(clip, name)[rows]
        for name in ("times", "boxes", "scores")
        if store.has(clip, name)
    }
    return {"rows": rows.tolist()} | {
        n: a.astype(float).round(3).tolist() for n, a in extras.items()
    }
