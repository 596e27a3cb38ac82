"""The paired bootstrap at VATEX's size, tokenising included, and its rate of false alarms."""

import numpy as np

from benchmarks.measure import Row, seconds
from reference.systems import corpus, false_alarms, system
from vidmt.pipeline.analysis.bootstrap import Bootstrap, p_value


def measure(bench):
    random = np.random.default_rng(0)
    sentences = corpus(random, 3000)
    first, second = system(random, sentences), system(random, sentences)

    def compare():
        bootstrap = Bootstrap(sentences, "zh")
        p_value(bootstrap.bleu(first) - bootstrap.bleu(second))

    times = [seconds(compare) for _ in range(bench.repeats)]
    yield Row("1,000 paired resamples of 15,000 sentences", "s", times, target="5")
    yield Row(
        "p < 0.05 in 1,000 simulated pairs of equal systems",
        "%",
        [100 * false_alarms(1000)],
        target="5",
    )
