"""Starting a Prefect flow from a command."""

from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from vidmt.cli.options import open_workspace


def run_flow(flow: str, folder: Path | None, overrides: list[str] | None, **parameters: Any) -> Any:
    """`flow` is "module:function" in `vidmt.flows`, which is slow to import."""
    from vidmt.flows.secrets import hide
    from vidmt.flows.session import prefect_session

    workspace = open_workspace(folder, overrides, need_config=flow != "run:step_flow")
    root = str(workspace.root)

    def prepare() -> None:
        from vidmt.flows.tasks import read_ahead

        resolve_name(f"vidmt.flows.{flow}")
        if flow != "run:step_flow":  # a single step may need neither the corpus nor the stores
            read_ahead(root, hide(overrides), parameters.get("limit"))

    # torch comes last, since a run with nothing to do does not need it.
    with prefect_session(workspace, meanwhile=[prepare, partial(import_module, "torch")]):
        function = resolve_name(f"vidmt.flows.{flow}")
        return function(workspace=root, overrides=hide(overrides), **parameters)
