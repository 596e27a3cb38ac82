"""Steps as a flow calls them: opened for Prefect, and made into tasks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.logging.handlers import APILogHandler
from prefect.runtime import deployment

from vidmt.errors import VidmtError
from vidmt.flows.secrets import redact_record, redacting_errors, reveal
from vidmt.interrupts import as_keyboard_interrupt
from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log

T = TypeVar("T")

_read_ahead: dict[str, Pipeline] = {}  # by the arguments of `open_pipeline`


def read_ahead(folder: str, overrides: list[str] | None, limit: int | None) -> None:
    """Fill the caches of the pipeline that this command's flow is about to open."""
    pipeline = open_pipeline(folder, overrides, limit)
    _ = pipeline.corpus
    with suppress(VidmtError):  # it is raised again by the step that it concerns
        for feature in wanted_features(pipeline.config):
            pipeline.workspace.store(pipeline.workspace.recipe(feature).name)
    _read_ahead[repr([folder, overrides, limit])] = pipeline


def open_pipeline(folder: str, overrides: list[str] | None, limit: int | None = None) -> Pipeline:
    """Nobody watches a deployment, so it waits for other writers, and logs to Prefect's UI."""
    if ready := _read_ahead.pop(repr([folder, overrides, limit]), None):
        return ready
    workspace = Workspace.open(folder, reveal(overrides), need_config=bool(deployment.id))
    if deployment.id:
        log.setLevel(logging.INFO)
        log.handlers = [APILogHandler()]
        log.handlers[0].addFilter(redact_record)
    return Pipeline(replace(workspace, blocking=bool(deployment.id)), limit=limit)


@contextmanager
def guarded() -> Iterator[None]:
    """Around a step's work: SIGTERM saves what Ctrl-C does, and no error shows Prefect a secret."""
    with as_keyboard_interrupt(), redacting_errors():
        yield


def task_of(name: str, step: Callable[[], T]) -> Task[[], T]:
    """The ledger and the stores say what is done, so Prefect caches nothing.

    A step's inputs stay in its closure, where Prefect does not walk through a whole corpus.
    """

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run_step() -> T:
        with guarded():
            return step()

    return run_step


def as_task(name: str, step: Callable[[], T]) -> T:
    return task_of(name, step)()
