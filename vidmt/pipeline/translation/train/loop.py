"""The one training loop. Killed and started again, it takes the same steps."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor

from vidmt.errors import VidmtError
from vidmt.interrupts import deferred
from vidmt.models.hardware import keep_freed_memory, limit_kernel_caches
from vidmt.models.translators.inputs import Batch
from vidmt.pipeline.translation.batches import Example
from vidmt.pipeline.translation.run_tensors import read_weights, serialize
from vidmt.pipeline.translation.text.bpe_dropout import BpeDropout
from vidmt.pipeline.translation.train import schedule, tuning
from vidmt.pipeline.translation.train.checkpoint import load_checkpoint, save_checkpoint
from vidmt.pipeline.translation.train.curves import write_point
from vidmt.pipeline.translation.train.data import TrainingData
from vidmt.pipeline.translation.train.initialize import initialize
from vidmt.pipeline.translation.train.loader import Loader
from vidmt.pipeline.translation.train.plan import Plan
from vidmt.pipeline.translation.train.trainer import Trainer
from vidmt.pipeline.translation.translate.system import System
from vidmt.progress import duration, log, progress_bar
from vidmt.storage.files import write_bytes
from vidmt.storage.run_records import TrainerState, TrainingOutcome

Value = TypeVar("Value")

MIN_STEPS_BETWEEN_EVALUATIONS = 200
CHECKPOINT_SECONDS = 120
MEASURED_SHARE = 0.25  # of a time budget, after which it becomes a number of steps
WARM_STEPS = 3  # the first steps compile kernels, and say little of the pace
STEPS_BETWEEN_POLLS = 8  # at which several processes agree on whether to stop
LONG_SECONDS = 3600  # on a CPU, a longer training comes with advice


class TrainingLoop:
    def __init__(self, plan: Plan, device: torch.device, rank: int = 0) -> None:
        keep_freed_memory()
        limit_kernel_caches()
        self.plan, self.run, self.rank = plan, plan.run, rank
        config = self.config = plan.spec.training
        torch.manual_seed(config.seed)
        self.system = System.untrained(self.run)
        initialize(self.system.model, plan)
        self.data = TrainingData(plan, self.system, quiet=rank > 0)
        if config.steps != 0:
            targets = {token for each in self.data.train for token in each.target}
            self.system.model.expect_targets(sorted(targets))
        self.loader = Loader(
            self.data.train, self.data.sampler, plan.stores, config, device, rank, self._drop_merges
        )
        self.trainer = Trainer(self.system.model.to(device), config, self.loader.tokens_per_step)

        epoch = max(self.data.sampler.steps_per_epoch, MIN_STEPS_BETWEEN_EVALUATIONS)
        self.eval_steps = config.eval_steps or epoch
        steps = config.epochs * epoch if config.steps is None else config.steps
        self.state = TrainerState(steps=None if config.minutes and steps else steps)
        self.losses: list[Tensor | float] = []  # since the last evaluation
        if self.run.checkpoint.exists():
            self.state, losses = load_checkpoint(self.run, self.trainer)
            self.losses += losses
            self._say(f"Resuming {self.run.name} at step {self.state.step:,}.")
        else:
            self._say(f"Training {self.run.name} on {len(self.data.train):,} pairs, on {device}.")
        self._saved_at = time.monotonic()

    def complete(self, asked_to_stop: Callable[[], bool] = bool) -> TrainingOutcome | None:
        """Trains to the end. Only the first process gives the outcome."""
        try:
            self._train(asked_to_stop)
            return None if self.rank else self._tune()
        except KeyboardInterrupt:
            self._save()
            self._say(f"Saved {self.run.name} at step {self.state.step:,}; run again to resume.")
            raise

    def _tune(self) -> TrainingOutcome:
        system = self._averaged()
        system.model.load_state_dict(read_weights(self.run))
        chosen = tuning.tune_search(self.run, system, self.data)
        return TrainingOutcome(
            **dict(self.state),
            sentences=self.data.counts,
            length_penalty=chosen.length_penalty,
            tuning=chosen.choices,
        )

    def _train(self, asked_to_stop: Callable[[], bool]) -> None:
        state, first_step = self.state, self.state.step
        with (
            closing(self.loader.from_step(state.step)) as batches,
            progress_bar(f"Training {self.run.name}", state.steps) as update,
        ):
            while True:
                update(completed=state.step, total=state.steps)
                due = state.step % self.eval_steps == 0 or state.step == state.steps
                if state.steps == 0 and not state.history:
                    self.losses = [self.trainer.loss(next(batches))]
                if due and self.losses:
                    self._evaluate()
                if schedule.is_over(state, self.config):
                    return
                if state.step % STEPS_BETWEEN_POLLS == 0 and self._broadcast(asked_to_stop()):
                    raise KeyboardInterrupt
                with deferred():  # a checkpoint must never hold half a step
                    self._step(batches)
                if state.step == max(first_step + 1, 2 * WARM_STEPS):
                    self._warn_if_long()

    def _step(self, batches: Iterator[Batch]) -> None:
        state, config, began = self.state, self.config, self._clock()
        torch.manual_seed(hash((config.seed, state.step, self.rank)) % 2**32)
        rates = schedule.learning_rate(state, config), schedule.averaging_rate(state, config)
        self.losses.append(self.trainer.step(next(batches), *rates))
        state.step += 1
        state.seconds += (self._clock() - began) * (state.step > WARM_STEPS)
        budgeted = state.steps is None and self._turn_minutes_into_steps()
        if budgeted or time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
            self._save()

    @cached_property
    def _bpe_dropout(self) -> tuple[BpeDropout, BpeDropout]:
        return BpeDropout(self.system.source), BpeDropout(self.system.target)

    def _drop_merges(self, step: int, examples: list[Example]) -> list[Example]:
        if not (rate := schedule.bpe_dropout(step, self.state, self.config)):
            return examples
        random = Random(f"{self.config.seed} {step}")
        sources, clips, targets = zip(*examples, strict=True)
        on_source, on_target = self._bpe_dropout
        dropped = on_source(sources, rate, random), clips, on_target(targets, rate, random)
        return [*map(Example, *dropped)]

    def _clock(self) -> float:
        """Graphs are recorded early and only once, so that time says nothing of the pace."""
        replayed = self.trainer.replayed
        return time.monotonic() - (replayed.recording_seconds if replayed else 0)

    def _turn_minutes_into_steps(self) -> bool:
        state, budget, limit = self.state, 60 * (self.config.minutes or 0), self.config.steps
        steps = None
        if state.seconds >= MEASURED_SHARE * budget:
            steps = max(state.step, int((state.step - WARM_STEPS) * budget / state.seconds))
            steps = min(steps, limit or steps)
        elif limit and state.step >= MEASURED_SHARE * limit:
            steps = limit
        state.steps = self._broadcast(steps)
        return state.steps is not None

    def _warn_if_long(self) -> None:
        state = self.state
        left = ((state.steps or 0) - state.step) * state.seconds / (state.step - WARM_STEPS)
        if self.trainer.device.type == "cpu" and left > LONG_SECONDS and not self.rank:
            bound = "up to" if self.config.patience else "about"
            log.warning(
                f"On this CPU, the {state.steps:,} steps will take {bound} {duration(left)}. For a "
                "quicker run, set translator.size = 'small' or training.minutes, or use a GPU."
            )

    def _evaluate(self) -> None:
        began = time.monotonic()
        loss = sum(map(float, self.losses)) / len(self.losses)
        if not math.isfinite(loss):
            raise VidmtError("training diverged; lower training.learning_rate")
        bleu = self._broadcast(
            0.0 if self.rank else tuning.dev_bleu(self._averaged(), self.data, beam=1)
        )
        with deferred():
            self.losses = []
            if schedule.record_evaluation(self.state, loss, bleu) and not self.rank:
                write_bytes(self.run.weights, serialize(self.trainer.averaged.state_dict()))
            if not self.rank:
                write_point(self.run, self.state.history[-1])
            self._say(f"step {self.state.step:,}: loss {loss:.3f}, dev BLEU {bleu:.2f}")
            self.state.seconds += time.monotonic() - began
            self._save()

    def _averaged(self) -> System:
        return replace(self.system, model=self.trainer.averaged_model())

    def _save(self) -> None:
        if not self.rank:
            with deferred():
                save_checkpoint(self.run, self.trainer, self.state, [*map(float, self.losses)])
        self._saved_at = time.monotonic()

    def _broadcast(self, value: Value) -> Value:
        """The first process's value, in every process."""
        shared = [value]
        if self.config.processes > 1:
            distributed.broadcast_object_list(shared)
        return shared[0]

    def _say(self, message: str) -> None:
        if not self.rank:
            log.info(message)
