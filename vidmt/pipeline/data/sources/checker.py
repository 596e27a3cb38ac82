"""Deciding whether a file is a clip's video. Every source's files pass through here."""

import os
import stat
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from vidmt.errors import ClipError
from vidmt.pipeline.data.sources.placement import lasts_like, place, place_frames
from vidmt.pipeline.data.video.pictures import is_frame
from vidmt.pipeline.data.video.probe import PICTURE_MARKER, Probe, probe
from vidmt.pipeline.data.video.suffixes import is_picture, media_stem
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Clip, Reason, short_hash
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote, locate, remote_versions

# Faults that say nothing about the clip, which stays pending.
PASSING = {Reason.THROTTLED, Reason.BLOCKED, Reason.SETUP, Reason.NETWORK, Reason.TIMEOUT}
# Begins each stamp in the ledger. A new version has every video looked at once more.
STAMP_VERSION = "v2:"


class Candidate(NamedTuple):
    path: Path
    named_as_whole: bool = False  # under the video's id rather than the clip's
    trimmed: bool = False  # known to be the clip, for we cut it ourselves
    label: str | None = None  # what to call it, if its path would mean nothing to the user


Offer = tuple[Clip, list[Candidate]]


def stamp(path: str | Path) -> str | None:
    """Changes whenever the file does, even if its modification time is put back."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of 350,000 files takes seconds)
        if stat.S_ISDIR(status.st_mode):  # its own dates miss a frame that is overwritten
            frames = sorted(file for file in Path(path).iterdir() if is_frame(file.name))
            return short_hash([(file.name, stamp(file)) for file in frames], 20)
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def span(clip: Clip) -> str:
    return f"{clip.start}-{clip.end}"


def shows_seconds_of(clip: Clip, digest: str) -> bool:
    """Whether a video with this digest was cut at the times that the corpus now gives."""
    return digest.startswith(f"{span(clip)}/")


def request(clip: Clip) -> str:
    """What the corpus asks for; when it changes, the clip's video is looked for again."""
    return f"{span(clip)} {clip.location or ''}"


def failure(clip: Clip, source: str | None, reason: str, message: str) -> Download:
    state = State.PENDING if reason in PASSING else State.MISSING
    return Download(clip.id, state, source, reason, message, request=request(clip))


@dataclass
class Checker:
    workspace: Workspace
    undecodable: dict[str, tuple[str, str]]
    shared_videos: set[str]  # the ids of those that supply several clips

    def __post_init__(self) -> None:
        self._versions_in = cache(lambda folder: remote_versions(locate(folder)))
        self._probed: dict[tuple[str, str | None], Probe | ClipError] = {}
        self._probing: dict[str, Lock] = defaultdict(Lock)

    def stamp(self, path: str) -> str | None:
        """A remote folder is listed once, not asked about each of its files."""
        if is_remote(path):
            found = self._versions_in(path.rpartition("/")[0]).get(path)
            if not found and not media_stem(path) and (frames := self._versions_in(path)):
                found = short_hash(frames, 20)
        else:
            found = stamp(path)
        return found and STAMP_VERSION + found

    def choose(
        self, worker: Worker, clip: Clip, source: str, candidates: Sequence[Candidate]
    ) -> Download:
        """The one valid file among those that bear a clip's name, else those of its video's."""
        checked = {each: self.check(worker, clip, source, each) for each in candidates}
        for as_whole in (False, True):
            valid = {
                outcome.digest: each
                for each, outcome in checked.items()
                if outcome.state == State.DONE and each.named_as_whole == as_whole
            }
            if len(valid) > 1:
                names = " and ".join(each.label or str(each.path) for each in valid.values())
                return failure(clip, source, Reason.AMBIGUOUS, f"{names} differ; remove one")
            for each in valid.values():
                return checked[each]
        return checked[candidates[0]]

    def check(self, worker: Worker, clip: Clip, source: str, candidate: Candidate) -> Download:
        path = candidate.path
        found, kept_as = self.stamp(str(path)), self.workspace.portable(path)
        try:
            video = self._probe(worker, str(path), found, keep=clip.end is not None)
            start, end = self._place(clip, candidate, video)
            digest = f"{span(clip)}/{video.digest}@{start:g}"
            if digest in self.undecodable:
                reason, message = self.undecodable[digest]
                raise ClipError(Reason(reason), message)
        except ClipError as error:
            return failure(clip, source, error.reason, f"{candidate.label or path}: {error}")
        return Download(
            clip.id,
            State.DONE,
            source,
            None,
            None,
            kept_as,
            start,
            end,
            request(clip),
            found,
            digest,
        )

    def _probe(self, worker: Worker, path: str, version: str | None, keep: bool) -> Probe:
        """The answer is kept for a film, which is read once for all its cues even if it fails."""
        timeout = self.workspace.config.extraction.timeout_seconds
        if not keep:
            return worker.call(probe, path, version, timeout=timeout)
        with self._probing[path]:
            if (path, version) not in self._probed:
                try:
                    found = worker.call(probe, path, version, timeout=timeout)
                except ClipError as error:
                    found = ClipError(error.reason, error.message)  # without its traceback
                self._probed[path, version] = found
        if isinstance(found := self._probed[path, version], ClipError):
            raise ClipError(found.reason, found.message)
        return found

    def _place(self, clip: Clip, candidate: Candidate, video: Probe) -> tuple[float, float | None]:
        kind, seconds = self.workspace.config.videos.local_files, video.seconds
        if is_picture(candidate.path.name):
            return 0.0, None
        if video.digest.endswith(PICTURE_MARKER):
            return place_frames(clip, kind, candidate.named_as_whole)
        if candidate.trimmed:
            return place(clip, seconds, "clips")
        if kind == "auto" and candidate.named_as_whole:
            if clip.youtube_id is None:
                kind = "whole"  # the corpus gave a path, and times within it
            elif (
                clip.youtube_id in self.shared_videos
                and lasts_like(clip, seconds)
                and not clip.location
            ):
                raise ClipError(
                    Reason.AMBIGUOUS, "it is one of its video's clips; name it after which"
                )
        return place(clip, seconds, kind, candidate.named_as_whole)
