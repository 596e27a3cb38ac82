"""The one training loop. Killed and started again, it takes the same steps."""

import json
import math
import time
from dataclasses import asdict, replace
from typing import Any

import torch
import torch.distributed as distributed
from safetensors import safe_open
from safetensors.torch import load_file, save

from vidmt.config import SearchSettings
from vidmt.errors import VidmtError
from vidmt.models.hardware import keep_freed_memory, working_dtype
from vidmt.models.translators.base import Regimen
from vidmt.models.translators.layers import FeatureInput
from vidmt.pipeline.evaluate.metrics import bleu_metric
from vidmt.pipeline.text.masks import masked
from vidmt.pipeline.train.curves import write_point
from vidmt.pipeline.train.feed import Feed
from vidmt.pipeline.train.learner import Learner
from vidmt.pipeline.train.plan import Plan
from vidmt.pipeline.train.schedule import Course
from vidmt.pipeline.train.tuning import tune_search
from vidmt.pipeline.translate.batches import Example, available, read_video
from vidmt.pipeline.translate.system import Job, System, search
from vidmt.progress import log, progress_bar
from vidmt.records import Sentence
from vidmt.storage.files import write_bytes
from vidmt.storage.runs import Run

LEAST_STEPS_BETWEEN_EVALUATIONS = 200
CHECKPOINT_SECONDS = 120
MEASURED_SHARE = 0.25  # of a time budget, after which it becomes a number of steps
WARM_STEPS = 3  # the first steps compile kernels, and say little of the pace
HEAVY_FRAME = 2**13  # values; from here on, reading a clip once is worth some padding
CALIBRATION_CLIPS = 128


