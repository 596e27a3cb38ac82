"""The steps as the command line and the flows call them. Each imports only what it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidmt.models.catalogue import listing
from vidmt.pipeline.corpus.load import Corpus, load_corpus
from vidmt.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from vidmt.pipeline.extract.work import Spread


@dataclass
class Steps:
    workspace: Workspace
    limit: int | None = None  # clips of each split

    @classmethod
    def open(cls, folder: str, overrides: list[str] | None, limit: int | None) -> "Steps":
        return cls(Workspace.open(folder, overrides or []), limit)

    @cached_property
    def whole_corpus(self) -> Corpus:
        return load_corpus(self.workspace)

    @cached_property
    def corpus(self) -> Corpus:
        return self.whole_corpus.limited(self.limit)

    @property
    def split(self) -> str:
        """Where results are reported."""
        return "test" if self.corpus.sentences["test"] else "dev"

    @property
    def needs_videos(self) -> bool:
        return any(not self.workspace.recipe(name).imported for name in self.workspace.features)

    def varied(self, **sections: dict[str, Any]) -> "Steps":
        """The same corpus under other settings."""
        steps = Steps(self.workspace.varied(**sections), self.limit)
        steps.whole_corpus = self.whole_corpus
        return steps

    def fetch(self, retry: bool = False) -> dict[str, int]:
        from vidmt.pipeline.sources.fetch import fetch

        return fetch(self.workspace, self.whole_corpus, self.limit, retry)

    def extract(
        self,
        features: list[str] | None = None,
        paths: Sequence[str] = (),
        spread: "Spread | None" = None,
    ) -> dict[str, Any]:
        """Of the corpus's clips, or of the videos at `paths`."""
        from vidmt.pipeline.extract.files import add_videos, find_videos
        from vidmt.pipeline.extract.step import extract

        if not paths:
            return extract(self.workspace, self.corpus.clips.values(), features, spread)
        videos = dict(islice(find_videos(self.workspace, map(Path, paths)).items(), self.limit))
        return extract(self.workspace, add_videos(self.workspace, videos), features, spread)

    def train(self, latest: bool = True) -> dict[str, Any]:
        """The `latest` run is the one that other commands use by default."""
        from vidmt.pipeline.translation.train.step import train

        with self.workspace.ledger() as ledger:
            ledger.set_corpus(self.whole_corpus.clips.values())
        run = train(self.workspace, self.corpus)
        if latest:
            self.workspace.runs.mark_latest(run)
        return {"run": run.name, **run.outcome}

    def train_twin(self, name: str) -> dict[str, Any]:
        """The same model with no video, on the same sentences for the same number of steps."""
        config, run = self.workspace.config, self.workspace.runs.find(name)
        translator = {
            "model": listing(config.translator.model).twin,
            "streams": [],
            "middle": "none",
            "drop_without": self.workspace.required_features or None,
        }
        budget = {"minutes": None, "steps": run.outcome["steps"]} if config.training.minutes else {}
        twin = self.varied(translator=translator, training=budget).train(latest=False)
        run.pair_with(twin["run"])
        return twin

    def evaluate(self, run: str | None = None, split: str | None = None) -> dict[str, Any]:
        from vidmt.pipeline.translation.evaluate.step import evaluate

        return evaluate(
            self.workspace, self.corpus, self.workspace.runs.find(run), split or self.split
        )

    def report(self, run: str | None = None, split: str | None = None) -> dict[str, Any]:
        from vidmt.pipeline.analysis.report.step import report

        if run is None and not self.workspace.runs.has_latest:
            return report(self.workspace, Corpus({}, {}), None, "")
        found = self.workspace.runs.find(run)
        for each in filter(None, (found, found.twin)):
            self.evaluate(str(each.folder), split)
        return report(self.workspace, self.corpus, found, split or self.split)
