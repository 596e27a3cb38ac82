"""The `extract` step: find what the stores lack, and record what becomes of each clip."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from vidmt.errors import ClipError, VidmtError
from vidmt.pipeline.extract.decoding import Decoders, Job
from vidmt.pipeline.publisher import Publisher
from vidmt.pipeline.sources.checker import span
from vidmt.pipeline.sources.fetch import CUT_BY_US, recheck, start_fetching
from vidmt.pipeline.video.sampling import Sampling
from vidmt.pipeline.worker_pool import usable_cores
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log, progress_bar
from vidmt.records import Clip, Reason, Segment
from vidmt.storage.ledger import Download, Extraction, Ledger, State

BAD_VIDEO = (Reason.CORRUPT, Reason.TOO_LARGE, Reason.WRONG_LENGTH)


def extract(
    workspace: Workspace, clips: Iterable[Clip], features: Sequence[str] | None = None
) -> dict[str, dict[str, Any]]:
    """For each feature: its store, and how many clips were extracted, up to date or failed."""
    recipes = {name: workspace.recipe(name) for name in features or workspace.features}
    names = [name for name, recipe in recipes.items() if not recipe.imported]
    if not names:
        return {}
    clips = list(clips)
    with workspace.exclusive("features"), workspace.ledger() as ledger:
        with start_fetching(workspace, ledger) as fetching:
            gone = {clip.id for clip in recheck(fetching, clips)}
        ready = {
            clip.id: download
            for clip in clips
            if (download := fetching.earlier.get(clip.id)) and download.state == State.DONE
        }
        if not ready and not any(workspace.store(recipes[name].name) for name in names):
            raise VidmtError(
                "no clip has a video to extract; run `vidmt fetch`, then `vidmt status`"
            )
        extraction = _Extraction(workspace, ledger, ready)
        return extraction.run(names, clips, gone)


class _Extraction:
    def __init__(self, workspace: Workspace, ledger: Ledger, ready: dict[str, Download]) -> None:
        self.workspace, self.ledger, self.ready = workspace, ledger, ready
        self.publishers: dict[str, Publisher] = {}
        self.counts: dict[str, Counter[str]] = {}
        self.last_error = ""

    def run(
        self, features: list[str], clips: list[Clip], gone: set[str]
    ) -> dict[str, dict[str, Any]]:
        ((corpus_size,),) = self.ledger.query("SELECT count(*) FROM clips")
        with ExitStack() as stack:
            lacking = {}
            for name in features:
                publisher = Publisher(
                    self.workspace, self.ledger, self.workspace.recipe(name), corpus_size
                )
                self.publishers[name] = stack.enter_context(publisher)
                lacking[name] = self._lacking(name, clips) - gone
            samplings = {name: Sampling.of(self.workspace.recipe(name)) for name in features}
            jobs = [
                self._job(
                    clip, {name: samplings[name] for name in features if clip in lacking[name]}
                )
                for clip in sorted(set.union(*lacking.values()))
            ]
            if jobs:
                self._extract(jobs)
        for name, counts in self.counts.items():
            if counts["failed"] and not counts["extracted"] + counts["up_to_date"]:
                raise VidmtError(f"no clip gave {name} features: {self.last_error}")
        return {
            name: {"store": self.workspace.recipe(name).name, **counts}
            for name, counts in self.counts.items()
        }

    def _lacking(self, feature: str, clips: list[Clip]) -> set[str]:
        """The store decides. The ledger is brought into line, for a kill may have come between."""
        name = self.workspace.recipe(feature).name
        stored = self.workspace.store(name).digests()
        for clip in clips:
            if not (stored.get(clip.id) or span(clip) + "/").startswith(span(clip) + "/"):
                self.publishers[feature].withdraw(clip.id)  # the corpus now means other seconds
                del stored[clip.id]
        unrecorded = stored.items() - self.ledger.extractions(name, State.DONE).items()
        self.ledger.record_extractions(
            Extraction(name, clip, State.DONE, digest=digest) for clip, digest in unrecorded
        )
        lacking = {clip for clip, video in self.ready.items() if stored.get(clip) != video.digest}
        self.counts[feature] = Counter(
            extracted=0, up_to_date=len(self.ready) - len(lacking), failed=0
        )
        return lacking

    def _job(self, clip: str, features: dict[str, Sampling]) -> Job:
        video = self.ready[clip]
        segment = Segment(self.workspace.absolute(video.path or ""), video.start, video.end)
        return Job(clip, segment, video.digest or "", features)

    def _extract(self, jobs: list[Job]) -> None:
        settings = self.workspace.config.extraction
        workers = settings.workers or min(16, usable_cores())
        with Decoders(jobs, workers, settings.timeout_seconds) as decoders:
            from vidmt.pipeline.extract.inference import (
                Inference,
            )  # a run with no jobs needs no torch

            needed = [name for name in self.publishers if any(name in job.features for job in jobs)]
            inference = Inference(self.workspace, needed)
            overflowed: set[str] = set()
            with progress_bar("Extracting", len(jobs)) as update:
                for (job, piece, error), features in inference.run(decoders):
                    for name, rows in features.items():
                        self.publishers[name].append(rows)
                        if not all(np.isfinite(array).all() for array in rows.arrays().values()):
                            overflowed.add(name)
                    if piece is None:
                        self._end_clip(job, error, overflowed)
                        overflowed.clear()
                        update(advance=1)

    def _end_clip(self, job: Job, error: ClipError | None, overflowed: set[str]) -> None:
        for name in job.features:
            if error or name in overflowed:
                overflow = "the model gave NaN, or values too large for float16; check its weights"
                self._fail(job, name, error or ClipError(Reason.SETUP, overflow))
            else:
                self.publishers[name].end_clip(job.clip, job.digest)
                self.counts[name]["extracted"] += 1
        if error and error.reason in BAD_VIDEO:
            # `fetch` then passes this file over, and goes on to the next source.
            self.ledger.record_undecodable(job.digest, error.reason, error.message)
            video = self.ready[job.clip]
            state = State.PENDING if video.source in CUT_BY_US else State.MISSING
            failed = video._replace(state=state, reason=error.reason, message=self.last_error)
            self.ledger.record_downloads([failed])

    def _fail(self, job: Job, feature: str, error: ClipError) -> None:
        self.last_error = f"{job.segment.path}: {error}"
        log.warning(f"No {feature} features for {self.last_error}")
        self.publishers[feature].abandon_clip()
        state = State.MISSING if error.reason in BAD_VIDEO else State.PENDING
        store = self.workspace.recipe(feature).name
        self.ledger.record_extractions(
            [Extraction(store, job.clip, state, error.reason, self.last_error, job.digest)]
        )
        self.counts[feature]["failed"] += 1
