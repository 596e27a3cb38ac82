"""Commands that ask whether the video helped."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from vidmt.cli import views
from vidmt.cli.flows import run_flow
from vidmt.cli.options import (
    HERE,
    Flow,
    Folder,
    Json,
    Limit,
    Overrides,
    RunName,
    Split,
    open_workspace,
)
from vidmt.cli.output import show
from vidmt.cli.steps import run_step


def study(
    name: Annotated[
        str,
        Argument(help="gu-table1, gu-table2, yang-table3, yang-figure2, or the settings' grid."),
    ] = "grid",
    folder: Folder = HERE,
    overrides: Overrides = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """Train models x features x masks x seeds, and test each against its text-only twin."""
    show(
        run_flow("study:study_flow", folder, overrides, limit=limit, name=name),
        as_json,
        views.study,
    )


def report(
    folder: Folder = HERE,
    overrides: Overrides = None,
    run: RunName = None,
    split: Split = None,
    limit: Limit = None,
    flow: Flow = False,
    as_json: Json = False,
) -> None:
    """Write a page with the verdict, coverage, scores and what the model attended to."""
    show(
        run_step("report", folder, overrides, limit, flow, run=run, split=split),
        as_json,
        views.report,
    )


def review(
    action: Annotated[
        Literal["write", "tally"], Argument(help="Write a sheet, or tally a filled one.")
    ],
    sheet: Annotated[Path, Argument(help="A CSV or TSV file.")],
    folder: Folder = HERE,
    overrides: Overrides = None,
    kind: Annotated[str, Option(help="ab, post-edit or translate.")] = "ab",
    count: Annotated[int, Option(min=1, help="Sentences on the sheet.")] = 50,
    runs: Annotated[
        list[str] | None, Option("--run", help="Else the latest, and its twin.")
    ] = None,
    seed: Annotated[int, Option(help="Chooses and shuffles the sentences.")] = 0,
    as_json: Json = False,
) -> None:
    """Human evaluation: blind A/B or post-editing sheets."""
    from vidmt.pipeline.analysis.review.sheets import write_sheet
    from vidmt.pipeline.analysis.review.tally import tally
    from vidmt.pipeline.data.inputs import Inputs

    workspace = open_workspace(folder, overrides)
    if action == "tally":
        show(tally(workspace, sheet), as_json, views.tally)
    else:
        show(
            write_sheet(Inputs(workspace), sheet, kind, count, runs or [], seed),
            as_json,
            views.sheet,
        )
