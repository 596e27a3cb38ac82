"""A study as a flow, with a task for each run. Started again, it reuses the finished ones."""

from functools import partial
from typing import Any

from prefect import flow

from vidmt.flows.artifacts import attach_study
from vidmt.flows.tasks import as_task, open_steps


@flow(name="vidmt-study", flow_run_name="{name}")
def study_flow(
    workspace: str, overrides: list[str] | None = None, limit: int | None = None, name: str = "grid"
) -> dict[str, Any]:
    from vidmt.pipeline.study.study import Study  # loads torch, which listing flows need not

    steps = open_steps(workspace, overrides, limit)
    study = Study(steps, name)
    for label, cell, seed in study.trainings():
        as_task(label, partial(study.train, cell, seed))
    result = as_task("compare", study.conclude)
    attach_study(result)
    return result | {"report": as_task("report", study.steps.report)["report"]}
