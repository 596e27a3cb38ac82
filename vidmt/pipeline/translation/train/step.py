"""The `train` step."""

from vidmt.models.catalogue import VLM
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.translation.train.vlm_run import record_vlm
from vidmt.progress import log
from vidmt.records import InputSizes
from vidmt.storage.run import Run
from vidmt.storage.run_records import ExtractorFiles, RunDescription, TrainingOutcome


def train(plan: Plan) -> Run:
    """Trains, resumes or reuses the plan's run."""
    run = plan.run
    if run.finished:
        log.info(f"{run.name} is up to date.")
        return run
    with plan.workspace.exclusive(f"run {run.name}"):
        if not run.finished:  # a deployment may have waited for another command to train it
            is_vlm = plan.spec.model == VLM
            run.finish(record_vlm(plan.workspace, plan.spec, run) if is_vlm else _fit(plan))
    return run


def _fit(plan: Plan) -> TrainingOutcome:
    from vidmt.models.hardware import choose_device
    from vidmt.pipeline.translation.train.loop import TrainingLoop
    from vidmt.pipeline.translation.train.parallel import train_in_parallel

    device = choose_device(plan.workspace.config.device)
    if not plan.run.started:
        start(plan)
    if plan.spec.training.processes > 1:
        outcome = train_in_parallel(plan, device)
    else:
        outcome = TrainingLoop(plan, device).complete()
    assert outcome is not None
    return outcome


def start(plan: Plan) -> None:
    """Writes all that a run holds before its first step."""
    from vidmt.pipeline.translation.train.vocabularies import write_vocabularies

    source, target = write_vocabularies(plan)
    widths = {name: plan.row_shape(name)[-1] for name in plan.stores}
    grids = tuple(name for name, recipe in plan.spec.recipes.items() if recipe.grid)
    joint = plan.spec.training.vocabulary == "joint"
    sizes = InputSizes(source, target, widths, grids, joint)
    features = {name: getattr(plan.workspace.config.features, name) for name in plan.stores}
    extractors = {name: ExtractorFiles(each.model, each.weights) for name, each in features.items()}
    description = RunDescription(spec=plan.spec, sizes=sizes, extractors=extractors)
    plan.run.start(description, plan.checksums, {each.clip for each in plan.train})
