"""The records that hold scores."""

from collections.abc import Mapping

import numpy as np

from vidmt.pipeline.translation.evaluate.metrics import Metric
from vidmt.results import Result, optional

METRIC_NAMES = {
    "bleu": "BLEU",
    "bleu_zh": "BLEU (zh)",
    "chrf": "chrF",
    "comet": "COMET",
    "contrastive": "Contrastive accuracy",
}


class Estimate(Result):
    """A value, and its 95% interval from `low` to `high`."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(samples: np.ndarray) -> "Estimate":
        """Takes the observed value, and then one for each resample."""
        low, high = np.percentile(samples[1:], [2.5, 97.5]).tolist()
        return Estimate(value=float(samples[0]), low=low, high=high)


class Accuracy(Estimate):
    """The percentage of sentences whose reference has a lower perplexity than their contrast.

    Attributes:
        sentences: How many have a contrast.
        ties: How many of those have the same perplexity for both. Each counts as half right.
    """

    sentences: int
    ties: int


class Scores(Result):
    """Corpus-level scores.

    Attributes:
        bleu: Over characters for languages without spaces, and otherwise by sacreBLEU's `13a`.
        bleu_zh: By sacreBLEU's `zh` tokeniser, for Chinese only.
        chrf: The character n-gram F-score.
        comet: COMET times 100, if it was asked for.
        contrastive: Contrastive accuracy, if the sentences have contrasts.
        sentences: How many sentences were scored.
    """

    bleu: float
    bleu_zh: float | None = None
    chrf: float
    comet: float | None = optional()
    contrastive: Accuracy | None = optional()
    sentences: int


def rounded_scores(
    metrics: Mapping[str, Metric], statistics: Mapping[str, np.ndarray]
) -> dict[str, float]:
    """Takes each metric's statistics [sentences, statistics] of one system."""
    return {
        name: round(float(metric.score(statistics[name].sum(axis=0))), 2)
        for name, metric in metrics.items()
    }
