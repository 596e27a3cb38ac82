"""Pairing simulated subtitles, against taking the cue that overlaps most, and its time."""

import random

import numpy as np

from benchmarks.measure import Row, seconds
from reference.subtitles import in_both, speech, subtitled
from vidmt.pipeline.data.subtitles.pairing import pair_cues

UTTERANCES, FILMS = 1200, 5
TIMINGS = {
    "in step": (lambda time: time, 0.1),
    "47 s late": (lambda time: time + 47.3, 0.1),
    "at 25 frames a second": (lambda time: time * 23.976 / 25, 0.1),
    "7 s later after each of three breaks": (lambda time: time + 7 * min(time // 1400, 3), 0.1),
    "47 s late, edges off by up to 0.5 s": (lambda time: time + 47.3, 0.5),
}


def by_most_overlap(source, target):
    starts, ends = np.array([cue[:2] for cue in target]).T
    for cue in source:
        shared = np.minimum(ends, cue.end) - np.maximum(starts, cue.start)
        if shared.max() > 0:
            yield [cue], [target[shared.argmax()]]


def shares(pairs, source, target):
    """The utterances that are paired rightly, and the pairs that are wrong, in percent."""
    sides = [[{cue.text for cue in side} for side in pair] for pair in pairs]
    right = [one for one, other in sides if one == other]
    found = len(set().union(*right)) / len(in_both(source, target))
    return 100 * found, 100 * (1 - len(right) / len(sides))


def tracks(seed, count, move, error):
    chance = random.Random(seed)
    utterances = [*speech(chance, count)]
    return subtitled(chance, utterances, error=error), subtitled(chance, utterances, move, error)


def measure(bench):
    for name, timing in TIMINGS.items():
        films = [tracks(seed, UTTERANCES, *timing) for seed in range(FILMS)]
        ours = np.array([shares(pair_cues(*film).pairs, *film) for film in films]).T.tolist()
        plain = np.array([shares(by_most_overlap(*film), *film) for film in films]).T.tolist()
        yield Row(f"Simulated subtitles {name}: utterances paired", "%", ours[0], plain[0])
        yield Row(f"Simulated subtitles {name}: wrong pairs", "%", ours[1], plain[1])

    def times(count):
        film = tracks(0, count, *TIMINGS["47 s late"])
        return [seconds(lambda: pair_cues(*film)) for _ in range(bench.repeats)]

    work = "Pairing 12,000 utterances, against 1,200"
    yield Row(work, "s", times(10 * UTTERANCES), times(UTTERANCES), target="about 10x")
