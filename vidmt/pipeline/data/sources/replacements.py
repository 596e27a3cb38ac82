"""Searching today's sources for the videos that take the place of those in the ledger."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vidmt.pipeline.data.sources.archives import archives_among, from_local_archive
from vidmt.pipeline.data.sources.base import CORPUS_PATH, NO_VIDEO, Fetching
from vidmt.pipeline.data.sources.checker import PASSING, Candidate, request
from vidmt.pipeline.data.sources.local import corpus_path_offers, files_in
from vidmt.pipeline.data.sources.names import Listing
from vidmt.pipeline.data.video.suffixes import media_stem
from vidmt.progress import log
from vidmt.records import LOOSE, Clip, Reason
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote


class Recheck(NamedTuple):
    """A clip for which a folder may now hold another video."""

    clip: Clip
    earlier: Download
    reach: int  # how many of the sources, in order, are searched
    outdated: bool = False  # whether the earlier video is given up even if none is found


@dataclass
class Replacements:
    fetching: Fetching
    order: list[str]  # the sources, the preferred one first
    folders: Collection[str]  # those of them that can be searched without downloading
    gone: set[str]  # the clips whose files are absent; one that is replaced is taken out
    read_archives: bool  # which copies videos, and so is for `fetch` alone

    def search(self, rechecks: list[Recheck]) -> None:
        left = {recheck.clip.id: recheck for recheck in rechecks}
        failures: dict[str, Download] = {}
        for rank, source in enumerate(self.order):
            asking = [recheck for recheck in left.values() if rank < recheck.reach]
            if not asking or (source != CORPUS_PATH and source not in self.folders):
                continue
            for outcome in self._ask(source, asking):
                if outcome.state == State.DONE:
                    self.fetching.record([outcome])
                    self.gone.discard(outcome.clip)
                    del left[outcome.clip]
                else:
                    failures.setdefault(outcome.clip, outcome)
        self._give_up(left.values(), failures)

    def _ask(self, source: str, rechecks: list[Recheck]) -> Iterator[Download]:
        clips, left = [each.clip for each in rechecks], {each.clip.id: each for each in rechecks}
        if source == CORPUS_PATH:
            files = []
            offers = [
                (clip, candidates)
                for clip, candidates in corpus_path_offers(self.fetching, clips)
                if self.fetching.checker.stamp(str(candidates[0].path))
            ]
        else:
            files = files_in(self.fetching, source)
            listing = Listing.of(files, clips)
            offers = [(d.clip, found) for d in rechecks if (found := self._files(listing, d))]
        outcomes = self.fetching.choose_all(source, offers)
        for (clip, candidates), outcome in zip(offers, outcomes, strict=True):
            earlier = left[clip.id].earlier
            if outcome.state == State.DONE:
                del left[clip.id]
            elif (
                clip.id in self.gone
                and source == earlier.source
                and condemns(outcome)
                and any(_changed_at(each.path) > earlier.updated for each in candidates)
            ):
                outcome = outcome._replace(digest=NO_VIDEO)  # an unusable file replaced it
            yield outcome
        for archive in map(Path, archives_among(files) if self.read_archives else ()):
            # A copy that was deleted to save space is not made again from the same archive.
            changed = _changed_at(archive)
            clips = [
                d.clip
                for d in left.values()
                if d.outdated or d.earlier.source != source or changed > d.earlier.updated
            ]
            wanted = [d.clip for d in left.values() if d.outdated]
            for outcome in from_local_archive(self.fetching, source, archive, clips, wanted):
                if outcome.state == State.DONE:
                    del left[outcome.clip]
                yield outcome

    def _files(self, listing: Listing, recheck: Recheck) -> list[Candidate]:
        clip = recheck.clip
        only_videos = self.fetching.had_video(clip) and not recheck.outdated
        return listing.named(clip) or ([] if only_videos else listing.pictures(clip))

    def _give_up(self, rechecks: Iterable[Recheck], failures: dict[str, Download]) -> None:
        given_up, unlisted = [], []
        for clip, earlier, _, outdated in rechecks:
            failed = failures.get(clip.id)
            outcome = (failed or Download(clip.id, State.PENDING))._replace(
                request=request(clip), digest=NO_VIDEO
            )
            replaced = failed and failed.digest == NO_VIDEO
            if replaced or (
                outdated and (earlier.source == LOOSE or earlier.request != request(clip))
            ):
                given_up.append(outcome)
            elif outdated and not (failed and failed.reason in PASSING):
                unlisted.append(outcome)
        if unlisted and (why := self._why_unsure()):
            log.warning(f"Keeping {len(unlisted):,} videos of a former source for now: {why}.")
            unlisted = []
        self.fetching.record(given_up + unlisted)

    def _why_unsure(self) -> str | None:
        """Why today's sources may hold the same videos, although none was found in them."""
        for source in self.folders:
            if not is_remote(source) and not self.fetching.workspace.path(source).exists():
                return f"the source {source} does not exist"
        files = [file for source in self.folders for file in files_in(self.fetching, source)]
        if not self.read_archives and archives_among(files):
            return "only `vidmt fetch` reads archives"
        if len(self.folders) == len(self.fetching.workspace.config.videos.sources) > 0 and not (
            archives_among(files) or any(map(media_stem, files))
        ):
            return "the sources hold no videos"
        return None


def condemns(failed: Download) -> bool:
    """Whether the file was read, and is not the clip's video."""
    return failed.reason not in PASSING and failed.reason != Reason.NOT_FOUND


def _changed_at(path: Path) -> float:
    try:
        return float("inf") if is_remote(path) else path.stat().st_ctime
    except OSError:
        return 0.0
