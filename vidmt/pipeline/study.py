"""Running a study: an experiment for each of its cells and seeds. Finished runs are reused."""

from functools import partial

from pydantic import JsonValue

from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.report.step import report_run
from vidmt.pipeline.analysis.study.designs import NO_MASK, Cell, design, seeds
from vidmt.pipeline.analysis.study.results import StudyRow, summarize, write_rows
from vidmt.pipeline.analysis.study.tables import write_tables
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.experiment import (
    Experiment,
    StepRunner,
    directly,
    evaluate_with_twin,
    run_experiment,
)
from vidmt.pipeline.features.extract.step import extract
from vidmt.pipeline.translation.train.plan import check_twin_is_possible, make_plan
from vidmt.records import short_hash
from vidmt.results import Result
from vidmt.storage.run import Run


class StudyResult(Result):
    """A finished study.

    Attributes:
        study: Its name, which is also that of its folder under studies/.
        rows: One for each cell.
        tables: The paths of its table as Markdown, LaTeX and CSV.
        report: The path of the report's page.
    """

    study: str
    rows: list[StudyRow]
    tables: list[str]
    report: str


def run_study(inputs: Inputs, name: str, runner: StepRunner = directly) -> StudyResult:
    rows, experiments = _run_cells(inputs, name, runner)
    subset = inputs.subset(inputs.default_split)
    if subset or inputs.is_cut("train"):  # it must not replace the table of the whole corpus
        name = f"{name}-subset-{short_hash([subset, inputs.limit], 8)}"
    folder = inputs.workspace.study(name)
    write_rows(folder, rows)
    tables = write_tables(folder, rows)

    variant, shown = max(experiments, key=lambda pair: pair[1].twin is not None)
    if inputs.workspace.runs.unmarked:
        inputs.workspace.runs.make_default(shown.model.run)
    elif (default := inputs.workspace.runs.find()) != shown.model.run and _fits(default, inputs):
        variant, shown = inputs, evaluate_with_twin(inputs, default)
    report = runner("report", lambda: report_run(variant, shown.model, shown.twin))
    return StudyResult(study=name, rows=rows, tables=tables, report=report.report)


def _fits(run: Run, inputs: Inputs) -> bool:
    return (run.spec.source, run.spec.target) == (
        inputs.config.corpus.source,
        inputs.config.corpus.target,
    )


def _run_cells(
    inputs: Inputs, name: str, runner: StepRunner
) -> tuple[list[StudyRow], list[tuple[Inputs, Experiment]]]:
    """The study's rows, and the first experiment of each with its settings."""
    cells = design(name, inputs.config)
    with inputs.workspace.ledger() as ledger:
        ledger.set_corpus(inputs.whole_corpus.clips.values())
    for cell in cells:  # mistakes show now, and not after hours of other runs
        _prepare(inputs.with_settings(cell.settings, "study.vary"), cell, runner)

    rows, firsts = [], []
    budget: dict[str, JsonValue] = {}
    for cell in cells:
        experiments = []
        for seed in seeds(inputs.config):
            settings = budget | {"training.seed": seed} | cell.settings
            variant = inputs.with_settings(settings, "study.vary")
            plan = make_plan(variant)
            label = f"{cell.label(variant.config)}, mask {plan.spec.mask or NO_MASK}, seed {seed}"
            experiments.append(runner(label, partial(run_experiment, variant, plan, True)))
            if plan.spec.training.minutes and not cell.varies_budget:  # it sets the steps of all
                budget = {"training.minutes": None, "training.steps": plan.run.outcome.steps}
        twins = [each.twin for each in experiments if each.twin]
        rows.append(summarize(variant, cell, [each.model for each in experiments], twins))
        firsts.append((variant, experiments[0]))
    return rows, firsts


def _prepare(variant: Inputs, cell: Cell, runner: StepRunner) -> None:
    split = variant.default_split
    if not any(each.target for each in variant.sentences(split)):
        raise VidmtError(f"a study needs references, and corpus.{split} has none")
    if features := [key.split(".")[1] for key in cell.settings if key.startswith("features.")]:
        runner(
            "extract", lambda: extract(variant.workspace, variant.corpus.clips.values(), features)
        )
    check_twin_is_possible(make_plan(variant))
