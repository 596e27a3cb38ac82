"""A run: one folder that holds a trained translator and all that is needed to trust it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from vidmt.errors import DamagedData
from vidmt.records import Recipe
from vidmt.run_spec import RunSpec
from vidmt.storage import run_migration
from vidmt.storage.files import read_json, require_format, write_bytes, write_json
from vidmt.storage.run_records import RunDescription, TrainingOutcome

FORMAT = 3
DESCRIPTION, OUTCOME = "run.json", "training.json"
# In the order of removal: a run that is half removed must look neither finished nor resumable.
OUR_FILES = (
    *("checkpoint.safetensors", OUTCOME, DESCRIPTION, "model.safetensors", "tuning.safetensors"),
    *(*run_migration.TUNING_FILES, "clips.json", "train-clips.json", "evaluation-*.json"),
    *("source.bpe", "source.json", "target.bpe", "target.json", "TWIN", "NAMES", ".*.partial"),
    *("translations.jsonl", "tensorboard/events.out.tfevents.*"),
    *("base/*.json", "base/*.model", "base/*.spm", "base/*.txt"),
)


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
    def tuning(self) -> Path:
        return self.folder / "tuning.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def base(self) -> Path:
        """The config and the tokenizer of the pretrained model that it started from, if any."""
        return self.folder / "base"

    def evaluation(self, name: str) -> Path:
        return self.folder / f"evaluation-{name}.json"

    @property
    def started(self) -> bool:
        return (self.folder / DESCRIPTION).exists()

    @property
    def finished(self) -> bool:
        return (self.folder / OUTCOME).exists()

    @property
    def modified(self) -> float:
        """When it finished, or else when it started."""
        return (self.folder / (OUTCOME if self.finished else DESCRIPTION)).stat().st_mtime

    @property
    def twin(self) -> "Run | None":
        """The same model trained without video, if it stands beside this one."""
        twins = (Run(self.folder.with_name(name)) for name in self._lines("TWIN"))
        return next((twin for twin in twins if twin.finished), None)

    def pair_with(self, twin: "Run") -> None:
        if self._lines("TWIN") != [twin.name]:
            write_bytes(self.folder / "TWIN", twin.name.encode())

    @property
    def aliases(self) -> list[str]:
        """The names that users gave it."""
        return self._lines("NAMES")

    def add_alias(self, alias: str) -> None:
        if alias not in self.aliases:
            write_bytes(self.folder / "NAMES", "\n".join([*self.aliases, alias]).encode())

    def start(
        self,
        description: RunDescription,
        checksums: dict[str, dict[str, int]],
        train: Iterable[str],
    ) -> None:
        """`checksums` are, for each stream, those of the clips that the run may see."""
        write_json(self.folder / "clips.json", checksums)
        write_json(self.folder / "train-clips.json", sorted(train))
        content = {"vidmt_format": FORMAT, **description.model_dump(mode="json")}
        write_json(self.folder / DESCRIPTION, content, indent=2)

    def finish(self, outcome: TrainingOutcome) -> None:
        write_json(self.folder / OUTCOME, outcome.model_dump(), indent=2)
        self.checkpoint.unlink(missing_ok=True)

    def remove(self) -> None:
        """Whatever else the user has put in the folder stays."""
        for pattern in OUR_FILES:
            for file in self.folder.glob(pattern):
                file.unlink()
        for folder in (self.folder / "tensorboard", self.base, self.folder):
            if folder.is_dir() and not any(folder.iterdir()):
                folder.rmdir()

    @cached_property
    def description(self) -> RunDescription:
        try:
            saved = self._saved
            if self._is_old:
                saved = run_migration.description(saved, self.folder)
            return RunDescription.model_validate(saved)
        except (ValidationError, LookupError, TypeError):
            raise DamagedData(f"{self.folder / DESCRIPTION} is damaged") from None

    @property
    def spec(self) -> RunSpec:
        return self.description.spec

    @property
    def recipes(self) -> dict[str, Recipe]:
        return self.spec.recipes

    @property
    def outcome(self) -> TrainingOutcome:
        try:
            saved = read_json(self.folder / OUTCOME)
            return TrainingOutcome(**(run_migration.outcome(saved) if self._is_old else saved))
        except (ValidationError, TypeError):
            raise DamagedData(f"{self.folder / OUTCOME} is damaged") from None

    @property
    def train_clips(self) -> set[str]:
        """Runs of formats 1 and 2 kept no such list."""
        file = self.folder / "train-clips.json"
        return set(read_json(file)) if file.exists() else set()

    @property
    def tuning_files(self) -> list[Path]:
        names = run_migration.TUNING_FILES if self._is_old else [self.tuning.name]
        return [file for name in names if (file := self.folder / name).exists()]

    def tensor_name(self, saved: str) -> str:
        """Today's name for a tensor in this run's files."""
        return run_migration.tensor_name(saved) if self._is_old else saved

    @cached_property
    def _saved(self) -> Any:
        return read_json(self.folder / DESCRIPTION)

    @property
    def _is_old(self) -> bool:
        require_format(self.folder, self._saved["vidmt_format"], FORMAT)
        return self._saved["vidmt_format"] < FORMAT

    def _lines(self, name: str) -> list[str]:
        file = self.folder / name
        return file.read_text().split() if file.exists() else []
