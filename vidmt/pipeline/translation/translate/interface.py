"""What evaluation and `Translator` ask of every kind of run. It needs no torch."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple, Protocol

from vidmt.config import SearchSettings
from vidmt.pipeline.features.frames import Frames
from vidmt.storage.store import FeatureStore

Streams = Mapping[str, FeatureStore | Frames]  # by name


class Query(NamedTuple):
    source: str
    clips: dict[str, str]  # the clip to read from each stream; none withholds the video
    target: str = ""  # the translation to score


class Translation(NamedTuple):
    """A translation, and its log-probability divided by the length penalty."""

    text: str
    score: float


class TranslationSystem(Protocol):
    def translate(
        self, queries: Sequence[Query], streams: Streams, settings: SearchSettings
    ) -> list[list[Translation]]:
        """Each query's translations, best first."""

    def score(self, queries: Sequence[Query], streams: Streams) -> list[float]:
        """The mean log-probability of each target's tokens and its end. Equal queries tie."""


def available(clip: str | None, streams: Mapping[str, Container[str]]) -> dict[str, str]:
    return {name: clip for name, stream in streams.items() if clip is not None and clip in stream}
