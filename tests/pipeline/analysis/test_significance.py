import numpy as np
import pytest
import sacrebleu

from vidmt.pipeline.analysis.bootstrap import Bootstrap, Estimate, p_value
from vidmt.pipeline.analysis.comparison import verdict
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


def test_equally_good_systems_differ_one_time_in_twenty():
    assert 0.02 <= false_alarms(300) <= 0.08
    assert false_alarms(40, by_clip=False) > 0.2  # which is why clips are resampled


def test_the_observed_score_is_sacrebleus_and_a_real_difference_is_found():
    random = np.random.default_rng(1)
    sentences = corpus(random, 60)
    good, bad, bootstrap = (
        system(random, sentences, 0.1),
        system(random, sentences),
        Bootstrap(sentences, "zh"),
    )
    wanted = sacrebleu.corpus_bleu(
        [*good.values()], [[s.target for s in sentences]], tokenize="char"
    )
    value, low, high = Estimate.of(bootstrap.bleu(good))
    assert low < value == wanted.score < high
    assert p_value(bootstrap.bleu(good) - bootstrap.bleu(bad)) < 0.01
    assert p_value(bootstrap.bleu(good) - bootstrap.bleu(good)) == 1


@pytest.mark.parametrize(
    ("clips", "gain", "p", "p_wrong", "finding"),
    [
        (99, 2, 0.01, 0.01, "The video helped"),
        (99, 2, 0.20, 0.01, "There is no evidence"),
        (99, 2, 0.01, 0.60, "The model gained, but not clearly"),
        (99, -2, 0.01, 0.01, "The video hurt"),
        (3, 2, 0.01, 0.01, "No verdict"),
    ],
)
def test_the_verdict_claims_only_what_is_shown(clips, gain, p, p_wrong, finding):
    twin = {"value": gain, "low": gain - 1, "high": gain + 1, "p": p}
    found = verdict(
        {"clips": clips, "over_text_only": twin, "over_wrong_video": twin | {"p": p_wrong}}
    )
    assert found.startswith(finding)
