"""Coverage and reasons, from the ledger alone, so that the answer is quick at any size."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vidmt.pipeline.delimited import write_delimited
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, LOOSE, SPLITS
from vidmt.storage.ledger import Ledger, State

CLIPS = "clips LEFT JOIN downloads ON clip = id"
COLUMN_OF = {
    State.DONE: "fetched",
    State.MISSING: "missing",
    State.PENDING: "pending",
    None: "pending",
}


def status(workspace: Workspace) -> dict[str, Any]:
    splits: dict[str, Counter[str]] = defaultdict(
        lambda: Counter(clips=0, fetched=0, missing=0, pending=0)
    )
    sources: Counter[str] = Counter()
    reasons: dict[str, dict[str, Any]] = {}
    with workspace.ledger(create=False) as ledger:
        sql = (
            "SELECT split, state, source, reason, count(*), min(message) "
            f"FROM {CLIPS} GROUP BY 1, 2, 3, 4"
        )
        for split, state, source, reason, count, message in ledger.query(sql):
            splits[split].update({"clips": count, COLUMN_OF[state]: count})
            if state == State.DONE:
                sources[source] += count
            elif reason:
                reasons.setdefault(reason, {"clips": 0, "example": message})["clips"] += count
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
    rows = ledger.query(
        "SELECT split, state, reason, count(*) FROM extractions LEFT JOIN clips ON id = clip "
        "WHERE store = ? GROUP BY 1, 2, 3",
        store,
    )
    done: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for split, state, reason, count in rows:
        if state == State.DONE:
            done[split or "other"] += count
        elif reason:
            failed[reason] += count
    return {"store": store, "clips": dict(done), "failed": dict(failed)}


def download_counts(ledger: Ledger) -> dict[str, int]:
    counts = dict.fromkeys(COLUMN_OF.values(), 0)
    for state, count in ledger.query(f"SELECT state, count(*) FROM {CLIPS} GROUP BY 1"):
        counts[COLUMN_OF[state]] += count
    return counts


def why_nothing_was_fetched(ledger: Ledger) -> str:
    sql = (
        f"SELECT count(*), reason, min(message) FROM {CLIPS} "
        "WHERE reason NOT NULL GROUP BY 2 ORDER BY 1 DESC"
    )
    return "".join(
        f"\n  {count:,} {reason}: {message}" for count, reason, message in ledger.query(sql)
    )


def export_missing(workspace: Workspace, file: Path) -> int:
    """Write every clip that has no video, with why; give their number."""
    sql = (
        "SELECT id, split, coalesce(state, 'pending'), reason, source, attempts, message, updated "
        f"FROM {CLIPS} WHERE state IS NOT 'done'"
    )
    with workspace.ledger(create=False) as ledger:
        rows = [
            [*cells, updated and datetime.fromtimestamp(updated, UTC).isoformat(timespec="seconds")]
            for *cells, updated in ledger.query(sql)
        ]
    header = ["clip", "split", "state", "reason", "source", "attempts", "message", "date"]
    write_delimited(file, [header, *rows])
    return len(rows)
