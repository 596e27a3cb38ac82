"""A score's uncertainty, by resampling clips: a clip's sentences are not independent."""

from collections.abc import Mapping, Sequence

import numpy as np

from vidmt.pipeline.translation.evaluate.metrics import Bleu, Metric, default_tokenizer
from vidmt.pipeline.translation.evaluate.scores import Estimate as Estimate
from vidmt.records import Sentence

RESAMPLES = 1000
SEED = 12345  # sacreBLEU's, so that the resamples are its own if each sentence is a clip
SIGNIFICANT = 0.05
MIN_CLIPS = 20  # with fewer, a bootstrap is too sure of itself
RESAMPLES_AT_ONCE = 32


class Resamples:
    """Every system is scored on the same resamples, which makes their differences paired."""

    def __init__(self, clips: Sequence[str]) -> None:
        """Takes each sentence's clip, or whatever else is drawn as a whole."""
        numbers = {clip: number for number, clip in enumerate(dict.fromkeys(clips))}
        self.clips, self._clip_of = len(numbers), [numbers[clip] for clip in clips]
        self._times_drawn = np.ones((1 + RESAMPLES, self.clips), np.uint8)
        random = np.random.default_rng(SEED)
        for row in self._times_drawn[1:]:
            row[:] = np.bincount(random.integers(self.clips, size=self.clips), minlength=self.clips)

    def sums(self, statistics: np.ndarray) -> np.ndarray:
        """From [sentences, systems, statistics] to [systems, 1 + resamples, statistics].

        The first sum is over the sentences as they are.
        """
        columns = statistics.reshape(len(statistics), -1).T
        by_clip = np.transpose([np.bincount(self._clip_of, column) for column in columns])
        blocks = np.array_split(self._times_drawn, RESAMPLES // RESAMPLES_AT_ONCE)
        sums = np.concatenate([block.astype(float) @ by_clip for block in blocks])
        return sums.reshape(-1, *statistics.shape[1:]).swapaxes(0, 1)


class Bootstrap(Resamples):
    def __init__(self, sentences: Sequence[Sentence], language: str) -> None:
        super().__init__([each.clip for each in sentences])
        self._sentences, self._bleu = sentences, Bleu(default_tokenizer(language))

    def scores(self, metric: Metric, systems: Sequence[Mapping[str, str]]) -> np.ndarray:
        """Takes translations by sentence id, and returns [systems, 1 + resamples]."""
        texts = [[own[each.id] for each in self._sentences] for own in systems]
        return metric.score(self.sums(metric.statistics(self._sentences, texts)))

    def bleu(self, translations: Mapping[str, str]) -> np.ndarray:
        """The observed score, then one for each resample."""
        return self.scores(self._bleu, [translations])[0]


def over_seeds(scores: np.ndarray) -> np.ndarray:
    """From [seeds, 1 + resamples] to their mean, whose resamples also count the luck of training.

    The seeds are too few to resample, so each resample gets an error of the mean that is drawn
    from Student's t. Part of a seed's luck depends on the clips, and shows both between seeds and
    between resamples; it is taken out of the latter.
    """
    seeds, mean = len(scores), scores.mean(axis=0)
    if seeds == 1:
        return mean
    clip_errors = mean[1:] - mean[0]
    counted_twice = (scores[:, 1:] - scores[:, :1]).var(axis=0, ddof=1).mean() / seeds
    if total := (clip_errors**2).mean():
        clip_errors *= np.sqrt(max(0, 1 - counted_twice / total))
    standard_error = scores[:, 0].std(ddof=1) / np.sqrt(seeds)
    seed_errors = standard_error * np.random.default_rng(SEED).standard_t(seeds - 1, RESAMPLES)
    return mean[0] + np.r_[0, clip_errors + seed_errors]


def score_over_seeds(scores: np.ndarray) -> Estimate:
    """With two or three seeds, the interval could reach past what a score can be."""
    return Estimate.of(np.maximum(np.minimum(over_seeds(scores), max(100, scores.max())), 0))


def p_value(differences: np.ndarray) -> float:
    """Two-sided: how often a resample strays as far from the observed value as that is from 0."""
    observed, resampled = differences[0], differences[1:]
    return float((1 + (np.abs(resampled - observed) >= abs(observed)).sum()) / len(differences))


def sacrebleu_p_value(differences: np.ndarray) -> float:
    """As `sacrebleu --paired-bs` computes it, which near 0.05 is about half of `p_value`."""
    if not differences.any():
        return 1.0  # sacreBLEU calls a system significantly different from itself
    observed, resampled = abs(differences[0]), np.abs(differences[1:])
    return float((1 + (resampled - resampled.mean() > observed).sum()) / len(differences))


def p_cell(p: float) -> str:
    """The least that the resamples can give is a bound, and so is what would round to zero."""
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_text(p: float) -> str:
    """Such as "p = 0.012" or "p < 0.001"."""
    cell = p_cell(p)
    return f"p {cell}" if cell.startswith("<") else f"p = {cell}"
