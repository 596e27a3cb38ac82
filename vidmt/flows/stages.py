"""Fetching, extraction and training, each a flow that can have a work pool of its own."""

from collections.abc import Sequence
from functools import partial
from typing import Literal

from prefect import flow

from vidmt.config import Feature
from vidmt.flows.artifacts import attach_coverage, attach_report
from vidmt.flows.cluster import on_ray
from vidmt.flows.tasks import as_task, open_pipeline
from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.experiment import RunResult, fetch_and_extract
from vidmt.pipeline.features.extract.work import Spread
from vidmt.pipeline.freshness import Freshness
from vidmt.progress import log

Stage = Literal["fetch", "extract", "train"]


@flow(name="vidmt-fetch")
def fetch_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    retry: bool = False,
) -> RunResult:
    """Get the clips that are new or due; with `retry`, try all that are missing."""
    pipeline = open_pipeline(workspace, overrides, limit)
    result = fetch(pipeline, retry=retry)
    attach_coverage(pipeline.workspace)
    return result


@flow(name="vidmt-extract")
def extract_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    features: list[Feature] | None = None,
) -> RunResult:
    """Store the features that are lacking."""
    pipeline = open_pipeline(workspace, overrides, limit)
    result = extract(pipeline, features=features)
    attach_coverage(pipeline.workspace)
    return result


@flow(name="vidmt-train")
def train_flow(
    workspace: str,
    overrides: list[str] | None = None,
    limit: int | None = None,
    only_if_changed: bool = False,
) -> RunResult:
    """Train and evaluate the model and its twin, and write the report."""
    pipeline = open_pipeline(workspace, overrides, limit)
    # Refreshes that end during a training each ask for another, which may by now be needless.
    return train(pipeline, only_if_changed)


def fetch(pipeline: Pipeline, retry: bool = False) -> RunResult:
    return RunResult(fetch=as_task("fetch", partial(pipeline.fetch, retry)))


def extract(
    pipeline: Pipeline, features: Sequence[str] | None = None, paths: Sequence[str] = ()
) -> RunResult:
    spread = _spread(pipeline)
    return RunResult(extract=as_task("extract", partial(pipeline.extract, features, paths, spread)))


def gather_features(pipeline: Pipeline) -> RunResult:
    return fetch_and_extract(pipeline.inputs, as_task, _spread(pipeline))


def _spread(pipeline: Pipeline) -> Spread | None:
    return on_ray if pipeline.config.extraction.cluster else None


def train(pipeline: Pipeline, only_if_changed: bool = False) -> RunResult:
    freshness = Freshness(pipeline.inputs)  # first, so that what arrives meanwhile counts as new
    if only_if_changed and not freshness.calls_for_training:
        log.info("The features have changed too little since the last training.")
        return RunResult()
    result = pipeline.experiment(as_task)
    assert result.report and result.evaluate
    attach_report(result.report, result.evaluate)
    freshness.mark_trained()
    return result
