"""Training in several processes of one machine, a GPU to each."""

import os
import tempfile
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
import torch.distributed as distributed

from vidmt.models.hardware import choose_device, choose_devices
from vidmt.pipeline.translation.train.loop import TrainingLoop
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.worker import Worker
from vidmt.progress import show_notices
from vidmt.storage.run_records import TrainingOutcome

STOP = "stop"
SAVING_SECONDS = 25  # Slurm kills a job 30 s after its SIGTERM


def train_in_parallel(plan: Plan, device: torch.device) -> TrainingOutcome | None:
    count = plan.spec.training.processes
    devices = choose_devices(str(device), count)
    environment = {
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count)),
        "GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", "lo"),
        "NCCL_SOCKET_IFNAME": os.environ.get("NCCL_SOCKET_IFNAME", "lo"),
    }
    with ThreadPoolExecutor(count) as threads, ExitStack() as stack:
        meeting = stack.enter_context(tempfile.TemporaryDirectory())
        workers = [stack.enter_context(Worker(environment)) for _ in range(count)]
        ranks = [
            threads.submit(
                workers[rank].call,
                *(_train_rank, plan, devices[rank], rank, meeting),
                timeout=None,
            )
            for rank in range(count)
        ]
        # The others would wait for ever on one that failed.
        try:
            done = wait(ranks, return_when=FIRST_EXCEPTION).done
        except KeyboardInterrupt:
            # The processes get no signal. They stop at the same step, and the first one saves.
            (Path(meeting) / STOP).touch()
            wait(ranks, SAVING_SECONDS)
            raise
        for ended in done:
            ended.result()
        return ranks[0].result()


def _train_rank(
    plan: Plan, device: torch.device, rank: int, meeting: str
) -> TrainingOutcome | None:
    show_notices(bars=rank == 0)
    if device.type == "cuda":
        torch.cuda.set_device(choose_device(str(device)))
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        init_method=f"file://{meeting}/rendezvous",
        rank=rank,
        world_size=plan.spec.training.processes,
    )
    with suppress(KeyboardInterrupt):
        return TrainingLoop(plan, device, rank).complete((Path(meeting) / STOP).exists)
    return None
