"""Simulated translations whose true quality is known."""

import numpy as np

from vidmt.pipeline.analysis.bootstrap import Bootstrap, p_value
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


def false_alarms(trials, by_clip=True):
    random, alarms = np.random.default_rng(0), 0
    sentences = corpus(random, 60)
    units = sentences if by_clip else [each._replace(clip=each.id) for each in sentences]
    bootstrap = Bootstrap(units, "zh")
    for _ in range(trials):
        first, second = (bootstrap.bleu(system(random, sentences)) for _ in range(2))
        alarms += p_value(first - second) < 0.05
    return alarms / trials
