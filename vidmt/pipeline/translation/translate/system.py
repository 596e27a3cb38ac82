"""A model with its vocabularies: what a run's folder holds, ready to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch.nn.functional import cross_entropy

from vidmt.config_file import validated
from vidmt.errors import DamagedData, VidmtError
from vidmt.hyperparameters import ModelConfig
from vidmt.models.catalogue import listing, translator_class
from vidmt.models.plugins import refuse_if_inside, source_digest
from vidmt.models.translators.base import RunFiles, TranslationModel, Tuning
from vidmt.models.translators.configs import PretrainedConfig
from vidmt.pipeline.translation.batches import Example, Stores, collate, pad
from vidmt.pipeline.translation.run_tensors import read_tuning, read_weights
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.text.vocabulary import load_vocabulary
from vidmt.pipeline.translation.translate.interface import available
from vidmt.progress import log
from vidmt.records import Sentence
from vidmt.run_spec import RunSpec
from vidmt.storage.run import Run

SCORED_AT_ONCE = 64


class Tokenizer(Protocol):
    """What a system needs of a vocabulary, be it learned or a base's."""

    @property
    def tokens(self) -> list[str]: ...

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: list[int]) -> str: ...


class Likelihood(NamedTuple):
    """Of a given translation. Its end counts as a token."""

    log_probability: float  # summed over the tokens
    tokens: int


@dataclass
class System:
    model: TranslationModel
    source: Tokenizer
    target: Tokenizer
    mask: str | None = None
    length_penalty: float = 1.0

    @classmethod
    def untrained(cls, run: Run) -> "System":
        return cls._assemble(run, None)

    @classmethod
    def _assemble(cls, run: Run, weights: dict[str, torch.Tensor] | None) -> "System":
        spec = run.spec
        refuse_if_inside(spec.model, run.folder)
        config, files = model_config(spec), RunFiles(run.base, run.folder.parent.parent, weights)
        model = translator_class(spec.model).for_run(config, run.description.sizes, files)
        return cls(model, *_vocabularies(run, config), spec.mask)

    @classmethod
    def trained(cls, run: Run, device: torch.device) -> "System":
        weights = read_weights(run)
        system, outcome = cls._assemble(run, weights), run.outcome
        if run.spec.code and run.spec.code != source_digest(run.spec.model):
            log.warning(f"The code of {run.spec.model} has changed since {run.name} was trained.")
        try:
            system.model.load_state_dict(weights)
        except RuntimeError as error:
            cause = str(error).splitlines()[1].strip()
            raise VidmtError(f"{run.weights} does not fit {run.spec.model}: {cause}") from None
        system.model.to(device).eval()
        try:
            system.apply_tuning(Tuning(outcome.length_penalty, outcome.tuning, read_tuning(run)))
        except KeyError as error:
            raise DamagedData(f"{run.folder} has lost the table {error} of its tuning") from None
        return system

    def apply_tuning(self, tuning: Tuning) -> None:
        self.length_penalty = tuning.length_penalty
        self.model.apply_tuning(tuning)

    def examples(self, sentences: Sequence[Sentence], stores: Stores) -> list[Example]:
        """The sentences of a corpus as this system reads them, under its mask."""
        return [
            Example(
                self.source.encode(each.source),
                available(each.clip, stores),
                self.target.encode(each.target or ""),
            )
            for each in masked(sentences, self.mask)
        ]

    @torch.inference_mode()
    def likelihoods(self, examples: Sequence[Example], stores: Stores) -> list[Likelihood]:
        """How likely each example's own target is. Logits processors play no part."""
        found: dict[int, Likelihood] = {}
        order = sorted(range(len(examples)), key=lambda row: len(examples[row].target))
        for start in range(0, len(order), SCORED_AT_ONCE):
            rows = order[start : start + SCORED_AT_ONCE]
            source = collate([examples[row] for row in rows], stores).to(self.device)
            target = pad([examples[row].target for row in rows]).to(self.device)
            for row, outputs, tokens in zip(rows, self.model(source, target), target, strict=True):
                count = len(examples[row].target)
                loss = cross_entropy(self.model.logits(outputs[:count]), tokens[:count])
                found[row] = Likelihood(-float(loss) * count, count)
        return [found[row] for row in range(len(examples))]

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device


def model_config(spec: RunSpec) -> ModelConfig:
    return validated(listing(spec.model).config, spec.model_settings, spec.name, "translator.")


def _vocabularies(run: Run, config: ModelConfig) -> tuple[Tokenizer, Tokenizer]:
    if isinstance(config, PretrainedConfig):
        from vidmt.pipeline.translation.text.base_vocabulary import load_base_vocabularies

        return load_base_vocabularies(run.base)
    return (
        load_vocabulary(run.folder / "source", is_source=True),
        load_vocabulary(run.folder / "target", is_source=False),
    )
