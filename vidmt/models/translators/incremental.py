"""Translators whose decoder keeps a state, so that search reads each token only once."""

from typing import Any

import torch
from torch import Tensor

from vidmt.models.translators.attention import Attended
from vidmt.models.translators.base import Decoding, TranslationModel, shift_right
from vidmt.models.translators.inputs import Source
from vidmt.models.translators.memory import Memory

Memories = dict[str, Memory]
DecoderState = Any  # a list of tensors [B, K, ...], unless the model overrides `reorder_state`
Trace = dict[str, list[Tensor]]  # attention weights by stream, in pieces [B, steps, items]


class IncrementalModel(TranslationModel):
    def encode(self, source: Source) -> Memories:
        raise NotImplementedError

    def advance(
        self,
        context: Memories,
        tokens: Tensor,
        state: DecoderState | None,
        trace: Trace | None = None,
    ) -> tuple[Tensor, DecoderState]:
        """Reads `tokens` [B, K, T] after those that led to `state`; gives [B, K, T, embedding].

        Training passes whole sentences, and search a token at a time.
        """
        raise NotImplementedError

    def reorder_state(self, state: DecoderState, sentences: Tensor, beams: Tensor) -> DecoderState:
        """The state of these sentences [B'], and of these beams [B', K] of each."""
        return [part[sentences[:, None], beams] for part in state]

    def decode(self, context: Any, tokens: Tensor) -> Tensor:
        return self.advance(context, tokens[:, None], None)[0][:, 0]

    def attention_maps(self, source: Source, target: Tensor) -> dict[str, Tensor]:
        trace = Trace()
        self.advance(self.encode(source), shift_right(target)[:, None], None, trace)
        return {name: torch.cat(steps, dim=1) for name, steps in trace.items()}

    def start_search(self, source: Source) -> Decoding:
        return IncrementalDecoding(self, source)


class IncrementalDecoding(Decoding):
    model: IncrementalModel
    context: Memories
    state: DecoderState | None = None

    def log_probabilities(self, prefixes: Tensor) -> Tensor:
        outputs, self.state = self.model.advance(self.context, prefixes[..., -1:], self.state)
        return self.model.logits(outputs[:, :, -1]).log_softmax(dim=-1)

    def reorder(self, sentences: Tensor, beams: Tensor, fewer: bool) -> None:
        self.state = self.model.reorder_state(self.state, sentences, beams)
        super().reorder(sentences, beams, fewer)


def record(trace: Trace | None, read: dict[str, Attended], shares: Tensor) -> None:
    """Notes where each stream was attended to, scaled by the stream's share [B, Q, streams]."""
    if trace is not None:
        for (name, (_, weights)), share in zip(read.items(), shares.unbind(-1), strict=True):
            trace.setdefault(name, []).append(weights.flatten(2) * share[..., None])
