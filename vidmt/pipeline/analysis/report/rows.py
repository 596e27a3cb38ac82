"""The entries of the page's list: sentences, each with what every system wrote."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import Indel

from vidmt.pipeline.analysis.report.privacy import shown_ids
from vidmt.pipeline.translation.evaluate.metrics import Chrf
from vidmt.records import Sentence


@dataclass(frozen=True)
class Rival:
    """Another system's translation, and how the run's own differs from it."""

    text: str
    change: float  # the share of characters that differ
    gain: float  # in the sentence's chrF, if it has a reference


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
    sentences: Sequence[Sentence],
    translations: Mapping[str, str],
    rivals: Mapping[str, Mapping[str, str]],
    scripts: Mapping[str, str],
    missing: Mapping[str, str],
) -> Iterator[Row]:
    """Translations are by sentence id, and the last two by clip."""
    systems = [translations, *rivals.values()]
    written = [[system.get(each.id, "") for each in sentences] for system in systems]
    scores = Chrf().score(Chrf().statistics(sentences, written)).tolist()
    names, seen = shown_ids(scripts), Counter[str]()
    for each, (own_score, *other_scores) in zip(sentences, scores, strict=True):
        own = translations[each.id]
        yield Row(
            id=names[each.clip] + each.id.removeprefix(each.clip),
            script=scripts[each.clip],
            number=seen[each.clip],
            source=each.source,
            references=each.references,
            contrast=each.contrast,
            translation=own,
            rivals={
                name: Rival(
                    texts[each.id],
                    change=round(Indel.normalized_distance(own, texts[each.id]), 3),
                    gain=round(own_score - score, 1),
                )
                for (name, texts), score in zip(rivals.items(), other_scores, strict=True)
                if each.id in texts
            },
            missing=missing.get(each.clip),
        )
        seen[each.clip] += 1
