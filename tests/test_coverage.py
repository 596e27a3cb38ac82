"""The table of word translations, and the reward that search takes from it."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import DEVICE, WORDS, alone, random_batch, tiny_model
from tests.support.workspaces import steps_in, word_workspace
from vidmt.models.translators.coverage import UNCOVERED, WEIGHT, Coverage, learn_lexicon
from vidmt.models.translators.inputs import END
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.search import Decoding, beam_search, length_limits
from vidmt.pipeline.train.tuning import tune_search
from vidmt.pipeline.translate.batches import Example, pad
from vidmt.pipeline.translate.system import System


def test_the_lexicon_finds_a_cipher_whatever_the_order_of_words():
    torch.manual_seed(0)
    cipher = 4 + torch.randperm(20)
    sentences = [torch.randperm(20)[: 2 + number % 5] for number in range(200)]
    source = pad([[*(4 + each).tolist(), END] for each in sentences])
    target = pad([[*cipher[each].flip(0).tolist(), END] for each in sentences])
    lexicon = learn_lexicon([*zip(source.split(64), target.split(64), strict=True)], WORDS, WORDS)
    chances, words = lexicon[cipher].max(dim=1)
    assert words.tolist() == [*range(4, 24)]
    assert chances.min() > 0.6


@settings(max_examples=5)
@given(seed=st.integers(0, 999))
def test_a_score_is_the_log_probability_plus_the_coverage_of_its_own_sentence(seed):
    model, (source, _) = tiny_model("best", ["objects"], "none"), random_batch(["objects"], seed)
    lexicon = torch.rand(WORDS, WORDS, device=DEVICE) ** 8
    lexicon[:END] = 0
    coverage = Coverage(lexicon, source.tokens)
    found = beam_search([Decoding(model, source)], length_limits(source) // 4, 3, 0, coverage)
    for row, (best, *_) in enumerate(found):
        single, target = alone(source, row), source.tokens.new_tensor([[*best.tokens, END]])
        covered = [UNCOVERED + lexicon[target[0], word].sum() for word in single.tokens[0, :-1]]
        reward = WEIGHT * sum(math.log(min(1, each)) for each in covered)
        loss = summed_loss(model, single, target).item()
        assert best.score == pytest.approx(reward - loss, abs=1e-3)


@pytest.mark.parametrize("helps", [False, True])
def test_a_run_keeps_the_reward_only_if_it_helps_on_dev(tmp_path, helps):
    steps = steps_in(word_workspace(tmp_path), "translator.model=best")
    run = steps.workspace.runs.find(steps.train()["run"])
    tried = []

    def dev_bleu(system):
        tried.append(system.lexicon)
        return helps * (system.length_penalty == 0.25)

    pairs = [Example([5, 6, END], {}, [7, END]), Example([5, END], {}, [8, END])]
    run.finish(run.outcome | tune_search(run, System.untrained(run), pairs, dev_bleu))
    system = System.trained(run, torch.device("cpu"))
    assert system.length_penalty == (0.25 if helps else 1.2)
    assert torch.equal(system.lexicon, tried[-1]) if helps else system.lexicon is None
