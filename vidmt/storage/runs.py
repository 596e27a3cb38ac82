"""A run: one folder that holds a trained translator and all that is needed to trust it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from vidmt.config import Config
from vidmt.errors import VidmtError, unknown
from vidmt.records import Recipe
from vidmt.storage.files import read_json, require_format, write_bytes, write_json

FORMAT = 2


@dataclass
class Run:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def weights(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def lexicon(self) -> Path:
        return self.folder / "lexicon.safetensors"

    @property
    def priors(self) -> Path:
        return self.folder / "priors.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    def evaluation(self, split: str) -> Path:
        return self.folder / f"evaluation-{split}.json"

    def translations(self, split: str) -> dict[str, dict[str, str]]:
        """By condition and sentence id, as the last evaluation left them."""
        return read_json(self.evaluation(split))["translations"]

    @property
    def twin(self) -> "Run | None":
        """The same model trained without video, if it stands beside this one."""
        if not (self.folder / "TWIN").exists():
            return None
        twin = Run(self.folder.with_name((self.folder / "TWIN").read_text()))
        return twin if twin.finished else None

    def pair_with(self, twin: str) -> None:
        write_bytes(self.folder / "TWIN", twin.encode())

    @property
    def started(self) -> bool:
        return (self.folder / "run.json").exists()

    @property
    def finished(self) -> bool:
        return (self.folder / "training.json").exists()

    def start(self, description: dict[str, Any], clips: dict[str, dict[str, int]]) -> None:
        """`clips` gives, for each stream, the checksum of each clip that the run may see."""
        write_json(self.folder / "clips.json", clips)
        write_json(self.folder / "run.json", {"vidmt_format": FORMAT, **description}, indent=2)

    def finish(self, outcome: dict[str, Any]) -> None:
        write_json(self.folder / "training.json", outcome, indent=2)
        self.checkpoint.unlink(missing_ok=True)

    @cached_property
    def description(self) -> dict[str, Any]:
        description = read_json(self.folder / "run.json")
        require_format(self.folder, description["vidmt_format"], FORMAT)
        return description

    @property
    def outcome(self) -> dict[str, Any]:
        return read_json(self.folder / "training.json")

    @property
    def config(self) -> Config:
        return Config.model_validate(self.description["config"])

    @property
    def recipes(self) -> dict[str, Recipe]:
        return {name: Recipe(**recipe) for name, recipe in self.description["recipes"].items()}


@dataclass
class Runs:
    folder: Path

    def all(self) -> list[Run]:
        return [Run(file.parent) for file in sorted(self.folder.glob("*/run.json"))]

    @property
    def has_latest(self) -> bool:
        return (self.folder / "LATEST").exists()

    def mark_latest(self, run: Run) -> None:
        write_bytes(self.folder / "LATEST", run.name.encode())

    def find(self, name: str | Path | None = None) -> Run:
        """A finished run by name or folder; by default the one last asked of `train`."""
        if name is None:
            if not self.has_latest:
                raise VidmtError(f"{self.folder} holds no finished run; run `vidmt train`")
            name = (self.folder / "LATEST").read_text().strip()
        for run in (Run(self.folder / name), Run(Path(name))):
            if run.finished:
                return run
            if run.started:
                raise VidmtError(f"{run.folder} is unfinished; `vidmt train` resumes it")
        raise unknown("run", str(name), (run.name for run in self.all()))
