"""Training speed at the papers' sizes, on simulated features."""

import json
import time
from contextlib import closing

import torch

from benchmarks.measure import VIDMT, Row, alternately, peak_megabytes, run, seconds, settings
from benchmarks.simulated import full_size_objects, small_features
from reference.translation import own_copies, plain_loss
from vidmt.models.hardware import autocast, working_dtype
from vidmt.pipeline.translation.train.loop import TrainingLoop
from vidmt.pipeline.translation.train.plan import make_plan
from vidmt.pipeline.translation.train.step import start
from vidmt.pipeline.translation.translate.system import System

# Steps through the command, and the target in sentences a second.
ON_A_GPU = {
    "spatial-han": (400, "5,000"),
    "transformer": (400, "10,000"),
    "text-rnn": (800, "3,000"),
    "best": (200, ""),
}


def measure(bench):
    on_gpu = bench.device == "cuda"
    batch_size, steps = (256, 20) if on_gpu else (64, 5)
    pipeline = full_size_objects(bench, clips=None if on_gpu else steps * batch_size // 5)
    for model, (count, target) in ON_A_GPU.items() if on_gpu else ():
        yield from through_the_command(pipeline, model, count, target)

    han = begin(pipeline, {"training.batch_size": batch_size})
    ours, plain = han.trainer.step, System.untrained(han.run).model.to(bench.device).train()
    fast = working_dtype(torch.device(bench.device), "fast")
    sides = [
        lambda batch: ours(batch, 1e-3),
        *(plain_step(plain, d) for d in (fast, torch.float32)),
    ]
    rates, *baselines = alternately(bench.repeats, *(pace(han, steps, side) for side in sides))
    for name, baseline in zip(["the same precision", "float32"], baselines, strict=True):
        work = f"Training spatial-han on objects, beside the plain equations in {name}"
        yield Row(work, "sentences/s", rates, baseline)
    if on_gpu:
        yield Row("The GPU's busy share of that", "%", [busy_share(pace(han, steps, sides[0]))])
        return

    rnn = begin(pipeline, {"translator.model": "text-rnn", "training.batch_size": batch_size})
    step = pace(rnn, 3 * steps, lambda batch: rnn.trainer.step(batch, 1e-3))
    yield Row("Training text-rnn", "sentences/s", *alternately(bench.repeats, step))
    if bench.shared:
        chosen = settings("translator.model=best", "translator.size=small", "training.steps=200")
        folder = small_features(bench, bench.folder / "small").workspace.root
        memory = peak_megabytes(*VIDMT, "train", "-C", folder, *chosen)
        yield Row("Memory of `vidmt train` with small best", "MB", [memory], target="2,000")


def through_the_command(pipeline, model, steps, target):
    """The rate counts evaluations on dev and checkpoints' copies, as the run's own clock does."""
    chosen = settings(f"translator.model={model}", f"training.steps={steps}")
    began = time.perf_counter()
    result = json.loads(run(*VIDMT, "train", "-C", pipeline.workspace.root, "--json", *chosen))
    elapsed = time.perf_counter() - began
    batch_size = pipeline.workspace.runs.find(result["run"]).spec.training.batch_size
    pairs = result["sentences"]["trained_on"]
    sentences = (steps - 3) * pairs / -(-pairs // batch_size)  # its first steps are not timed
    work = f"`vidmt train`, {model}, {steps} steps of {batch_size}"
    yield Row(work, "sentences/s", [sentences / result["seconds"]], target=target)
    yield Row(f"{work}: start-up, recording graphs, tuning", "s", [elapsed - result["seconds"]])


def begin(pipeline, chosen):
    """A model that reads video trains on those sentences alone whose clips have features."""
    chosen |= {"translator.min_coverage": 0, "translator.missing": "drop"}
    plan = make_plan(pipeline.with_settings(chosen).inputs)
    with plan.workspace.exclusive(f"run {plan.run.name}"):
        start(plan)
    return TrainingLoop(plan, torch.device(pipeline.config.device))


def plain_step(model, dtype):
    optimizer = torch.optim.Adam(model.parameters())

    def step(batch):
        with autocast(batch.target.device, dtype):
            loss = plain_loss(
                model, batch.source.tokens, own_copies(batch.source), batch.target, 0.5
            )
        (loss / batch.target.numel()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def pace(training, steps, step):
    """Every side gets the same batches, from the same reader."""

    def rate(steps=steps):
        sizes = []

        def work():
            for _, batch in zip(range(steps), batches, strict=False):
                loss = step(batch)
                sizes.append(len(batch.target))
            float(loss)

        with closing(training.loader.from_step(0)) as batches:
            elapsed = seconds(work)
        return sum(sizes) / elapsed

    rate(steps if training.trainer.replayed else 1)  # compiles kernels, and records graphs
    return rate


def busy_share(work):
    """Of the time from the first kernel to the last, not counting copies."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        work()
    kernels = [
        event.time_range
        for event in profile.events()
        if event.device_type == torch.autograd.DeviceType.CUDA and "Memcpy" not in event.name
    ]
    span = max(each.end for each in kernels) - min(each.start for each in kernels)
    return 100 * sum(each.elapsed_us() for each in kernels) / span
