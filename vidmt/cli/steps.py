"""Commands that run the pipeline or one of its steps."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vidmt.cli import views
from vidmt.cli.flows import run_flow
from vidmt.cli.options import (
    HERE,
    CometModel,
    Flow,
    Folder,
    Json,
    Limit,
    Metrics,
    Overrides,
    RunName,
    Split,
    open_workspace,
)
from vidmt.cli.output import show
from vidmt.errors import VidmtError
from vidmt.records import FEATURES


def run_step(
    step: str,
    folder: Path | None,
    overrides: list[str] | None,
    limit: int | None,
    flow: bool,
    **options: Any,
) -> Any:
    from vidmt.pipeline.api import Pipeline

    workspace = open_workspace(folder, overrides, need_config=not options.get("paths"))
    if flow or (step == "extract" and workspace.config.extraction.cluster):
        return run_flow("run:step_flow", folder, overrides, step=step, limit=limit, options=options)
    return getattr(Pipeline(workspace, limit=limit), step)(**options)


def run(
    folder: Folder = HERE, overrides: Overrides = None, limit: Limit = None, as_json: Json = False
) -> None:
    """Fetch, extract, train, evaluate and report, skipping what is up to date."""
    show(run_flow("run:run_flow", folder, overrides, limit=limit), as_json, views.run)


def fetch(
    folder: Folder = HERE,
    overrides: Overrides = None,
    limit: Limit = None,
    retry: Annotated[
        bool, Option("--retry", help="Try all missing clips now, due or not.")
    ] = False,
    flow: Flow = False,
    as_json: Json = False,
) -> None:
    """Get each clip from the first source that has it."""
    show(run_step("fetch", folder, overrides, limit, flow, retry=retry), as_json, views.fetch)


def extract(
    paths: Annotated[
        list[Path] | None, Argument(help="Videos or folders; else the corpus's clips.")
    ] = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    features: Annotated[str | None, Option(help="Some of appearance,motion,objects.")] = None,
    limit: Limit = None,
    flow: Flow = False,
    as_json: Json = False,
) -> None:
    """Store the features of the corpus's clips, or of any video files."""
    names = [name.strip() for name in features.split(",")] if features else None
    if paths and not names:
        in_file = open_workspace(folder, None, need_config=False).config.features.model_fields_set
        names = None if in_file else list(FEATURES)
    files = [str(path.absolute()) for path in paths or []]
    result = run_step("extract", folder, overrides, limit, flow, features=names, paths=files)
    show(result, as_json, views.extract)


def import_(
    feature: Annotated[str, Argument(help="appearance, motion or objects.")],
    path: Annotated[Path, Argument(help="A folder or zip of <clip>.npy or .npz files.")],
    folder: Folder = HERE,
    overrides: Overrides = None,
    as_json: Json = False,
) -> None:
    """Take in features that were computed elsewhere."""
    from vidmt.pipeline.features.importing import import_features

    result = import_features(open_workspace(folder, overrides, need_config=False), feature, path)
    show(result, as_json, views.imported)
    if result.refused:
        raise VidmtError(f"{len(result.refused):,} files of {path} were refused")


def export(
    feature: Annotated[str, Argument(help="appearance, motion or objects, or a store's name.")],
    out: Annotated[Path, Argument(help="A folder; with --split, also a .npy or .npz file.")],
    folder: Folder = HERE,
    overrides: Overrides = None,
    split: Annotated[
        str | None, Option(help="Write one array, with a row for each sentence of this split.")
    ] = None,
    npz: Annotated[
        bool, Option("--npz", help="Write .npz files, which also hold times, boxes and labels.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write stored features as NumPy files, one for each clip."""
    from vidmt.pipeline.data.inputs import Inputs
    from vidmt.pipeline.features.exporting import export_features

    inputs = Inputs(open_workspace(folder, overrides, need_config=False))
    show(export_features(inputs, feature, out, split, npz), as_json, views.exported)


def train(
    folder: Folder = HERE,
    overrides: Overrides = None,
    name: Annotated[str | None, Option(help="A name by which --run then finds the run.")] = None,
    limit: Limit = None,
    flow: Flow = False,
    as_json: Json = False,
) -> None:
    """Train a translator, or resume its training."""
    show(run_step("train", folder, overrides, limit, flow, name=name), as_json, views.train)


def evaluate(
    folder: Folder = HERE,
    overrides: Overrides = None,
    run: RunName = None,
    split: Split = None,
    metrics: Metrics = None,
    comet_model: CometModel = None,
    limit: Limit = None,
    flow: Flow = False,
    as_json: Json = False,
) -> None:
    """Score a run with the right videos, with none, and with the wrong ones."""
    options = {"run": run, "split": split, "metrics": metrics or [], "comet_model": comet_model}
    result = run_step("evaluate", folder, overrides, limit, flow, **options)
    show(result, as_json, views.evaluate)
