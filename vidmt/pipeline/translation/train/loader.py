"""Reading each step's batch from the stores, and copying it to the device ahead of its turn."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import torch

from vidmt.hyperparameters import TrainingConfig
from vidmt.models.translators.inputs import END, PAD, Batch
from vidmt.pipeline.translation.batches import Example, Stores, collate, pad
from vidmt.pipeline.translation.train.sampler import BatchSampler

READ_AHEAD = {"cpu": 2, "cuda": 4}  # batches, each read by a thread


@dataclass(eq=False)
class Loader:
    examples: Sequence[Example]
    sampler: BatchSampler
    stores: Stores
    config: TrainingConfig
    device: torch.device
    rank: int = 0
    # Takes a step's number and examples, and gives them as that step is to see them.
    augment: Callable[[int, list[Example]], list[Example]] = lambda _, examples: examples

    @property
    def tokens_per_step(self) -> float:
        """On average. Dividing a batch's loss by its own count would favour short sentences."""
        return sum(len(each.target) for each in self.examples) / self.sampler.steps_per_epoch

    def batch(self, step: int) -> Batch:
        """This process's share of the step, on the CPU."""
        random = np.random.default_rng([self.config.seed, 1, step])
        examples = [
            each._replace(clips={}) if random.random() < self.config.video_dropout else each
            for each in map(self.examples.__getitem__, self.sampler[step])
        ]
        examples = self.augment(step, examples)
        first, last = (
            len(examples) * n // self.config.processes for n in (self.rank, self.rank + 1)
        )
        # A process that is left without a sentence gets one with nothing to predict.
        mine = examples[first:last] or [Example([END], {}, [PAD])]
        return Batch(collate(mine, self.stores), pad([each.target for each in mine]))

    def from_step(self, first: int) -> Generator[Batch, None, None]:
        """The batches of that step and all later ones, on the device."""
        load = self.batch if self.device.type == "cpu" else self._batch_on_gpu
        depth = READ_AHEAD[self.device.type]
        with ThreadPoolExecutor(depth) as threads:
            ahead = deque(threads.submit(load, first + n) for n in range(depth))
            for step in count(first + depth):
                ahead.append(threads.submit(load, step))
                yield ahead.popleft().result()

    def _batch_on_gpu(self, step: int) -> Batch:
        """Copied from pinned memory on a stream of its own, beside the running step."""

        def copy(tensor: torch.Tensor) -> torch.Tensor:
            copied = tensor.pin_memory().to(self.device, non_blocking=True)
            copied.record_stream(torch.cuda.default_stream(self.device))
            return copied

        with torch.cuda.stream(self._copy_stream):
            batch = self.batch(step).map(copy)
        self._copy_stream.record_event().synchronize()
        return batch

    @cached_property
    def _copy_stream(self) -> torch.cuda.Stream:
        return torch.cuda.Stream(self.device)
