"""Extraction on a Ray cluster: a Prefect task for each batch of clips."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from prefect.settings import get_current_settings

from vidmt.errors import VidmtError, require_extra
from vidmt.flows import NO_TELEMETRY
from vidmt.flows.tasks import task_of
from vidmt.pipeline.features.extract.staging import check_reach, staged
from vidmt.pipeline.features.extract.work import Outcome, Work

BATCHES_AHEAD = 2  # for each worker: one under way, one waiting
RETRIES = 3  # of a batch whose worker or node is lost


class WorkerLayout(NamedTuple):
    workers: int
    gpus: int  # of each worker
    cores: int


def layout_for(nodes: list[dict[str, float]], device: str) -> WorkerLayout:
    """From each node's resources: a worker for each GPU, or else for each node."""
    with_gpus = [node for node in nodes if node.get("GPU") and device != "cpu"]
    if with_gpus:
        cores = min(node.get("CPU", 0) // node["GPU"] for node in with_gpus)
        return WorkerLayout(int(sum(node["GPU"] for node in with_gpus)), 1, int(cores))
    sizes = [int(node["CPU"]) for node in nodes if node.get("CPU")]
    if device.startswith("cuda") or not sizes:
        raise VidmtError(f"extraction.cluster has no node for device = '{device}'")
    return WorkerLayout(sum(size // min(sizes) for size in sizes), 0, min(sizes))


def on_ray(work: Work) -> Iterator[list[Outcome]]:
    """Ray may run a batch twice, but it gives one result, and only that one is published."""
    require_extra("ray", "prefect_ray", by="extraction.cluster")
    from prefect_ray import RayTaskRunner
    from prefect_ray.context import remote_options

    config = work.workspace.config
    with _connected(config.extraction.cluster or "") as ray:
        nodes = [node for node in ray.nodes() if node["Alive"]]
        _check_prefect_is_shared({node["NodeManagerAddress"] for node in nodes})
        layout = layout_for([node["Resources"] for node in nodes], config.device)
        batches = work.on("cuda" if layout.gpus else "cpu", layout.cores).batches(layout.workers)
        # Ray would otherwise end a GPU's process, and so unload its models, after every task.
        options = remote_options(
            num_gpus=layout.gpus, num_cpus=layout.cores, max_calls=0, max_retries=RETRIES
        )
        with RayTaskRunner() as runner, options:
            running: dict[Any, Any] = {}
            while True:
                for batch in islice(batches, BATCHES_AHEAD * layout.workers - len(running)):
                    name = f"extract {len(batch.jobs)} clips from {batch.jobs[0].clip}"
                    future = runner.submit(task_of(name, partial(_extract, staged(batch))), {})
                    running[future.wrapped_future] = future
                if not running:
                    return
                (done,), _ = ray.wait([*running])
                yield running.pop(done).result()


def _extract(batch: Work) -> list[Outcome]:
    check_reach(batch)
    return batch.as_batch()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """prefect-ray's own way takes "auto" as leave to start a cluster on this machine."""
    import ray

    # Ray announces a lost node on standard output, which is for results.
    with redirect_stdout(sys.stderr):
        try:
            environment = {"env_vars": NO_TELEMETRY}
            ray.init(
                address, runtime_env=environment, log_to_driver=False, logging_level=logging.ERROR
            )
        except (ConnectionError, ValueError) as error:
            raise VidmtError(f"extraction.cluster = '{address}': {error}") from None
        try:
            yield ray
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise VidmtError(f"Ray gave up on a batch; finished ones are kept: {cause}") from None
        finally:
            ray.shutdown()


def _check_prefect_is_shared(machines: set[str]) -> None:
    host = urlsplit(get_current_settings().api.url or "").hostname
    if len(machines) > 1 and host in ("127.0.0.1", "localhost", "::1"):
        raise VidmtError(
            "the cluster's tasks report to Prefect, whose server is on this machine's loopback; "
            "set PREFECT_API_URL to an address that every node reaches"
        )
