"""Translating any number of sentences, a batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import torch

from vidmt.config import SearchSettings
from vidmt.models.translators.search import beam_search, length_limits
from vidmt.pipeline.translation.batches import Example, Stores, collate
from vidmt.pipeline.translation.translate.system import System
from vidmt.progress import progress_bar

# A GPU takes as long over a small batch as over a large one.
BATCH_SENTENCES = {"cpu": 128, "cuda": 1024}
TOKENS_PER_SENTENCE = 32  # a batch of longer sentences holds fewer


class Translation(NamedTuple):
    """A translation, and its log-probability divided by the length penalty."""

    text: str
    score: float


class Member(NamedTuple):
    """One member of an ensemble, with the input as that member reads it."""

    system: System
    examples: Sequence[Example]
    stores: Stores


@torch.inference_mode()
def search(members: Sequence[Member], settings: SearchSettings) -> list[list[Translation]]:
    """Each sentence's translations, best first. An ensemble searches as its first member does."""
    system, examples, _ = members[0]
    results: list[list[Translation]] = [[] for _ in examples]
    batches = [*batches_of(examples, BATCH_SENTENCES[system.device.type])]
    with progress_bar("Translating", len(results)) as update:
        while batches:
            batch = batches.pop()
            try:
                found = _search_batch(members, batch, settings)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                batches += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
                continue
            for row, translations in zip(batch, found, strict=True):
                results[row] = translations
            update(advance=len(batch))
    return results


def _search_batch(
    members: Sequence[Member], batch: list[int], settings: SearchSettings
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
