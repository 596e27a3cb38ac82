"""The `train` step."""

from vidmt.models.hardware import choose_device
from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.train.loop import Training
from vidmt.pipeline.train.parallel import train_in_parallel
from vidmt.pipeline.train.plan import Plan
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.storage.runs import Run


def train(workspace: Workspace, corpus: Corpus) -> Run:
    """Train, resume or reuse the run that the settings, sentences and features call for."""
    plan = Plan.make(workspace, corpus)
    run = plan.run
    with workspace.exclusive(f"run {run.name}"):
        if run.finished:
            log.info(f"{run.name} is up to date.")
            return run
        device = choose_device(workspace.config.device)
        if not run.started:
            plan.start(run)
        if workspace.config.training.processes > 1:
            run.finish(train_in_parallel(plan, run, device))
        else:
            run.finish(Training(plan, run, device).complete())
    return run
