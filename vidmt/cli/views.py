"""How each step's result reads in a terminal."""

from typing import Any

from vidmt.cli.output import table

Result = dict[str, Any]
GROUPS = ("all", "missing_video", "right_video", "withheld_video", "wrong_video")


def fetch(result: Result) -> None:
    line = "Clips: {fetched:,} fetched ({new:,} new), {missing:,} missing, {pending:,} pending."
    hint = " `vidmt status` says why." if result["missing"] or result["pending"] else ""
    print(line.format(**result) + hint)


def extract(result: Result) -> None:
    rows = ([name, *counts.values()] for name, counts in result.items())
    table(["feature", "store", "extracted", "up to date", "failed"], rows)


def imported(result: Result) -> None:
    table(["refused", "because"], result["refused"].items())
    print(
        "{imported:,} clips imported into {store}; {unchanged:,} were there already.".format(
            **result
        )
    )


def train(result: Result) -> None:
    print(
        "{run}: {step:,} steps in {seconds:.0f} s on {sentences[trained_on]:,} pairs "
        "({sentences[with_video]:,} with video; {sentences[too_long]:,} too long, "
        "{sentences[dropped_without_video]:,} dropped); greedy dev BLEU {best_bleu:.2f}.".format(
            **result
        )
    )


def evaluate(result: Result) -> None:
    coverage = dict(result["coverage"])
    clips = coverage.pop("clips")
    had = "".join(f", {count:,} with {name}" for name, count in coverage.items())
    print(f"{result['run']} on {result['split']} ({clips:,} clips{had}):")
    if result["all"] is None:
        print(f"No references, so nothing is scored. Translations: {result['translations']}")
        return
    rows = ([group.replace("_", " "), *result[group].values()] for group in GROUPS if result[group])
    table(["sentences", "BLEU", "BLEU (zh)", "chrF", "count"], rows)
    signatures(result)


def signatures(result: Result) -> None:
    for metric, signature in result["signatures"].items():
        print(f"{metric}: {signature}")


def score(result: Result) -> None:
    table(["BLEU", "BLEU (zh)", "chrF", "sentences"], [[*result.values()][:4]])
    signatures(result)


def _steps(result: Result) -> None:
    for step, view in {
        "fetch": fetch,
        "extract": extract,
        "train": train,
        "evaluate": evaluate,
    }.items():
        if step in result:
            view(result[step])
    if twin := result.get("twin", {}).get("all"):
        print(f"Its text-only twin scores {twin['bleu']:.2f} BLEU on all sentences.")


def run(result: Result) -> None:
    _steps(result)
    report(result["report"])


def report(result: Result) -> None:
    print(f"\n{result['verdict']}\nReport: {result['report']}")


def study(result: Result) -> None:
    from vidmt.pipeline.study.tables import tabulate

    header, *rows = tabulate(result["rows"])
    table(header, rows)
    for row in result["rows"]:
        if "video" in row:
            print(f"{row['system']}, mask {row['mask']}. {row['video']['verdict']}")
    print(f"\nTables: {', '.join(result['tables'])}\nReport: {result['report']}")


def sheet(result: Result) -> None:
    print("Wrote {items:,} sentences to {sheet}.".format(**result))


def tally(result: Result) -> None:
    print("{answered:,} of {items:,} items are answered.".format(**result))
    if result["kind"] == "ab":
        table(["preferred", "items"], [*result["wins"].items(), ("neither", result["ties"])])
        print(f"Sign test: p = {result['p']:.3f}")
    else:
        print("{edited:,} were edited ({share_edited:.1%}).".format(**result))
        distances = ([key.replace("_", " "), n] for key, n in result.items() if "_to_" in key)
        table(["mean edit distance", "characters"], distances)


def demo(result: Result) -> None:
    senses = result["senses"]
    _steps(result)
    print(f"\nThe right sense, on {senses['sentences']} unseen sentences that have a video:")
    shares = (
        [name.replace("_", " "), f"{each['nouns']:.0%}", f"{each['verbs']:.0%}"]
        for name, each in senses["accuracy"].items()
    )
    table(["", "nouns", "verbs"], shares)
    table(
        ["English", "reference", "with video", "text only"],
        (e.values() for e in senses["examples"]),
    )
    report(result["report"])


def deploy(pools: Result) -> None:
    table(["deployment", "work pool"], pools.items())
    for pool in sorted(set(pools.values())):
        print(f"Start a worker with: prefect worker start --pool {pool}")
