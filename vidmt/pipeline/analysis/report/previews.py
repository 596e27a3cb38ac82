"""Each clip's frames and video in the report's folder, made once and kept while they are shown."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from vidmt.errors import ClipError
from vidmt.pipeline.analysis.report.folder import ClipFolder
from vidmt.pipeline.data.video.preview import preview
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Segment
from vidmt.storage.files import read_json, write_bytes, write_json
from vidmt.storage.ledger import Download


@dataclass(frozen=True)
class PreviewFiles:
    times: list[float]  # of the sheet's frames; a picture has none
    sheet: str
    video: str | None

    @property
    def names(self) -> list[str]:
        return [self.sheet, Path(self.sheet).stem + ".json", *filter(None, [self.video])]


def preview_files(
    workspace: Workspace,
    folder: ClipFolder,
    worker: Worker,
    video: Download,
    chosen: Sequence[float] | int,
) -> PreviewFiles:
    """Raises `ClipError` if nothing is kept and the video cannot be read."""
    record = folder.file([video.digest, video.start, video.end, chosen], ".json")
    kept = PreviewFiles(**read_json(record)) if record.exists() else None
    if kept and all((folder.path / name).exists() for name in kept.names):
        return kept
    segment = Segment(workspace.absolute(video.path or ""), video.start, video.end)
    timeout = workspace.config.extraction.timeout_seconds
    try:
        made = worker.call(preview, segment, chosen, timeout=timeout)
    except ClipError:
        if kept and (folder.path / kept.sheet).exists():
            return replace(kept, video=None)
        raise
    sheet, movie = record.with_suffix(".jpg"), record.with_suffix(".mp4")
    write_bytes(sheet, made.sheet)
    if made.video:
        write_bytes(movie, made.video)
    files = PreviewFiles(made.times, sheet.name, movie.name if made.video else None)
    write_json(record, asdict(files))
    return files
