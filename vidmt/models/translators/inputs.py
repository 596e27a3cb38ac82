"""What a translator is given.

Shapes in this package: B sentences, K beams, N source tokens, T target tokens, C clips, X frames,
Y boxes, Q queries, D the model's width.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

PAD, UNKNOWN, BEGIN, END = range(4)
NO_CLIP = -1


@dataclass(frozen=True)
class Video:
    """One stream of a batch. Sentences of the same clip share its features."""

    values: Tensor  # [C, X, Y, width]; Y is 1 for appearance and motion
    real: Tensor  # [C, X, Y], false on padding
    clip_of: Tensor  # [B], an index into C or NO_CLIP

    def to(self, device: torch.device) -> "Video":
        return Video(*(tensor.to(device, non_blocking=True) for tensor in vars(self).values()))


@dataclass(frozen=True)
class Source:
    tokens: Tensor  # [B, N]
    videos: dict[str, Video] = field(default_factory=dict)  # only streams that a sentence has

    def to(self, device: torch.device) -> "Source":
        videos = {name: video.to(device) for name, video in self.videos.items()}
        return Source(self.tokens.to(device), videos)
