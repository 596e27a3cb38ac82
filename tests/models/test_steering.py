"""What steers `best`'s search: the coverage reward and the visual prior."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import DEVICE, WIDTH, WORDS, alone, random_batch, tiny_model
from tests.support.workspaces import pipeline_in, word_workspace
from vidmt.models.translators.coverage import UNCOVERED, WEIGHT, CoverageReward, learn_lexicon
from vidmt.models.translators.inputs import END, NO_CLIP, Source, Video
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.search import beam_search, length_limits
from vidmt.models.translators.visual_prior import VisualPrior, learn_prior
from vidmt.pipeline.translation.batches import pad
from vidmt.pipeline.translation.train import tuning
from vidmt.pipeline.translation.translate.system import System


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
    coverage = CoverageReward(lexicon, source.tokens)
    found = beam_search([model.start_search(source)], length_limits(source) // 4, 3, 0, [coverage])
    for row, (best, *_) in enumerate(found):
        single, target = alone(source, row), source.tokens.new_tensor([[*best.tokens, END]])
        covered = [UNCOVERED + lexicon[target[0], word].sum() for word in single.tokens[0, :-1]]
        reward = WEIGHT * sum(math.log(min(1, each)) for each in covered)
        loss = summed_loss(model, single, target).item()
        assert best.score == pytest.approx(reward - loss, abs=1e-3)


def test_the_prior_lifts_the_words_of_what_is_seen():
    torch.manual_seed(0)
    directions, seen = torch.randn(WORDS, 64), (torch.rand(400, WORDS) < 0.1).float()
    priors = {"motion": learn_prior(5 + seen @ directions, seen)}
    frames = torch.stack([5 + directions[7], torch.full((64,), 99.0)])[None, :, None]
    video = Video(frames, torch.tensor([[[True], [False]]]), torch.tensor([0, NO_CLIP]))
    prior = VisualPrior(priors, Source(torch.ones(2, 1), {"motion": video}))
    even = torch.zeros(2, 2, WORDS).log_softmax(dim=-1)
    gains = prior(even, torch.tensor([[[2], [7]]] * 2), [0, 1]) - even
    assert gains[0, 0].topk(2).values.diff() < -1
    assert gains[0, 0].argmax() == 7
    assert gains[0, 1, 7] < gains[0, 0, 7] - 0.5  # once written
    assert gains[1].abs().max() < 1e-6


@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_the_prior_does_not_depend_on_the_batch(seed):
    streams = ["motion", "objects"]
    model, (source, _) = tiny_model("best", streams, "none"), random_batch(streams, seed)
    priors = {
        n: learn_prior(torch.randn(9, WIDTH), torch.rand(9, WORDS)).to(DEVICE) for n in streams
    }

    def translate(batch):
        prior = [VisualPrior(priors, batch)] if batch.videos else []
        found = beam_search(
            [model.start_search(batch)], length_limits(batch) // 4, 3, processors=prior
        )
        return [(best.tokens, pytest.approx(best.score, abs=1e-4)) for best, *_ in found]

    assert translate(source) == [translate(alone(source, row))[0] for row in range(6)]


@pytest.mark.parametrize("helps", [False, True])
def test_a_run_keeps_only_the_aids_that_help_on_dev(tmp_path, monkeypatch, helps):
    tried = []

    def dev_bleu(system, _, beam=5):
        if beam == 1:  # during training
            return 0.0
        model = system.model
        tried.append([system.length_penalty, model.video_scale, model.lexicon, model.priors])
        return helps * ((system.length_penalty == 0.25) + model.video_scale)

    monkeypatch.setattr(tuning, "dev_bleu", dev_bleu)
    pipeline = pipeline_in(word_workspace(tmp_path), "translator.model=best")
    result = pipeline.train()
    assert (result.coverage, result.visual_prior, result.emphasis) == (helps, helps, 1 + helps)

    loaded = System.trained(pipeline.workspace.runs.find(), DEVICE)
    kept = [
        loaded.length_penalty,
        loaded.model.video_scale,
        loaded.model.lexicon,
        loaded.model.priors,
    ]
    assert kept[:2] == ([0.25, 2] if helps else [1.2, 1])
    torch.testing.assert_close(kept, tried[-1 if helps else 0], check_device=False)
