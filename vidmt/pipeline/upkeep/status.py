"""The `status` command: coverage, runs, and the list of missing clips."""

import re
from datetime import UTC, datetime
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.data.delimited import write_delimited
from vidmt.pipeline.features.coverage import Coverage, measure_coverage
from vidmt.pipeline.workspace import Workspace
from vidmt.redaction import redact
from vidmt.storage.ledger import Download

MISSING_HEADER = ["clip", "split", "state", "reason", "source", "attempts", "message", "date"]


class Status(Coverage):
    runs: dict[str, str]  # "finished" or "unfinished"


def status(workspace: Workspace) -> Status:
    runs = {run.name: "finished" if run.finished else "unfinished" for run in workspace.runs.all()}
    return Status(**dict(measure_coverage(workspace)), runs=runs)


def export_missing(workspace: Workspace, file: Path) -> int:
    """Write every clip that has no video, with why; give their number."""
    if file.exists() and not _is_earlier_export(file):
        raise VidmtError(f"{file} exists and is not a list of missing clips; name another file")
    with workspace.ledger(create=False) as ledger:
        rows = [_missing_row(split, each) for split, each in ledger.clips_without_video()]
    write_delimited(file, [MISSING_HEADER, *rows])
    return len(rows)


def _missing_row(split: str, video: Download) -> list[object]:
    date = datetime.fromtimestamp(video.updated, UTC).isoformat(timespec="seconds")
    tried = [video.attempts, redact(video.message or ""), date] if video.attempts else [None] * 3
    return [video.clip, split, video.state, video.reason, redact(video.source or ""), *tried]


def _is_earlier_export(file: Path) -> bool:
    """An empty file counts, such as `mktemp` makes. One with a user's added column does not."""
    if not file.is_file():
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        header = lines.readline(1000)
    return not header or re.split(r"[,\t]", header.strip()) == MISSING_HEADER
