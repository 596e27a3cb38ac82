"""Yang et al.'s (2021) probes, which hide part of a source sentence so that video may matter."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from vidmt.errors import VidmtError, require_extra, unknown
from vidmt.records import Sentence

TAGGER = "en_core_web_sm"
KINDS = ("color", "noun", "verb", "progressive:N")


def masked(sentences: Sequence[Sentence], mask: str | None) -> Sequence[Sentence]:
    if mask is None:
        return sentences
    sources = apply_mask(mask, [each.source for each in sentences])
    return [each._replace(source=text) for each, text in zip(sentences, sources, strict=True)]


def apply_mask(kind: str, sentences: Sequence[str]) -> list[str]:
    """Each English sentence tokenised, lower-cased and masked."""
    name, _, count = kind.partition(":")
    if name == "progressive" and count.isdecimal():
        return [_hide_last(int(count), words) for words in _parse(sentences, tagged=False)]
    if kind not in KINDS[:-1]:
        raise unknown("mask", kind, KINDS)
    hides = {
        "color": lambda word: word.pos_ == "ADJ" and word.lower_ in _colours(),
        "noun": lambda word: word.pos_ == "NOUN",
        "verb": lambda word: word.pos_ == "VERB",
    }[kind]
    return [
        " ".join(f"[{kind[0]}]" if hides(word) else word.lower_ for word in words)
        for words in _parse(sentences, tagged=True)
    ]


def _hide_last(count: int, words: list[Any]) -> str:
    kept = max(0, len(words) - count)
    return " ".join([word.lower_ for word in words[:kept]] + ["[p]"] * (len(words) - kept))


def _parse(sentences: Sequence[str], tagged: bool) -> list[list[Any]]:
    return [list(words) for words in _english(tagged).pipe(each.strip() for each in sentences)]


@cache
def _english(tagged: bool) -> Any:
    require_extra("masks", "spacy", by="masking")
    import spacy

    if not tagged:
        return spacy.blank("en")
    try:
        return spacy.load(TAGGER, exclude=["parser", "ner", "lemmatizer", "senter"])
    except OSError:
        raise VidmtError(f"this mask needs a tagger: python -m spacy download {TAGGER}") from None


@cache
def _colours() -> set[str]:
    from matplotlib.colors import CSS4_COLORS

    return set(CSS4_COLORS)
