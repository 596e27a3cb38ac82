"""BLEU and chrF as sacreBLEU defines them, from counts that add up over sentences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF

from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.translation.evaluate.ngrams import Tokens, clipped_matches
from vidmt.pipeline.translation.evaluate.tokenizers import word_splitter
from vidmt.pipeline.translation.text.languages import primary, written_without_spaces
from vidmt.records import Sentence

TEXTS_AT_ONCE = 512  # so that the arrays stay in the processor's cache

Systems = Sequence[Sequence[str]]  # each one's translation of each sentence


def default_tokenizer(language: str) -> str:
    """Characters for Chinese, as in the papers; sacreBLEU's default would score it 0."""
    return "char" if written_without_spaces(language) else "13a"


def reference_streams(references: Sequence[Sequence[str]]) -> list[tuple[Any, ...]]:
    """From each sentence's references to sacreBLEU's lists, with None where one has fewer."""
    return [*zip_longest(*references)]


class Metric(ABC):
    """A score of any set of sentences, from the sum of their statistics."""

    @abstractmethod
    def statistics(self, sentences: Sequence[Sentence], systems: Systems) -> np.ndarray:
        """Returns [sentences, systems, statistics]."""

    @abstractmethod
    def score(self, sums: np.ndarray) -> np.ndarray:
        """From [..., statistics] to [...]."""

    @abstractmethod
    def signature(self, sentences: Sequence[Sentence]) -> str:
        """What another paper must match for its scores to be comparable."""


class _NgramMetric(Metric):
    _sacrebleu: BLEU | CHRF

    def statistics(self, sentences: Sequence[Sentence], systems: Systems) -> np.ndarray:
        references = [each.references or ("",) for each in sentences]
        most = max(map(len, references))
        # A reference that is repeated changes neither metric.
        rows = [
            (*written, *wanted, *wanted[:1] * (most - len(wanted)))
            for wanted, *written in zip(references, *systems, strict=True)
        ]
        size = max(1, TEXTS_AT_ONCE // len(rows[0]))
        chunks = (rows[start : start + size] for start in range(0, len(rows), size))
        return np.concatenate(
            [
                self._count([text for row in chunk for text in row], len(chunk), len(systems))
                for chunk in chunks
            ]
        )

    @abstractmethod
    def _count(self, texts: list[str], sentences: int, systems: int) -> np.ndarray: ...

    def signature(self, sentences: Sequence[Sentence]) -> str:
        # sacreBLEU learns the number of references by scoring.
        references = [[""] * n for n in {len(each.references) or 1 for each in sentences}]
        self._sacrebleu.corpus_score([""] * len(references), reference_streams(references))
        return str(self._sacrebleu.get_signature())


class Bleu(_NgramMetric):
    """Its statistics are the two lengths, and then the matches and the totals of each order."""

    ORDERS = 4

    def __init__(self, tokenize: str) -> None:
        if tokenize not in BLEU.TOKENIZERS:
            raise unknown("tokeniser", tokenize, BLEU.TOKENIZERS)
        try:
            self._sacrebleu = bleu = BLEU(tokenize=tokenize, force=True)
        except (RuntimeError, ImportError) as error:  # it needs a further package
            raise VidmtError(f"the tokeniser {tokenize}: {' '.join(str(error).split())}") from None
        self._split = None if tokenize == "char" else word_splitter(tokenize, bleu.tokenizer)

    def _count(self, texts: list[str], sentences: int, systems: int) -> np.ndarray:
        if self._split:
            tokens = Tokens.of_words([*map(self._split, texts)], sentences)
        else:
            tokens = Tokens.of_characters(texts, sentences)
        written = tokens.lengths[:, :systems, None]
        wanted = np.sort(tokens.lengths[:, None, systems:])  # on a tie, the shorter is the closest
        closest = np.take_along_axis(wanted, abs(wanted - written).argmin(-1, keepdims=True), -1)
        matches = clipped_matches(tokens, systems, self.ORDERS, pool=True)[:, :, 0]
        return np.dstack([written, closest, matches, tokens.totals(self.ORDERS)[:, :systems]])

    def score(self, sums: np.ndarray) -> np.ndarray:
        scores = [
            BLEU.compute_bleu(row[: self.ORDERS], row[self.ORDERS :], written, wanted, "exp").score
            for written, wanted, *row in sums.reshape(-1, sums.shape[-1]).astype(int).tolist()
        ]
        return np.reshape(scores, sums.shape[:-1])


class Chrf(_NgramMetric):
    """Its statistics are each order's n-grams in the translation, in the reference, and in both."""

    def __init__(self) -> None:
        self._sacrebleu = CHRF()

    def _count(self, texts: list[str], sentences: int, systems: int) -> np.ndarray:
        tokens = Tokens.of_characters(texts, sentences)
        matches = clipped_matches(tokens, systems, CHRF.CHAR_ORDER, pool=False)
        totals = tokens.totals(CHRF.CHAR_ORDER)
        written, wanted = totals[:, :systems, None], totals[:, None, systems:]
        counts = np.concatenate(np.broadcast_arrays(written * (wanted > 0), wanted, matches), -1)
        best = self.score(counts).argmax(axis=-1)  # each sentence takes its best reference
        return np.take_along_axis(counts, best[..., None, None], 2)[:, :, 0]

    def score(self, sums: np.ndarray) -> np.ndarray:
        """Popović (2015), averaged over the orders that both texts are long enough to have."""
        written, wanted, matches = np.split(sums, 3, axis=-1)
        orders = np.maximum(((written > 0) & (wanted > 0)).sum(axis=-1), 1)
        precision = (matches / np.maximum(written, 1)).sum(axis=-1) / orders
        recall = (matches / np.maximum(wanted, 1)).sum(axis=-1) / orders
        weight = CHRF.BETA**2
        divisor = np.where(recall > 0, weight * precision + recall, 1)
        return 100 * ((1 + weight) * precision * recall / divisor)


def text_metrics(
    language: str, tokenize: str | None = None, comet: Metric | None = None
) -> dict[str, Metric]:
    """By their field in `Scores`."""
    metrics = {
        "bleu": Bleu(tokenize or default_tokenizer(language)),
        "chrf": Chrf(),
        "bleu_zh": Bleu("zh") if primary(language) == "zh" else None,
        "comet": comet,
    }
    return {name: metric for name, metric in metrics.items() if metric}
