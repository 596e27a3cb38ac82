"""Batched beam search over one model or an ensemble."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vidmt.models.translators.base import Decoding, LogitsProcessor
from vidmt.models.translators.inputs import BEGIN, END, PAD, UNKNOWN, Source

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
    active = list(range(len(limits)))
    prefixes = limits.new_full((len(limits), 1, 1), BEGIN)  # [B, K, T]
    scores = torch.zeros(len(limits), 1, device=limits.device)
    while active:
        length = prefixes.shape[-1]
        step = _next_token_scores(decodings, prefixes, must_end=limits <= length)
        for processor in processors:
            step = processor(step, prefixes, limits.new_tensor(active))
        # Twice the beam, so that enough go on even if every beam ends here.
        candidates = (scores[..., None] + step).flatten(1)
        scores, choices = candidates.topk(min(2 * beam, candidates.shape[1]))
        beams, tokens = choices // step.shape[-1], choices % step.shape[-1]

        ended = ((tokens == END) & scores.isfinite())[:, :beam]
        rows, ranks = ended.nonzero(as_tuple=True)
        texts = prefixes[rows, beams[rows, ranks], 1:].tolist()
        for row, text, score in zip(
            rows.tolist(), texts, scores[rows, ranks].tolist(), strict=True
        ):
            finished[active[row]].append(Hypothesis(text, score / length**length_penalty))

        scores, ranks = scores.masked_fill(tokens == END, -math.inf).topk(
            min(beam, scores.shape[1])
        )
        leaders = (scores[:, 0] / length**length_penalty).tolist()
        staying = [
            row for row, at in enumerate(active) if leaders[row] > _threshold(finished[at], beam)
        ]
        rows = limits.new_tensor(staying)
        beams, tokens = beams.gather(1, ranks)[rows], tokens.gather(1, ranks)[rows]
        prefixes = torch.cat([prefixes[rows[:, None], beams], tokens[..., None]], dim=-1)
        for decoding in decodings:
            decoding.reorder(rows, beams, fewer=len(staying) < len(active))
        active, scores, limits = [active[row] for row in staying], scores[rows], limits[rows]
    return [sorted(found, key=lambda each: -each.score)[:beam] for found in finished]


def _threshold(finished: list[Hypothesis], beam: int) -> float:
    """The score that an open hypothesis must beat to be worth following."""
    return sorted(each.score for each in finished)[-beam] if len(finished) >= beam else -math.inf


def _next_token_scores(decodings: Sequence[Decoding], prefixes: Tensor, must_end: Tensor) -> Tensor:
    step, *others = (decoding.log_probabilities(prefixes) for decoding in decodings)
    if others:
        step = torch.stack([step, *others]).logsumexp(dim=0) - math.log(len(decodings))
    step[..., NEVER_WRITTEN] = -math.inf
    step[must_end, :, END + 1 :] = -math.inf
    if prefixes.shape[-1] == 1:
        step[..., END] = -math.inf  # a translation is never empty
    return step
