"""Each hand-written stand-in beside torch's own part, at the sizes of the small models.

All but the optimizers are timed forward and backward, in each number format that training uses.
"""

from functools import partial

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from benchmarks.measure import Row, alternately, seconds
from vidmt.models.hardware import autocast, keep_freed_memory, working_dtype
from vidmt.models.translators import best, muon
from vidmt.models.translators.cross_entropy import MIN_TAILR_WEIGHT, cross_entropy
from vidmt.models.translators.gru import BiGru
from vidmt.models.translators.inputs import PAD
from vidmt.models.translators.layers import Dropout
from vidmt.models.translators.multi_head import MultiHead
from vidmt.models.translators.shared_weights import SharedWeight
from vidmt.records import InputSizes

SENTENCES, TOKENS, VOCABULARY, RNN_WIDTH = 128, 24, 2400, 256
CONFIG = best.SMALL.model
SECONDS = 0.25  # of each side in each repeat


def measure(bench):
    keep_freed_memory()  # as training does
    torch.manual_seed(0)
    device = torch.device(bench.device)
    for dtype in dict.fromkeys([torch.float32, working_dtype(device, "fast")]):
        for name, case in CASES.items():
            sides = [partial(rate, side, device) for side in case(device, dtype)]
            work = f"{name}, in {str(dtype).removeprefix('torch.')}"
            yield Row(work, "calls/s", *alternately(bench.repeats, *sides), "over 1x")


def rate(work, device):
    def repeat(times):
        for _ in range(times):
            work()
        torch.ones(1, device=device).item()  # waits for a GPU

    repeat(1)
    times = 1 + int(SECONDS / seconds(lambda: repeat(1)))
    return times / seconds(lambda: repeat(times))


def with_backward(dtype, leaves, *sides):
    def both_ways(forward):
        with autocast(leaves[0].device, dtype):
            outputs = forward()
        torch.autograd.grad(outputs, leaves, outputs.detach())

    return [partial(both_ways, side) for side in sides]


def random(*shape, device, dtype):
    return torch.randn(shape, device=device, dtype=dtype, requires_grad=True)


def padding_mask(device):
    """Sentences of half the batch's length or more."""
    lengths = torch.linspace(TOKENS // 2, TOKENS, SENTENCES, device=device).round()
    return torch.arange(TOKENS, device=device) < lengths[:, None]


def dropouts(device, dtype):
    words = random(SENTENCES, TOKENS, CONFIG.width, device=device, dtype=dtype)
    layers = Dropout(CONFIG.dropout), nn.Dropout(CONFIG.dropout)
    return with_backward(dtype, [words], *(partial(layer, words) for layer in layers))


def losses(device, dtype):
    logits = random(SENTENCES * TOKENS, VOCABULARY, device=device, dtype=dtype)
    labels = torch.randint(VOCABULARY, (len(logits),), device=device)

    def with_torchs():
        """Label smoothing and TaiLr, as the small models are trained."""
        each = partial(functional.cross_entropy, target=labels, ignore_index=PAD, reduction="none")
        likely = (-each(logits.detach())).exp()
        weights = (likely / (0.1 + 0.9 * likely)).clamp(min=MIN_TAILR_WEIGHT)
        return (weights * each(logits, label_smoothing=0.1)).sum()

    return with_backward(
        dtype, [logits], lambda: cross_entropy(logits, labels, 0.1, 0.1), with_torchs
    )


def optimizers(device, dtype):
    model = best.Best(CONFIG, InputSizes(VOCABULARY, VOCABULARY, {})).to(device)
    matrices = [layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)]
    for matrix in matrices:
        matrix.grad = torch.randn_like(matrix)
    theirs = torch.optim.Muon(matrices, 0.01, 0.2, adjust_lr_fn="match_rms_adamw")
    return muon.Muon(matrices, 0.01, 0.2, dtype).step, theirs.step


def encoders(device, dtype):
    words = random(SENTENCES, TOKENS, RNN_WIDTH, device=device, dtype=torch.float32)
    ours, mask = BiGru(RNN_WIDTH, RNN_WIDTH, layers=1).to(device), padding_mask(device)
    lengths = mask.sum(dim=1).cpu()

    def packed():
        inputs = pack_padded_sequence(words, lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(ours.layers[0](inputs)[0], batch_first=True)[0]

    return with_backward(dtype, [words, *ours.parameters()], lambda: ours(words, mask), packed)


def step_loops(device, dtype):
    layer = nn.Linear(RNN_WIDTH, 3 * RNN_WIDTH, bias=False, device=device)
    states = [random(SENTENCES, RNN_WIDTH, device=device, dtype=dtype) for _ in range(TOKENS)]

    def shared():
        weight = SharedWeight(layer.weight.T)
        return torch.stack([state @ weight for state in states])

    def plain():
        return torch.stack([layer(state) for state in states])

    return with_backward(dtype, [layer.weight, *states], shared, plain)


def object_loops(device, dtype):
    """Five sentences of a clip query the 36 objects in each of its 10 frames."""
    frames = SENTENCES // 5, 10
    objects = random(*frames, 36, RNN_WIDTH, device=device, dtype=dtype)
    queries = [random(*frames, 5, RNN_WIDTH, device=device, dtype=dtype) for _ in range(TOKENS)]

    def loop(wrap):
        keys = wrap(objects.mT)
        return torch.stack([query @ keys for query in queries])

    sides = (partial(loop, wrap) for wrap in (SharedWeight, lambda keys: keys))
    return with_backward(dtype, [objects, *queries], *sides)


def attentions(device, dtype):
    layer, mask = MultiHead(CONFIG).to(device), padding_mask(device)[:, None, None]
    shape = SENTENCES, CONFIG.heads, TOKENS, CONFIG.width // CONFIG.heads
    heads = [random(*shape, device=device, dtype=dtype) for _ in range(3)]

    def fused():
        mixed = functional.scaled_dot_product_attention(*heads, mask)
        return layer.output(mixed.transpose(1, 2).flatten(2))

    return with_backward(dtype, heads, lambda: layer.attend(*heads, mask).context, fused)


CASES = {
    "Dropout beside nn.Dropout": dropouts,
    "cross_entropy beside F.cross_entropy": losses,
    "Muon beside torch.optim.Muon (always bfloat16)": optimizers,
    "BiGru beside a packed nn.GRU": encoders,
    "SharedWeight beside plain autograd in a step loop, on a GRU's weights": step_loops,
    "SharedWeight beside plain autograd in a step loop, on objects": object_loops,
    "Spelt-out attention beside scaled_dot_product_attention": attentions,
}
