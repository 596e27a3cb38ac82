"""Choosing how a trained model is searched, by its score on dev."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from vidmt.models.translators.base import Regimen
from vidmt.models.translators.coverage import learn_lexicon
from vidmt.models.translators.visual_prior import learn_prior, mean_features
from vidmt.pipeline.translate.batches import Example, pad, read_video
from vidmt.pipeline.translate.system import System
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore

MOST_PAIRS = 200_000  # from which the tables are learned
PAIRS_AT_ONCE, CLIPS_AT_ONCE = 256, 32


def tune_search(
    run: Run,
    system: System,
    train: Sequence[Example],
    stores: Mapping[str, FeatureStore],
    dev_bleu: Callable[[System], float],
) -> dict[str, Any]:
    """Of equals the plainer is kept, so each aid must earn its place."""
    regimen, train = Regimen(**run.description["regimen"]), train[:: 1 + len(train) // MOST_PAIRS]
    choices = [replace(system, length_penalty=each) for each in regimen.length_penalties]
    if regimen.covering_penalties:
        covering = replace(system, lexicon=_lexicon(system, train).to(system.device))
        choices += [replace(covering, length_penalty=each) for each in regimen.covering_penalties]
    if len(choices) == 1:
        return choices[0].save_tuning(run)
    scores = [dev_bleu(each) for each in choices]
    if regimen.emphases and stores and {n for each in train for n in each.clips} == {*stores}:
        priors = {name: _prior(system, train, name, store) for name, store in stores.items()}
        seeing = replace(choices[scores.index(max(scores))], priors=priors)
        choices += [seeing.emphasised(each) for each in regimen.emphases]
        scores += map(dev_bleu, choices[len(scores) :])
    return choices[scores.index(max(scores))].save_tuning(run)


def _lexicon(system: System, train: Sequence[Example]) -> Tensor:
    pairs = sorted(train, key=lambda each: len(each.target))
    groups = (pairs[start : start + PAIRS_AT_ONCE] for start in range(0, len(pairs), PAIRS_AT_ONCE))
    batches = [(pad([e.source for e in each]), pad([e.target for e in each])) for each in groups]
    return learn_lexicon(batches, len(system.source), len(system.target))


def _prior(system: System, train: Sequence[Example], stream: str, store: FeatureStore) -> Tensor:
    captions = defaultdict(list)
    for each in train:
        if stream in each.clips:
            captions[each.clips[stream]].append(each.target)
    clips, shares = [*captions], torch.zeros(len(captions), len(system.target))
    for row, targets in zip(shares, captions.values(), strict=True):
        for target in targets:
            row[[*set(target)]] += 1 / len(targets)
    features = [
        mean_features(read_video(store, clips[start : start + CLIPS_AT_ONCE]))
        for start in range(0, len(clips), CLIPS_AT_ONCE)
    ]
    return learn_prior(torch.cat(features), shares).to(system.device)
