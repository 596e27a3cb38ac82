"""Translating any number of sentences, a batch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch

from vidmt.config import SearchSettings
from vidmt.models.hardware import keep_freed_memory
from vidmt.models.translators.incremental import IncrementalModel
from vidmt.models.translators.search import beam_search, length_limits
from vidmt.pipeline.translation.batches import Example, Stores, collate
from vidmt.pipeline.translation.translate.interface import Translation
from vidmt.pipeline.translation.translate.system import System
from vidmt.pipeline.translation.translate.threads import Item, Output, max_workers, side_by_side
from vidmt.progress import progress_bar

# A GPU takes as long over a small batch as over a large one.
BATCH_SENTENCES = {"cpu": 128, "cuda": 1024}
TOKENS_PER_SENTENCE = 32  # a batch of longer sentences holds fewer
MIN_SENTENCES_PER_WORKER = 24


class EnsembleMember(NamedTuple):
    """One member of an ensemble, with the input as that member reads it."""

    system: System
    examples: Sequence[Example]
    stores: Stores


def search(members: Sequence[EnsembleMember], settings: SearchSettings) -> list[list[Translation]]:
    """Each sentence's translations, best first. An ensemble searches as its first member does."""
    system, examples, _ = members[0]
    size, workers = BATCH_SENTENCES[system.device.type], 1
    on_cpu = system.device.type == "cpu"
    if on_cpu:
        keep_freed_memory()
    # An incremental model is handed its state, so it can be in several batches at once.
    if on_cpu and all(isinstance(member.system.model, IncrementalModel) for member in members):
        workers = max(1, min(max_workers(), len(examples) // MIN_SENTENCES_PER_WORKER))
        size = min(size, math.ceil(len(examples) / workers))
    batches = [*batches_of(examples, size)][::-1]  # the longest first, so workers end together
    work = partial(_search_batch, members, settings=settings)
    found = side_by_side(lambda batch: within_memory(work, batch), batches, workers)
    results: list[list[Translation]] = [[] for _ in examples]
    with progress_bar("Translating", len(results)) as update, closing(found):
        for batch, translations in zip(batches, found, strict=True):
            for row, each in zip(batch, translations, strict=True):
                results[row] = each
            update(advance=len(batch))
    return results


def within_memory(work: Callable[[list[Item]], list[Output]], batch: list[Item]) -> list[Output]:
    """Halves a batch that the GPU has no room for."""
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
    return [each for half in halves for each in within_memory(work, half)]


@torch.inference_mode()
def _search_batch(
    members: Sequence[EnsembleMember], batch: list[int], settings: SearchSettings
) -> list[list[Translation]]:
    sources = [
        collate([examples[row] for row in batch], stores).to(system.device)
        for system, examples, stores in members
    ]
    decodings = [
        member.system.model.start_search(source)
        for member, source in zip(members, sources, strict=True)
    ]
    system, chosen = members[0].system, settings.length_penalty
    found = beam_search(
        decodings,
        length_limits(sources[0]),
        settings.beam,
        system.length_penalty if chosen is None else chosen,
        system.model.logits_processors(sources[0], chosen),
    )
    return [
        [Translation(system.target.decode(tokens), score) for tokens, score in hypotheses]
        for hypotheses in found
    ]


def batches_of(
    examples: Sequence[Example], size: int = BATCH_SENTENCES["cpu"]
) -> Iterator[list[int]]:
    """A clip's sentences together, to share its features; the rest by length."""
    order = sorted(
        range(len(examples)),
        key=lambda row: (sorted(examples[row].clips.values()), len(examples[row].source)),
    )
    start, max_tokens = 0, size * TOKENS_PER_SENTENCE
    while start < len(order):
        rows = order[start : start + size]
        longest = accumulate((len(examples[row].source) for row in rows), max)
        count = max(1, sum(n * length <= max_tokens for n, length in enumerate(longest, start=1)))
        yield rows[:count]
        start += count
