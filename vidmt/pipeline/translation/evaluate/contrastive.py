"""Contrastive accuracy, as in CoMMuTE (Futeral et al., 2023).

A pair is two lines with one source and different clips, each of whose contrast is the other's
reference. A model that ignores the clips gets exactly one line of each pair right.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

import numpy as np

from vidmt.pipeline.translation.evaluate.scores import Accuracy
from vidmt.records import Sentence

TIE = 0.5
TOLERANCE = 1e-5  # in log-perplexity; the same tokens differ by less from one batch to another
Z = 1.959964  # for a 95% interval
ADDED_GROUPS = 2  # of each kind

Outcomes = Mapping[str, float]  # by sentence id: 1 if it is right, 0 if it is wrong, or TIE


def outcome(reference: float, contrast: float) -> float:
    """Takes the mean log-probability of the tokens of each."""
    return TIE if abs(reference - contrast) <= TOLERANCE else float(reference > contrast)


def independent_groups(sentences: Sequence[Sentence]) -> list[str]:
    """A name for each sentence's group. A group holds whole clips and whole pairs."""
    parents = {each.clip: each.clip for each in sentences}

    def root(clip: str) -> str:
        while parents[clip] != clip:
            parents[clip] = parents[parents[clip]]
            clip = parents[clip]
        return clip

    unpaired: defaultdict[tuple[str | None, ...], deque[str]] = defaultdict(deque)
    for each in sentences:
        if partners := unpaired[each.source, each.contrast, each.target]:
            parents[root(each.clip)] = root(partners.pop())  # the nearest line above
        else:
            unpaired[each.source, each.target, each.contrast].append(each.clip)
    return [root(each.clip) for each in sentences]


def accuracy(sentences: Sequence[Sentence], seeds: Sequence[Outcomes]) -> Accuracy | None:
    """Of those of the sentences that have an outcome, averaged over the seeds.

    The interval is Agresti and Coull's, with groups in place of trials: two groups that are all
    right and two that are all wrong are added. A bootstrap would call 20 of 20 certain.
    """
    sentences = [each for each in sentences if each.id in seeds[0]]
    if not sentences:
        return None
    outcomes = np.array([[own[each.id] for each in sentences] for own in seeds])
    _, groups = np.unique(independent_groups(sentences), return_inverse=True)
    sizes, right = np.bincount(groups), np.bincount(groups, outcomes.mean(axis=0))
    added = np.full(ADDED_GROUPS, sizes.mean())
    sizes, right = np.r_[sizes, added, added], np.r_[right, added, 0 * added]
    centre, value = right.sum() / sizes.sum(), outcomes.mean()
    margin = Z * np.linalg.norm(right - centre * sizes) / sizes.sum()
    return Accuracy(
        value=100 * value,
        low=100 * np.clip(centre - margin, 0, value),
        high=100 * np.clip(centre + margin, value, 1),
        sentences=len(sentences),
        ties=int((outcomes == TIE).any(axis=0).sum()),
    )
