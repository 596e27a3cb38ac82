from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from reference.translation import own_copies, plain_loss
from tests.support.models import VARIANTS, alone, random_batch, tiny_model, unpadded
from vidmt.hyperparameters import TrainingConfig
from vidmt.models.catalogue import FROM_SCRATCH, TRANSLATORS, translator_class
from vidmt.models.translators.base import Decoding
from vidmt.models.translators.inputs import END, PAD, Source
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.muon import orthogonalise
from vidmt.models.translators.search import NEVER_WRITTEN, beam_search, length_limits


def every(variants):
    return pytest.mark.parametrize(
        "variant", variants, ids=[f"{n} {'+'.join(s)} {m}" for n, s, m in variants]
    )


def translate(model, source, beam, cached=True, copies=1):
    with torch.inference_mode():
        decodings = [
            model.start_search(source) if cached else Decoding(model, source) for _ in range(copies)
        ]
        return beam_search(decodings, length_limits(source) // 4, beam)


def best_tokens(found):
    return [hypotheses[0].tokens for hypotheses in found]


@every([each for each in VARIANTS if each[0] == "spatial-han"])
def test_loss_and_gradients_equal_the_plainly_written_equations(variant):
    model = tiny_model(*variant).train()
    source, target = random_batch(variant[1], seed=1)
    ours = summed_loss(model, source, target)
    plain = plain_loss(model, source.tokens, own_copies(source), target)
    torch.testing.assert_close(ours, plain)
    gradients = [
        torch.autograd.grad(loss, [*model.parameters()], materialize_grads=True)
        for loss in (ours, plain)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@every(VARIANTS)
@settings(max_examples=4)
@given(seed=st.integers(0, 999))
def test_a_sentence_is_the_same_alone_and_in_any_padded_batch(variant, seed):
    model = tiny_model(*variant, seed)
    source, target = random_batch(variant[1], seed)
    outputs, found = model(source, target), translate(model, source, beam=3)
    losses = []
    for row in range(len(target)):
        single, wanted = alone(source, row), unpadded(target, row)
        torch.testing.assert_close(
            model(single, wanted)[0], outputs[row, : wanted.shape[1]], atol=1e-4, rtol=0
        )
        assert best_tokens(translate(model, single, beam=3)) == [found[row][0].tokens]
        losses.append(summed_loss(model, single, wanted))
    torch.testing.assert_close(sum(losses), summed_loss(model, source, target))


@every([each for each in VARIANTS if each[1]])
def test_video_changes_exactly_the_sentences_that_have_it(variant):
    model = tiny_model(*variant)
    source, target = random_batch(variant[1], seed=2)
    changed = (model(source, target) - model(Source(source.tokens), target)).abs().amax(dim=(1, 2))
    has_video = sum(video.clip_index >= 0 for video in source.videos.values()) > 0
    assert torch.equal(changed > 1e-4, has_video)


@every(VARIANTS)
def test_a_beam_of_one_is_greedy_search(variant):
    model, (source, _) = tiny_model(*variant), random_batch(variant[1], seed=3)
    for row, found in enumerate(best_tokens(translate(model, source, beam=1))):
        single, written = alone(source, row), []
        while len(written) + 1 < length_limits(single) // 4:
            logits = model.logits(model(single, source.tokens.new_tensor([[*written, END]])))[0, -1]
            logits[NEVER_WRITTEN + [END] * (not written)] = -torch.inf
            if logits.argmax() == END:
                break
            written.append(int(logits.argmax()))
        assert found == written


@every(VARIANTS)
def test_caches_and_an_ensemble_of_twins_change_nothing(variant):
    model, (source, _) = tiny_model(*variant), random_batch(variant[1], seed=4)
    found = translate(model, source, beam=5)
    assert best_tokens(found) == best_tokens(translate(model, source, 5, cached=False))
    assert best_tokens(found) == best_tokens(translate(model, source, 5, copies=2))
    for row, hypotheses in enumerate(found):
        assert len({tuple(each.tokens) for each in hypotheses}) == 5
        target = source.tokens.new_tensor([[*hypotheses[-1].tokens, END]])
        loss = summed_loss(model, alone(source, row), target).item()
        assert hypotheses[-1].score == pytest.approx(-loss / target.shape[1], abs=1e-4)


def test_label_smoothing_equals_torchs():
    model, (source, target) = tiny_model("transformer", [], "none"), random_batch([], seed=5)
    logits = model.logits(model(source, target)).mT
    wanted = torch.nn.functional.cross_entropy(
        logits, target, ignore_index=PAD, label_smoothing=0.1, reduction="sum"
    )
    losses = summed_loss(model, source, target, TrainingConfig(label_smoothing=0.1)), wanted
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss / 7, model.output_bias) for loss in losses)
    )


def test_tailr_weighs_each_token_by_its_probability():
    model, (source, target) = tiny_model("transformer", [], "none"), random_batch([], seed=6)
    mask = target != PAD
    logits = model.logits(model(source, target))[mask]
    losses = torch.nn.functional.cross_entropy(logits, target[mask], reduction="none")
    likely = (-losses).exp().detach()
    wanted = (losses * (likely / (0.1 + 0.9 * likely)).clamp(min=0.2)).sum()
    ours = summed_loss(model, source, target, TrainingConfig(tailr_gamma=0.1))
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, model.output_bias) for loss in (ours, wanted))
    )


