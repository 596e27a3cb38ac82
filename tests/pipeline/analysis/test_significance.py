import numpy as np
import pytest
import sacrebleu

from reference.systems import corpus, false_alarms, findings, system
from vidmt.pipeline.analysis.bootstrap import Bootstrap, Estimate, p_text, p_value
from vidmt.pipeline.analysis.comparison import Gain, verdict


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
    value, low, high = dict(Estimate.of(bootstrap.bleu(good))).values()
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
    twin = Gain(value=gain, low=gain - 1, high=gain + 1, p=p, by_seed=[gain])
    assert verdict(clips, twin, twin.model_copy(update={"p": p_wrong})).startswith(finding)


def test_over_several_seeds_the_luck_of_training_raises_no_false_alarms():
    assert findings(300, 3, gain=0, seed_deviation=1) <= 0.08
    assert findings(100, 3, gain=0, seed_deviation=1, combine=lambda each: each.mean(0)) > 0.2
    assert findings(100, 5, gain=1.5, seed_deviation=0.5) > 0.8


def test_one_lucky_seed_is_no_evidence():
    clips = np.r_[0, np.random.default_rng(0).normal(0, 0.2, 1000)]
    steady, lucky = (
        Gain.between(np.array(gains)[:, None] + clips, np.zeros((3, 1001)))
        for gains in ([1.9, 2, 2.1], [0, 0, 6])
    )
    assert verdict(99, steady, steady).startswith("The video helped: on 99 clips and 3 seeds")
    assert verdict(99, lucky, lucky).startswith("There is no evidence")
    assert lucky.low < 0 < steady.low < steady.value == lucky.value == 2


def test_the_least_p_value_reads_as_a_bound():
    gain = Gain.between(np.ones((1, 1001)), np.zeros((1, 1001)))
    assert verdict(99, gain, gain).count("p < 0.001") == 2
    assert p_text(2 / 1001) == "p = 0.002"
