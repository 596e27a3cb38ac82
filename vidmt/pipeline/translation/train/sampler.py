"""The sentences of each training step. They follow from the seed and the step's number alone."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from vidmt.hyperparameters import TrainingConfig
from vidmt.pipeline.translation.batches import Example

POOL_BATCHES = 30  # batches are cut from a sorted pool, so that they hold little padding


class BatchSampler:
    """It sees no features, so a run and its text-only twin get the same batches."""

    def __init__(
        self, examples: Sequence[Example], clips: Sequence[str], config: TrainingConfig
    ) -> None:
        self._size, self._seed = config.batch_size, config.seed
        self.steps_per_epoch = -(-len(examples) // self._size)
        # Kept together, a clip's sentences share one read of its features, but need more padding.
        groups: dict[str | int, list[int]] = defaultdict(list)
        for row, clip in enumerate(clips):
            groups[clip if config.group_by_clip else row].append(row)
        self._groups = list(groups.values())
        self._source_lengths, target_lengths = (
            np.array(
                [max(len(getattr(examples[row], side)) for row in rows) for rows in self._groups]
            )
            for side in ("source", "target")
        )
        self._target_buckets = target_lengths // 4
        self._epoch = lru_cache(maxsize=2)(self._shuffle)

    def __getitem__(self, step: int) -> list[int]:
        """The indices of the step's examples."""
        epoch, position = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[position]

    def _shuffle(self, epoch: int) -> list[list[int]]:
        random = np.random.default_rng([self._seed, 0, epoch])
        order = random.permutation(len(self._groups))
        pools = np.arange(len(order)) // (POOL_BATCHES * self._size)
        order = order[np.lexsort([self._source_lengths[order], self._target_buckets[order], pools])]
        rows = [row for group in order.tolist() for row in self._groups[group]]
        batches = [rows[start : start + self._size] for start in range(0, len(rows), self._size)]
        random.shuffle(batches)
        return batches
