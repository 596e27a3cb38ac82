"""Results in brief, attached to the flow run for Prefect's UI."""

from prefect.artifacts import create_markdown_artifact

from vidmt.pipeline.analysis.report.step import Report
from vidmt.pipeline.analysis.study.tables import Table, as_markdown, tabulate
from vidmt.pipeline.features.coverage import measure_coverage
from vidmt.pipeline.study import StudyResult
from vidmt.pipeline.translation.evaluate.result import Evaluation
from vidmt.pipeline.workspace import Workspace


def attach_coverage(workspace: Workspace) -> None:
    coverage = measure_coverage(workspace)
    reasons: Table = [(why, each.clips) for why, each in coverage.reasons.items()]
    reasons = [("no video", "clips"), *reasons]
    tables = f"{as_markdown(coverage.by_split())}\n{as_markdown(reasons)}"
    create_markdown_artifact(tables, key="coverage")


def attach_report(report: Report, evaluation: Evaluation) -> None:
    scores: Table = [
        (group.replace("_", " "), each.bleu, each.chrf, each.sentences)
        for group, each in evaluation.groups().items()
    ]
    scores = [("Sentences", "BLEU", "chrF", "Count"), *scores]
    where = as_markdown([["Run", "Full report"], [evaluation.run, report.report]])
    create_markdown_artifact(
        f"**{report.verdict}**\n\n{as_markdown(scores)}\n{where}", key="report"
    )


def attach_study(study: StudyResult) -> None:
    create_markdown_artifact(as_markdown(tabulate(study.rows)), key=f"study-{study.study}")
