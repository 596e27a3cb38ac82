"""Moving one track of subtitles onto another's clock.

Tracks that were timed for different releases of a film differ by an offset, by a frame rate, or by
an offset that changes at each cut. In any language, cues begin and end where speech does. So the
distances between the two tracks' starts, and between their ends, vote for a few offsets, and the
Viterbi algorithm gives each cue one of them, or none.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, permutations
from typing import NamedTuple

import numpy as np

from vidmt.pipeline.data.subtitles.cues import Cue

MAX_OFFSET_SECONDS = 600
RATES = [1.0, *(a / b for a, b in permutations((24000 / 1001, 24, 25), 2))]
MIN_RATE_GAIN = 1.2  # over the votes for an unchanged rate
MIN_RATE_CUES = 20  # fewer can fit a wrong rate by chance
BIN_SECONDS = 0.1
BINS = np.arange(-MAX_OFFSET_SECONDS, MAX_OFFSET_SECONDS + BIN_SECONDS / 2, BIN_SECONDS)
VOTE_WEIGHTS = np.bartlett(13)  # of the bins around an offset
MAX_NEIGHBOURS = 400  # on each side of a cue
WINDOW_CUES = 40
MAX_OFFSETS = 24
# A cue scores 1 if both its edges meet the other track's, and 0 if both are this far from any.
TOLERANCE_SECONDS = 1.0
CHANGE_COST = 4.0  # in such scores
MIN_FIT = 0.2  # of the way from the score by chance to a perfect one
DECOY_OFFSETS = np.array([-23.3, -17.9, -13.1, -9.7, -6.4, 5.3, 8.6, 11.2, 15.5, 20.8])


class Synced(NamedTuple):
    """A track on the other's clock, where a time is `rate * time + offset`."""

    cues: list[Cue]  # without those of the stretches that fit nowhere
    rate: float
    offsets: list[float]  # one for each stretch


def synchronize(track: Sequence[Cue], reference: Sequence[Cue]) -> Synced:
    """Both are in order of time, and neither is empty."""
    edges = np.array([cue[:2] for cue in track], float)
    fixed = np.sort(np.array([cue[:2] for cue in reference], float), axis=0)
    rate = _rate(edges, fixed)
    edges = edges * rate
    offsets = _candidates(edges, fixed)
    stretches, used = [], []
    for state, group in groupby(enumerate(_best_path(edges, fixed, offsets)), lambda each: each[1]):
        if state < len(offsets):
            used.append(offset := float(offsets[state]))
            stretches.append([_moved(track[number], rate, offset) for number, _ in group])
    return Synced(_without_collisions(stretches, used), rate, used)


def _moved(cue: Cue, rate: float, offset: float) -> Cue:
    return cue._replace(start=rate * cue.start + offset, end=rate * cue.end + offset)


def _rate(edges: np.ndarray, fixed: np.ndarray) -> float:
    if len(edges) < MIN_RATE_CUES:
        return 1.0
    sample = edges[:: 1 + len(edges) // 300]
    peaks = [_votes(sample * rate, fixed).max() for rate in RATES]
    return RATES[int(np.argmax(peaks))] if max(peaks) > MIN_RATE_GAIN * peaks[0] else 1.0


def _votes(edges: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """For each of `BINS`, about how many cues it would fit."""
    reach = min(MAX_NEIGHBOURS, len(fixed))
    counts = np.zeros(len(BINS))
    for times, others in zip(edges.T, fixed.T, strict=True):
        near = np.searchsorted(others, times)[:, None] + np.arange(-reach, reach)
        padded = np.pad(others, reach, constant_values=np.inf)
        distances = padded[near + reach] - times[:, None]
        bins = np.rint(distances[np.abs(distances) <= MAX_OFFSET_SECONDS] / BIN_SECONDS)
        counts += np.bincount(bins.astype(int) + len(counts) // 2, minlength=len(counts))
    return np.convolve(counts / 2, VOTE_WEIGHTS, "same")


def _candidates(edges: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """No offset, and those that fit the most windows of cues best."""
    windows = np.array_split(edges, 1 + len(edges) // WINDOW_CUES)
    best: Counter[float] = Counter()
    total = np.zeros(len(BINS))
    for window in windows:
        total += (votes := _votes(window, fixed))
        best[_winner(votes)] += 1
    offsets = [0.0]
    for offset in [_winner(total), *(each for each, _ in best.most_common())]:
        if len(offsets) < MAX_OFFSETS and np.abs(np.array(offsets) - offset).min() > 0.25:
            offsets.append(offset)
    return np.array(offsets)


def _winner(votes: np.ndarray) -> float:
    return round(float(BINS[np.argmax(votes - _cost(BINS))]), 1)


def _cost(offsets: np.ndarray) -> np.ndarray:
    """A large offset needs more evidence: evenly spaced cues would fit at every multiple."""
    return np.log1p(np.abs(offsets))


def _scores(edges: np.ndarray, fixed: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """[cues, offsets]"""
    scores = np.zeros((len(edges), len(offsets)))
    for times, others in zip(edges.T, fixed.T, strict=True):
        moved = times[:, None] + offsets
        padded, at = np.r_[-np.inf, others, np.inf], np.searchsorted(others, moved)
        distance = np.minimum(moved - padded[at], padded[at + 1] - moved)
        scores += np.clip(1 - distance / TOLERANCE_SECONDS, 0, 1) / 2
    return scores


def _best_path(edges: np.ndarray, fixed: np.ndarray, offsets: np.ndarray) -> list[int]:
    """Each cue's place in `offsets`. One past the end stands for a stretch that fits nowhere."""
    scores = _scores(edges, fixed, offsets)
    chance = _scores(edges, fixed, offsets[scores.sum(axis=0).argmax()] + DECOY_OFFSETS).mean()
    scores = np.c_[scores, np.full(len(scores), chance + MIN_FIT * (1 - chance))]
    # Going through "nowhere" must not be a cheaper way to a distant offset.
    costs = CHANGE_COST + np.pad(_cost(offsets[:, None] - offsets), (0, 1))
    costs[:-1, -1] += _cost(offsets)
    np.fill_diagonal(costs, 0)
    # A few loosely timed cues are too little to tell that a track is another film's.
    totals = scores[0] - np.r_[_cost(offsets), CHANGE_COST * (len(scores) < WINDOW_CUES)]
    origins = []
    for row in scores[1:]:
        ways = totals - costs  # [to, from]
        origins.append(ways.argmax(axis=1))
        totals = ways.max(axis=1) + row
    path = [int(totals.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return path[::-1]


def _without_collisions(stretches: list[list[Cue]], offsets: list[float]) -> list[Cue]:
    """The cues of a scene that the other release lacks land on their neighbours: drop both."""
    kept = [*stretches]
    for before, after in pairwise(range(len(stretches))):
        if offsets[after] < offsets[before] - TOLERANCE_SECONDS:
            start, end = stretches[after][0].start, stretches[before][-1].end
            kept[before] = [cue for cue in kept[before] if cue.end < start + TOLERANCE_SECONDS]
            kept[after] = [cue for cue in kept[after] if cue.start > end - TOLERANCE_SECONDS]
    return [cue for stretch in kept for cue in stretch]
