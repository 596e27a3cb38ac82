"""`vidmt.Pipeline`: every step, as the command line and the flows call it.

Each method imports only what it needs, so that those without a model start without torch.
"""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from vidmt.config import Config
from vidmt.pipeline.data.corpus.load import Corpus
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.streams import needs_videos, wanted_features
from vidmt.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from vidmt.pipeline.analysis.compare.scoring import CompareResult
    from vidmt.pipeline.analysis.report.step import Report
    from vidmt.pipeline.analysis.run_table import RunSummary
    from vidmt.pipeline.data.sources.fetch import FetchResult
    from vidmt.pipeline.experiment import RunResult, StepRunner
    from vidmt.pipeline.features.exporting import ExportResult
    from vidmt.pipeline.features.extract.step import ExtractResult
    from vidmt.pipeline.features.extract.work import Spread
    from vidmt.pipeline.study import StudyResult
    from vidmt.pipeline.translation.evaluate.result import Evaluation, Translations
    from vidmt.pipeline.translation.train.result import TrainResult


class Pipeline:
    """A workspace's steps. Each skips what is up to date, and none needs a Prefect server.

    Args:
        workspace: The folder that holds vidmt.toml.
        overrides: Settings, as for `--set`, such as "training.steps=500".
        limit: Takes only the first so many clips of each split.

    Raises:
        VidmtError: From any method, if a setting or a file is wrong. The message names the cause.

    Example:
        >>> pipeline = vidmt.Pipeline("workspace", overrides=["training.steps=500"])
        >>> pipeline.fetch()
        >>> pipeline.extract()
        >>> pipeline.train()
        >>> pipeline.evaluate().all.bleu
    """

    def __init__(
        self,
        workspace: Path | str | Workspace = ".",
        overrides: Sequence[str] = (),
        limit: int | None = None,
    ) -> None:
        if not isinstance(workspace, Workspace):
            workspace = Workspace.open(workspace, overrides, need_config=True)
        self.inputs = Inputs(workspace, limit)

    @property
    def workspace(self) -> Workspace:
        """The workspace's folders."""
        return self.inputs.workspace

    @property
    def config(self) -> Config:
        """The settings, with the overrides applied."""
        return self.inputs.config

    @property
    def corpus(self) -> Corpus:
        """The `sentences` of each split, and the `clips` by id."""
        return self.inputs.corpus

    @property
    def needs_videos(self) -> bool:
        """False if every feature is imported, or the model reads no video."""
        return needs_videos(self.config)

    def with_settings(self, settings: Mapping[str, JsonValue]) -> Self:
        """Makes a variant of this pipeline.

        Args:
            settings: Values by key, such as `{"training.seed": 1}`.

        Returns:
            A pipeline on the same workspace with those settings replaced.
        """
        variant = type(self)(self.workspace)
        variant.inputs = self.inputs.with_settings(settings, "with_settings")
        return variant

    def fetch(self, retry: bool = False) -> "FetchResult":
        """Gets each clip from the first source that has it.

        Args:
            retry: Tries all missing clips now, whether or not they are due.

        Returns:
            The numbers of clips that are new, fetched, missing and pending.
        """
        from vidmt.pipeline.data.sources.fetch import fetch

        corpus, features = self.inputs.whole_corpus, wanted_features(self.config)
        return fetch(self.workspace, corpus, features, self.inputs.limit, retry)[0]

    def extract(
        self,
        features: Sequence[str] | None = None,
        paths: Sequence[Path | str] = (),
        spread: "Spread | None" = None,
    ) -> "dict[str, ExtractResult]":
        """Stores the features that are lacking.

        Args:
            features: Some of "appearance", "motion" and "objects". The default is the settings'.
            paths: Video files or folders to take instead of the corpus's clips.
            spread: How batches reach a cluster's workers. Only flows pass it.

        Returns:
            By feature, its store and the numbers of clips extracted, up to date and failed.
        """
        from vidmt.pipeline.features.extract.files import add_videos, find_videos
        from vidmt.pipeline.features.extract.step import extract

        if not paths:
            return extract(self.workspace, self.corpus.clips.values(), features, spread)
        names = {}
        if self.config.corpus.splits:  # its clips' names are taken
            names = self.inputs.whole_corpus.ids_by_stem()
            with self.workspace.ledger() as ledger:
                ledger.set_corpus(self.inputs.whole_corpus.clips.values())
        found = find_videos(self.workspace, map(Path, paths))
        first = islice(found.items(), self.inputs.limit)
        videos = {names.get(stem, stem): file for stem, file in first}
        return extract(self.workspace, add_videos(self.workspace, videos), features, spread)

    def export(
        self, feature: str, out: Path | str, split: str | None = None, npz: bool = False
    ) -> "ExportResult":
        """Writes stored features as NumPy files.

        Args:
            feature: "appearance", "motion" or "objects", or a store's name.
            out: A folder for `<clip>.npy` files or, with `split`, a `.npy` or `.npz` file.
            split: Writes one array instead, with a row for each of this split's sentences.
            npz: Writes `<clip>.npz` files, which also hold times, boxes, scores and labels.

        Returns:
            What was written.
        """
        from vidmt.pipeline.features.exporting import export_features

        return export_features(self.inputs, feature, Path(out), split, npz)

    def train(self, name: str | None = None) -> "TrainResult":
        """Trains, resumes or reuses the run that the settings and the data call for.

        It becomes the run that other methods use by default.

        Args:
            name: A name by which `run=` then finds it.

        Returns:
            The run's own name, and how its training went.
        """
        from vidmt.pipeline.experiment import prepare, train_as_default
        from vidmt.pipeline.translation.train.result import TrainResult

        plan = prepare(self.inputs)
        if name is not None:
            self.workspace.runs.check_alias(name, plan.run)
        run = train_as_default(plan)
        if name is not None:
            run.add_alias(name)
        return TrainResult.of(run)

    def evaluate(
        self,
        run: str | Path | None = None,
        split: str | None = None,
        metrics: Sequence[str] = (),
        comet_model: str | None = None,
    ) -> "Evaluation":
        """Scores a run with the right videos, with none, and with the wrong ones.

        Args:
            run: A run's name, a unique part of it, or its folder. The default is the latest.
            split: Also a name under `[corpus.sets]`. The default is "test", else "dev".
            metrics: `["comet"]` adds COMET, which needs its `comet-score` command.
            comet_model: A name on the Hub or a `.ckpt` file, in place of Unbabel/wmt22-comet-da.

        Returns:
            BLEU and chrF for each group of sentences, and contrastive accuracy if the split has
            contrasts.
        """
        from vidmt.pipeline.translation.evaluate.comet import requested_comet
        from vidmt.pipeline.translation.evaluate.step import evaluate

        comet = requested_comet(metrics, comet_model, self.config.device)
        return evaluate(self.inputs, self.workspace.runs.find(run), split, comet).evaluation

    def compare(
        self,
        *systems: str | Path,
        split: str | None = None,
        metrics: Sequence[str] = (),
        comet_model: str | None = None,
        tokenize: str | None = None,
    ) -> "CompareResult":
        """Scores runs and files of translations on one split, and tests each against the first.

        Args:
            systems: Each a run, as for `evaluate`, or a file: a line for each sentence, or a
                `.json` file from sentence id to text.
            split: As for `evaluate`.
            metrics: As for `evaluate`.
            comet_model: As for `evaluate`.
            tokenize: One of sacreBLEU's tokenisers for BLEU. The default suits the language.

        Returns:
            Each system's scores and differences, with intervals and p-values from resampling
            clips. Its `table("latex")` writes them out.
        """
        from vidmt.pipeline.analysis.compare.step import compare_systems
        from vidmt.pipeline.translation.evaluate.comet import requested_comet

        comet = requested_comet(metrics, comet_model, self.config.device)
        return compare_systems(self.inputs, systems, split, tokenize, comet)

    def translations(
        self, run: str | Path | None = None, split: str | None = None
    ) -> "Translations":
        """Gives the translations that `evaluate` scores.

        Args:
            run: As for `evaluate`.
            split: As for `evaluate`.

        Returns:
            `all`, `withheld_video` and `wrong_video`, each from sentence id to text.
        """
        from vidmt.pipeline.translation.evaluate.step import evaluate

        return evaluate(self.inputs, self.workspace.runs.find(run), split).translations

    def report(self, run: str | Path | None = None, split: str | None = None) -> "Report":
        """Writes the report's page. Before any training, it shows the features alone.

        Args:
            run: As for `evaluate`.
            split: As for `evaluate`.

        Returns:
            The page's path, and the verdict with its evidence.
        """
        from vidmt.pipeline.analysis.report.step import report_features, report_run
        from vidmt.pipeline.experiment import evaluate_with_twin

        if run is None and self.workspace.runs.default is None:
            return report_features(self.workspace)
        experiment = evaluate_with_twin(self.inputs, self.workspace.runs.find(run), split)
        return report_run(self.inputs, experiment.model, experiment.twin)

    def experiment(self, runner: "StepRunner | None" = None) -> "RunResult":
        """Trains and evaluates the model and its text-only twin, and writes the report.

        Args:
            runner: Runs each step. Only flows pass it.

        Returns:
            The result of each of those steps.
        """
        from vidmt.pipeline.experiment import directly, run_and_report

        return run_and_report(self.inputs, runner or directly)

    def run(self) -> "RunResult":
        """Does the whole job: `fetch`, `extract`, and then `experiment`.

        Returns:
            The result of each step.
        """
        from vidmt.pipeline.experiment import fetch_and_extract

        if not self.needs_videos:
            return self.experiment()
        return fetch_and_extract(self.inputs) | self.experiment()

    def study(self, name: str = "grid", runner: "StepRunner | None" = None) -> "StudyResult":
        """Trains models x streams x masks x settings x seeds, each with its twin.

        Args:
            name: "grid" for the settings under `[study]`, or a preset such as "yang-table3".
            runner: Runs each step. Only flows pass it.

        Returns:
            A row for each cell, and the paths of the tables and of the report.
        """
        from vidmt.pipeline.experiment import directly
        from vidmt.pipeline.study import run_study

        return run_study(self.inputs, name, runner or directly)

    def runs(self) -> "list[RunSummary]":
        """Lists the workspace's runs.

        Returns:
            Each one's date, steps, scores and differing settings, oldest first.
        """
        from vidmt.pipeline.analysis.run_table import summarize_runs

        return summarize_runs(self.workspace.runs)

    def remove_runs(self, *names: str) -> list[str]:
        """Deletes runs for good. Their twins stay, for other runs may share them.

        Args:
            names: Each a run's whole name, its hash, or a name that it was given.

        Returns:
            The whole names of the runs that were deleted.
        """
        runs = {
            run.name: run for run in (self.workspace.runs.named(n, partly=False) for n in names)
        }
        with self.workspace.exclusive(*(f"run {name}" for name in runs)):
            for run in runs.values():
                run.remove()
        return [*runs]
