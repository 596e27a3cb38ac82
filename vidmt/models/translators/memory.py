"""Encoded text or video, as a decoder's attention sees it."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from vidmt.models.translators.inputs import NO_CLIP


@dataclass(frozen=True)
class Memory:
    """Text has a row for each sentence; video one for each clip, and `clip_of` to find it."""

    keys: Tensor  # [rows, ..., items, D]
    values: Tensor
    real: Tensor  # [rows, ..., items]
    clip_of: Tensor | None = None

    def select(self, sentences: Tensor) -> "Memory":
        """Keep only some sentences."""
        if self.clip_of is not None:
            return replace(self, clip_of=self.clip_of[sentences])
        return Memory(self.keys[sentences], self.values[sentences], self.real[sentences])

    @cached_property
    def present(self) -> Tensor:
        """[B]: whether each sentence has this stream."""
        if self.clip_of is None:
            return self.real.new_ones(len(self.real))
        return self.clip_of != NO_CLIP

    def by_row(self, queries: Tensor) -> Tensor:
        """[B, Q, D] to [rows, Q', D]: the queries of a clip's sentences side by side."""
        if self.clip_of is None:
            return queries
        return queries.index_select(0, self._seats[0]).view(len(self.real), -1, queries.shape[-1])

    def by_sentence(self, results: Tensor) -> Tensor:
        """Undo `by_row`. A sentence with no clip gets zeros."""
        if self.clip_of is None:
            return results
        sitter, seat = self._seats
        results = results.reshape(len(sitter), -1, *results.shape[2:]).index_select(0, seat)
        return results * self.present.view(-1, *[1] * (results.dim() - 1))

    @cached_property
    def _seats(self) -> tuple[Tensor, Tensor]:
        """Each clip has as many seats as the fullest: who sits in each, and where each one sits."""
        assert self.clip_of is not None
        clip = self.clip_of.clamp(min=0)
        rank = (self.clip_of[:, None] == self.clip_of).tril(-1).sum(1) * self.present
        seats_per_clip = int(rank.max()) + 1
        seat = clip * seats_per_clip + rank
        sitter = seat.new_zeros(len(self.real) * seats_per_clip)
        sitter[seat[self.present]] = torch.arange(len(seat), device=seat.device)[self.present]
        return sitter, seat
