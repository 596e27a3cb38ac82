"""A workspace's flows as Prefect deployments: served from here, or handed to work pools."""

import asyncio
from contextlib import suppress
from typing import Any

import prefect
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments.runner import EntrypointType, RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound, TerminationSignal
from prefect.runner import Runner
from prefect.schedules import Cron, Schedule
from prefect.workers.process import ProcessWorker

from vidmt.errors import VidmtError
from vidmt.flows import NO_TELEMETRY
from vidmt.flows.run import REFRESHED, event_resource, refresh_flow, run_flow
from vidmt.flows.secrets import hide
from vidmt.flows.stages import extract_flow, fetch_flow, train_flow
from vidmt.flows.study import study_flow
from vidmt.interrupts import handled_by
from vidmt.pipeline.workspace import Workspace


def served(workspace: Workspace, overrides: list[str] | None) -> Runner:
    deployments = [_deployment(workspace, overrides, flow, [], None) for flow in _pools(workspace)]
    _refuse_taken_name(workspace)
    runner = Runner(workspace.name, limit=len(deployments))
    for each in deployments:
        runner.add_deployment(each)
    return runner


def run_until_stopped(runner: Runner) -> None:
    """Ctrl-C takes Prefect's path for SIGTERM, which gives running flows time to save."""
    with suppress(TerminationSignal), handled_by(runner.handle_sigterm):
        asyncio.run(runner.start())


def deploy(workspace: Workspace, overrides: list[str] | None) -> dict[str, str]:
    """Gives each deployment's pool. A pool that does not exist is made, of the type `process`."""
    pools = _pools(workspace)
    stages = {"fetch": fetch_flow, "extract": extract_flow, "train": train_flow}
    elsewhere = [name for name, flow in stages.items() if pools[flow] != pools[run_flow]]
    deployments = [_deployment(workspace, overrides, f, elsewhere, pools[f]) for f in pools]
    _refuse_taken_name(workspace)
    template = ProcessWorker.get_default_base_job_template()
    with prefect.get_client(sync_client=True) as client:
        for pool in set(pools.values()):
            with suppress(ObjectAlreadyExists):
                client.create_work_pool(
                    WorkPoolCreate(name=pool, type="process", base_job_template=template)
                )
    for each in deployments:
        each.apply()
    return {each.full_name: each.work_pool_name or "" for each in deployments}


def _pools(workspace: Workspace) -> dict[Any, str]:
    settings = workspace.config.deployment
    return {
        run_flow: settings.pool,
        refresh_flow: settings.pool,
        fetch_flow: settings.fetch_pool or settings.pool,
        extract_flow: settings.extract_pool or settings.pool,
        train_flow: settings.train_pool or settings.pool,
        study_flow: settings.train_pool or settings.pool,
    }


def _deployment(
    workspace: Workspace,
    overrides: list[str] | None,
    flow: Any,
    elsewhere: list[str],
    pool: str | None,
) -> RunnerDeployment:
    parameters: dict[str, Any] = {"workspace": str(workspace.root), "overrides": hide(overrides)}
    if flow in (run_flow, refresh_flow):
        parameters["elsewhere"] = elsewhere
    return RunnerDeployment.from_flow(
        flow,
        workspace.name,
        parameters=parameters,
        schedules=_schedules(workspace) if flow is refresh_flow else [],
        triggers=[_trigger(workspace)] if flow is train_flow else [],
        concurrency_limit=1,  # a second run waits its turn
        work_pool_name=pool,
        job_variables={"env": NO_TELEMETRY} if pool else None,
        entrypoint_type=EntrypointType.MODULE_PATH,  # workers have vidmt installed
    )


def _schedules(workspace: Workspace) -> list[Schedule]:
    refresh = workspace.config.refresh
    if refresh.cron is None:
        return []
    try:
        return [Cron(refresh.cron, timezone=refresh.timezone)]
    except ValueError as error:
        raise VidmtError(f"refresh.cron = '{refresh.cron}': {error}") from None


def _trigger(workspace: Workspace) -> DeploymentEventTrigger:
    return DeploymentEventTrigger(
        name=f"Train {workspace.name} when its features have changed",
        expect={REFRESHED},
        match=event_resource(workspace, retrain=True),
        parameters={"only_if_changed": True},
    )


def _refuse_taken_name(workspace: Workspace) -> None:
    with prefect.get_client(sync_client=True) as client, suppress(ObjectNotFound):
        present = client.read_deployment_by_name(f"{run_flow.name}/{workspace.name}")
        if (other := present.parameters["workspace"]) != str(workspace.root):
            raise VidmtError(
                f"the deployments named '{workspace.name}' belong to {other}; "
                "set deployment.name, or delete those"
            )
