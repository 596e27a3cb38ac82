"""Choosing how a trained model is searched, by its score on dev."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from vidmt.models.translators.base import Regimen
from vidmt.models.translators.coverage import learn_lexicon
from vidmt.pipeline.translate.batches import Example, pad
from vidmt.pipeline.translate.system import System, save_lexicon
from vidmt.storage.runs import Run

MOST_LEXICON_PAIRS = 200_000
PAIRS_AT_ONCE = 256


def tune_search(
    run: Run, system: System, train: Sequence[Example], dev_bleu: Callable[[System], float]
) -> dict[str, Any]:
    """Of equals the first is kept, so a coverage reward must earn its place."""
    regimen = Regimen(**run.description["regimen"])
    choices = [replace(system, length_penalty=each) for each in regimen.length_penalties]
    if regimen.covering_penalties:
        lexicon = _lexicon(system, train)
        save_lexicon(run, lexicon)
        covering = replace(system, lexicon=lexicon.to(system.device))
        choices += [replace(covering, length_penalty=each) for each in regimen.covering_penalties]
    chosen = max(choices, key=dev_bleu) if len(choices) > 1 else choices[0]
    return {"length_penalty": chosen.length_penalty, "coverage": chosen.lexicon is not None}


def _lexicon(system: System, train: Sequence[Example]) -> Tensor:
    pairs = sorted(train[:: 1 + len(train) // MOST_LEXICON_PAIRS], key=lambda e: len(e.target))
    groups = (pairs[start : start + PAIRS_AT_ONCE] for start in range(0, len(pairs), PAIRS_AT_ONCE))
    batches = [(pad([e.source for e in each]), pad([e.target for e in each])) for each in groups]
    return learn_lexicon(batches, len(system.source), len(system.target))
