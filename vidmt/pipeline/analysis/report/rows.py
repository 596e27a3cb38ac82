"""The entries of the page's list: sentences, each with what every system wrote."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from rapidfuzz.distance import Indel
from sacrebleu.metrics import CHRF

from vidmt.pipeline.analysis.report.privacy import shown_ids
from vidmt.records import Sentence


@dataclass(frozen=True)
class Rival:
    """Another system's translation, and how the run's own differs from it."""

    text: str
    change: float = 0.0  # the share of characters that differ
    gain: float = 0.0  # in the sentence's chrF, if it has a reference


@dataclass(frozen=True)
class Row:
    id: str
    script: str  # its clip's
    number: int = 0  # among its clip's sentences
    source: str | None = None
    references: tuple[str, ...] = ()
    contrast: str | None = None
    translation: str | None = None
    rivals: dict[str, Rival] = field(default_factory=dict)
    missing: str | None = None  # why the run had no video for it


def clip_rows(scripts: Mapping[str, str]) -> list[Row]:
    return [Row(name, scripts[clip]) for clip, name in shown_ids(scripts).items()]


def sentence_rows(
    sentences: Iterable[Sentence],
    translations: Mapping[str, str],
    rivals: Mapping[str, Mapping[str, str]],
    scripts: Mapping[str, str],
    missing: Mapping[str, str],
) -> Iterator[Row]:
    """Translations are by sentence id, and the last two by clip."""
    names, metric, seen = shown_ids(scripts), CHRF(), Counter[str]()
    for each in sentences:
        own = translations[each.id]
        others = {name: texts[each.id] for name, texts in rivals.items() if each.id in texts}
        yield Row(
            id=names[each.clip] + each.id.removeprefix(each.clip),
            script=scripts[each.clip],
            number=seen[each.clip],
            source=each.source,
            references=each.references,
            contrast=each.contrast,
            translation=own,
            rivals=_compared(own, others, each.references, metric),
            missing=missing.get(each.clip),
        )
        seen[each.clip] += 1


def _compared(
    own: str, others: dict[str, str], references: tuple[str, ...], metric: CHRF
) -> dict[str, Rival]:
    texts = {own, *others.values()}
    scores = {
        text: metric.sentence_score(text, references).score if references and len(texts) > 1 else 0
        for text in texts
    }
    return {
        name: Rival(
            text,
            change=round(Indel.normalized_distance(own, text), 3),
            gain=round(scores[own] - scores[text], 1),
        )
        for name, text in others.items()
    }
