"""The whole job as a flow, and any one step as a flow of its own."""

from functools import partial
from typing import Any, Literal

from prefect import flow

from vidmt.flows.artifacts import attach_coverage, attach_report
from vidmt.flows.tasks import as_task
from vidmt.pipeline.steps import Steps


@flow(name="vidmt-run")
def run_flow(
    workspace: str, overrides: list[str] | None = None, limit: int | None = None
) -> dict[str, Any]:
    """Fetch and extract; finished extraction sets off training and evaluation."""
    steps, results = Steps.open(workspace, overrides, limit), dict[str, Any]()
    if steps.needs_videos:
        results["fetch"] = as_task("fetch", steps.fetch)
        results["extract"] = as_task("extract", steps.extract)
    attach_coverage(steps.workspace)
    return results | train_and_evaluate(steps)


def train_and_evaluate(steps: Steps) -> dict[str, Any]:
    results = {"train": as_task("train", steps.train)}
    run = results["train"]["run"]
    results["evaluate"] = as_task("evaluate", partial(steps.evaluate, run))
    if steps.workspace.streams and steps.workspace.config.study.twin:
        twin = as_task("train twin", partial(steps.train_twin, run))
        results["twin"] = as_task("evaluate twin", partial(steps.evaluate, twin["run"]))
    results["report"] = as_task("report", partial(steps.report, run))
    attach_report(results["report"], results["evaluate"])
    return results


@flow(name="vidmt-step", flow_run_name="{step}")
def step_flow(
    step: Literal["fetch", "extract", "train", "evaluate", "report"],
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    options: dict[str, Any] | None = None,
) -> dict[str, Any]:
    return getattr(Steps.open(workspace, overrides, limit), step)(**options or {})
