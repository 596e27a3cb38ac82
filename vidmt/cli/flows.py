"""Starting a Prefect flow from a command."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vidmt.cli.options import open_workspace


def run_flow(flow: str, folder: Path | None, overrides: list[str] | None, **parameters: Any) -> Any:
    """`flow` is "module:function" in `vidmt.flows`, imported once Prefect is set up."""
    from vidmt.flows.secrets import hide
    from vidmt.flows.session import prefect_session

    workspace = open_workspace(folder, overrides, need_config=flow != "run:step_flow")
    with prefect_session(workspace):
        function = resolve_name(f"vidmt.flows.{flow}")
        return function(workspace=str(workspace.root), overrides=hide(overrides), **parameters)
