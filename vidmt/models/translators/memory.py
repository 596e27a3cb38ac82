"""Encoded text or video, as a decoder's attention sees it."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from vidmt.models.translators.inputs import Video


@dataclass(frozen=True)
class Memory:
    """Text has a row for each sentence. Video has one for each clip, which its sentences share."""

    keys: Tensor  # [rows, ..., items, D]
    values: Tensor
    mask: Tensor  # [rows, ..., items]
    video: Video | None = None  # says which row is each sentence's

    def __getitem__(self, sentences: Tensor) -> "Memory":
        """Keeps only some sentences."""
        if self.video is None:
            parts = self.keys, self.values, self.mask
            keys, values, mask = (part.index_select(0, sentences) for part in parts)
            return Memory(keys, values, mask)
        video = Video(self.video.values, self.video.mask, self.video.clip_index[sentences])
        return replace(self, video=video)

    @cached_property
    def present(self) -> Tensor:
        """[B]: whether each sentence has this stream."""
        return self.mask.new_ones(len(self.mask)) if self.video is None else self.video.present

    def by_row(self, queries: Tensor) -> Tensor:
        """[B, Q, D] to [rows, Q', D]: the queries of a clip's sentences side by side."""
        if self.video is None:
            return queries
        sentence_of_slot, _ = self._indices
        return queries.index_select(0, sentence_of_slot).view(len(self.mask), -1, queries.shape[-1])

    def by_sentence(self, results: Tensor) -> Tensor:
        """Undoes `by_row`. A sentence with no clip gets zeros."""
        if self.video is None:
            return results
        sentence_of_slot, slot_of_sentence = self._indices
        results = results.reshape(len(sentence_of_slot), -1, *results.shape[2:])
        results = results.index_select(0, slot_of_sentence)
        return results * self.present.view(-1, *[1] * (results.dim() - 1))

    @cached_property
    def _indices(self) -> tuple[Tensor, Tensor]:
        """Gather indices between sentences and slots; each clip has `max_sentences` slots."""
        assert self.video is not None
        clip, per_clip = self.video.clip_index, self.video.max_sentences
        rank = (clip[:, None] == clip).tril(-1).sum(dim=1)
        slots, slot = len(self.mask) * per_clip, clip * per_clip + rank
        # Sentences without a clip all go to one further slot, which is dropped.
        sentence = slot.new_zeros(slots + 1).scatter_(
            0, slot.masked_fill(~self.present, slots), torch.arange(len(slot), device=slot.device)
        )
        return sentence[:-1], slot * self.present