class Training:
    def __init__(self, plan: Plan, run: Run, device: torch.device, rank: int = 0) -> None:
        keep_freed_memory()
        self.plan, self.run, self.leader = plan, run, rank == 0
        self.settings = plan.workspace.config.training
        self.regimen = Regimen(**run.description["regimen"])
        torch.manual_seed(self.settings.seed)
        self.system = System.untrained(run)
        self._calibrate()
        self.dev = self._examples(plan.dev)
        self.feed = Feed(
            self._short_enough(self._examples(plan.train)),
            plan.stores,
            self.regimen,
            self.settings.seed,
            plan.values_per_frame >= HEAVY_FRAME,
            rank,
            self.settings.processes,
        )
        self.interval = max(self.feed.steps_per_epoch, LEAST_STEPS_BETWEEN_EVALUATIONS)
        dtype = working_dtype(device, self.settings.precision)
        model = self.system.model.to(device)
        self.learner = Learner(model, self.regimen, dtype, self.settings.processes)
        unbounded = self.settings.steps or self.regimen.epochs * self.interval
        self.course = Course(steps=None if self.settings.minutes else unbounded)
        self.losses: list[float] = []  # since the last evaluation
        if run.checkpoint.exists():
            self._resume()

    def complete(self) -> dict[str, Any]:
        course, saved_at = self.course, time.monotonic()
        batches = self.feed.from_step(course.step)
        with progress_bar(f"Training {self.run.name}", course.steps) as update:
            while not course.over(self.regimen, self.settings.patience):
                began = time.monotonic()
                self._seed_step()
                rates = course.learning_rate(self.regimen), course.averaging_rate(self.regimen)
                self.losses.append(float(self.learner.learn(next(batches), *rates)))
                course.step += 1
                course.seconds += (time.monotonic() - began) * (course.step > WARM_STEPS)
                budgeted = course.steps is None and self._turn_minutes_into_steps()
                due = course.step % self.interval == 0 or course.step == course.steps
                if due:
                    self._evaluate()
                if due or budgeted or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self._save_checkpoint()
                    saved_at = time.monotonic()
                update(completed=course.step, total=course.steps)
        sentences = {
            "trained_on": len(self.feed.examples),
            "too_long": len(self.plan.train) - len(self.feed.examples),
            "dropped_without_video": self.plan.dropped,
            "with_video": sum(bool(each.clips) for each in self.feed.examples),
        }
        return (
            asdict(course)
            | {"sentences": sentences}
            | (self._tuned_search() if self.leader else {})
        )

    def _seed_step(self) -> None:
        torch.manual_seed(hash((self.settings.seed, self.course.step, self.feed.rank)) % 2**32)

    def _examples(self, sentences: list[Sentence]) -> list[Example]:
        source, target, stores = self.system.source, self.system.target, self.plan.stores
        return [
            Example(
                source.encode(each.source),
                available(each.clip, stores),
                target.encode(each.target or ""),
            )
            for each in masked(sentences, self.run.config.translator.mask)
        ]

    def _short_enough(self, examples: list[Example]) -> list[Example]:
        limit = self.regimen.max_length
        kept = [each for each in examples if max(len(each.source), len(each.target)) - 1 <= limit]
        left_out = f"{len(examples) - len(kept):,} of {len(examples):,} training pairs"
        if not kept:
            raise VidmtError(f"{left_out} are over training.max_length = {limit} tokens")
        if len(kept) < len(examples) and self.leader:
            log.warning(f"Leaving out {left_out}: over training.max_length = {limit} tokens.")
        return kept

    def _calibrate(self) -> None:
        """Show each stream's input layer a sample of the training clips."""
        training = {each.clip for each in self.plan.train}
        for path, layer in self.system.model.named_modules():
            if isinstance(layer, FeatureInput):
                (stream,) = set(path.split(".")) & set(self.plan.stores)
                clips = [clip for clip in self.plan.clips[stream] if clip in training]
                video = read_video(self.plan.stores[stream], clips[:CALIBRATION_CLIPS])
                layer.calibrate(video.values[video.real].float())

    def _turn_minutes_into_steps(self) -> bool:
        course, budget = self.course, 60 * (self.settings.minutes or 0)
        steps = None
        if course.seconds >= MEASURED_SHARE * budget:
            steps = max(course.step, int((course.step - WARM_STEPS) * budget / course.seconds))
            steps = min(steps, self.settings.steps or steps)
        elif self.settings.steps and course.step >= MEASURED_SHARE * self.settings.steps:
            steps = self.settings.steps
        course.steps = self._agree(steps)
        return course.steps is not None

    def _evaluate(self) -> None:
        began = time.monotonic()
        loss = sum(self.losses) / len(self.losses)
        self.losses = []
        if not math.isfinite(loss):
            raise VidmtError("training diverged; lower training.learning_rate")
        bleu = self._agree(self._dev_bleu(self._averaged(), beam=1) if self.leader else None)
        if self.course.evaluated(loss, bleu) and self.leader:
            write_bytes(self.run.weights, save(self.learner.averaged.state_dict()))
        if self.leader:
            write_point(self.run, self.course.history[-1])
            log.info(f"step {self.course.step:,}: loss {loss:.3f}, dev BLEU {bleu:.2f}")
        self.course.seconds += time.monotonic() - began

    def _tuned_search(self) -> dict[str, Any]:
        self.learner.averaged.load_state_dict(load_file(self.run.weights))
        return tune_search(
            self.run, self._averaged(), self.feed.examples, self.plan.stores, self._dev_bleu
        )

    def _averaged(self) -> System:
        return replace(self.system, model=self.learner.averaged.eval())

    def _dev_bleu(self, system: System, beam: int = SearchSettings().beam) -> float:
        found = search([Job(system, self.dev, self.plan.stores)], SearchSettings(beam=beam))
        references = [each.target or "" for each in self.plan.dev]
        metric = bleu_metric(self.run.config.corpus.target)
        return metric.corpus_score([best.text for best, *_ in found], [references]).score

    def _agree(self, value: Any) -> Any:
        """The leader's value, in every process."""
        if self.settings.processes > 1:
            shared = [value]
            distributed.broadcast_object_list(shared)
            return shared[0]
        return value

    def _save_checkpoint(self) -> None:
        if self.leader:
            notes = {"course": json.dumps(asdict(self.course)), "losses": json.dumps(self.losses)}
            write_bytes(self.run.checkpoint, save(self.learner.state(), notes))

    def _resume(self) -> None:
        with safe_open(self.run.checkpoint, "pt") as checkpoint:
            self.learner.restore({name: checkpoint.get_tensor(name) for name in checkpoint.keys()})  # noqa: SIM118
            self.course = Course(**json.loads(checkpoint.metadata()["course"]))
            self.losses = json.loads(checkpoint.metadata()["losses"])
        if self.leader:
            log.info(f"Resuming {self.run.name} at step {self.course.step:,}.")
