"""The `TranslationSystem` of a run that has weights of its own, alone or in an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass

from vidmt.config import SearchSettings
from vidmt.errors import VidmtError
from vidmt.pipeline.translation.batches import Example, Stores
from vidmt.pipeline.translation.translate.interface import (
    Query,
    Streams,
    Translation,
    TranslationSystem,
)
from vidmt.pipeline.translation.translate.search import EnsembleMember, search
from vidmt.pipeline.translation.translate.system import System
from vidmt.storage.store import FeatureStore


@dataclass(frozen=True)
class TrainedSystem:
    system: System

    def translate(
        self, queries: Sequence[Query], streams: Streams, settings: SearchSettings
    ) -> list[list[Translation]]:
        return search([self.member(queries, streams)], settings)

    def score(self, queries: Sequence[Query], streams: Streams) -> list[float]:
        keys = [(each.source, tuple(sorted(each.clips.items())), each.target) for each in queries]
        distinct = dict(zip(keys, queries, strict=True))  # rounding differs between batches
        source, target = self.system.source, self.system.target
        examples = [
            Example(source.encode(each.source), each.clips, target.encode(each.target))
            for each in distinct.values()
        ]
        found = dict(
            zip(distinct, self.system.likelihoods(examples, _stores(streams)), strict=True)
        )
        return [found[key].log_probability / found[key].tokens for key in keys]

    def member(self, queries: Sequence[Query], streams: Streams) -> EnsembleMember:
        examples = [Example(self.system.source.encode(each.source), each.clips) for each in queries]
        return EnsembleMember(self.system, examples, _stores(streams))


class Ensemble:
    """Searches with the mean of its members' probabilities."""

    def __init__(self, systems: Sequence[TranslationSystem]) -> None:
        self.members = [each for each in systems if isinstance(each, TrainedSystem)]
        if len(self.members) < len(systems):
            raise VidmtError("a vlm run cannot be part of an ensemble")
        first, *others = (each.system.target.tokens for each in self.members)
        if any(tokens != first for tokens in others):
            raise VidmtError("the runs of an ensemble must have the same target vocabulary")

    def translate(
        self,
        queries: Sequence[Sequence[Query]],
        streams: Sequence[Streams],
        settings: SearchSettings,
    ) -> list[list[Translation]]:
        """Takes the queries and the streams of each member."""
        return search([*map(TrainedSystem.member, self.members, queries, streams)], settings)


def _stores(streams: Streams) -> Stores:
    return {name: each for name, each in streams.items() if isinstance(each, FeatureStore)}