def test_the_encoder_is_asked_for_exactly_the_words_that_it_was_not_shown():
    model, (source, target) = tiny_model("best", [], "none"), random_batch([], 0)
    shown, states = [], []
    model.source_embedding.register_forward_pre_hook(lambda _, given: shown.extend(given))
    model.encoder_norm.register_forward_pre_hook(lambda _, given: states.extend(given))
    _, loss = model.training_outputs(source, target, TrainingConfig(word_dropout=0.25))
    hidden = shown[0] != source.tokens
    assert 0 < hidden.sum() < (source.tokens > END).sum()
    logits = model.masked_lm.norm(states[0][hidden]) @ model.source_embedding.weight.T
    wanted = torch.nn.functional.cross_entropy(logits, source.tokens[hidden], reduction="sum")
    torch.testing.assert_close(loss, wanted)


@pytest.mark.parametrize("word_dropout", [0, 1e-9])
def test_with_no_word_hidden_the_masked_lm_adds_nothing(word_dropout):
    model, batch = tiny_model("best", [], "none"), random_batch([], 0)
    with torch.autocast(batch[1].device.type, torch.bfloat16):
        loss = summed_loss(model, *batch, TrainingConfig(word_dropout=word_dropout))
        torch.testing.assert_close(loss, summed_loss(model, *batch))
    loss.backward()


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    outputs = Dropout(0.25)(torch.ones(999, 333))
    assert (outputs == 0).float().mean() == pytest.approx(0.25, abs=0.005)
    assert outputs.mean() == pytest.approx(1, abs=0.01)


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalise(torch.randn(3, 16, 40) * torch.rand(3, 16, 1).add(0.1))
    )
    assert 0.6 < values.min() < values.max() < 1.3


@pytest.mark.parametrize("name", [*FROM_SCRATCH, "pretrained"])
def test_the_catalogue_agrees_with_the_class(name):
    model, listing = translator_class(name), TRANSLATORS[name]
    assert (listing.readable, listing.max_streams) == (model.readable, model.max_streams)
    assert listing.presets is model.presets
    assert {type(preset.model) for preset in model.presets.values()} == {listing.config}
    text_fields = TRANSLATORS[listing.text_model].config.model_fields.keys()
    assert listing.config.model_fields.keys() - listing.config.video_fields <= text_fields


def test_the_paper_sizes_are_the_papers():
    presets = {name: translator_class(name).presets["paper"] for name in FROM_SCRATCH}
    model, training = presets["spatial-han"]
    assert (model.embedding, model.width, model.layers) == (1024, 512, 2)
    assert (training.learning_rate, training.max_length, training.min_count) == (0.001, 40, 5)
    assert [presets[name].training.batch_size for name in ("text-rnn", "hierarchical-rnn")] == [
        64,
        128,
    ]
    model = presets["vgt-deep"].model
    assert model.dropout == model.attention_dropout == model.activation_dropout == 0.3
    assert model.embedding_norm
    assert not (model.frame_positions or model.frame_dropout)


def test_paper_size_vgt_shallow_is_equations_1_to_3_with_torchs_own_attention():
    model, (source, _) = tiny_model("vgt-shallow", ["motion"], "paper"), random_batch(["motion"], 0)
    single = alone(source, int(source.videos["motion"].present.nonzero()[0]))

    def attention(block, queries, items):
        ours = block.attention
        width, memory_width = ours.query.in_features, ours.key.in_features
        theirs = torch.nn.MultiheadAttention(
            width, 2, bias=False, kdim=memory_width, vdim=memory_width, batch_first=True
        )
        theirs.q_proj_weight, theirs.k_proj_weight = ours.query.weight, ours.key.weight
        theirs.v_proj_weight, theirs.out_proj.weight = ours.value.weight, ours.output.weight
        return block.norm(theirs(queries, items, items)[0])

    text = torch.randn(*single.tokens.shape, 16, device=single.tokens.device)
    frames = model.features["motion"](single.videos["motion"].values[:, :, 0])
    reconstructed = attention(model.reconstruct, frames, text)
    assert reconstructed.shape == frames.shape  # at the feature's own width
    torch.testing.assert_close(
        model.after_encoder(text, single.mask, model.encode_video(single)),
        attention(model.cross_modal, text, reconstructed) * text,
    )


@pytest.mark.parametrize("name", ["spatial-han", "best", "hierarchical-rnn", "vgt-deep"])
def test_a_grid_is_attended_over_as_boxes_are_or_else_averaged(name):
    source, target = random_batch(["objects"], seed=0)
    video = replace(source.videos["objects"], mask=torch.ones_like(source.videos["objects"].mask))
    model = tiny_model(name, ["appearance"], "none", grids=("appearance",))
    found = model(Source(source.tokens, {"appearance": video}), target)
    if name in ("spatial-han", "best"):
        other, videos = tiny_model(name, ["objects"], "none"), {"objects": video}
    else:
        mean = video.values.mean(dim=2, keepdim=True)
        other, videos = model, {"appearance": replace(video, values=mean, mask=video.mask[..., :1])}
    torch.testing.assert_close(found, other(Source(source.tokens, videos), target))
