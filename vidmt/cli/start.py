"""Commands for a first look and a new workspace."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from vidmt.cli import views
from vidmt.cli.flows import run_flow
from vidmt.cli.options import Folder, Json, Overrides, open_workspace
from vidmt.cli.output import show

Target = Annotated[Path | None, Argument(metavar="[DIR]", show_default=False)]


def demo(
    target: Target = None,
    folder: Folder = None,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Run the whole job on drawn clips, with small pretrained models."""
    from vidmt.pipeline.api import Pipeline
    from vidmt.pipeline.demo.corpus import create_demo
    from vidmt.pipeline.demo.senses import with_senses

    folder, overrides = target or folder or Path("demo"), [*(overrides or []), "study.twin=true"]
    create_demo(folder)
    result = run_flow("run:run_flow", folder, overrides)
    if result.twin is None:
        show(result, as_json, views.run)
    else:
        show(with_senses(Pipeline(open_workspace(folder, overrides)), result), as_json, views.demo)


def init(target: Target = None, folder: Folder = None) -> None:
    """Write a vidmt.toml for VATEX with the default models."""
    from vidmt.pipeline.upkeep.init import create_workspace

    file = create_workspace(target or folder or Path())
    print(f"Wrote {file}. Next, in that folder: `vidmt doctor`, then `vidmt run`.")
