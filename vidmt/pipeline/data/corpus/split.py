"""A split's sentences, with the facts that name and check a run without going through them."""

import hashlib
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Self

from vidmt.records import Sentence, identities

SAMPLE_SENTENCES = 1000
SENTENCES_HASHED_AT_ONCE = 4096


@dataclass(frozen=True)
class Split:
    """The sentences may be millions, so they are read only when a step asks for them."""

    clips: list[str]  # each once, in the order of the file
    size: int  # in sentences
    sample: list[Sentence]  # evenly spaced, starting with the first
    digest: str
    read: Callable[[], list[Sentence]] = field(repr=False, compare=False)

    @classmethod
    def of(cls, sentences: list[Sentence]) -> Self:
        clips = [*dict.fromkeys(map(attrgetter("clip"), sentences))]
        sample = sentences[:: 1 + len(sentences) // SAMPLE_SENTENCES]
        return cls(clips, len(sentences), sample, _digest(sentences), sentences.copy)

    def __len__(self) -> int:
        return self.size

    @cached_property
    def sentences(self) -> list[Sentence]:
        return self.read()

    @property
    def is_translated(self) -> bool:
        """A split has a translation of every sentence, or of none."""
        return bool(self.sample and self.sample[0].target)

    def only(self, clips: Container[str]) -> Self:
        """The sentences of these clips."""
        if all(clip in clips for clip in self.clips):
            return self
        return self.of([each for each in self.sentences if each.clip in clips])


def _digest(sentences: list[Sentence]) -> str:
    digest = hashlib.sha256()
    for start in range(0, len(sentences), SENTENCES_HASHED_AT_ONCE):
        fields = chain.from_iterable(
            identities(sentences[start : start + SENTENCES_HASHED_AT_ONCE])
        )
        text = "\0".join(filter(None, fields))  # only a target can be absent
        digest.update(text.encode(errors="surrogatepass") + b"\0")
    return digest.hexdigest()[:16]
