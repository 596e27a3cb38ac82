"""The batch of each training step. It follows from the seed and the step's number alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from torch import Tensor

from vidmt.models.translators.base import Regimen
from vidmt.models.translators.inputs import END, PAD, Source
from vidmt.pipeline.translate.batches import Example, collate, pad
from vidmt.storage.store import FeatureStore

POOL_BATCHES = 30  # batches are cut from a sorted pool, so that they hold little padding
READ_AHEAD = 4


class Batch(NamedTuple):
    source: Source
    target: Tensor
    tokens: float  # in an average step; dividing by its own would favour short sentences


@dataclass(eq=False)
class Feed:
    examples: list[Example]
    stores: Mapping[str, FeatureStore]
    regimen: Regimen
    seed: int
    share_clips: bool  # keep a clip's sentences together, at some cost in padding
    rank: int = 0
    processes: int = 1

    def __post_init__(self) -> None:
        self._tokens = sum(len(each.target) for each in self.examples) / self.steps_per_epoch
        self._epoch = lru_cache(maxsize=2)(self._shuffle)

    @property
    def steps_per_epoch(self) -> int:
        return -(-len(self.examples) // self.regimen.batch_size)

    def from_step(self, first: int) -> Iterator[Batch]:
        """Features are streamed from the stores, a few batches ahead."""
        with ThreadPoolExecutor(READ_AHEAD if self.share_clips else 1) as threads:
            ahead = [threads.submit(self.batch, first + n) for n in range(READ_AHEAD)]
            for step in count(first + READ_AHEAD):
                ahead.append(threads.submit(self.batch, step))
                yield ahead.pop(0).result()

    def batch(self, step: int) -> Batch:
        epoch, position = divmod(step, self.steps_per_epoch)
        random = np.random.default_rng([self.seed, 1, step])
        examples = [
            # Some go without their video, so that the model can do without.
            each._replace(clips={}) if random.random() < self.regimen.video_dropout else each
            for each in map(self.examples.__getitem__, self._epoch(epoch)[position])
        ]
        first, last = (len(examples) * n // self.processes for n in (self.rank, self.rank + 1))
        # A process left without a sentence gets one with nothing to predict.
        mine = examples[first:last] or [Example([END], {}, [PAD])]
        return Batch(collate(mine, self.stores), pad([each.target for each in mine]), self._tokens)

    def _shuffle(self, epoch: int) -> list[list[int]]:
        random = np.random.default_rng([self.seed, 0, epoch])
        by_clip = defaultdict(list)
        for row, example in enumerate(self.examples):
            by_clip[min(example.clips.values(), default=row) if self.share_clips else row].append(
                row
            )
        groups = list(by_clip.values())
        random.shuffle(groups)
        size = self.regimen.batch_size
        rows = [
            row
            for start in range(0, len(groups), POOL_BATCHES * size)
            for group in sorted(groups[start : start + POOL_BATCHES * size], key=self._length)
            for row in group
        ]
        batches = [rows[start : start + size] for start in range(0, len(rows), size)]
        random.shuffle(batches)
        return batches

    def _length(self, group: list[int]) -> tuple[int, int]:
        target = max(len(self.examples[row].target) for row in group)
        return target // 4, max(len(self.examples[row].source) for row in group)
