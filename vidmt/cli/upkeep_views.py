"""How the results of the upkeep commands read in a terminal."""

from typing import Any

from vidmt.cli.output import table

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


def verify(result: Result) -> None:
    problems = result["problems"]
    table(["where", "clip", "problem"], (each.values() for each in problems[:20]))
    print(f"{result['checked']:,} stored clips read back; {len(problems):,} problems.")
    if problems and result["repaired"]:
        print("They are queued: `vidmt run` (or `vidmt import`) makes them again.")


def doctor(findings: list[Result]) -> None:
    table(
        ["check", "", "detail"],
        ([e["check"], "ok" if e["ok"] else "FAIL", e["detail"]] for e in findings),
    )


def gc(result: Result) -> None:
    unused, parts = result["unused_stores"], result["compactable_parts"]
    table(["unused store", "MB"], ([name, size / 1e6] for name, size in unused.items()))
    table(["store", "parts to compact"], parts.items())
    if not unused and not parts:
        print("Nothing to reclaim.")
    else:
        print("Done." if result["removed"] else "Nothing was changed; `vidmt gc --yes` does it.")
