"""The flows that chain the stages: the whole job, and the scheduled refresh."""

from dataclasses import dataclass
from typing import Any, Literal

from prefect import flow
from prefect.deployments import run_deployment
from prefect.events import emit_event

from vidmt.errors import VidmtError
from vidmt.flows import stages
from vidmt.flows.artifacts import attach_coverage
from vidmt.flows.secrets import redacting_errors
from vidmt.flows.stages import Stage
from vidmt.flows.tasks import guarded, open_pipeline
from vidmt.pipeline.experiment import RunResult
from vidmt.pipeline.freshness import Freshness
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log

REFRESHED = "vidmt.features.refreshed"


class RefreshResult(RunResult):
    changed: int  # clips, since the last training
    share: float


@flow(name="vidmt-run")
def run_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    elsewhere: list[Stage] | None = None,
) -> RunResult:
    """Fetch, extract, train, evaluate and report. Stages `elsewhere` go to their own pools."""
    chain = _Chain(workspace, overrides, limit, elsewhere or [])
    with redacting_errors():
        return chain.gather_features() | chain.run("train")


@flow(name="vidmt-refresh")
def refresh_flow(
    workspace: str, overrides: list[str] | None = None, elsewhere: list[Stage] | None = None
) -> RefreshResult:
    """Retry the missing clips that are due, extract what is new, and say how much has changed."""
    chain = _Chain(workspace, overrides, None, elsewhere or [])
    with redacting_errors():
        results, freshness = chain.gather_features(), Freshness(chain.pipeline.inputs)
    change = {"changed": freshness.changed, "share": freshness.share}
    log.info("{changed:,} clips ({share:.2%}) changed since the last training.".format(**change))
    resource = event_resource(chain.pipeline.workspace, freshness.calls_for_training)
    emit_event(REFRESHED, resource, payload=change)
    return RefreshResult(**dict(results), changed=freshness.changed, share=freshness.share)


@flow(name="vidmt-step", flow_run_name="{step}")
def step_flow(
    step: Literal["fetch", "extract", "train", "evaluate", "report"],
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    options: dict[str, Any] | None = None,
) -> Any:
    """One command's `--flow`."""
    pipeline = open_pipeline(workspace, overrides, limit)
    if step == "extract":
        return stages.extract(pipeline, **options or {}).extract
    with guarded():
        return getattr(pipeline, step)(**options or {})


def event_resource(workspace: Workspace, retrain: bool) -> dict[str, str]:
    return {
        "prefect.resource.id": f"vidmt.workspace.{workspace.name}",
        "vidmt.retrain": str(retrain).lower(),
    }


@dataclass
class _Chain:
    workspace: str
    overrides: list[str] | None
    limit: int | None
    elsewhere: list[Stage]

    def __post_init__(self) -> None:
        self.pipeline = open_pipeline(self.workspace, self.overrides, self.limit)

    def gather_features(self) -> RunResult:
        if not self.pipeline.needs_videos:
            results = RunResult()
        elif {"fetch", "extract"}.isdisjoint(self.elsewhere):
            results = stages.gather_features(self.pipeline)
        else:
            results = self.run("fetch") | self.run("extract")
        attach_coverage(self.pipeline.workspace)
        return results

    def run(self, stage: Stage) -> RunResult:
        if stage not in self.elsewhere:
            return getattr(stages, stage)(self.pipeline)
        parameters = {"workspace": self.workspace, "overrides": self.overrides, "limit": self.limit}
        ended: Any = run_deployment(
            f"vidmt-{stage}/{self.pipeline.workspace.name}", parameters=parameters
        )
        if not ended.state.is_completed():
            raise VidmtError(f"{stage} ended as {ended.state.name}: {ended.state.message}")
        return RunResult()
