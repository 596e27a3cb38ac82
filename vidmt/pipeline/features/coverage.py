"""Which clips have video and features. It comes from the ledger alone, so it is quick."""

from collections import Counter, defaultdict

from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, LOOSE, SPLITS
from vidmt.redaction import redact
from vidmt.results import Result
from vidmt.storage.ledger import COLUMN_OF, Ledger, State


class SplitCounts(Result):
    clips: int = 0
    fetched: int = 0
    missing: int = 0
    pending: int = 0


class ReasonCount(Result):
    clips: int
    example: str | None


class StoreCounts(Result):
    store: str
    clips: dict[str, int]  # by split
    failed: dict[str, int]  # by reason


class Coverage(Result):
    splits: dict[str, SplitCounts]
    sources: dict[str, int]
    reasons: dict[str, ReasonCount]  # why clips have no video, commonest first
    features: dict[str, StoreCounts]

    def by_split(self) -> list[list[str | int]]:
        """A table, with its header."""
        header: list[str | int] = ["split", *SplitCounts.model_fields, *self.features]
        return [header] + [
            [
                split,
                *dict(counts).values(),
                *(f.clips.get(split, 0) for f in self.features.values()),
            ]
            for split, counts in self.splits.items()
        ]


def measure_coverage(workspace: Workspace) -> Coverage:
    splits: dict[str, Counter[str]] = defaultdict(Counter)
    sources: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    examples: dict[str, str | None] = {}
    with workspace.ledger(create=False) as ledger:
        for split, state, source, reason, count, message in ledger.download_groups():
            splits[split].update({"clips": count, COLUMN_OF[state]: count})
            if state == State.DONE:
                sources[source] += count
            elif reason:
                reasons[reason] += count
                examples.setdefault(reason, message and redact(message))  # 0.2 kept whole URLs
        features = {name: _counts(ledger, store) for name, store in _stores(workspace).items()}
    order = (*SPLITS, *sorted(splits.keys() - {*SPLITS, LOOSE}), LOOSE)
    return Coverage(
        splits={name: SplitCounts(**splits[name]) for name in order if name in splits},
        sources=dict(sources.most_common()),
        reasons={
            why: ReasonCount(clips=n, example=examples[why]) for why, n in reasons.most_common()
        },
        features=features,
    )


def _stores(workspace: Workspace) -> dict[str, str]:
    stores, wanted = (
        {n: workspace.store_meant(n) for n in FEATURES},
        wanted_features(workspace.config),
    )
    return {n: s for n, s in stores.items() if n in wanted or s in workspace.store_names(n)}


def _counts(ledger: Ledger, store: str) -> StoreCounts:
    done: Counter[str] = Counter()
    failed: Counter[str] = Counter()
    for split, state, reason, count in ledger.extraction_groups(store):
        if state == State.DONE:
            done[split or "other"] += count
        elif reason:
            failed[reason] += count
    return StoreCounts(store=store, clips=done, failed=failed)
