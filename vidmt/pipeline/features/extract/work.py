"""Turning jobs into sealed parts. The same code runs in the command and on any worker.

It never touches the ledger, and nothing that it writes is visible until the coordinator says so.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vidmt.errors import ClipError, VidmtError
from vidmt.pipeline.features.extract.decoding import Decoders, Job, default_decoders
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Reason, Recipe
from vidmt.storage.part_series import PartSeries
from vidmt.storage.store_writer import SealedPart

if TYPE_CHECKING:
    from vidmt.pipeline.features.extract.inference import Inference

# A batch is a part of each store, and the most that a lost worker costs.
MIN_BATCH, MAX_BATCH = 8, 1000
BATCHES_PER_WORKER = 4
OVERFLOW = "the model gave NaN, or values too large for float16; check its weights"


class Finished(NamedTuple):
    clip: str
    errors: dict[str, ClipError | None]  # for each feature that the clip lacked


Outcome = SealedPart | Finished

_resident: dict[tuple[Recipe, ...], "Inference"] = {}  # a worker's models outlive its batches


@dataclass(frozen=True)
class Work:
    workspace: Workspace
    recipes: tuple[Recipe, ...]
    jobs: list[Job]

    def batches(self, workers: int) -> Iterator["Work"]:
        even = len(self.jobs) // (BATCHES_PER_WORKER * workers)
        size = min(max(even, MIN_BATCH), MAX_BATCH)
        for start in range(0, len(self.jobs), size):
            yield replace(self, jobs=self.jobs[start : start + size])

    def on(self, device: str, cores: int) -> "Work":
        """For a worker that has this device and so many cores to itself."""
        decoders = self.workspace.config.extraction.workers or default_decoders(device, cores)
        workspace = self.workspace.with_settings({"device": device, "extraction.workers": decoders})
        return replace(self, workspace=workspace)

    def as_batch(self) -> list[Outcome]:
        """What a worker runs."""

        def load_once() -> "Inference":
            if self.recipes not in _resident:
                _resident[self.recipes] = self.load_models()
            return _resident[self.recipes]

        outcomes: list[Outcome] = []
        self.run(load_once, len(self.jobs), outcomes.append)
        return outcomes

    def load_models(self) -> "Inference":
        from vidmt.pipeline.features.extract.inference import (
            Inference,
        )  # torch, while the decoders start

        for recipe in self.recipes:
            if self.workspace.recipe(recipe.feature) != recipe:
                raise VidmtError(f"a worker has other {recipe.feature} weights than this machine")
        return Inference(self.workspace, [recipe.feature for recipe in self.recipes])

    def run(
        self, load: Callable[[], "Inference"], min_clips: int, deliver: Callable[[Outcome], None]
    ) -> None:
        settings, stores = self.workspace.config.extraction, self.workspace.stores
        with ExitStack() as stack:
            parts = {
                recipe.feature: stack.enter_context(
                    PartSeries(stores / recipe.name, recipe, min_clips, deliver)
                )
                for recipe in self.recipes
            }
            workers = settings.workers or default_decoders(self.workspace.config.device)
            fast = all(recipe.precision == "fast" for recipe in self.recipes)
            decoders = stack.enter_context(
                Decoders(self.jobs, workers, settings.timeout_seconds, fast)
            )
            inference = load()
            for name, series in parts.items():
                series.label_names = inference.label_names(name)
            results = stack.enter_context(closing(inference.run(decoders)))
            overflows: dict[str, ClipError] = {}
            for (job, piece, error), features in results:
                for name, rows in features.items():
                    parts[name].append(rows)
                    if not all(np.isfinite(array).all() for array in rows.arrays().values()):
                        overflows[name] = ClipError(Reason.SETUP, OVERFLOW)
                if piece is None:
                    errors = {name: error or overflows.get(name) for name in job.features}
                    for name, failed in errors.items():
                        if failed:
                            parts[name].abandon_clip()
                        else:
                            parts[name].end_clip(job.clip, job.digest)
                    deliver(Finished(job.clip, errors))
                    overflows = {}


# Shares work out among workers, and yields each batch's outcomes once.
Spread = Callable[[Work], Iterator[list[Outcome]]]
