"""A language model of the transformers library, as vidmt's beam search sees it."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from vidmt.models.translators.base import Decoding
from vidmt.models.translators.inputs import END

OFFSET = END + 1  # in search, the model's tokens come after vidmt's special ones
MIN_ROWS = 2  # a product with one row takes another kernel, which rounds otherwise


class CachedDecoding(Decoding):
    """Reads each prompt once, whatever the beam; `generate` would read it once for each beam."""

    def __init__(self, network: Any, inputs: dict[str, Any], stop_tokens: list[int]) -> None:
        self.network, self.stop_tokens = network, stop_tokens
        self.outputs = network(**inputs, use_cache=True, logits_to_keep=MIN_ROWS)
        self.mask: Tensor = inputs["attention_mask"]  # [B * K, T]
        self.positions: Tensor = inputs["position_ids"][..., -1:]  # [B * K, 1], or [3, B * K, 1]
        self.beams = 1

    def log_probabilities(self, prefixes: Tensor) -> Tensor:
        sentences, self.beams, length = prefixes.shape
        if length > 1:
            self.mask, self.positions = pad(self.mask, (0, 1), value=1), self.positions + 1
            # A beam that has ended holds one of vidmt's tokens, and its scores are never used.
            tokens = (prefixes[..., -1].reshape(-1, 1) - OFFSET).clamp(min=0)
            self.outputs = self.network(
                input_ids=tokens.expand(len(self.mask), 1),
                attention_mask=self.mask,
                position_ids=self.positions,
                cache=self.outputs.cache,
                use_cache=True,
            )
        scores = self.outputs.logits[: sentences * self.beams, -1].float().log_softmax(dim=-1)
        ends = scores[:, self.stop_tokens].amax(dim=-1)
        scores[:, self.stop_tokens] = -math.inf
        scores = pad(scores, (OFFSET, 0), value=-math.inf)
        scores[:, END] = ends
        return scores.view(sentences, self.beams, -1)

    def reorder(self, sentences: Tensor, beams: Tensor, fewer: bool) -> None:
        rows = (sentences[:, None] * self.beams + beams).flatten()
        rows = rows.repeat(MIN_ROWS) if len(rows) == 1 else rows
        if not torch.equal(rows, torch.arange(len(self.mask), device=rows.device)):
            self.outputs.cache.reorder_cache(rows)
            self.mask, self.positions = self.mask[rows], self.positions[..., rows, :]
