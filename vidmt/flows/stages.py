"""Fetching, extraction and training, each a flow that can have a work pool of its own."""

from functools import partial
from typing import Any, Literal

from prefect import flow

from vidmt.config import Feature
from vidmt.flows.artifacts import attach_coverage, attach_report
from vidmt.flows.cluster import on_ray
from vidmt.flows.tasks import as_task, open_steps
from vidmt.pipeline.freshness import Freshness
from vidmt.pipeline.api import Pipeline
from vidmt.progress import log

Stage = Literal["fetch", "extract", "train"]


@flow(name="vidmt-fetch")
def fetch_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    retry: bool = False,
) -> dict[str, Any]:
    """Get the clips that are new or due; with `retry`, try all that are missing."""
    steps = open_steps(workspace, overrides, limit)
    result = fetch(steps, retry=retry)
    attach_coverage(steps.workspace)
    return result


@flow(name="vidmt-extract")
def extract_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    features: list[Feature] | None = None,
) -> dict[str, Any]:
    """Store the features that are lacking."""
    steps = open_steps(workspace, overrides, limit)
    result = extract(steps, features=features)
    attach_coverage(steps.workspace)
    return result


@flow(name="vidmt-train")
def train_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    only_if_changed: bool = False,
) -> dict[str, Any]:
    """Train and evaluate the model and its twin, and write the report."""
    steps = open_steps(workspace, overrides, limit)
    # Refreshes that end during a training each ask for another, which may by now be needless.
    if only_if_changed and not Freshness(steps).calls_for_training:
        log.info("The features have changed too little since the last training.")
        return {}
    return train(steps)


def fetch(steps: Steps, **options: Any) -> dict[str, Any]:
    return {"fetch": as_task("fetch", partial(steps.fetch, **options))}


def extract(steps: Steps, **options: Any) -> dict[str, Any]:
    spread = on_ray if steps.workspace.config.extraction.cluster else None
    return {"extract": as_task("extract", partial(steps.extract, spread=spread, **options))}


def train(steps: Steps) -> dict[str, Any]:
    freshness = Freshness(steps)  # first, so that what arrives meanwhile still counts as new
    results = {"train": as_task("train", steps.train)}
    run = results["train"]["run"]
    results["evaluate"] = as_task("evaluate", partial(steps.evaluate, run))
    if steps.workspace.streams and steps.workspace.config.study.twin:
        twin = as_task("train twin", partial(steps.train_twin, run))
        results["twin"] = as_task("evaluate twin", partial(steps.evaluate, twin["run"]))
    results["report"] = as_task("report", partial(steps.report, run))
    attach_report(results["report"], results["evaluate"])
    freshness.mark_trained()
    return results
