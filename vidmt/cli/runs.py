"""The command that lists and removes runs."""

from typing import Annotated, Literal

from typer import Argument

from vidmt.cli import views
from vidmt.cli.options import HERE, Folder, Json, Overrides, open_workspace
from vidmt.cli.output import show
from vidmt.errors import VidmtError


def runs(
    action: Annotated[
        Literal["list", "rm"], Argument(help="List the runs, or remove some.")
    ] = "list",
    names: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="Whole names, or their hashes.")
    ] = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """List the runs with their scores and the settings that differ, or remove some."""
    from vidmt.pipeline.api import Pipeline

    pipeline = Pipeline(open_workspace(folder, overrides))
    if action == "list":
        show(pipeline.runs(), as_json, views.runs)
    elif not names:
        raise VidmtError("name the runs to remove: `vidmt runs rm RUN...`")
    else:
        show(
            pipeline.remove_runs(*names), as_json, lambda gone: print(f"Removed {', '.join(gone)}.")
        )
