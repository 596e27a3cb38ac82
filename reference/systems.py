"""Simulated translations whose true quality is known."""

import numpy as np

from vidmt.pipeline.analysis.bootstrap import Bootstrap, Resamples, over_seeds, p_value
from vidmt.pipeline.translation.evaluate.contrastive import accuracy
from vidmt.records import Sentence

LETTERS = np.array([chr(0x4E00 + n) for n in range(500)])


def corpus(random, clips):
    texts = ("".join(random.choice(LETTERS, 20)) for _ in range(5 * clips))
    return [Sentence(str(n), f"clip{n // 5}", "", text) for n, text in enumerate(texts)]


def system(random, sentences, errors=0.25):
    """Its luck is shared by a clip's five sentences, as a real system's is."""
    rates = np.repeat(random.uniform(0, 2 * errors, len(sentences) // 5), 5)
    return {
        each.id: "".join(np.where(random.random(20) < rate, "错", [*each.target]))
        for each, rate in zip(sentences, rates, strict=True)
    }


def false_alarms(trials, by_clip=True, test=p_value):
    random, alarms = np.random.default_rng(0), 0
    sentences = corpus(random, 60)
    units = sentences if by_clip else [each._replace(clip=each.id) for each in sentences]
    bootstrap = Bootstrap(units, "zh")
    for _ in range(trials):
        first, second = (bootstrap.bleu(system(random, sentences)) for _ in range(2))
        alarms += test(first - second) < 0.05
    return alarms / trials


def findings(trials, seeds, gain, seed_deviation, combine=over_seeds, clips=200):
    """How often a gain is called significant, where a score is a mean over clips.

    A run's gain on a clip is the true one, plus the luck of its seed, of the clip, and of both
    together. Each of the last two gives one run's gain a standard error of 0.3.
    """
    random, resamples = np.random.default_rng(0), Resamples([*map(str, range(clips))])
    found = 0
    for _ in range(trials):
        of_clips, of_both = (random.normal(0, 0.3 * clips**0.5, (clips, n)) for n in (1, seeds))
        gains = gain + random.normal(0, seed_deviation, seeds) + of_clips + of_both
        found += p_value(combine(resamples.sums(gains[..., None])[..., 0] / clips)) < 0.05
    return found / trials


def pairs(count):
    """Contrastive pairs, as in CoMMuTE."""
    return [
        Sentence(f"{n}{own}", f"{n}{own}.jpg", f"source {n}", own, (), other)
        for n in range(count)
        for own, other in ("ab", "ba")
    ]


def interval_coverage(trials, count, both_right, both_wrong):
    """How often the interval of contrastive accuracy holds the true value."""
    random, sentences = np.random.default_rng(0), pairs(count)
    kinds, chances = [(1, 1), (0, 0), (1, 0)], [both_right, both_wrong, 1 - both_right - both_wrong]
    true, held = 50 * (1 + both_right - both_wrong), 0
    for _ in range(trials):
        outcomes = random.choice(kinds, count, p=chances).ravel().tolist()
        found = accuracy(sentences, [dict(zip((s.id for s in sentences), outcomes, strict=True))])
        held += found.low <= true <= found.high
    return held / trials
