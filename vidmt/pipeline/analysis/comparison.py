"""Did the video help? A model against its text-only twin, and against itself with wrong videos."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from vidmt.pipeline.analysis.bootstrap import (
    MIN_CLIPS,
    SIGNIFICANT,
    Bootstrap,
    over_seeds,
    p_text,
    p_value,
    score_over_seeds,
)
from vidmt.pipeline.translation.evaluate.contrastive import accuracy
from vidmt.pipeline.translation.evaluate.metrics import text_metrics
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.evaluate.scores import Accuracy, Estimate
from vidmt.records import Sentence
from vidmt.results import Result, optional


class Gain(Estimate):
    """A difference in BLEU, averaged over seeds. Its interval and p count clips and seeds."""

    p: float
    by_seed: list[float]

    @classmethod
    def between(cls, better: np.ndarray, worse: np.ndarray) -> Self:
        """Takes scores [seeds, 1 + resamples]."""
        gains = better - worse
        mean = over_seeds(gains)
        return cls(**dict(Estimate.of(mean)), p=p_value(mean), by_seed=gains[:, 0].tolist())


class Comparison(Result):
    """The evidence on whether the video helped, from the sentences that have one.

    Attributes:
        bleu: With the right video, with none, with a wrong one, and of the text-only twin.
        chrf: The same for chrF.
        contrastive: The same for contrastive accuracy, if the sentences have contrasts.
        over_text_only: The gain over the twin, if there is one.
        over_wrong_video: The gain over the same model with wrong videos.
        verdict: The finding, in a sentence.
    """

    sentences: int
    clips: int
    bleu: dict[str, Estimate] | None = optional()
    chrf: dict[str, Estimate] | None = optional()
    contrastive: dict[str, Accuracy] | None = optional()
    over_text_only: Gain | None = optional()
    over_wrong_video: Gain | None = optional()
    verdict: str


def compare(
    sentences: Sequence[Sentence], runs: Sequence[EvaluatedRun], twins: Sequence[EvaluatedRun]
) -> Comparison:
    """Scores are averaged over the runs, which differ only in their seed."""
    with_video = runs[0].translations.wrong_video
    sentences = [each for each in sentences if each.target and each.id in with_video]
    if not sentences:
        return Comparison(sentences=0, clips=0, verdict=verdict(0, None, None))
    language = runs[0].run.spec.target
    bootstrap, metrics = Bootstrap(sentences, language), text_metrics(language)
    systems = {
        "right_video": (runs, "all"),
        "withheld_video": (runs, "withheld_video"),
        "wrong_video": (runs, "wrong_video"),
        **({"text_only": (twins, "all")} if twins else {}),
    }
    scores, chrf, contrastive = {}, {}, {}
    for name, (seeds, condition) in systems.items():
        texts = [getattr(each.translations, condition) for each in seeds]
        scores[name] = bootstrap.scores(metrics["bleu"], texts)
        chrf[name] = score_over_seeds(bootstrap.scores(metrics["chrf"], texts))
        if found := accuracy(sentences, [each.contrasts.get(condition, {}) for each in seeds]):
            contrastive[name] = found
    over_twin = Gain.between(scores["right_video"], scores["text_only"]) if twins else None
    over_wrong = Gain.between(scores["right_video"], scores["wrong_video"])
    return Comparison(
        sentences=len(sentences),
        clips=bootstrap.clips,
        bleu={name: score_over_seeds(each) for name, each in scores.items()},
        chrf=chrf,
        contrastive=contrastive or None,
        over_text_only=over_twin,
        over_wrong_video=over_wrong,
        verdict=verdict(bootstrap.clips, over_twin, over_wrong),
    )


def verdict(clips: int, over_twin: Gain | None, over_wrong: Gain | None) -> str:
    if clips < MIN_CLIPS or over_wrong is None:
        return f"No verdict: {clips} clips have features and references; it takes {MIN_CLIPS}."
    wrong = f"{over_wrong.value:+.2f} against wrong videos ({p_text(over_wrong.p)})"
    if over_twin is None:
        return f"No verdict until `vidmt run` trains the text-only twin: BLEU is {wrong}."
    if over_twin.p >= SIGNIFICANT:
        finding = "There is no evidence that the video helped"
    elif over_twin.value < 0:
        finding = "The video hurt"
    elif over_wrong.p >= SIGNIFICANT or over_wrong.value < 0:
        finding = "The model gained, but not clearly from its videos"
    else:
        finding = "The video helped"
    seeds = len(over_twin.by_seed)
    basis = f"{clips:,} clips and {seeds} seeds" if seeds > 1 else f"{clips:,} clips"
    return (
        f"{finding}: on {basis}, BLEU is {over_twin.value:+.2f} against the text-only twin "
        f"(95% interval {over_twin.low:+.2f} to {over_twin.high:+.2f}, {p_text(over_twin.p)}) "
        f"and {wrong}."
    )
