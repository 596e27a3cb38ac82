"""Which clips lack a video or a feature, and why. Both tables count the same clips."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from vidmt.pipeline.analysis.tables import Table, Value
from vidmt.pipeline.features.absence import NOT_EXTRACTED, why_no_features, why_no_video
from vidmt.pipeline.features.coverage import Coverage
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Recipe
from vidmt.storage.store import FeatureStore

VIDEO = "video"


@dataclass(frozen=True)
class Gaps:
    coverage: Coverage
    splits: dict[str, str]  # of each clip
    causes: dict[str, dict[str, str]]  # for the video and each feature, by clip

    def cause(self, clip: str, streams: list[str]) -> str:
        """Why a clip has none of these streams, or with no streams, no video."""
        return self.causes.get(next(iter(streams), VIDEO), {}).get(clip, NOT_EXTRACTED)

    def by_split(self) -> Table:
        states = ["fetched", "missing", "pending"] if VIDEO in self.causes else []
        lacking = {
            name: Counter(map(self.splits.get, clips))
            for name, clips in self.causes.items()
            if name != VIDEO
        }
        counts = {
            split: [each.clips, *(getattr(each, state) for state in states)]
            + [each.clips - absent[split] for absent in lacking.values()]
            for split, each in self.coverage.splits.items()
        }
        return _with_total(["split", "clips", *states, *lacking], counts)

    def by_cause(self) -> Table | None:
        columns = [Counter(clips.values()) for clips in self.causes.values()]
        counts = {
            cause.capitalize(): [column[cause] for column in columns]
            for cause, _ in sum(columns, Counter()).most_common()
        }
        return _with_total(["cause", *self.causes], counts) if counts else None


def find_gaps(
    workspace: Workspace,
    coverage: Coverage,
    recipes: Mapping[str, Recipe],
    stores: Mapping[str, FeatureStore],
) -> Gaps:
    """A workspace that only imports features, or only has text, lacks no videos."""
    with workspace.ledger(create=False) as ledger:
        causes = {
            name: why_no_features(ledger, recipe.name, stores[name], recipe.imported)
            for name, recipe in recipes.items()
        }
        if coverage.sources or coverage.reasons or not all(r.imported for r in recipes.values()):
            causes = {VIDEO: why_no_video(ledger)} | causes
        return Gaps(coverage, {key: clip.split for key, clip in ledger.clips().items()}, causes)


def _with_total(header: list[str], counts: dict[str, list[int]]) -> Table:
    rows: list[list[Value]] = [[name, *row] for name, row in counts.items()]
    if len(rows) > 1:
        rows.append(["Total", *map(sum, zip(*counts.values(), strict=True))])
    return [[name.capitalize() for name in header], *rows]
