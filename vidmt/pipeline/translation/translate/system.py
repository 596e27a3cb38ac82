"""A model with its vocabularies: what a run's folder holds, ready to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch.nn.functional import cross_entropy

from vidmt.config_file import validated
from vidmt.errors import DamagedData, VidmtError
from vidmt.models.catalogue import config_class, translator_class
from vidmt.models.plugins import refuse_if_inside, source_digest
from vidmt.models.translators.base import TranslationModel, Tuning
from vidmt.pipeline.translation.batches import Example, Stores, available, collate, pad
from vidmt.pipeline.translation.run_tensors import read_tuning, read_weights
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.text.vocabulary import Vocabulary, load_vocabulary
from vidmt.progress import log
from vidmt.records import Sentence
from vidmt.storage.run import Run

SCORED_AT_ONCE = 64


class Likelihood(NamedTuple):
    """Of a given translation. Its end counts as a token."""

    log_probability: float  # summed over the tokens
    tokens: int


@dataclass
class System:
    model: TranslationModel
    source: Vocabulary
    target: Vocabulary
    mask: str | None = None
    length_penalty: float = 1.0

    @classmethod
    def untrained(cls, run: Run) -> "System":
        spec = run.spec
        refuse_if_inside(spec.model, run.folder)
        config = validated(config_class(spec.model), spec.model_settings, run.name, "translator.")
        return cls(
            translator_class(spec.model)(config, run.description.sizes),
            load_vocabulary(run.folder / "source", is_source=True),
            load_vocabulary(run.folder / "target", is_source=False),
            spec.mask,
        )

    @classmethod
    def trained(cls, run: Run, device: torch.device) -> "System":
        system, outcome = cls.untrained(run), run.outcome
        if run.spec.code and run.spec.code != source_digest(run.spec.model):
            log.warning(f"The code of {run.spec.model} has changed since {run.name} was trained.")
        try:
            system.model.load_state_dict(read_weights(run))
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
        """How likely each example's own target is. What search was tuned with plays no part."""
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
        return self.model.output_bias.device
