"""Training speed at the papers' sizes, on simulated features."""

from dataclasses import replace

import torch

from benchmarks.baselines.translation import own_copies, plain_loss
from benchmarks.measure import Row, alternately, seconds
from benchmarks.simulated import full_size_objects
from vidmt.pipeline.train.loop import Training
from vidmt.pipeline.train.plan import Plan
from vidmt.pipeline.translate.system import System

VATEX_PAIRS = 130_000


def measure(bench):
    on_gpu = bench.device == "cuda"
    batch_size, steps = (256, 20) if on_gpu else (64, 5)
    workspace = full_size_objects(bench, clips=steps * batch_size // 5)
    common = {"training": {"batch_size": batch_size}}

    han = begin(workspace.varied(translator={"min_coverage": 0}, **common), bench.device)
    han.feed = replace(han.feed, examples=[each for each in han.feed.examples if each.clips])
    plain = System.untrained(han.run).model.to(bench.device).train()
    optimiser = torch.optim.Adam(plain.parameters())

    def learn_plainly(batch):
        source, target = batch.source.to(bench.device), batch.target.to(bench.device)
        loss = plain_loss(plain, source.tokens, own_copies(source), target, 0.5) / batch.tokens
        loss.backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    ours, baseline = alternately(bench.repeats, pace(han, steps), pace(han, steps, learn_plainly))
    yield Row("Training spatial-han on 10 x 36 x 2048 objects", "sentences/s", ours, baseline, "4x")
    if on_gpu:
        yield Row(
            "An epoch of VATEX at that rate",
            "s",
            [VATEX_PAIRS / rate for rate in ours],
            target="60",
        )
    rnn = begin(workspace.varied(translator={"model": "text-rnn"}, **common), bench.device)
    yield Row("Training text-rnn", "sentences/s", *alternately(bench.repeats, pace(rnn, 3 * steps)))


def begin(steps, device):
    plan = Plan.make(steps.workspace, steps.corpus)
    plan.start(plan.run)
    return Training(plan, plan.run, torch.device(device))


def pace(training, steps, learn=None):
    """Both sides get the same batches, from the same reader."""
    learn = learn or (lambda batch: training.learner.learn(batch, 1e-3))
    float(learn(training.feed.batch(0)))  # the first step compiles kernels

    def rate():
        batches, sizes = training.feed.from_step(0), []

        def work():
            for _, batch in zip(range(steps), batches, strict=False):
                float(learn(batch))
                sizes.append(len(batch.target))

        elapsed = seconds(work)
        batches.close()
        return sum(sizes) / elapsed

    return rate
