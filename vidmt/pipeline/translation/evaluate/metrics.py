"""BLEU and chrF through sacreBLEU, with the tokeniser that suits the language."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from vidmt.errors import VidmtError
from vidmt.pipeline.translation.text.languages import (
    primary,
    unspaced_language,
    written_without_spaces,
)
from vidmt.results import Result
from vidmt.text_files import read_aligned_lines


def bleu_metric(language: str, effective_order: bool = False) -> BLEU:
    """Over characters for Chinese, as in the papers; the default tokeniser would score it 0."""
    return BLEU(
        tokenize="char" if written_without_spaces(language) else "13a",
        force=True,
        effective_order=effective_order,
    )


def reference_streams(references: Sequence[Sequence[str]]) -> list[tuple[Any, ...]]:
    """From each sentence's references to sacreBLEU's lists, with None where one has fewer."""
    return [*zip_longest(*references)]


class Scores(Result):
    """Corpus-level scores.

    Attributes:
        bleu: Over characters for languages without spaces, and otherwise by sacreBLEU's `13a`.
        bleu_zh: By sacreBLEU's `zh` tokeniser, for Chinese only.
        chrf: The character n-gram F-score.
        sentences: How many sentences were scored.
    """

    bleu: float
    bleu_zh: float | None = None
    chrf: float
    sentences: int


class FileScores(Scores):
    signatures: dict[str, str]


class Scorer:
    def __init__(self, language: str) -> None:
        self._metrics: dict[str, Any] = {"bleu": bleu_metric(language), "chrf": CHRF()}
        if primary(language) == "zh":
            self._metrics["bleu_zh"] = BLEU(tokenize="zh", force=True)
        self.signatures: dict[str, str] = {}  # known once something has been scored

    def score(self, pairs: Sequence[tuple[str, Sequence[str]]]) -> Scores | None:
        """Takes each hypothesis with its references, for sacreBLEU truncates unequal lists."""
        if not pairs:
            return None
        hypotheses, references = zip(*pairs, strict=True)
        scores, streams = {}, reference_streams(references)
        for name, metric in self._metrics.items():
            scores[name] = round(metric.corpus_score(hypotheses, streams).score, 2)
            self.signatures[name] = str(metric.get_signature())
        return Scores(**scores, sentences=len(pairs))


def score_files(hypotheses: Path, references: Path, language: str | None) -> FileScores:
    """Without a language, the script of the references decides on the tokeniser."""
    pairs = [(written, [wanted]) for written, wanted in read_aligned_lines(hypotheses, references)]
    scorer = Scorer(language or unspaced_language([wanted for _, (wanted,) in pairs]) or "en")
    if not (scores := scorer.score(pairs)):
        raise VidmtError(f"{references} holds no sentences")
    return FileScores(**dict(scores), signatures=scorer.signatures)
