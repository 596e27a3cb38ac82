"""Commands that turn a workspace's flows into Prefect deployments."""

import os
from typing import Annotated

from typer import Option

from vidmt.cli import views
from vidmt.cli.options import HERE, Folder, Json, Overrides, open_workspace
from vidmt.cli.output import show
from vidmt.errors import VidmtError
from vidmt.redaction import redact


def serve(
    folder: Folder = HERE,
    overrides: Overrides = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="Of the UI, unless PREFECT_API_URL names a server.")
    ] = 4200,
) -> None:
    """Run the deployments and the scheduled refresh on this machine, until stopped."""
    from vidmt.flows.session import prefect_session

    workspace = open_workspace(folder, overrides)
    with prefect_session(workspace, ui_port=port) as server:
        from vidmt.flows import deployments

        cron = workspace.config.refresh.cron
        schedule = f"refreshing at '{cron}'" if cron else "with no refresh.cron"
        runner = deployments.served(workspace, overrides)
        address = redact(server.api.removesuffix("/api"))
        print(f"Serving {workspace.name} at {address}, {schedule}.", flush=True)
        if server.login:
            where = server.login_file or "PREFECT_API_AUTH_STRING"
            print(f"Log in with the user:password in {where}", flush=True)
        deployments.run_until_stopped(runner)


def deploy(folder: Folder = HERE, overrides: Overrides = None, as_json: Json = False) -> None:
    """Register the deployments with the work pools of the server at PREFECT_API_URL."""
    from vidmt.flows.secrets import secret_keys
    from vidmt.flows.session import prefect_session

    workspace = open_workspace(folder, overrides)
    if not os.environ.get("PREFECT_API_URL"):
        raise VidmtError("set PREFECT_API_URL to your Prefect server; `vidmt serve` needs none")
    if keys := secret_keys(overrides):
        raise VidmtError(
            f"--set {keys[0]} holds a password or a signed URL, which Prefect would store; "
            "put it in vidmt.toml, where the workers read it"
        )
    with prefect_session(workspace):
        from vidmt.flows import deployments

        show(deployments.deploy(workspace, overrides), as_json, views.deploy)
