"""Each shortcut that search takes gives what the plain way gives."""

import threading
from functools import cache

import pytest
import torch

from tests.support.models import DEVICE, WORDS, random_batch, tiny_model
from vidmt.config import SearchSettings
from vidmt.models.kernels import onednn
from vidmt.models.translators import linear
from vidmt.models.translators.attention import masked_softmax
from vidmt.models.translators.base import Decoding
from vidmt.models.translators.inputs import BEGIN, END
from vidmt.models.translators.top_k import top_k
from vidmt.pipeline.translation.batches import Example
from vidmt.pipeline.translation.text.vocabulary import Tokens
from vidmt.pipeline.translation.translate import search, threads
from vidmt.pipeline.translation.translate.system import System

needs_mkl = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch has no MKL")


@pytest.mark.parametrize("name", ["transformer", "best"])
@pytest.mark.parametrize("beam", [1, 4, 11])
@torch.inference_mode()
def test_the_cache_follows_any_reordering_and_uses_its_slots_again(name, beam):
    model, (source, _) = tiny_model(name, [], "none"), random_batch([], seed=beam)
    cached, plain = model.start_search(source), Decoding(model, source)
    prefixes, steps = source.tokens.new_full((6, 1, 1), BEGIN), 40
    for step in range(steps):
        torch.testing.assert_close(
            cached.log_probabilities(prefixes), plain.log_probabilities(prefixes), atol=1e-4, rtol=0
        )
        fewer = step % 10 == 5
        sentences = torch.randperm(len(prefixes))[int(fewer) :].sort().values.to(DEVICE)
        beams = torch.randint(prefixes.shape[1], (len(sentences), beam), device=DEVICE)
        tokens = torch.randint_like(beams, END, WORDS)[..., None]
        prefixes = torch.cat([prefixes[sentences[:, None], beams], tokens], dim=-1)
        for decoding in (cached, plain):
            decoding.reorder(sentences, beams, fewer)
    assert beam == 1 or cached.state.visible.shape[-1] < 0.7 * steps * beam


@pytest.mark.parametrize("size", [7, 2560, 2561, 12_345])
def test_top_k_equals_torchs(size):
    torch.manual_seed(size)
    scores = torch.randn(5, size)
    scores[1, -3:] += 9  # past the last whole block
    scores[2, :10] += 9  # all in one block
    scores[3, 4:] = -torch.inf
    best, indices = top_k(scores, 10)
    assert torch.equal(best, scores.topk(min(10, size)).values)
    assert torch.equal(best, scores.gather(1, indices))
    assert all(len(set(row)) == len(row) for row in indices.tolist())


@pytest.mark.parametrize("items", [3, 15, 16, 40])
def test_masked_softmax_ignores_padding_and_stays_finite(items):
    scores, mask = torch.randn(3, items), torch.arange(items) < torch.tensor([[items], [2], [0]])
    weights = masked_softmax(scores, mask)
    torch.testing.assert_close(
        weights[:2], scores.masked_fill(~mask, -torch.inf).softmax(dim=1)[:2]
    )
    torch.testing.assert_close(weights.sum(dim=1), torch.ones(3))


@needs_mkl
@pytest.mark.parametrize("kernel", ["works", "is missing", "is wrong"])
def test_onednn_serves_search_only_if_it_passes_its_check(kernel, monkeypatch):
    monkeypatch.setattr(onednn.log, "warning", (warnings := []).append)
    real, calls = onednn.linear, []

    def replacement(*arguments):
        calls.append(arguments)
        if kernel == "is missing":
            raise AttributeError
        return real(*arguments) + (kernel == "is wrong")

    monkeypatch.setattr(onednn, "linear", replacement)
    monkeypatch.setattr(onednn, "linear_works", cache(onednn.linear_works.__wrapped__))
    layer, inputs = linear.Linear(128, 130), torch.randn(40, 9, 128)[:, ::2]
    wanted = layer(inputs)
    assert wanted.requires_grad
    assert not calls
    with torch.inference_mode():
        for _ in range(2):
            torch.testing.assert_close(layer(inputs), wanted, atol=1e-4, rtol=0)
    served = sum(arguments[0] is inputs for arguments in calls)
    assert (served, len(warnings)) == ((2, 0) if kernel == "works" else (0, 1))


@needs_mkl
def test_workers_divide_the_threads_and_leave_the_callers_alone():
    before, together = torch.get_num_threads(), threading.Barrier(2, timeout=60)

    def count(_):
        together.wait()
        return torch.get_num_threads()

    torch.set_num_threads(4)
    try:
        assert threads.max_workers() == 4
        assert [*threads.side_by_side(count, range(4), workers=2)] == [2] * 4
        assert torch.get_num_threads() == 4
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("workers", [1, 3])
def test_neither_workers_nor_a_lack_of_memory_change_translations(workers, monkeypatch):
    words = Tokens("word", [f" {number}" for number in range(WORDS)])
    system = System(tiny_model("best", [], "none"), words, words)
    examples = [Example([4 + n % 20, *[5 + n // 20] * (n % 3), END], {}) for n in range(80)]

    def translate():
        found = search.search([search.EnsembleMember(system, examples, {})], SearchSettings(beam=2))
        return [best.text for best, *_ in found]

    def within_memory(members, batch, settings, real=search._search_batch):
        if len(batch) > 20:
            raise torch.OutOfMemoryError
        return real(members, batch, settings)

    monkeypatch.setattr(search, "max_workers", lambda: 1)
    wanted = translate()
    assert len(set(wanted)) > 1
    monkeypatch.setattr(search, "max_workers", lambda: workers)
    monkeypatch.setattr(search, "_search_batch", within_memory)
    assert translate() == wanted
