"""A script for each clip, since a page that is opened from disk may load no other data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic_core import to_json

from vidmt.errors import ClipError, some
from vidmt.pipeline.analysis.report.folder import ClipFolder
from vidmt.pipeline.analysis.report.previews import PreviewFiles, preview_files
from vidmt.pipeline.analysis.report.streams import Stream, read_stream
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log, progress_bar
from vidmt.records import Reason
from vidmt.storage.ledger import State
from vidmt.storage.store import FeatureStore

if TYPE_CHECKING:
    from vidmt.pipeline.analysis.report.attention import Attention

LASTING = (Reason.NOT_FOUND, Reason.CORRUPT, Reason.WRONG_LENGTH, Reason.TOO_LARGE)


@dataclass(frozen=True)
class ClipDetails:
    streams: dict[str, Stream]
    preview: PreviewFiles | None
    attention: list[Attention]  # of its sentences, in their order


@dataclass(frozen=True)
class WrittenClips:
    scripts: dict[str, str]  # each clip's file
    files: list[str]  # all that the page needs
    final: bool  # false if a video could not be read that may be next time


def write_clips(
    workspace: Workspace,
    folder: ClipFolder,
    attention: Mapping[str, list[Attention]],
    stores: Mapping[str, FeatureStore],
    frames: int,
) -> WrittenClips:
    """Writes each clip of `attention`. One whose features have no times shows so many `frames`."""
    with workspace.ledger(create=False) as ledger:
        downloads = {each.clip: each for each in ledger.downloads_of(attention)}
    failures: dict[str, ClipError] = {}

    def write(worker: Worker, clip: str) -> list[str]:
        streams = {name: read_stream(each, clip) for name, each in stores.items() if clip in each}
        times = sorted({time for each in streams.values() for time in each.times or ()})
        video, shown = downloads.get(clip), None
        if video and video.state == State.DONE:
            try:
                shown = preview_files(workspace, folder, worker, video, times or frames)
            except ClipError as error:
                failures[clip] = error
        details = to_json(ClipDetails(streams, shown, attention[clip]), ensure_ascii=True)
        script = folder.add_script(f"clipLoaded({details.decode()});")
        return [script, *(shown.names if shown else ())]

    scripts, files = {}, set()
    with (
        WorkerPool(default_workers()) as pool,
        progress_bar("Drawing clips for the report", len(attention)) as update,
    ):
        for clip, names in zip(attention, pool.map(write, attention), strict=True):
            scripts[clip] = names[0]
            files.update(names)
            update(advance=1)
    if failures:
        causes = some([f"{clip} ({error})" for clip, error in sorted(failures.items())], 3)
        log.warning(f"The report has no pictures of {causes}.")
    final = all(error.reason in LASTING for error in failures.values())
    return WrittenClips(scripts, sorted(files), final)
