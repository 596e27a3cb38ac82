"""How the results of the upkeep commands read in a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vidmt.cli.output import table

if TYPE_CHECKING:
    from vidmt.pipeline.upkeep.doctor import Finding
    from vidmt.pipeline.upkeep.gc import Collection
    from vidmt.pipeline.upkeep.verify import Verification

Result = dict[str, Any]


def status(result: Result) -> None:
    features = result["features"]
    if not result["splits"]:
        print("No clips are on record yet; `vidmt fetch` enters them.")
    table(
        ["split", "clips", "fetched", "missing", "pending", *features],
        (
            [split, *counts.values(), *(each["clips"].get(split, 0) for each in features.values())]
            for split, counts in result["splits"].items()
        ),
    )
    table(["source", "clips"], result["sources"].items())
    table(
        ["no video", "clips", "example"],
        ([why, *e.values()] for why, e in result["reasons"].items()),
    )
    table(
        ["feature", "store", "clips", "failed"],
        (
            [
                name,
                e["store"],
                sum(e["clips"].values()),
                ", ".join(f"{n} {why}" for why, n in e["failed"].items()),
            ]
            for name, e in features.items()
        ),
    )
    table(["run", "state"], result["runs"].items())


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
