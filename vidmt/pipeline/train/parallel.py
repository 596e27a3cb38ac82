"""Training in several processes of one machine, a GPU to each."""

import os
import tempfile
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any

import torch
import torch.distributed as distributed

from vidmt.models.hardware import choose_devices
from vidmt.pipeline.train.loop import Training
from vidmt.pipeline.train.plan import Plan
from vidmt.pipeline.worker import Worker
from vidmt.progress import show_notices
from vidmt.storage.runs import Run


def train_in_parallel(plan: Plan, run: Run, device: torch.device) -> dict[str, Any]:
    count = plan.workspace.config.training.processes
    devices = choose_devices(str(device), count)
    environment = {
        "OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count)),
        "GLOO_SOCKET_IFNAME": os.environ.get("GLOO_SOCKET_IFNAME", "lo"),
        "NCCL_SOCKET_IFNAME": os.environ.get("NCCL_SOCKET_IFNAME", "lo"),
    }
    with ThreadPoolExecutor(count) as threads, ExitStack() as stack:
        meeting = stack.enter_context(tempfile.TemporaryDirectory())
        ranks = [
            threads.submit(
                stack.enter_context(Worker(environment)).call,
                *(_train_rank, plan, run, devices[rank], rank, meeting),
                timeout=None,
            )
            for rank in range(count)
        ]
        # The others would wait for ever on one that failed.
        for ended in wait(ranks, return_when=FIRST_EXCEPTION).done:
            ended.result()
        return ranks[0].result()


def _train_rank(plan: Plan, run: Run, device: torch.device, rank: int, meeting: str) -> dict:
    show_notices(bars=rank == 0)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        init_method=f"file://{meeting}/rendezvous",
        rank=rank,
        world_size=plan.workspace.config.training.processes,
    )
    return Training(plan, run, device, rank).complete()
