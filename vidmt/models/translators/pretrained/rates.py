"""A learning rate for each weight, in proportion to its size, as in Adafactor.

T5's matrices are ten times as large as Marian's and its embeddings hundreds of times, so no one
rate would suit every base.
"""

import math

from torch import Tensor, nn

MIN_SIZE = 0.02  # a bias near zero must still be able to move
# LoRA takes ten times the rate of the matrix that it changes. A starts at one size in every base.
LORA_A, LORA_B = 0.5, 10.0


def relative_rates(network: nn.Module) -> dict[str, float]:
    """By name, the multiple of `training.learning_rate` for each weight that is trained."""
    rates = {}
    for name, weight in network.named_parameters():
        layer, _, factor = name.partition(".lora_")
        if factor.startswith("A"):
            rates[name] = LORA_A
        elif factor:
            rates[name] = LORA_B * _size(network.get_parameter(f"{layer}.base_layer.weight"))
        elif weight.requires_grad:
            rates[name] = _size(weight)
    return rates


def _size(weight: Tensor) -> float:
    """The root mean square, to a power of two, so that a few groups hold all the weights."""
    size = float(weight.detach().norm()) / weight.numel() ** 0.5
    return 2.0 ** round(math.log2(max(size, MIN_SIZE)))
