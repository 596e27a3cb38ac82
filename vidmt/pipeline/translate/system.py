"""A model with its vocabularies: what a run's folder holds, ready to search with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from vidmt.config import SearchSettings
from vidmt.errors import DamagedData
from vidmt.models.catalogue import translator_class
from vidmt.models.translators.base import Interface, Shape, TranslationModel
from vidmt.models.translators.search import Decoding, beam_search, length_limits
from vidmt.pipeline.text.vocabulary import Vocabulary, load_vocabulary
from vidmt.pipeline.translate.batches import Example, collate
from vidmt.progress import progress_bar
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
        try:
            system.model.load_state_dict(load_file(run.weights))
        except (SafetensorError, OSError) as error:
            raise DamagedData(f"{run.weights} is lost or damaged: {error}") from None
        system.model.to(device).eval()
        system.length_penalty = run.outcome["length_penalty"]
        return system

    @property
    def device(self) -> torch.device:
        return self.model.output_bias.device


class Job(NamedTuple):
    """One member of an ensemble, with the input as that member reads it."""

    system: System
    examples: Sequence[Example]
    stores: Mapping[str, FeatureStore]


@torch.inference_mode()
def search(jobs: Sequence[Job], settings: SearchSettings) -> list[list[Translation]]:
    """Each sentence's translations, best first."""
    first = jobs[0]
    penalty = (
        first.system.length_penalty if settings.length_penalty is None else settings.length_penalty
    )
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
            found = beam_search(decodings, limits, settings.beam, penalty)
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
