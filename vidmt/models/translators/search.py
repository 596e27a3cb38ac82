"""Batched beam search over one model or an ensemble."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vidmt.models.translators.base import State, TranslationModel
from vidmt.models.translators.coverage import Coverage
from vidmt.models.translators.inputs import BEGIN, END, PAD, UNKNOWN, Source
from vidmt.models.translators.visual_prior import VisualPrior

NEVER_WRITTEN = [PAD, UNKNOWN, BEGIN]


class Hypothesis(NamedTuple):
    tokens: list[int]
    score: float  # log-probability, with any rewards, over length ** length_penalty


class Decoding:
    """One model's progress through a batch: its encoded input and the state of each beam."""

    def __init__(self, model: TranslationModel, source: Source) -> None:
        self.model = model
        self.context = model.encode(source)
        self.state: State | None = None

    def log_probabilities(self, prefixes: Tensor) -> Tensor:
        """[B, K, T] to [B, K, vocabulary]."""
        outputs, self.state = self.model.decode(self.context, prefixes[..., -1:], self.state)
        return self.model.logits(outputs[:, :, -1]).log_softmax(dim=-1)

    def follow(self, sentences: Tensor, beams: Tensor, fewer: bool) -> None:
        self.state = [part[sentences[:, None], beams] for part in self.state or []]
        if fewer:
            self.context = {name: each.select(sentences) for name, each in self.context.items()}


def length_limits(source: Source) -> Tensor:
    """From each sentence's own length, so that its neighbours do not matter."""
    return 4 * (source.tokens != PAD).sum(dim=1) + 20


@torch.inference_mode()
def beam_search(
    decodings: Sequence[Decoding],
    limits: Tensor,
    beam: int,
    length_penalty: float = 1.0,
    coverage: Coverage | None = None,
    prior: VisualPrior | None = None,
) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses, best first. A sentence leaves when no open one can keep up."""
    finished: list[list[Hypothesis]] = [[] for _ in limits]
    active = list(range(len(limits)))
    prefixes = limits.new_full((len(limits), 1, 1), BEGIN)  # [B, K, T]
    scores = coverage.at_start() if coverage else torch.zeros(len(limits), 1, device=limits.device)
    while active:
        length = prefixes.shape[-1]
        step = _next_token_scores(decodings, prefixes, must_end=limits <= length)
        step = prior.reward(step, prefixes, active) if prior else step
        step = coverage.reward(step, prefixes, active) if coverage else step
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
        staying = [row for row, at in enumerate(active) if leaders[row] > _bar(finished[at], beam)]
        rows = limits.new_tensor(staying)
        beams, tokens = beams.gather(1, ranks)[rows], tokens.gather(1, ranks)[rows]
        prefixes = torch.cat([prefixes[rows[:, None], beams], tokens[..., None]], dim=-1)
        for decoding in decodings:
            decoding.follow(rows, beams, fewer=len(staying) < len(active))
        active, scores, limits = [active[row] for row in staying], scores[rows], limits[rows]
    return [sorted(found, key=lambda each: -each.score)[:beam] for found in finished]


def _bar(finished: list[Hypothesis], beam: int) -> float:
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
