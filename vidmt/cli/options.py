"""The options that commands share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from vidmt.pipeline.workspace import Workspace

HERE = None  # the current folder, or the nearest above it that is a workspace

Folder = Annotated[
    Path | None, Option("-C", metavar="DIR", help="The workspace; else this folder, or one above.")
]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting; repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Limit = Annotated[int | None, Option(min=1, help="Take the first N clips of each split.")]
Flow = Annotated[bool, Option("--flow", help="Run as a Prefect flow.")]
RunName = Annotated[
    str | None, Option("--run", help="A run's name, part of it, or its folder; else the latest.")
]
Split = Annotated[str | None, Option(help="train, dev, test or one of corpus.sets; else test.")]
Metrics = Annotated[
    list[str] | None, Option("--metric", help="comet, beside BLEU and chrF; it needs comet-score.")
]
CometModel = Annotated[
    str | None, Option(help="A name on the Hub or a .ckpt file; else Unbabel/wmt22-comet-da.")
]


def open_workspace(
    folder: Path | None, overrides: list[str] | None, need_config: bool = True
) -> Workspace:
    from vidmt.pipeline.workspace import Workspace
    from vidmt.progress import show_notices

    show_notices()
    return Workspace.open(folder or _enclosing_workspace(), overrides or [], need_config)


def _enclosing_workspace() -> Path:
    """Settings can name code to run, so another user's, as in /tmp, are not taken up by chance."""
    from vidmt.config_file import CONFIG_NAME
    from vidmt.pipeline.folders import LEDGER

    here = Path.cwd()
    if (here / CONFIG_NAME).exists() or LEDGER.find(here).exists():
        return here
    owners = (os.getuid(), here.stat().st_uid)
    files = (folder / CONFIG_NAME for folder in here.parents)
    return next(
        (f.parent for f in files if os.access(f, os.R_OK) and f.stat().st_uid in owners), here
    )
