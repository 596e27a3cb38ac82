"""BLEU and chrF through sacreBLEU, with the tokeniser that suits the language."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

from vidmt.pipeline.text.languages import written_without_spaces
from vidmt.text_files import read_aligned_lines


def bleu_metric(language: str, references: list[list[str]] | None = None) -> BLEU:
    """Over characters for Chinese, as in the papers; the default tokeniser would score it 0."""
    return BLEU(
        tokenize="char" if written_without_spaces(language) else "13a",
        force=True,
        references=references,
    )


class Scorer:
    def __init__(self, language: str) -> None:
        self._metrics: dict[str, Any] = {"bleu": bleu_metric(language), "chrf": CHRF()}
        if language.lower().startswith("zh"):
            self._metrics["bleu_zh"] = BLEU(tokenize="zh", force=True)
        self.signatures: dict[str, str] = {}  # known once something has been scored

    def score(self, pairs: Sequence[tuple[str, str]]) -> dict[str, Any] | None:
        """Takes pairs of hypothesis and reference, for sacreBLEU truncates unequal lists."""
        if not pairs:
            return None
        hypotheses, references = zip(*pairs, strict=True)
        scores: dict[str, Any] = {"bleu": None, "bleu_zh": None, "chrf": None}
        for name, metric in self._metrics.items():
            scores[name] = round(metric.corpus_score(hypotheses, [references]).score, 2)
            self.signatures[name] = str(metric.get_signature())
        return scores | {"sentences": len(pairs)}


def score_files(hypotheses: Path, references: Path, language: str | None) -> dict[str, Any]:
    """Without a language, references that are mostly Chinese characters mean Chinese."""
    pairs = [(written, wanted) for written, wanted in read_aligned_lines(hypotheses, references)]
    if language is None:
        letters = [letter for _, line in pairs for letter in line if letter.isalpha()]
        chinese = sum("一" <= letter <= "鿿" for letter in letters)
        language = "zh" if 4 * chinese > len(letters) else "en"
    scorer = Scorer(language)
    scores = scorer.score(pairs) or {}
    return scores | {"signatures": scorer.signatures}
