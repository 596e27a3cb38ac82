"""Commands for a first look and a new workspace."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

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


def init(
    new: Target = None,
    folder: Folder = None,
    corpus: Annotated[
        str,
        Option(
            help="vatex, multi30k, visa, eva, topicvd, trifine or bigvideo; or your own training "
            "file, or folder of films."
        ),
    ] = "vatex",
    data: Annotated[
        Path | None, Option(metavar="DIR", help="The folder with that corpus's files or videos.")
    ] = None,
    source: Annotated[str | None, Option(help="The source language, such as en.")] = None,
    target: Annotated[str | None, Option(help="The target language.")] = None,
) -> None:
    """Write a vidmt.toml for a corpus, with models that suit it."""
    from vidmt.pipeline.upkeep.init import create_workspace

    file, absent = create_workspace(new or folder or Path(), corpus, data, source, target)
    print(f"Wrote {file}. Next, in that folder: `vidmt doctor`, then `vidmt run`.")
    if absent:
        print(f"First put these files in place, or correct their paths in it: {', '.join(absent)}")
