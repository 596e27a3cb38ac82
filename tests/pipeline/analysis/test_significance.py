import numpy as np
import pytest
import sacrebleu

from reference.systems import corpus, false_alarms, system
from vidmt.pipeline.analysis.bootstrap import Bootstrap, Estimate, p_value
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
