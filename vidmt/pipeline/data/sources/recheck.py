"""Whether the video that the ledger has for a clip is still the one that the settings name.

A video that is merely absent, as when it was deleted to save space or its disk is unmounted, keeps
its features. They are given up only when the settings name another video.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from vidmt.errors import ClipError
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.archives import archives_among, from_local_archive
from vidmt.pipeline.data.sources.base import (
    CORPUS_PATH,
    CORPUS_URL,
    CUT_BY_US,
    MIRROR,
    NO_VIDEO,
    YOUTUBE,
    Fetching,
    offers_among,
    video_stem,
)
from vidmt.pipeline.data.sources.checker import PASSING, STAMP_VERSION, Candidate, request, span
from vidmt.pipeline.data.sources.local import corpus_path_offers, files_in
from vidmt.pipeline.data.video.probe import is_hdr
from vidmt.pipeline.worker import Worker
from vidmt.progress import log, progress_bar
from vidmt.records import LOOSE, Clip, Reason
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote


class _Doubt(NamedTuple):
    """A clip for which a folder may now hold another video."""

    clip: Clip
    earlier: Download
    reach: int  # how many of the sources, in order, are searched
    outdated: bool = False  # whether the earlier video is given up even if none is found


def recheck(fetching: Fetching, clips: Iterable[Clip], read_archives: bool = False) -> set[str]:
    """Bring the ledger up to date without downloading; return the clips whose files are gone."""
    return _Recheck(fetching, read_archives).run(clips)


def to_download_again(failed: Download) -> Download:
    """A download that has gone bad says nothing against its source, and is made again."""
    return failed._replace(state=State.PENDING) if failed.source in CUT_BY_US else failed


class _Recheck:
    def __init__(self, fetching: Fetching, read_archives: bool) -> None:
        self.fetching, self.workspace = fetching, fetching.workspace
        self.read_archives = read_archives  # which copies videos, and so is for `fetch` alone
        self.settings = self.workspace.config.videos
        self.order = [CORPUS_PATH, CORPUS_URL, *self.settings.sources]
        # A clip's id names its download, so leaving a website out for a while changes nothing.
        self.ranks: dict[str | None, int] = dict.fromkeys((MIRROR, YOUTUBE, None), len(self.order))
        self.ranks |= {source: self.order.index(source) for source in self.order}
        self.folders = {
            source: self._spellings(source)
            for source in self.settings.sources
            if source not in (MIRROR, YOUTUBE)
        }
        self.first_folder = min(map(self.order.index, self.folders), default=len(self.order))
        self.ours = f"{self.workspace.portable(self.workspace.downloads)}/"
        self.gone: set[str] = set()
        self.touched: list[tuple[Clip, Download, str]] = []
        self.doubts: list[_Doubt] = []

    def run(self, clips: Iterable[Clip]) -> set[str]:
        renamed = []
        for clip in clips:
            earlier = self.fetching.earlier.get(clip.id)
            if not earlier or earlier.state != State.DONE:
                continue
            if earlier.request != request(clip):
                if not (same := self._under_new_request(clip, earlier)):
                    self.doubts.append(_Doubt(clip, earlier, len(self.order), outdated=True))
                    continue
                renamed.append(earlier := same)
            self._examine(clip, earlier)
        self.fetching.record(renamed)
        self._check_touched()
        self._search()
        return self.gone

    def _under_new_request(self, clip: Clip, earlier: Download) -> Download | None:
        """The earlier video, if it may still be the clip's although the corpus has changed."""
        location = clip.location or ""
        if not (earlier.request or "").startswith(f"{span(clip)} ") or is_url(location):
            return None
        if earlier.source not in (CORPUS_PATH, CORPUS_URL):
            return earlier._replace(request=request(clip))
        same_name = PurePosixPath(location).name == PurePosixPath(earlier.path or "").name
        if same_name and self._stamp(earlier) is None:  # moved, and checked once it is there
            path = self.workspace.portable(self.workspace.video_path(location))
            return earlier._replace(request=request(clip), path=path, stamp="moved")
        return None

    def _examine(self, clip: Clip, earlier: Download) -> None:
        now = self._stamp(earlier)
        if now is None:
            self.gone.add(clip.id)
        elif now != earlier.stamp or self._placed_otherwise(clip, earlier):
            self.touched.append((clip, earlier, now))
        if clip.split == LOOSE:
            return
        rank = self.ranks.get(earlier.source)
        if rank is None and (rank := self._rank_by_path(clip, earlier)) is None:
            self._examine_unlisted(clip, earlier, gone=now is None)
            return
        reach, is_ours = rank, (earlier.path or "").startswith(self.ours)
        if now is None and not is_ours:
            # While its own folder is unmounted, no later source takes its place.
            folder = self.order[rank] if rank < len(self.order) else None
            mounted = folder in self.folders and files_in(self.fetching, folder)
            reach = len(self.order) if mounted else rank
        elif is_ours and earlier.source in self.folders:
            reach += 1  # the archive that it came from may have been replaced
        if reach > self.first_folder or (reach and clip.location):
            self.doubts.append(_Doubt(clip, earlier, reach))

    def _examine_unlisted(self, clip: Clip, earlier: Download, gone: bool) -> None:
        """Its video came from a folder that the settings do not list, or from `extract PATH`."""
        if not self.settings.sources and not clip.location:
            return  # the settings name no video in its place
        # What is gone from a former source may have moved with it and been deleted to save space.
        outdated = earlier.source == LOOSE or (
            not gone and self.workspace.video_path(earlier.source or "").exists()
        )
        self.doubts.append(_Doubt(clip, earlier, len(self.order), outdated))

    def _rank_by_path(self, clip: Clip, earlier: Download) -> int | None:
        """For a source that is listed under another spelling, or within a listed folder."""
        path = self.workspace.absolute(earlier.path or "")
        if (
            clip.location
            and not is_url(clip.location)
            and f"{path}/" in self._spellings(clip.location)
        ):
            return self.ranks[CORPUS_PATH]
        if (earlier.path or "").startswith(self.ours) and earlier.source != LOOSE:
            path = f"{self.workspace.video_path(earlier.source or '')}/"
        holders = (source for source, folder in self.folders.items() if path.startswith(folder))
        return next(map(self.ranks.get, holders), None)

    def _spellings(self, setting: str) -> tuple[str, ...]:
        """A path as given and with its links followed, each with a closing slash."""
        path = self.workspace.video_path(setting)
        forms = [path] if is_remote(setting) else [path, path.resolve()]
        return tuple(f"{str(form).rstrip('/')}/" for form in forms)

    def _stamp(self, earlier: Download) -> str | None:
        return self.fetching.checker.stamp(self.workspace.absolute(earlier.path or ""))

    def _placed_otherwise(self, clip: Clip, earlier: Download) -> bool:
        """Whether `videos.local_files` has since been set against how the file was read."""
        kind = self.settings.local_files
        if kind == "auto" or not clip.start or earlier.source in CUT_BY_US:
            return False
        return (kind == "whole") != (earlier.start > 0)

    def _check_touched(self) -> None:
        outcomes = []
        with progress_bar("Checking videos", len(self.touched)) as update:
            try:
                for outcome in self.fetching.pool.map(self._check_again, self.touched):
                    outcomes.append(outcome)
                    update(advance=1)
            finally:
                self.fetching.record(outcomes)

    def _check_again(self, worker: Worker, touched: tuple[Clip, Download, str]) -> Download:
        clip, earlier, now = touched
        path = self.workspace.video_path(earlier.path or "")
        if now == f"{STAMP_VERSION}{earlier.stamp}" and not self._placed_otherwise(clip, earlier):
            # Unchanged since 0.2.0 checked it, whose digests differ from ours only for HDR.
            try:
                timeout = self.workspace.config.extraction.timeout_seconds
                if not worker.call(is_hdr, str(path), timeout=timeout):
                    return earlier._replace(stamp=now)
            except ClipError:
                return earlier  # it is looked at again next time
        as_whole = earlier.start > 0 or earlier.source == CORPUS_PATH
        candidate = Candidate(path, as_whole, trimmed=earlier.source in CUT_BY_US)
        outcome = self.fetching.checker.check(worker, clip, earlier.source or "", candidate)
        if outcome.state == State.DONE:
            return outcome
        if _condemns(outcome) and not (earlier.path or "").startswith(self.ours):
            return outcome._replace(digest=NO_VIDEO)  # the user has put another file there
        return to_download_again(outcome)

    def _search(self) -> None:
        left = {doubt.clip.id: doubt for doubt in self.doubts}
        failures: dict[str, Download] = {}
        for rank, source in enumerate(self.order):
            asking = [doubt for doubt in left.values() if rank < doubt.reach]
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

    def _ask(self, source: str, doubts: list[_Doubt]) -> Iterator[Download]:
        clips, left = [each.clip for each in doubts], {each.clip.id: each for each in doubts}
        if source == CORPUS_PATH:
            files = []
            offers = [
                (clip, candidates)
                for clip, candidates in corpus_path_offers(self.fetching, clips)
                if self.fetching.checker.stamp(str(candidates[0].path))
            ]
        else:
            files = files_in(self.fetching, source)
            offers = [offer for offer in offers_among(files, clips) if offer[1]]
        outcomes = self.fetching.choose_all(source, offers)
        for (clip, candidates), outcome in zip(offers, outcomes, strict=True):
            earlier = left[clip.id].earlier
            if outcome.state == State.DONE:
                del left[clip.id]
            elif (
                clip.id in self.gone
                and source == earlier.source
                and _condemns(outcome)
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

    def _give_up(self, doubts: Iterable[_Doubt], failures: dict[str, Download]) -> None:
        given_up, unlisted = [], []
        for clip, earlier, _, outdated in doubts:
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
            if not is_remote(source) and not self.workspace.path(source).exists():
                return f"the source {source} does not exist"
        files = [file for source in self.folders for file in files_in(self.fetching, source)]
        if not self.read_archives and archives_among(files):
            return "only `vidmt fetch` reads archives"
        if len(self.folders) == len(self.settings.sources) > 0 and not (
            archives_among(files) or any(map(video_stem, files))
        ):
            return "the sources hold no videos"
        return None


def _condemns(failed: Download) -> bool:
    """Whether the file was read, and is not the clip's video."""
    return failed.reason not in PASSING and failed.reason != Reason.NOT_FOUND


def _changed_at(path: Path) -> float:
    try:
        return float("inf") if is_remote(path) else path.stat().st_ctime
    except OSError:
        return 0.0
