"""Small layers that all the translators use."""

import math

import torch
from torch import Tensor, nn

from vidmt.models.translators.linear import linear


def angles(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """[length, width / 2]: each position at each frequency of Vaswani et al. (2017)."""
    frequencies = torch.exp(torch.arange(0, width, 2, device=device) * -math.log(1e4) / width)
    return torch.arange(start, start + length, device=device)[:, None] * frequencies


def positional_encoding(like: Tensor, start: int = 0, axis: int = -2) -> Tensor:
    """Sinusoids for the positions along `axis`, shaped to be added to `like`."""
    phase = angles(start, like.shape[axis], like.shape[-1], like.device)
    encoding = torch.stack([phase.sin(), phase.cos()], dim=-1).flatten(1).to(like.dtype)
    return encoding.view(len(phase), *[1] * (-2 - axis), -1)


class Rotation:
    """Rotary positions (Su et al., 2021): attention's scores then depend on distance alone.

    One is made for the positions of `words` [..., T, D], and serves every layer.
    """

    def __init__(self, words: Tensor, heads: int, start: int = 0) -> None:
        phase = angles(start, words.shape[-2], words.shape[-1] // heads, words.device)
        cos, sin, dtype = phase.cos(), phase.sin(), compute_dtype(words)
        self.cos = torch.cat([cos, cos], dim=-1).to(dtype)
        self.sin = torch.cat([-sin, sin], dim=-1).to(dtype)

    def __call__(self, heads: Tensor) -> Tensor:
        return torch.addcmul(heads * self.cos, heads.roll(heads.shape[-1] // 2, dims=-1), self.sin)


class Dropout(nn.Module):
    """Dropout that draws eight units from each random number, for torch's is slow on a CPU."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(255, round(rate * 256))  # of a byte's values

    def forward(self, inputs: Tensor) -> Tensor:
        if not (self.training and self.dropped):
            return inputs
        if not inputs.is_cpu:
            return nn.functional.dropout(inputs, self.dropped / 256)
        words = torch.empty(-(-inputs.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        noise = words.view(torch.uint8)[: inputs.numel()].view(inputs.shape).to(inputs.dtype)
        kept = noise.sub_(self.dropped - 1).clamp_(0, 1)
        return inputs * kept.mul_(256 / (256 - self.dropped))


class Standardize(nn.Module):
    """Gives stored features, whose scale differs by extractor, zero mean and unit variance.

    Training sets the statistics from a sample of its clips, before the first step.

    Args:
        stream: The stream whose features this layer takes, such as "objects".
        in_features: Their width, `sizes.streams[stream]`.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, stream: str, in_features: int) -> None:
        super().__init__()
        self.stream = stream
        self.register_buffer("mean", torch.zeros(in_features))
        self.register_buffer("scale", torch.ones(in_features))

    def calibrate(self, rows: Tensor) -> None:
        """Sets the statistics from features [rows, in_features]."""
        deviation = rows.std(dim=0, correction=0)
        self.mean.copy_(rows.mean(dim=0))
        # The floor keeps units that hardly ever fire from being blown up.
        self.scale.copy_(1 / (deviation + 0.1 * deviation.mean() + 1e-6))

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) * self.scale


class FeatureInput(Standardize):
    """Standardizes stored features [..., in_features], and projects them to [..., out_features].

    Args:
        stream: The stream whose features this layer takes, such as "objects".
        in_features: Their width, `sizes.streams[stream]`.
        out_features: The width of the result.
    """

    def __init__(self, stream: str, in_features: int, out_features: int) -> None:
        super().__init__(stream, in_features)
        self.project = nn.Linear(in_features, out_features)

    def forward(self, values: Tensor) -> Tensor:
        """Takes features as they are stored, in float16."""
        # Folded into the weights, standardizing costs no pass over the features.
        weight = self.project.weight * self.scale
        bias = self.project.bias - (weight * self.mean).sum(dim=1)
        return linear(values.to(compute_dtype(weight)), weight, bias)


def compute_dtype(like: Tensor) -> torch.dtype:
    """The number format that autocast, if it is on, gives to matrix products."""
    device = like.device.type
    autocasts = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if autocasts else like.dtype
