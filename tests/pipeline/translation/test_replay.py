"""Fixed shapes and CUDA graphs. On a CPU, a recorder that simply runs the step again stands in."""

import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.models import DEVICE, VARIANTS, random_batch, tiny_model
from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.inputs import Batch
from vidmt.models.translators.loss import summed_loss
from vidmt.models.translators.search import beam_search, length_limits
from vidmt.pipeline.translation.train.buckets import pad_to_bucket, round_up
from vidmt.pipeline.translation.train.trainer import Trainer
from vidmt.progress import log

CONFIG = TrainingConfig(batch_size=8, precision="exact", label_smoothing=0.1, averaging=0.1)
every_model = pytest.mark.parametrize("variant", VARIANTS, ids=str)


class Rerun:
    def warm_up(self, step):
        return step()

    def record(self, step):
        return step


def trainers(variant, recorder=None, change=lambda model: None):
    """One that replays, and one that does not."""
    replaying, plain = (Trainer(tiny_model(*variant), CONFIG, 30.0) for _ in range(2))
    if DEVICE.type == "cpu" or recorder:
        replaying.replay_with(recorder or Rerun())
    plain.replayed = None
    change(replaying.model), change(plain.model)
    return replaying, plain


def assert_same_steps(replaying, plain, streams):
    for seed in (0, 1, 2, 0, 3):
        batch = Batch(*random_batch(streams, seed))
        losses = [each.step(batch, 1e-3, 0.5) for each in (replaying, plain)]
        torch.testing.assert_close(*losses, rtol=2e-3, atol=0)


@pytest.fixture
def warnings_logged(monkeypatch):
    monkeypatch.setattr(log, "warning", (said := []).append)
    return said


@given(size=st.integers(1, 5000), steps=st.sampled_from([2, 4]))
def test_a_bucket_holds_its_size_and_wastes_little(size, steps):
    assert size <= round_up(size, steps) <= size * (1 + 1 / steps)
    assert round_up(round_up(size, steps), steps) == round_up(size, steps)


@every_model
@settings(max_examples=3)
@given(seed=st.integers(0, 999))
def test_loss_gradients_and_translations_are_the_same_with_bucket_padding(variant, seed):
    model, batch = tiny_model(*variant, seed).train(), Batch(*random_batch(variant[1], seed))
    both = batch, pad_to_bucket(batch, sentences=9)
    assert both[1].target.shape == (9, 8)
    losses = [summed_loss(model, *each) for each in both]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(loss, [*model.parameters()], materialize_grads=True)
            for loss in losses
        ),
        atol=1e-3,
        rtol=1e-3,
    )
    with torch.inference_mode():
        plain, padded = (
            beam_search([model.start_search(source)], length_limits(source) // 4, 3)
            for source, _ in both
        )
    assert [each[0].tokens for each in plain] == [each[0].tokens for each in padded[:6]]


@every_model
def test_a_step_never_looks_at_its_data_from_python(variant):
    """Meta tensors have no values, so any wait or data-dependent shape raises."""
    batch = pad_to_bucket(Batch(*random_batch(variant[1], 0)), 8).map(lambda t: t.to("meta"))
    model = tiny_model(*variant).to("meta").train()
    config = TrainingConfig(word_dropout=0.1, tailr_gamma=0.1, label_smoothing=0.1)
    summed_loss(model, *batch, config).backward()
    assert model.source_embedding.weight.grad.is_meta
    with pytest.raises((RuntimeError, NotImplementedError)):
        batch.target.nonzero().tolist()


@every_model
def test_replayed_steps_equal_plain_ones(variant, warnings_logged):
    replaying, plain = trainers(variant)
    assert_same_steps(replaying, plain, variant[1])
    assert warnings_logged == []
    assert 1 <= len(replaying.replayed.graphs) <= 2


def on_outputs(function):
    return lambda model: model.register_forward_hook(lambda _, inputs, outputs: function(outputs))


def count_steps(model):
    model.calls = 0
    model.register_forward_hook(lambda layer, *_: setattr(layer, "calls", layer.calls + 1))


class Refusing(Rerun):
    def record(self, step):
        raise RuntimeError("operation not permitted when stream is capturing")


class Stale(Rerun):
    def record(self, step):
        return lambda: 1.01 * step()


ON_A_GPU = pytest.mark.skipif(DEVICE.type != "cuda", reason="needs VIDMT_TEST_DEVICE=cuda")


@pytest.mark.parametrize(
    ("recorder", "change", "cause"),
    [
        (Refusing(), bool, "not permitted"),
        (Stale(), bool, "disagrees"),
        (None, on_outputs(lambda outputs: outputs - outputs.mean(dim=0)), "changes with padding"),
        (None, on_outputs(lambda outputs: outputs + 0 * random.random()), "random numbers"),
        (None, count_steps, "counts"),
        pytest.param(
            None, on_outputs(lambda o: o + 0 * o.sum().item()), "synchron", marks=ON_A_GPU
        ),
        pytest.param(
            None,
            on_outputs(lambda _: torch.cuda.current_stream().record_event().synchronize()),
            "captur",
            marks=ON_A_GPU,
        ),
    ],
)
def test_what_cannot_be_replayed_says_so_once_and_trains_plainly(
    warnings_logged, recorder, change, cause
):
    replaying, plain = trainers(("best", ["objects"], "none"), recorder, change)
    assert_same_steps(replaying, plain, ["objects"])
    (warning,) = warnings_logged
    assert cause in warning
    assert not replaying.replayed.graphs
    assert torch.rand(2, device=DEVICE).isfinite().all()  # the generator is still usable
