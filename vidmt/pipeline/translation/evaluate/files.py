"""Scoring files of translations, wherever they were made."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import is_normalized

from vidmt.errors import VidmtError, some
from vidmt.pipeline.translation.evaluate.comet import Comet
from vidmt.pipeline.translation.evaluate.metrics import Metric, text_metrics
from vidmt.pipeline.translation.evaluate.scores import Scores, rounded_scores
from vidmt.pipeline.translation.text.languages import unspaced_language
from vidmt.records import Sentence
from vidmt.text_files import read_aligned_lines, read_lines

# Their other cells and their times would be scored as part of the translations.
NOT_LINES = (".csv", ".tsv", ".xlsx", ".jsonl", ".srt", ".vtt", ".ass", ".ssa", ".sgm", ".xml")


class FileScores(Scores):
    """The scores of a file, with the `signatures` of their metrics."""

    signatures: dict[str, str]


class ReferenceFiles(NamedTuple):
    """A test set outside any workspace, as files whose lines correspond."""

    references: Sequence[Path]
    source: Path | None = None
    clips: Path | None = None  # else each sentence is its own clip
    language: str | None = None  # else the script of the references decides

    def read(self) -> list[Sentence]:
        """An empty line in one of several references is no reference."""
        further = {name: file for name in ("source", "clips") if (file := getattr(self, name))}
        sentences, count = [], len(self.references)
        for number, row in enumerate(read_aligned_lines(*self.references, *further.values()), 1):
            target, *others = [*filter(None, row[:count])] or [""]
            cells = dict(zip(further, row[count:], strict=True))
            clip, source = cells.get("clips", str(number)), cells.get("source", "")
            if not clip:
                raise VidmtError(f"{self.clips}, line {number}: the clip id is empty")
            sentences.append(Sentence(str(number), clip, source, target, tuple(others)))
        if not any(each.target for each in sentences):
            raise VidmtError(f"{self.references[0]} holds no sentences")
        return sentences

    def metrics(
        self, sentences: Sequence[Sentence], tokenize: str | None, comet: Comet | None
    ) -> dict[str, Metric]:
        if comet and not self.source:
            raise VidmtError("COMET also reads the source sentences; give their file as --source")
        language = self.language or unspaced_language([each.target or "" for each in sentences])
        return text_metrics(language or "en", tokenize, comet)


def score_files(
    hypotheses: Path, files: ReferenceFiles, tokenize: str | None = None, comet: Comet | None = None
) -> FileScores:
    sentences = files.read()
    metrics = files.metrics(sentences, tokenize, comet)
    written = read_translations(hypotheses, sentences, str(files.references[0]))
    statistics = {
        name: each.statistics(sentences, [written])[:, 0] for name, each in metrics.items()
    }
    return FileScores(
        **rounded_scores(metrics, statistics),
        sentences=len(sentences),
        signatures={name: each.signature(sentences) for name, each in metrics.items()},
    )


def read_translations(file: Path, sentences: Sequence[Sentence], origin: str) -> list[str]:
    """A translation of each sentence, from lines or JSON. `origin` names the sentences."""
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if suffix in NOT_LINES:
        raise VidmtError(
            f"{file}: translations are not read from {suffix} files; save them as plain text, one "
            "on each line, or as a JSON object from sentence id to text"
        )
    read = _from_json if suffix == ".json" else _from_lines
    texts = [text.strip() for text in read(file, sentences, origin)]
    unlike = sum(
        is_normalized("NFC", text) != is_normalized("NFC", each.target or "")
        for text, each in zip(texts, sentences, strict=True)
    )
    if unlike:  # normalising them would give other scores than sacreBLEU's
        from vidmt.progress import log

        log.warning(
            f"{file}: in {unlike:,} sentences, only one of translation and reference is in "
            "Unicode's form NFC. Letters that look alike may then not match, which lowers the "
            "scores; save both in that form."
        )
    return texts


def _from_lines(file: Path, sentences: Sequence[Sentence], origin: str) -> list[str]:
    lines = [line.strip() for line in read_lines(file)]
    count = len(sentences)
    if len(lines) < count or any(lines[count:]):
        empty = lines.count("")
        hint = f" ({empty:,} empty; an empty line is an empty translation)" if empty else ""
        raise VidmtError(
            f"{file} has {len(lines):,} lines{hint}, but {origin} has {count:,} sentences; "
            "it needs one line for each, in the same order, and no header"
        )
    return lines[:count]


def _from_json(file: Path, sentences: Sequence[Sentence], origin: str) -> list[str]:
    from vidmt.pipeline.data.corpus.json_files import parse_json

    content, ids = parse_json(file), [each.id for each in sentences]
    if isinstance(content, dict):
        if absent := [key for key in ids if key not in content]:
            raise VidmtError(
                f"{file} lacks {len(absent):,} of the {len(ids):,} sentences of {origin}, whose "
                f"ids must be its keys: {some(absent, 3)}"
            )
        content = [content[key] for key in ids]
    if not isinstance(content, list):
        raise VidmtError(f"{file}: expected an object from sentence id to text, or a list of texts")
    if len(content) != len(ids):
        raise VidmtError(
            f"{file} has {len(content):,} translations, but {origin} has {len(ids):,} sentences"
        )
    for key, text in zip(ids, content, strict=True):
        if not isinstance(text, str):
            raise VidmtError(f"{file}: the translation of sentence {key} is not text")
    return content
