"""The `extract` step: find what the stores lack, and record what becomes of each clip."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from vidmt.errors import ClipError, VidmtError, some
from vidmt.pipeline.data.sources.base import NO_VIDEO, YOUTUBE
from vidmt.pipeline.data.sources.checker import shows_seconds_of
from vidmt.pipeline.data.sources.fetch import Videos, check_videos
from vidmt.pipeline.data.sources.recheck import to_download_again
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.features.extract.decoding import Job, in_decoding_order
from vidmt.pipeline.features.extract.work import Finished, Outcome, Spread, Work
from vidmt.pipeline.features.model_inputs import sampling_of
from vidmt.pipeline.features.publisher import Publisher
from vidmt.pipeline.streams import wanted_features
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log, progress_bar
from vidmt.records import Clip, Reason, Recipe, Segment
from vidmt.results import Result
from vidmt.storage.ledger import Download, Extraction, Ledger, State
from vidmt.storage.part_series import PARTS_PER_CORPUS

BAD_VIDEO = (Reason.CORRUPT, Reason.TOO_LARGE, Reason.WRONG_LENGTH)


class ExtractResult(Result):
    """One feature's store, and how many clips were extracted, were there already, or failed."""

    store: str
    extracted: int
    up_to_date: int
    failed: int


def extract(
    workspace: Workspace,
    clips: Iterable[Clip],
    features: Sequence[str] | None = None,
    spread: Spread | None = None,
    videos: Videos | None = None,
) -> dict[str, ExtractResult]:
    """`videos` are those of these clips, if the same command has just checked them."""
    wanted = map(workspace.recipe, dict.fromkeys(features or wanted_features(workspace.config)))
    recipes = [recipe for recipe in wanted if not recipe.imported]
    if not recipes:
        return {}
    clips = list(clips)
    with workspace.writing_features(), workspace.ledger() as ledger:
        if videos is None or videos.revision != ledger.revision():
            videos = check_videos(workspace, ledger, clips)
        coordinator = _Coordinator(workspace, ledger, clips, videos.downloads, videos.gone)
        if not coordinator.ready and not any(workspace.store(recipe.name) for recipe in recipes):
            raise VidmtError(
                "no clip has a video to extract; run `vidmt fetch`, then `vidmt status`"
            )
        work = coordinator.plan(recipes)
        if work.jobs:
            coordinator.carry_out(work, spread)
        return coordinator.summary()


