"""BLEU's uncertainty, by resampling clips: a clip's sentences are not independent of each other."""

from collections.abc import Mapping, Sequence

import numpy as np
from sacrebleu.metrics import BLEU

from vidmt.pipeline.translation.evaluate.metrics import bleu_metric
from vidmt.records import Sentence
from vidmt.results import Result

RESAMPLES = 1000
SEED = 0
ORDERS = 4


class Estimate(Result):
    """A value, and its 95% interval from `low` to `high`."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(samples: np.ndarray) -> "Estimate":
        low, high = np.percentile(samples[1:], [2.5, 97.5]).tolist()
        return Estimate(value=float(samples[0]), low=low, high=high)


def p_value(differences: np.ndarray) -> float:
    """Two-sided: how often a resample strays as far from the observed value as that is from 0."""
    observed, resampled = differences[0], differences[1:]
    return float((1 + (np.abs(resampled - observed) >= abs(observed)).sum()) / len(differences))


class Bootstrap:
    """Every system is scored on the same resamples, which makes their differences paired."""

    def __init__(self, sentences: Sequence[Sentence], language: str, seed: int = SEED) -> None:
        self._ids = [each.id for each in sentences]
        self._metric = bleu_metric(language, effective_order=True)
        self._references = [each.references or ("",) for each in sentences]
        clips, self._clip_of = np.unique([each.clip for each in sentences], return_inverse=True)
        self.clips = len(clips)
        draws = np.random.default_rng(seed).multinomial(
            self.clips, [1 / self.clips] * self.clips, RESAMPLES
        )
        self._weights = np.vstack([np.ones(self.clips), draws])

    def bleu(self, translations: Mapping[str, str]) -> np.ndarray:
        """The observed score, then one for each resample."""
        pairs = zip(self._ids, self._references, strict=True)
        scores = (self._metric.sentence_score(translations[key], texts) for key, texts in pairs)
        counts = [[each.sys_len, each.ref_len, *each.counts, *each.totals] for each in scores]
        by_clip = np.zeros((self.clips, 2 + 2 * ORDERS))
        np.add.at(by_clip, self._clip_of, counts)
        return np.array(
            [
                BLEU.compute_bleu(
                    row[2 : 2 + ORDERS], row[2 + ORDERS :], row[0], row[1], "exp"
                ).score
                for row in (self._weights @ by_clip).astype(int).tolist()
            ]
        )
