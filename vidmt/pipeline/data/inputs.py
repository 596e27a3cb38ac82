"""What a step works on: a workspace with its settings, and its corpus as `--limit` cuts it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from vidmt.config import AlignedFiles, Config
from vidmt.config_file import CONFIG_NAME, load_config
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.load import Corpus, load_corpus
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence
from vidmt.redaction import redact


@dataclass(frozen=True)
class Inputs:
    workspace: Workspace
    limit: int | None = None  # clips of each split

    @property
    def config(self) -> Config:
        return self.workspace.config

    @cached_property
    def file_config(self) -> Config:
        """The settings of vidmt.toml alone."""
        return load_config(self.workspace.root / CONFIG_NAME)

    @cached_property
    def whole_corpus(self) -> Corpus:
        return load_corpus(self.workspace)

    @cached_property
    def corpus(self) -> Corpus:
        return self.whole_corpus.limited(self.limit)

    @property
    def default_split(self) -> str:
        """Where results are reported."""
        return "test" if self.corpus.splits["test"] else "dev"

    def sentences(self, split: str) -> list[Sentence]:
        if not (found := self.corpus.splits.get(split)):
            present = ", ".join(name for name, each in self.corpus.splits.items() if each)
            raise VidmtError(
                f"the corpus has no '{split}' split, only {present}; "
                f"set {self.config.corpus.key(split)} or pass --split"
            )
        return found.sentences

    def is_cut(self, split: str) -> bool:
        return len(self.corpus.splits[split]) < len(self.whole_corpus.splits[split])

    def subset(self, split: str) -> str | None:
        """How a split differs from the one that vidmt.toml names, in words; None if it does not."""
        usual, now = self.file_config.corpus, self.config.corpus
        carved = split == "dev" and not (usual.dev or now.dev)
        name = "train" if carved else split
        notes = [f"the first {self.limit:,} clips"] if self.is_cut(split) else []
        if usual.model_fields_set and (given := now.splits.get(name)) != usual.splits.get(name):
            file = given.source if isinstance(given, AlignedFiles) else given
            notes.append(f"{now.key(name)} = {redact(file or '')}")
        return " of ".join(notes) or None

    def with_settings(self, settings: Mapping[str, JsonValue], origin: str) -> "Inputs":
        """The same workspace under other settings. The corpus is read again only if it differs."""
        inputs = Inputs(self.workspace.with_settings(settings, origin), self.limit)
        if inputs.config.corpus == self.config.corpus:
            loaded = vars(self).keys() & {"whole_corpus", "corpus"}
            vars(inputs).update({name: vars(self)[name] for name in loaded})
        return inputs