class _Coordinator:
    def __init__(
        self,
        workspace: Workspace,
        ledger: Ledger,
        clips: list[Clip],
        downloads: dict[str, Download],
        gone: set[str],
    ) -> None:
        self.workspace, self.ledger = workspace, ledger
        self.clips, self.downloads, self.gone = clips, downloads, gone
        self.ready = {
            clip.id: video
            for clip in clips
            if (video := downloads.get(clip.id)) and video.state == State.DONE
        }
        self.publisher = Publisher(workspace, ledger)
        self.counts: dict[str, Counter[str]] = {}
        self.last_error = ""

    def plan(self, recipes: list[Recipe]) -> Work:
        # Training would read the features that were not asked for this time, too.
        for feature in {*wanted_features(self.workspace.config)} - {
            recipe.feature for recipe in recipes
        }:
            if self.workspace.store_names(feature) and not self.workspace.recipe(feature).imported:
                self._withdraw_stale(self.workspace.recipe(feature))
        lacking = {recipe: self._lacking(recipe) - self.gone for recipe in recipes}
        due = tuple(each for each in recipes if lacking[each])
        wants = [(each.feature, sampling_of(self.workspace, each), lacking[each]) for each in due]
        jobs = in_decoding_order(
            self._job(clip, {name: sampling for name, sampling, ids in wants if clip in ids})
            for clip in sorted(set.union(*lacking.values()))
        )
        return Work(self.workspace, due, jobs)

    def carry_out(self, work: Work, spread: Spread | None) -> None:
        if spread is None and self.workspace.config.extraction.processes > 1:
            from vidmt.pipeline.features.extract.processes import in_processes  # loads torch

            spread = in_processes
        with progress_bar("Extracting", len(work.jobs)) as update:

            def record(outcome: Outcome) -> None:
                if isinstance(outcome, Finished):
                    self._finished(outcome)
                    update(advance=1)
                else:
                    self.publisher.publish(outcome)

            if spread is None:
                work.run(work.load_models, self.ledger.clip_count() // PARTS_PER_CORPUS, record)
            else:
                for outcome in chain.from_iterable(spread(work)):
                    record(outcome)
        for recipe in work.recipes:
            self.publisher.remove_unpublished(recipe)

    def summary(self) -> dict[str, ExtractResult]:
        for name, counts in self.counts.items():
            if counts["failed"] and not counts["extracted"] + counts["up_to_date"]:
                raise VidmtError(f"no clip gave {name} features: {self.last_error}")
        return {
            name: ExtractResult(store=self.workspace.recipe(name).name, **counts)
            for name, counts in self.counts.items()
        }

    def _lacking(self, recipe: Recipe) -> set[str]:
        """The store decides. The ledger is brought into line, for a kill may have come between."""
        self.publisher.remove_unpublished(recipe)
        stored, lacking = self._withdraw_stale(recipe)
        self.publisher.record_present(recipe.name, stored)
        self.counts[recipe.feature] = Counter(
            extracted=0, up_to_date=len(self.ready) - len(lacking), failed=0
        )
        return lacking

    def _withdraw_stale(self, recipe: Recipe) -> tuple[dict[str, str | None], set[str]]:
        """Withdraw features of videos that the settings no longer name.

        Return the others' digests, and the clips that have a video but not its features. This
        comes before extraction, which may fail or be killed.
        """
        stored = self.workspace.store(recipe.name).digests()
        unmatched = [
            clip
            for clip in self.clips
            if not (video := self.ready.get(clip.id)) or stored.get(clip.id) != video.digest
        ]
        stale = [
            c.id for c in unmatched if (digest := stored.get(c.id)) and self._is_stale(c, digest)
        ]
        for clip in stale:
            del stored[clip]
        if bare := [clip for clip in stale if clip not in self.ready]:
            log.warning(
                f"Withdrawing the {recipe.feature} features of {some(bare)}: they came from "
                "videos or times that the settings no longer name."
            )
        self.publisher.withdraw(recipe, stale)
        return stored, {clip.id for clip in unmatched if clip.id in self.ready}

    def _is_stale(self, clip: Clip, digest: str) -> bool:
        video = self.downloads.get(clip.id)
        if not video or not video.digest:
            return not shows_seconds_of(clip, digest)
        if video.digest == digest:
            return video.state != State.DONE and not shows_seconds_of(clip, digest)
        # Downloading a clip again changes its bytes, which is no reason to leave it with nothing.
        at_hand = clip.id in self.ready and clip.id not in self.gone
        same_video = video.source == YOUTUBE and video.digest != NO_VIDEO
        return at_hand or not (same_video and shows_seconds_of(clip, digest))

    def _job(self, clip: str, features: dict[str, Sampling]) -> Job:
        video = self.ready[clip]
        segment = Segment(self.workspace.absolute(video.path or ""), video.start, video.end)
        return Job(clip, segment, video.digest or "", features)

    def _finished(self, outcome: Finished) -> None:
        video = self.ready[outcome.clip]
        for feature, error in outcome.errors.items():
            self.counts[feature]["failed" if error else "extracted"] += 1
            if error:
                self._record_failure(video, feature, error)
        bad = [each for each in outcome.errors.values() if each and each.reason in BAD_VIDEO]
        if bad:
            # `fetch` then passes this file over, and goes on to the next source.
            self.ledger.record_undecodable(video.digest or "", bad[0].reason, bad[0].message)
            failed = video._replace(
                state=State.MISSING, reason=bad[0].reason, message=self.last_error
            )
            self.ledger.record_downloads([to_download_again(failed)])

    def _record_failure(self, video: Download, feature: str, error: ClipError) -> None:
        self.last_error = f"{self.workspace.absolute(video.path or '')}: {error}"
        log.warning(f"No {feature} features for {self.last_error}")
        state = State.MISSING if error.reason in BAD_VIDEO else State.PENDING
        store = self.workspace.recipe(feature).name
        self.ledger.record_extractions(
            [Extraction(store, video.clip, state, error.reason, self.last_error, video.digest)]
        )
