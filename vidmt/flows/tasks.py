"""Making a Prefect task of a step."""

from collections.abc import Callable
from typing import TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE

Result = TypeVar("Result")


def as_task(name: str, step: Callable[[], Result]) -> Result:
    """The ledger and the stores say what is done, so Prefect caches nothing.

    A step's inputs stay in its closure, where Prefect does not walk through a whole corpus.
    """

    @task(name=name, cache_policy=NO_CACHE, persist_result=False)
    def run_step() -> Result:
        return step()

    return run_step()
