"""Batched beam search over one model or an ensemble."""

import math
from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vidmt.models.translators.base import Decoding, LogitsProcessor
from vidmt.models.translators.inputs import BEGIN, END, PAD, UNKNOWN, Source
from vidmt.models.translators.top_k import top_k

NEVER_WRITTEN = [PAD, UNKNOWN, BEGIN]


class Hypothesis(NamedTuple):
    tokens: list[int]
    score: float  # log-probability, with any rewards, over length ** length_penalty


def length_limits(source: Source) -> Tensor:
    """From each sentence's own length, so that its neighbours do not matter."""
    return 4 * source.mask.sum(dim=1) + 20


@torch.inference_mode()
def beam_search(
    decodings: Sequence[Decoding],
    limits: Tensor,
    beam: int,
    length_penalty: float = 1.0,
    processors: Sequence[LogitsProcessor] = (),
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. A sentence ends once no open one can catch up."""
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    to_beat = [-math.inf] * len(limits)  # the score of the last of a full beam of finished ones
    active = list(range(len(limits)))
    prefixes = limits.new_full((len(limits), 1, 1), BEGIN)  # [B, K, T]
    scores = torch.zeros(len(limits), 1, device=limits.device)
    while active:
        length = prefixes.shape[-1]
        penalty = (decodings[0].forced_tokens + length) ** length_penalty
        step = _next_token_scores(decodings, prefixes, must_end=limits <= length)
        for processor in processors:
            step = processor(step, prefixes, limits.new_tensor(active))
        # Twice the beam, so that enough go on even if every beam ends here.
        scores, choices = top_k(step.add_(scores[..., None]).flatten(1), 2 * beam)
        beams, tokens = choices // step.shape[-1], choices % step.shape[-1]

        ended = ((tokens == END) & scores.isfinite())[:, :beam]
        rows, ranks = ended.nonzero(as_tuple=True)
        texts = prefixes[rows, beams[rows, ranks], 1:].tolist()
        for row, text, score in zip(
            rows.tolist(), texts, scores[rows, ranks].tolist(), strict=True
        ):
            found = finished[active[row]]
            insort(found, Hypothesis(text, score / penalty), key=lambda h: -h.score)
            if len(found) >= beam:
                to_beat[active[row]] = found[beam - 1].score

        scores, ranks = scores.masked_fill(tokens == END, -math.inf).topk(
            min(beam, scores.shape[1])
        )
        leaders = (scores[:, 0] / penalty).tolist()
        staying = [row for row, at in enumerate(active) if leaders[row] > to_beat[at]]
        rows = limits.new_tensor(staying)
        beams, tokens = beams.gather(1, ranks)[rows], tokens.gather(1, ranks)[rows]
        prefixes = torch.cat([prefixes[rows[:, None], beams], tokens[..., None]], dim=-1)
        for decoding in decodings:
            decoding.reorder(rows, beams, fewer=len(staying) < len(active))
        active, scores, limits = [active[row] for row in staying], scores[rows], limits[rows]
    return [found[:beam] for found in finished]


def _next_token_scores(decodings: Sequence[Decoding], prefixes: Tensor, must_end: Tensor) -> Tensor:
    step, *others = (decoding.log_probabilities(prefixes) for decoding in decodings)
    if others:
        step = torch.stack([step, *others]).logsumexp(dim=0) - math.log(len(decodings))
    step[..., NEVER_WRITTEN] = -math.inf
    step[must_end.nonzero()[:, 0], :, END + 1 :] = -math.inf
    if prefixes.shape[-1] == 1:
        step[..., END] = -math.inf  # a translation is never empty
    return step
