"""Commands that look after a workspace."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vidmt.cli import upkeep_views as views
from vidmt.cli.options import HERE, Folder, Json, Overrides, open_workspace
from vidmt.cli.output import show
from vidmt.errors import VidmtError


def status(
    folder: Folder = HERE,
    overrides: Overrides = None,
    missing: Annotated[
        Path | None, Option(help="Write the clips without video to this CSV or TSV.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show coverage by split, source, feature and reason."""
    from vidmt.pipeline.upkeep.status import export_missing, status

    workspace = open_workspace(folder, overrides)
    if missing:
        export_missing(workspace, missing)
    show(status(workspace), as_json, views.status)


def verify(
    folder: Folder = HERE,
    overrides: Overrides = None,
    repair: Annotated[bool, Option("--repair", help="Queue the damaged clips again.")] = False,
    as_json: Json = False,
) -> None:
    """Read everything back, and find lost or damaged data."""
    from vidmt.pipeline.upkeep.verify import verify

    result = verify(open_workspace(folder, overrides), repair)
    show(result, as_json, views.verify)
    if result.problems and not repair:
        raise VidmtError(
            "data is lost or damaged; put it back, or queue those clips with "
            "`vidmt verify --repair` and make them again with `vidmt run` or `vidmt import`"
        )


def doctor(folder: Folder = HERE, overrides: Overrides = None, as_json: Json = False) -> None:
    """Check now what would otherwise fail hours into a run."""
    from vidmt.pipeline.upkeep.doctor import examine

    findings = list(examine(open_workspace(folder, overrides, need_config=False)))
    show(findings, as_json, views.doctor)
    if failed := [each.check for each in findings if not each.ok]:
        raise VidmtError(f"not ready: {', '.join(failed)}")


def gc(
    stores: Annotated[
        list[str] | None, Argument(metavar="[STORE]...", help="Stores to remove.")
    ] = None,
    folder: Folder = HERE,
    overrides: Overrides = None,
    yes: Annotated[bool, Option("--yes", help="Compact and remove; else only list.")] = False,
    force: Annotated[
        bool, Option("--force", help="Remove a store that the settings or a run use.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List the stores that nothing uses; on request, compact stores and remove the named ones."""
    from vidmt.pipeline.upkeep.gc import collect_garbage

    result = collect_garbage(open_workspace(folder, overrides), yes, stores or [], force)
    show(result, as_json, views.gc)
