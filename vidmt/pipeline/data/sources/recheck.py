"""Whether the video that the ledger has for a clip is still the one that the settings name.

A video that is merely absent, as when it was deleted to save space or its disk is unmounted, keeps
its features. They are given up only when the settings name another video.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

from vidmt.errors import ClipError
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.base import (
    CORPUS_PATH,
    CORPUS_URL,
    CUT_BY_US,
    MIRROR,
    NO_VIDEO,
    YOUTUBE,
    Fetching,
)
from vidmt.pipeline.data.sources.checker import STAMP_VERSION, Candidate, request, span
from vidmt.pipeline.data.sources.local import files_in
from vidmt.pipeline.data.sources.names import stems
from vidmt.pipeline.data.sources.replacements import Recheck, Replacements, condemns
from vidmt.pipeline.data.video.probe import PICTURE_MARKER, is_hdr
from vidmt.pipeline.data.video.suffixes import is_picture, video_stem
from vidmt.pipeline.worker import Worker
from vidmt.progress import progress_bar
from vidmt.records import LOOSE, Clip
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote


def recheck(fetching: Fetching, clips: Iterable[Clip], read_archives: bool = False) -> set[str]:
    """Bring the ledger up to date without downloading; return the clips whose files are gone."""
    return _Checker(fetching, read_archives).run(clips)


def to_download_again(failed: Download) -> Download:
    """A download that has gone bad says nothing against its source, and is made again."""
    return failed._replace(state=State.PENDING) if failed.source in CUT_BY_US else failed


class _Checker:
    def __init__(self, fetching: Fetching, read_archives: bool) -> None:
        self.fetching, self.workspace = fetching, fetching.workspace
        self.read_archives = read_archives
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
        self.videos_in = cache(lambda source: {*map(video_stem, files_in(fetching, source))})
        self.gone: set[str] = set()
        self.touched: list[tuple[Clip, Download, str]] = []
        self.rechecks: list[Recheck] = []

    def run(self, clips: Iterable[Clip]) -> set[str]:
        renamed = []
        for clip in clips:
            earlier = self.fetching.earlier.get(clip.id)
            if not earlier or earlier.state != State.DONE:
                continue
            if earlier.request != request(clip):
                if not (same := self._under_new_request(clip, earlier)):
                    self.rechecks.append(Recheck(clip, earlier, len(self.order), outdated=True))
                    continue
                renamed.append(earlier := same)
            self._examine(clip, earlier)
        self.fetching.record(renamed)
        self._check_touched()
        Replacements(self.fetching, self.order, self.folders, self.gone, self.read_archives).search(
            self.rechecks
        )
        return self.gone

    def _under_new_request(self, clip: Clip, earlier: Download) -> Download | None:
        """The earlier video, if it may still be the clip's although the corpus has changed."""
        location = clip.location or ""
        if not (earlier.request or "").startswith(f"{span(clip)} ") or is_url(location):
            return None
        name = PurePosixPath(earlier.path or "").stem
        if earlier.source not in (CORPUS_PATH, CORPUS_URL):
            former = PurePosixPath((earlier.request or "").partition(" ")[2]).stem
            found_by_path = name == former and name not in stems([clip._replace(location=None)])
            return None if found_by_path else earlier._replace(request=request(clip))
        # The corpus of a folder cannot know the suffix of a film that was deleted.
        if name == PurePosixPath(location or clip.id).stem and self._stamp(earlier) is None:
            path = self.workspace.video_path(location or earlier.path or "")
            moved = earlier._replace(path=self.workspace.portable(path), stamp="moved")
            return moved._replace(request=request(clip))  # it is checked once it is there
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
        elif self._is_now_a_poster(clip, earlier):
            reach += 1
        if reach > self.first_folder or (reach and clip.location):
            self.rechecks.append(Recheck(clip, earlier, reach))

    def _is_now_a_poster(self, clip: Clip, earlier: Download) -> bool:
        """Whether a video of the clip's name has joined its picture."""
        return (
            PICTURE_MARKER in (earlier.digest or "")
            and earlier.source in self.folders
            and not is_picture(clip.id)
            and not stems([clip]).isdisjoint(self.videos_in(earlier.source))
        )

    def _examine_unlisted(self, clip: Clip, earlier: Download, gone: bool) -> None:
        """Its video came from a folder that the settings do not list, or from `extract PATH`."""
        if not self.settings.sources and not clip.location:
            return  # the settings name no video in its place
        # What is gone from a former source may have moved with it and been deleted to save space.
        outdated = earlier.source == LOOSE or (
            not gone and self.workspace.video_path(earlier.source or "").exists()
        )
        self.rechecks.append(Recheck(clip, earlier, len(self.order), outdated))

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
        if is_picture(earlier.path or ""):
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
        if condemns(outcome) and not (earlier.path or "").startswith(self.ours):
            return outcome._replace(digest=NO_VIDEO)  # the user has put another file there
        return to_download_again(outcome)
