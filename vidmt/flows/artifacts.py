"""Results in brief, attached to the flow run for Prefect's UI."""

from prefect.artifacts import create_markdown_artifact

from vidmt.pipeline.analysis.report.step import Report
from vidmt.pipeline.analysis.study.tables import Table, as_markdown, tabulate
from vidmt.pipeline.study import StudyResult
from vidmt.pipeline.translation.evaluate.result import Evaluation
from vidmt.pipeline.upkeep.status import status
from vidmt.pipeline.workspace import Workspace


def attach_coverage(workspace: Workspace) -> None:
    found = status(workspace)
    features = found["features"]
    splits = [["Split", "Clips", "Fetched", "Missing", "Pending", *features]] + [
        [split, *counts.values(), *(each["clips"].get(split, 0) for each in features.values())]
        for split, counts in found["splits"].items()
    ]
    reasons = [["No video", "Clips"]] + [
        [why, each["clips"]] for why, each in found["reasons"].items()
    ]
    create_markdown_artifact(f"{as_markdown(splits)}\n{as_markdown(reasons)}", key="coverage")


def attach_report(report: Report, evaluation: Evaluation) -> None:
    scores: Table = [
        ["Sentences", "BLEU", "chrF", "Count"],
        *(
            [group.replace("_", " "), each.bleu, each.chrf, each.sentences]
            for group, each in evaluation.groups().items()
        ),
    ]
    where = as_markdown([["Run", "Full report"], [evaluation.run, report.report]])
    create_markdown_artifact(
        f"**{report.verdict}**\n\n{as_markdown(scores)}\n{where}", key="report"
    )


def attach_study(study: StudyResult) -> None:
    create_markdown_artifact(as_markdown(tabulate(study.rows)), key=f"study-{study.study}")
