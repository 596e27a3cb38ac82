"""What a translator is given.

Shapes in this package: B sentences, K beams, N source tokens, T target tokens, C clips, X frames,
Y boxes, Q queries, D the model's width.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

PAD, UNKNOWN, BEGIN, END = range(4)
NO_CLIP = -1


@dataclass(frozen=True)
class Video:
    """One stream of a batch. Sentences of the same clip share its features.

    Attributes:
        values: float16 [C, X, Y, features]. Y is 1 for motion, and for appearance with no grid.
        mask: bool [C, X, Y], false on padding.
        clip_index: [B], each sentence's index into C, or -1 if it has no clip.
        max_sentences: No clip has more sentences than this in the batch.
    """

    values: Tensor
    mask: Tensor
    clip_index: Tensor
    max_sentences: int = 0  # counted while the batch is on the CPU, since shapes depend on it

    def __post_init__(self) -> None:
        if not self.max_sentences:
            counts = torch.bincount(self.clip_index + 1, minlength=2)[1:]
            object.__setattr__(self, "max_sentences", max(1, int(counts.max())))

    @property
    def present(self) -> Tensor:
        """bool [B]: whether each sentence has a clip."""
        return self.clip_index != NO_CLIP

    def mean(self) -> Tensor:
        """float32 [C, features]: each clip's mean over its frames and boxes."""
        return masked_mean(self.values, self.mask)

    def frames(self) -> Tensor:
        """float16 [C, X, features] of appearance or motion. A grid's patches are averaged."""
        return self.values[:, :, 0] if self.values.shape[2] == 1 else self.values.mean(dim=2)

    def per_sentence(self, per_clip: Tensor) -> Tensor:
        """Gives each sentence its clip's row.

        Args:
            per_clip: [C, ...].

        Returns:
            [B, ...], with zeros for the sentences that have no clip.
        """
        rows = per_clip.index_select(0, self.clip_index.clamp(min=0))
        return rows * self.present.view(-1, *[1] * (rows.dim() - 1))

    def map(self, function: Callable[[Tensor], Tensor]) -> "Video":
        """Applies a function to each tensor."""
        tensors = map(function, (self.values, self.mask, self.clip_index))
        return Video(next(tensors), next(tensors), next(tensors), self.max_sentences)


@dataclass(frozen=True)
class Source:
    """A batch of source sentences with their video.

    Attributes:
        tokens: [B, N], padded at the end.
        videos: By stream. A stream that no sentence of the batch has is left out.
    """

    tokens: Tensor
    videos: dict[str, Video] = field(default_factory=dict)

    @property
    def mask(self) -> Tensor:
        """bool [B, N], false on padding."""
        return self.tokens != PAD

    def map(self, function: Callable[[Tensor], Tensor]) -> "Source":
        """Applies a function to each tensor."""
        tokens = function(self.tokens)
        return Source(tokens, {name: video.map(function) for name, video in self.videos.items()})

    def to(self, device: torch.device) -> "Source":
        """The same batch on a device."""
        return self.map(lambda tensor: tensor.to(device))


class Batch(NamedTuple):
    """Sentence pairs."""

    source: Source
    target: Tensor  # [B, T]

    def map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        """Applies a function to each tensor."""
        return Batch(self.source.map(function), function(self.target))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """[C, X, Y, D] to float32 [C, D]."""
    mask = mask[..., None]
    total = values.masked_fill(~mask, 0).sum(dim=(1, 2), dtype=torch.float32)
    return total / mask.sum(dim=(1, 2)).clamp(min=1)


def drop_words(tokens: Tensor, rate: float) -> Tensor:
    """Word dropout: that share of the words becomes the unknown token."""
    if not rate:
        return tokens
    dropped = torch.rand(tokens.shape, device=tokens.device) < rate
    return tokens.masked_fill(dropped & (tokens > END), UNKNOWN)
