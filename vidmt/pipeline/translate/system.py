"""A model with its vocabularies: what a run's folder holds, ready to search with."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from vidmt.config import SearchSettings
from vidmt.errors import DamagedData
from vidmt.models.catalogue import translator_class
from vidmt.models.translators.base import Interface, Shape, TranslationModel
from vidmt.models.translators.coverage import Coverage
from vidmt.models.translators.search import Decoding, beam_search, length_limits
from vidmt.models.translators.visual_prior import VisualPrior
from vidmt.pipeline.text.vocabulary import Vocabulary, load_vocabulary
from vidmt.pipeline.translate.batches import Example, collate
from vidmt.progress import progress_bar
from vidmt.storage.files import write_bytes
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore

BATCH_SENTENCES = 128
BATCH_TOKENS = 4096


class Translation(NamedTuple):
    text: str
    score: float


@dataclass
class System:
    model: TranslationModel
    source: Vocabulary
    target: Vocabulary
    length_penalty: float = 1.0
    lexicon: torch.Tensor | None = None  # for a coverage reward, tuned together with that penalty
    priors: dict[str, torch.Tensor] = field(default_factory=dict)  # visual ones, by stream
    emphasis: float = 1.0  # already in the model's weights

    @classmethod
    def untrained(cls, run: Run) -> "System":
        described = run.description
        model = translator_class(run.config.translator.model)(
            Shape(**described["shape"]), Interface(**described["interface"])
        )
        source = load_vocabulary(run.folder / "source", is_source=True)
        return cls(model, source, load_vocabulary(run.folder / "target", is_source=False))

    @classmethod
    def trained(cls, run: Run, device: torch.device) -> "System":
        system = cls.untrained(run)
        system.model.load_state_dict(_read_tensors(run.weights))
        system.model.to(device).eval()
        tuned = run.outcome
        system.length_penalty = tuned["length_penalty"]
        if tuned.get("coverage"):
            stored = _read_tensors(run.lexicon)
            lexicon = torch.zeros(len(system.target), len(system.source))
            system.lexicon = lexicon.put_(stored["cells"], stored["chances"]).to(device)
        if tuned.get("visual_prior"):
            system.priors = {n: each.to(device) for n, each in _read_tensors(run.priors).items()}
        return system.emphasised(tuned.get("emphasis", 1.0))

    def emphasised(self, factor: float) -> "System":
        model = self.model if factor == 1 else deepcopy(self.model)
        model.emphasise(factor)
        return replace(self, model=model, emphasis=factor)

    def save_tuning(self, run: Run) -> dict[str, Any]:
        """Writes the tables in use, and gives what `trained` needs from the run's outcome."""
        if self.lexicon is not None:
            cells = self.lexicon.flatten().nonzero()[:, 0]
            write_bytes(run.lexicon, save({"cells": cells, "chances": self.lexicon.take(cells)}))
        if self.priors:
            write_bytes(run.priors, save(self.priors))
        return {
            "length_penalty": self.length_penalty,
            "coverage": self.lexicon is not None,
            "visual_prior": bool(self.priors),
            "emphasis": self.emphasis,
        }

    @property
    def device(self) -> torch.device:
        return self.model.output_bias.device


def _read_tensors(file: Path) -> dict[str, torch.Tensor]:
    try:
        return load_file(file)
    except (SafetensorError, OSError) as error:
        raise DamagedData(f"{file} is lost or damaged: {error}") from None


class Job(NamedTuple):
    """One member of an ensemble, with the input as that member reads it."""

    system: System
    examples: Sequence[Example]
    stores: Mapping[str, FeatureStore]


@torch.inference_mode()
def search(jobs: Sequence[Job], settings: SearchSettings) -> list[list[Translation]]:
    """Each sentence's translations, best first."""
    first = jobs[0]
    penalty, lexicon = first.system.length_penalty, first.system.lexicon
    if settings.length_penalty is not None:
        penalty, lexicon = settings.length_penalty, None
    results: list[list[Translation]] = [[] for _ in first.examples]
    with progress_bar("Translating", len(results)) as update:
        for batch in batches_of(first.examples):
            sources = [
                collate([job.examples[row] for row in batch], job.stores).to(job.system.device)
                for job in jobs
            ]
            decodings = [
                Decoding(job.system.model, source)
                for job, source in zip(jobs, sources, strict=True)
            ]
            limits = length_limits(sources[0])
            coverage = None if lexicon is None else Coverage(lexicon, sources[0].tokens)
            priors = first.system.priors
            prior = VisualPrior.of(priors, sources[0]) if priors and sources[0].videos else None
            found = beam_search(decodings, limits, settings.beam, penalty, coverage, prior)
            for row, hypotheses in zip(batch, found, strict=True):
                results[row] = [
                    Translation(first.system.target.decode(tokens), score)
                    for tokens, score in hypotheses
                ]
            update(advance=len(batch))
    return results


def batches_of(examples: Sequence[Example]) -> Iterator[list[int]]:
    """A clip's sentences together, to share its features; the rest by length."""
    order = sorted(
        range(len(examples)),
        key=lambda row: (sorted(examples[row].clips.values()), len(examples[row].source)),
    )
    while order:
        longest = accumulate((len(examples[row].source) for row in order[:BATCH_SENTENCES]), max)
        count = sum(rows * length <= BATCH_TOKENS for rows, length in enumerate(longest, start=1))
        yield order[: max(1, count)]
        del order[: max(1, count)]
