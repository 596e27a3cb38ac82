"""How each step's result reads in a terminal."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING, Any

from vidmt.cli.output import table

if TYPE_CHECKING:
    from vidmt.pipeline.analysis.report.step import Report
    from vidmt.pipeline.analysis.review.sheets import Sheet
    from vidmt.pipeline.analysis.review.tally import Edits, Preferences
    from vidmt.pipeline.analysis.run_table import RunSummary
    from vidmt.pipeline.data.sources.fetch import FetchResult
    from vidmt.pipeline.demo.senses import DemoResult
    from vidmt.pipeline.experiment import RunResult
    from vidmt.pipeline.features.exporting import ExportResult
    from vidmt.pipeline.features.extract.step import ExtractResult
    from vidmt.pipeline.features.importing import ImportResult
    from vidmt.pipeline.study import StudyResult
    from vidmt.pipeline.translation.evaluate.files import FileScores
    from vidmt.pipeline.translation.evaluate.result import Evaluation
    from vidmt.pipeline.translation.evaluate.scores import Accuracy, Scores
    from vidmt.pipeline.translation.train.result import TrainResult


def fetch(result: FetchResult) -> None:
    hint = " `vidmt status` says why." if result.missing or result.pending else ""
    print(
        f"Clips: {result.fetched:,} fetched ({result.new:,} new), {result.missing:,} missing, "
        f"{result.pending:,} pending.{hint}"
    )


def extract(result: dict[str, ExtractResult]) -> None:
    rows = ([name, e.store, e.extracted, e.up_to_date, e.failed] for name, e in result.items())
    table(["feature", "store", "extracted", "up to date", "failed"], rows)


def imported(result: ImportResult) -> None:
    table(["refused", "because"], result.refused.items())
    print(
        f"{result.imported:,} clips imported into {result.store}; "
        f"{result.unchanged:,} were there already."
    )


def exported(result: ExportResult) -> None:
    shape = f", an array of shape {tuple(result.shape)}" if result.shape else ""
    missing = f" {result.missing:,} clips have none, and the length 0." if result.missing else ""
    print(f"{result.clips:,} clips of {result.store} exported to {result.out}{shape}.{missing}")


def train(result: TrainResult) -> None:
    if not result.history:
        print(f"{result.run} is ready; it needs no training.")
        return
    counts = result.sentences
    print(
        f"{result.run}: {result.step:,} steps in {result.seconds:.0f} s on {counts.trained_on:,} "
        f"pairs ({counts.with_video:,} with video; {counts.too_long:,} too long, "
        f"{counts.dropped_without_video:,} dropped); greedy dev BLEU {result.best_bleu:.2f}."
    )


def evaluate(result: Evaluation) -> None:
    coverage = dict(result.coverage)
    clips = coverage.pop("clips")
    had = "".join(f", {count:,} with {name}" for name, count in coverage.items())
    only = f", only {result.subset}" if result.subset else ""
    print(f"{result.run} on {result.split}{only} ({clips:,} clips{had}):")
    if result.all is None:
        print(f"No references, so nothing is scored. Translations: {result.translations}")
        return
    names = {"all": "the subset"} if result.subset else {}
    groups = result.groups()
    header, *rows = _scores([*groups.values()])
    labels = (names.get(group, group.replace("_", " ")) for group in groups)
    table(
        ["sentences", *header, "count"],
        (
            [label, *row, each.sentences]
            for label, row, each in zip(labels, rows, groups.values(), strict=True)
        ),
    )
    _signatures(result.signatures)
    if result.all.contrastive and result.all.contrastive.ties:
        print(f"{result.all.contrastive.ties:,} contrasts tie, and count as half right.")


def _scores(rows: Sequence[Scores]) -> list[list[Any]]:
    """A header and then the rows, with the metrics that they have."""
    from vidmt.pipeline.translation.evaluate.scores import METRIC_NAMES

    cells = [
        dict(each) | {"contrastive": each.contrastive and _accuracy(each.contrastive)}
        for each in rows
    ]
    shown = [name for name in METRIC_NAMES if any(row[name] is not None for row in cells)]
    return [[METRIC_NAMES[name] for name in shown], *([row[n] for n in shown] for row in cells)]


def _accuracy(accuracy: Accuracy) -> str:
    return f"{accuracy.value:.1f}% ({accuracy.low:.1f} to {accuracy.high:.1f})"


def _signatures(signatures: dict[str, str]) -> None:
    for metric, signature in signatures.items():
        print(f"{metric}: {signature}")


def score(result: FileScores) -> None:
    header, row = _scores([result])
    table([*header, "sentences"], [[*row, result.sentences]])
    _signatures(result.signatures)


def _steps(result: RunResult) -> None:
    if result.fetch:
        fetch(result.fetch)
    if result.extract:
        extract(result.extract)
    if result.train:
        train(result.train)
    if result.evaluate:
        evaluate(result.evaluate)
    if result.twin and result.twin.all:
        print(f"Its text-only twin scores {result.twin.all.bleu:.2f} BLEU on the same sentences.")


def run(result: RunResult) -> None:
    _steps(result)
    if result.report:
        report(result.report)


def report(result: Report) -> None:
    print(f"\n{result.verdict}\nReport: {result.report}")


def study(result: StudyResult) -> None:
    from vidmt.pipeline.analysis.study.tables import tabulate

    header, *rows = tabulate(result.rows)
    table(map(str, header), rows)
    for row in result.rows:
        if row.video:
            print(f"{row.system}, mask {row.mask}. {row.video.verdict}")
    print(f"\nTables: {', '.join(result.tables)}\nReport: {result.report}")


def runs(summaries: list[RunSummary]) -> None:
    if not summaries:
        print("There are no runs yet; `vidmt train` makes one.")
    twins = {each.twin: each.run[-8:] for each in summaries}
    rows = []
    for each in summaries:
        notes = [*each.names, *["default"] * each.default, *["unfinished"] * (not each.finished)]
        notes += [f"twin of {twins[each.run]}"] if each.run in twins else []
        settings = ", ".join(_setting(key, value) for key, value in each.settings.items())
        scores = [each.steps, each.dev_bleu, each.test_bleu]
        rows.append([each.run, ", ".join(notes), f"{each.date:%Y-%m-%d %H:%M}", *scores, settings])
    table(["run", "", "date", "steps", "dev BLEU", "test BLEU", "settings that differ"], rows)


def _setting(key: str, value: object) -> str:
    text = shorten(str(value), 40, placeholder="...") if key.endswith(".prompt") else value
    return f"{key.rpartition('.')[2]}={text}"


def sheet(result: Sheet) -> None:
    print(f"Wrote {result.items:,} sentences to {result.sheet}.")


def tally(result: Preferences | Edits) -> None:
    from vidmt.pipeline.analysis.bootstrap import p_text
    from vidmt.pipeline.analysis.review.tally import Preferences

    print(f"{result.answered:,} of {result.items:,} items are answered.")
    if isinstance(result, Preferences):
        table(["preferred", "items"], [*result.wins.items(), ("neither", result.ties)])
        print(f"Sign test: {p_text(result.p)}")
    else:
        print(f"{result.edited:,} were edited ({result.share_edited:.1%}).")
        distances = [
            ["translation to edit", result.translation_to_edit],
            ["translation to reference", result.translation_to_reference],
            ["edit to reference", result.edit_to_reference],
        ]
        table(["mean edit distance", "characters"], distances)


def demo(result: DemoResult) -> None:
    senses = result.senses
    _steps(result)
    print(f"\nThe right sense, on {senses.sentences} unseen sentences that have a video:")
    table(
        ["", "nouns", "verbs"],
        (
            [name.replace("_", " "), f"{each['nouns']:.0%}", f"{each['verbs']:.0%}"]
            for name, each in senses.accuracy.items()
        ),
    )
    if senses.contrastive:
        print("Contrastive accuracy on pairs that differ in one word (`--split pairs`):")
        table(
            ["", "accuracy (95% interval)", "sentences"],
            (
                [name.replace("_", " "), _accuracy(each), each.sentences]
                for name, each in senses.contrastive.items()
            ),
        )
    table(
        ["English", "reference", "with video", "text only"],
        (
            [each.source, each.reference, each.with_video, each.text_only]
            for each in senses.examples
        ),
    )
    if result.report:
        report(result.report)


def deploy(pools: dict[str, str]) -> None:
    table(["deployment", "work pool"], pools.items())
    for pool in sorted(set(pools.values())):
        print(f"Start a worker with: prefect worker start --pool {pool}")
