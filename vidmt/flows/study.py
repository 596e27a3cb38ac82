"""A study as a flow, with a task for each run. Started again, it reuses the finished ones."""

from prefect import flow

from vidmt.flows.artifacts import attach_study
from vidmt.flows.tasks import as_task, open_pipeline
from vidmt.pipeline.study import StudyResult


@flow(name="vidmt-study", flow_run_name="{name}")
def study_flow(
    workspace: str, overrides: list[str] | None = None, limit: int | None = None, name: str = "grid"
) -> StudyResult:
    result = open_pipeline(workspace, overrides, limit).study(name, as_task)
    attach_study(result)
    return result
