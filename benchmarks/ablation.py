"""`best` with one thing taken away at a time: BLEU on dev, on simulated features."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import torch

from benchmarks.measure import Row
from benchmarks.simulated import small_features
from vidmt.models.translators.best import Best
from vidmt.pipeline.steps import Steps
from vidmt.pipeline.train.loop import Training
from vidmt.pipeline.train.plan import Plan
from vidmt.storage.runs import Run

STEPS = 600
ABLATIONS = {
    "as it is": {},
    "Adam for Muon": {"optimiser": "adam", "learning_rate": 2e-3, "weight_decay": 0, "warmup": 150},
    "no word dropout": {"word_dropout": 0},
    "no weight averaging": {"averaging": 0},
}


def measure(bench):
    small_features(bench)
    with ProcessPoolExecutor(2, get_context("spawn"), max_tasks_per_child=1) as pool:
        for rows in pool.map(train_without, ABLATIONS, [bench] * len(ABLATIONS)):
            yield from rows


def train_without(name, bench):
    torch.set_num_threads(1)
    shape, regimen = Best.sizes["small"]
    Best.sizes["small"] = shape, replace(regimen, **ABLATIONS[name])
    chosen = ["translator.model=best", "translator.size=small", f"training.steps={STEPS}"]
    steps, run = Steps.open(bench.folder, chosen, None), Run(bench.folder / "runs" / name)
    plan = Plan.make(steps.workspace, steps.corpus)
    plan.start(run)
    run.finish(Training(plan, run, torch.device(bench.device)).complete())
    searches = (
        {name: {}} if ABLATIONS[name] else {name: {}, "length penalty 1": {"length_penalty": 1}}
    )
    return [
        Row(
            f"best, {label}",
            "BLEU",
            [steps.varied(search=search).evaluate(name, "dev")["all"]["bleu"]],
        )
        for label, search in searches.items()
    ]
