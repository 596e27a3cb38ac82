"""How the results of the upkeep commands read in a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vidmt.cli.output import table

if TYPE_CHECKING:
    from vidmt.pipeline.upkeep.doctor import Finding
    from vidmt.pipeline.upkeep.gc import Collection
    from vidmt.pipeline.upkeep.status import Status
    from vidmt.pipeline.upkeep.verify import Verification


def status(result: Status) -> None:
    if not result.splits:
        print("No clips are on record yet; `vidmt fetch` enters them.")
    header, *rows = result.by_split()
    table(map(str, header), rows)
    table(["source", "clips"], result.sources.items())
    reasons = ([why, each.clips, each.example] for why, each in result.reasons.items())
    table(["no video", "clips", "example"], reasons)
    stores = []
    for name, each in result.features.items():
        failed = ", ".join(f"{count} {why}" for why, count in each.failed.items())
        stores.append([name, each.store, sum(each.clips.values()), failed])
    table(["feature", "store", "clips", "failed"], stores)
    table(["run", "state"], result.runs.items())


def verify(result: Verification) -> None:
    problems = result.problems
    table(["where", "clip", "problem"], ([e.where, e.clip, e.message] for e in problems[:20]))
    print(f"{result.checked:,} stored clips read back; {len(problems):,} problems.")
    if problems and result.repaired:
        print(
            "They are queued: `vidmt run` (or `vidmt import`) makes them again. "
            "Data that comes back before then counts again."
        )


def doctor(findings: list[Finding]) -> None:
    table(
        ["check", "", "detail"], ([e.check, "ok" if e.ok else "FAIL", e.detail] for e in findings)
    )


def gc(result: Collection) -> None:
    named, parts = result.named_stores, result.compactable_parts
    unused = {name: size for name, size in result.unused_stores.items() if name not in named}
    table(["unused store", "MB"], ([name, size / 1e6] for name, size in unused.items()))
    table(["store", "parts compacted" if result.removed else "parts to compact"], parts.items())
    table(["store", "not compacted, because"], result.skipped.items())
    if named:
        print(f"{'Removed' if result.removed else 'To remove:'} {', '.join(named)}.")
    if (named or parts) and not result.removed:
        print("Nothing was changed; add --yes to do it.")
    if unused:
        print("Unused stores are kept; `vidmt gc --yes STORE` removes one.")
    elif not (named or parts or result.skipped):
        print("Nothing to reclaim.")
