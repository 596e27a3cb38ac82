"""Training on a part of the output layer (Jean et al., 2015).

A base's output layer is a quarter to a half of a step, and a corpus uses few of its rows.
"""

import math

import torch
from torch import Tensor, nn

from vidmt.models.translators.inputs import END, PAD, UNKNOWN


class Candidates(nn.Module):
    """Every token of the training targets, and at each step a sample that stands for the rest.

    Without the sample, nothing would keep the rest from becoming likely.
    """

    seen: Tensor
    rest: Tensor
    position: Tensor
    correction: Tensor

    def __init__(self, tokens: list[int], vocabulary: int, sampled: int, never: float) -> None:
        super().__init__()
        seen = sorted({PAD, UNKNOWN, END, *tokens})
        rest = sorted({*range(END + 1, vocabulary)} - {*seen})
        self.sampled = min(sampled, len(rest))
        position = torch.zeros(vocabulary, dtype=torch.long)
        position[seen] = torch.arange(len(seen))
        correction = torch.zeros(len(seen) + self.sampled)
        correction[PAD] = never
        correction[len(seen) :] = math.log(len(rest) / self.sampled) if rest else 0
        seen[PAD] = UNKNOWN  # Marian's row for padding is also its start, which must not drift
        buffers = {"seen": torch.tensor(seen), "rest": torch.tensor(rest, dtype=torch.long)}
        for name, tensor in (buffers | {"position": position, "correction": correction}).items():
            self.register_buffer(name, tensor, persistent=False)

    def draw(self) -> Tensor:
        """The tokens of a step. `correction` is added to their logits; `position` finds a label."""
        drawn = torch.rand(len(self.rest), device=self.rest.device).topk(self.sampled).indices
        return torch.cat([self.seen, self.rest[drawn]])
