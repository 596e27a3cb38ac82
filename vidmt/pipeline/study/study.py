"""A study's runs, and the rows that sum them up."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import stdev
from typing import Any

import numpy as np

from vidmt.errors import VidmtError
from vidmt.pipeline.evaluate.bootstrap import Bootstrap, Estimate
from vidmt.pipeline.evaluate.comparison import compare
from vidmt.pipeline.steps import Steps
from vidmt.pipeline.study.designs import NO_MASK, Cell, design
from vidmt.pipeline.study.tables import write_tables
from vidmt.pipeline.train.plan import Plan
from vidmt.records import Sentence
from vidmt.storage.files import write_json
from vidmt.storage.runs import Run

FORMAT = 1
VATEX_CLIPS = {"training": 25_991, "validation": 3_000}


@dataclass
class Study:
    steps: Steps
    name: str
    runs: dict[int, list[Run]] = field(default_factory=dict)  # by cell, one for each seed

    def __post_init__(self) -> None:
        self.design = design(self.name, self.steps.workspace.config)
        self.steps = self.steps.varied(**self.design.conditions)
        if not any(each.target for each in self.steps.corpus.sentences[self.steps.split]):
            raise VidmtError(f"a study needs references, and corpus.{self.steps.split} has none")
        for cell in self.design.cells:  # now, and not after hours of other runs
            Plan.make(self._variant(cell, 0).workspace, self.steps.corpus)

    def trainings(self) -> Iterator[tuple[str, int, int]]:
        """A label, and the arguments of `train`."""
        config = self.steps.workspace.config
        for number, cell in enumerate(self.design.cells):
            for seed in dict.fromkeys(config.study.seeds or [config.training.seed]):
                yield f"{label(cell)}, mask {cell.mask}, seed {seed}", number, seed

    def train(self, cell: int, seed: int) -> None:
        """One run and its twin; both are reused if they exist."""
        steps = self._variant(self.design.cells[cell], seed)
        outcome = steps.train(latest=False)
        if steps.workspace.config.training.minutes:  # the first run sets the steps of all
            self.steps = self.steps.varied(training={"minutes": None, "steps": outcome["steps"]})
        steps.evaluate(outcome["run"])
        if steps.workspace.streams:
            steps.evaluate(steps.train_twin(outcome["run"])["run"])
        self.runs.setdefault(cell, []).append(steps.workspace.runs.find(outcome["run"]))

    def conclude(self) -> dict[str, Any]:
        workspace = self.steps.workspace
        rows = [self._row(self.design.cells[cell], runs) for cell, runs in self.runs.items()]
        folder = workspace.studies / self.name
        write_json(folder / "results.json", {"vidmt_format": FORMAT, "rows": rows}, indent=1)
        if not workspace.runs.has_latest:
            workspace.runs.mark_latest(
                max((runs[0] for runs in self.runs.values()), key=lambda r: bool(r.recipes))
            )
        return {"study": self.name, "rows": rows, "tables": write_tables(folder, rows)}

    def _variant(self, cell: Cell, seed: int) -> Steps:
        mask = None if cell.mask == NO_MASK else cell.mask
        translator = {
            "model": cell.model,
            "streams": cell.streams,
            "middle": cell.middle,
            "mask": mask,
        }
        return self.steps.varied(translator=translator, training={"seed": seed})

    def _row(self, cell: Cell, runs: list[Run]) -> dict[str, Any]:
        steps, split = self._variant(cell, 0), self.steps.split
        sentences = _reported(steps)
        bootstrap = Bootstrap(sentences, steps.workspace.config.corpus.target)
        scores = np.array([bootstrap.bleu(run.translations(split)["all"]) for run in runs])
        row = {
            "system": label(cell),
            "mask": cell.mask,
            "runs": [run.name for run in runs],
            "sentences": len(sentences),
            "bleu": Estimate.of(scores.mean(axis=0))._asdict(),
            "seed_deviation": stdev(scores[:, 0].tolist()) if len(runs) > 1 else None,
        }
        if cell.streams:
            row["video"] = compare(
                sentences, split, runs, [twin for run in runs if (twin := run.twin)]
            )
        if cell.published and _is_full_vatex(steps):
            row |= {"published": cell.published, "published_wrong": cell.published_wrong}
        return row


def label(cell: Cell) -> str:
    middle = f", {cell.middle}" if cell.middle != "none" else ""
    return f"{cell.model} ({' + '.join(cell.streams) or 'text'}{middle})"


def _reported(steps: Steps) -> list[Sentence]:
    """Under `missing = "drop"`, clips without features are left out of the scores too."""
    workspace = steps.workspace
    stores = [workspace.store(workspace.recipe(name).name) for name in workspace.required_features]
    sentences = steps.corpus.sentences[steps.split]
    kept = [each for each in sentences if all(each.clip in store for store in stores)]
    if not kept:
        raise VidmtError(f"translator.missing = 'drop' leaves no sentence of {steps.split}")
    return kept


def _is_full_vatex(steps: Steps) -> bool:
    splits = [clip.split for clip in steps.corpus.clips.values() if clip.youtube_id]
    counts = {
        "training": len(splits) - splits.count(steps.split),
        "validation": splits.count(steps.split),
    }
    return counts == VATEX_CLIPS and steps.workspace.config.corpus.target == "zh"
