"""The options that commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from vidmt.pipeline.workspace import Workspace

HERE = Path()

Folder = Annotated[Path, Option("-C", metavar="DIR", help="The workspace.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Limit = Annotated[int | None, Option(min=1, help="Take the first N clips of each split.")]
Flow = Annotated[bool, Option("--flow", help="Run as a Prefect flow.")]
RunName = Annotated[str | None, Option("--run", help="A run's name or folder; else the latest.")]
Split = Annotated[str | None, Option(help="train, dev or test; else test.")]


def open_workspace(
    folder: Path, overrides: list[str] | None, need_config: bool = True
) -> Workspace:
    from vidmt.pipeline.workspace import Workspace
    from vidmt.progress import show_notices

    show_notices()
    return Workspace.open(folder, overrides or [], need_config)
