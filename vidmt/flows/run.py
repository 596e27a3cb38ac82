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
from vidmt.flows.tasks import guarded, open_steps
from vidmt.pipeline.freshness import Freshness
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log

REFRESHED = "vidmt.features.refreshed"


@flow(name="vidmt-run")
def run_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    elsewhere: list[Stage] | None = None,
) -> dict[str, Any]:
    """Fetch, extract, train, evaluate and report. Stages `elsewhere` go to their own pools."""
    chain = _Chain(workspace, overrides, limit, elsewhere or [])
    with redacting_errors():
        return chain.gather_features() | chain.run("train")


@flow(name="vidmt-refresh")
def refresh_flow(
    workspace: str, overrides: list[str] | None = None, elsewhere: list[Stage] | None = None
) -> dict[str, Any]:
    """Retry the missing clips that are due, extract what is new, and say how much has changed."""
    chain = _Chain(workspace, overrides, None, elsewhere or [])
    with redacting_errors():
        results, freshness = chain.gather_features(), Freshness(chain.steps)
    change = {"changed": freshness.changed, "share": freshness.share}
    log.info("{changed:,} clips ({share:.2%}) changed since the last training.".format(**change))
    resource = event_resource(chain.steps.workspace, freshness.calls_for_training)
    emit_event(REFRESHED, resource, payload=change)
    return results | change


@flow(name="vidmt-step", flow_run_name="{step}")
def step_flow(
    step: Literal["fetch", "extract", "train", "evaluate", "report"],
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    options: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """One command's `--flow`."""
    steps = open_steps(workspace, overrides, limit)
    if step == "extract":
        return stages.extract(steps, **options or {})[step]
    with guarded():
        return getattr(steps, step)(**options or {})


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
        self.steps = open_steps(self.workspace, self.overrides, self.limit)

    def gather_features(self) -> dict[str, Any]:
        results = self.run("fetch") | self.run("extract") if self.steps.needs_videos else {}
        attach_coverage(self.steps.workspace)
        return results

    def run(self, stage: Stage) -> dict[str, Any]:
        if stage not in self.elsewhere:
            return getattr(stages, stage)(self.steps)
        parameters = {"workspace": self.workspace, "overrides": self.overrides, "limit": self.limit}
        ended: Any = run_deployment(
            f"vidmt-{stage}/{self.steps.workspace.name}", parameters=parameters
        )
        if not ended.state.is_completed():
            raise VidmtError(f"{stage} ended as {ended.state.name}: {ended.state.message}")
        return {}
