"""Coverage and reasons, from the ledger alone, so that the answer is quick at any size."""

import re
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.pipeline.data.delimited import write_delimited
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, LOOSE, SPLITS
from vidmt.redaction import redact
from vidmt.storage.ledger import COLUMN_OF, Download, Ledger, State

MISSING_HEADER = ["clip", "split", "state", "reason", "source", "attempts", "message", "date"]


def status(workspace: Workspace) -> dict[str, Any]:
    splits: dict[str, Counter[str]] = defaultdict(
        lambda: Counter(clips=0, fetched=0, missing=0, pending=0)
    )
    sources: Counter[str] = Counter()
    reasons: dict[str, dict[str, Any]] = {}
    with workspace.ledger(create=False) as ledger:
        for split, state, source, reason, count, message in ledger.download_groups():
            splits[split].update({"clips": count, COLUMN_OF[state]: count})
            if state == State.DONE:
                sources[source] += count
            elif reason:
                example = message and redact(message)  # 0.2 kept whole URLs
                reasons.setdefault(reason, {"clips": 0, "example": example})["clips"] += count
        features = {name: _coverage(ledger, store) for name, store in _stores(workspace).items()}
    return {
        "splits": {split: dict(splits[split]) for split in (*SPLITS, LOOSE) if split in splits},
        "sources": dict(sources.most_common()),
        "reasons": dict(sorted(reasons.items(), key=lambda item: -item[1]["clips"])),
        "features": features,
        "runs": {
            run.name: "finished" if run.finished else "unfinished" for run in workspace.runs.all()
        },
    }


def _stores(workspace: Workspace) -> dict[str, str]:
    stores = {name: workspace.store_meant(name) for name in FEATURES}
    return {
        name: store
        for name, store in stores.items()
        if name in workspace.features or store in workspace.store_names(name)
    }


def _coverage(ledger: Ledger, store: str) -> dict[str, Any]:
    done: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for split, state, reason, count in ledger.extraction_groups(store):
        if state == State.DONE:
            done[split or "other"] += count
        elif reason:
            failed[reason] += count
    return {"store": store, "clips": dict(done), "failed": dict(failed)}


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
