"""An experiment: train a run, evaluate it, do the same for its text-only twin, and compare them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from vidmt.pipeline.analysis.report.step import Report, report_run
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.data.sources.fetch import FetchResult, fetch
from vidmt.pipeline.features.extract.step import ExtractResult, extract
from vidmt.pipeline.features.extract.work import Spread
from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun, Evaluation
from vidmt.pipeline.translation.evaluate.step import evaluate
from vidmt.pipeline.translation.train.plan import Plan, check_twin_is_possible, make_plan
from vidmt.pipeline.translation.train.resolve import ignored_settings
from vidmt.pipeline.translation.train.result import TrainResult
from vidmt.pipeline.translation.train.step import train
from vidmt.progress import log
from vidmt.results import Result, optional
from vidmt.storage.run import Run

Value = TypeVar("Value")


class StepRunner(Protocol):
    """Runs one named step. Flows pass one that makes it a Prefect task."""

    def __call__(self, name: str, step: Callable[[], Value]) -> Value: ...


def directly(name: str, step: Callable[[], Value]) -> Value:
    return step()


@dataclass(frozen=True)
class Experiment:
    model: EvaluatedRun
    twin: EvaluatedRun | None


class RunResult(Result):
    """The result of each step of a whole job. A step that had no part in it is None.

    Attributes:
        evaluate: The model's scores.
        twin: The scores of its text-only twin.
        report: The verdict, and the page that shows it.
    """

    fetch: FetchResult | None = optional()
    extract: dict[str, ExtractResult] | None = optional()
    train: TrainResult | None = optional()
    evaluate: Evaluation | None = optional()
    twin: Evaluation | None = optional()
    report: Report | None = optional()

    def __or__(self, later: "RunResult") -> "RunResult":
        return self.model_copy(update={name: done for name, done in later if done is not None})


def fetch_and_extract(
    inputs: Inputs, runner: StepRunner = directly, spread: Spread | None = None
) -> RunResult:
    """Both steps, with each video checked once if fetching changes nothing."""
    workspace, features = inputs.workspace, wanted_features(inputs.config)
    videos = None

    def fetch_step() -> FetchResult:
        nonlocal videos  # they are kept out of the step's result, which Prefect would go through
        result, videos = fetch(workspace, inputs.whole_corpus, features, inputs.limit)
        return result

    def extract_step() -> dict[str, ExtractResult]:
        return extract(workspace, inputs.corpus.clips.values(), features, spread, videos)

    return RunResult(fetch=runner("fetch", fetch_step), extract=runner("extract", extract_step))


def prepare(inputs: Inputs) -> Plan:
    """The plan that the settings call for, with the corpus entered in the ledger."""
    plan = make_plan(inputs)
    for name in ignored_settings(inputs.config):
        log.warning(
            f"{inputs.config.translator.model} has no setting translator.{name}; ignoring it."
        )
    with inputs.workspace.ledger() as ledger:
        ledger.set_corpus(inputs.whole_corpus.clips.values())
    return plan


def train_as_default(plan: Plan) -> Run:
    run = train(plan)
    plan.workspace.runs.make_default(run)
    return run


def run_experiment(
    inputs: Inputs,
    plan: Plan,
    with_twin: bool,
    runner: StepRunner = directly,
    train_model: Callable[[Plan], Run] = train,
) -> Experiment:
    with_twin = with_twin and plan.spec.video is not None
    if with_twin:
        check_twin_is_possible(plan)
    run = runner("train", lambda: train_model(plan))
    model = runner("evaluate", lambda: evaluate(inputs, run))
    if not with_twin:
        return Experiment(model, None)
    twin = runner("train twin", lambda: train(plan.twin()))
    run.pair_with(twin)
    return Experiment(model, runner("evaluate twin", lambda: evaluate(inputs, twin)))


def run_and_report(inputs: Inputs, runner: StepRunner = directly) -> RunResult:
    """The experiment that the settings call for. Its run becomes the default one."""
    done = run_experiment(
        inputs, prepare(inputs), inputs.config.study.twin, runner, train_as_default
    )
    model, twin = done.model, done.twin
    # A twin that was trained earlier still counts.
    earlier = model.run.twin
    compared = twin or (evaluate(inputs, earlier) if earlier else None)
    return RunResult(
        train=TrainResult.of(model.run),
        evaluate=model.evaluation,
        twin=twin.evaluation if twin else None,
        report=runner("report", lambda: report_run(inputs, model, compared)),
    )


def evaluate_with_twin(inputs: Inputs, run: Run, split: str | None = None) -> Experiment:
    """The experiment of a finished run."""
    twin = run.twin
    return Experiment(evaluate(inputs, run, split), evaluate(inputs, twin, split) if twin else None)
