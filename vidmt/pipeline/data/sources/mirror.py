"""The CVDF mirror of Kinetics-600: one archive for each action, streamed and never stored."""

import io
import tarfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from vidmt.errors import ClipError
from vidmt.pipeline.data.network import TransferError, stream
from vidmt.pipeline.data.sources.archives import Archive, Member, tar_members
from vidmt.pipeline.data.sources.backoff import REFUSING, Backoff
from vidmt.pipeline.data.sources.base import Fetching
from vidmt.pipeline.data.sources.checker import failure
from vidmt.pipeline.data.sources.names import stems
from vidmt.pipeline.data.video.suffixes import video_stem
from vidmt.progress import log
from vidmt.records import Clip, Reason
from vidmt.redaction import public_url, redact
from vidmt.storage.ledger import Download, State

LISTING = "k600_val_path.txt"
INDEX = "../annotations/val.txt"  # what `ls -R` printed for the unpacked archives
TRIES = 3
BUSY = (429, 503)


def from_mirror(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    mirror = _Mirror(fetching, source, {clip.id: clip for clip in clips if clip.youtube_id})
    trouble = None
    try:
        for name, clips_in_it in mirror.persist(mirror.archives) if mirror.left else []:
            try:
                yield from mirror.persist(partial(mirror.take, name, clips_in_it))
            except ClipError as error:
                if error.reason in REFUSING:
                    raise
                trouble = error
                log.warning(f"Passing over {error}")
    except ClipError as error:
        trouble = error
        log.warning(f"Leaving the mirror for another time: {error}")
    if trouble:  # what was not read may hold them
        for clip in mirror.left.values():
            if clip.id not in mirror.seen:
                yield failure(clip, source, trouble.reason, trouble.message)


class _Mirror:
    def __init__(self, fetching: Fetching, source: str, left: dict[str, Clip]) -> None:
        self.fetching, self.source, self.left = fetching, source, left
        self.settings = fetching.workspace.config.videos
        self.seen: set[str] = set()

    def archives(self) -> Iterator[tuple[str, list[Clip]]]:
        """The archives worth streaming, each with the wanted clips that it may hold.

        Only their names come from the listing, so that a copy of the mirror serves its own.
        """
        index, clips = self._index(), [*self.left.values()]
        by_stem = defaultdict(list)
        for clip in clips:
            for stem in stems([clip]):
                by_stem[stem].append(clip)
        found = []
        for line in self._lines(LISTING):
            name = unquote(line.rpartition("/")[2])
            if name.endswith("gz"):
                held = index.get(_action(name.removesuffix(".tgz").removesuffix(".tar.gz")))
                wanted = clips if held is None else [c for s in held for c in by_stem.get(s, ())]
                found.append((name, wanted))
        return iter(found)

    def _index(self) -> dict[str, list[str]]:
        """The stems of each action's videos."""
        try:
            lines = self._lines(INDEX)
        except TransferError as error:
            if error.status is None or error.status in BUSY or error.status >= 500:  # worth a retry
                raise
            log.warning(f"The mirror has no index, so every new archive is read: {error}")
            return {}
        index: dict[str, list[str]] = {}
        videos: list[str] = []
        for line in lines:
            if line.endswith(":"):
                videos = index.setdefault(_action(line[:-1].rpartition("/")[2]), [])
            elif stem := video_stem(line):
                videos.append(stem)
        return index

    def _lines(self, name: str) -> list[str]:
        text = b"".join(stream(self._url(name), self.settings)).decode("utf-8-sig", "replace")
        return [line.strip() for line in text.splitlines()]

    def _url(self, name: str) -> str:
        """The base keeps its password and its query."""
        base, mark, query = self.settings.mirror_url.partition("?")
        return f"{base.rstrip('/')}/{quote(name)}{mark}{query}"  # httpx resolves the index's ".."

    def take(self, name: str, clips: list[Clip]) -> Iterator[Download]:
        url, clips = self._url(name), [clip for clip in clips if clip.id in self.left]
        archive = Archive(self.fetching, self.source, public_url(url))
        if clips and archive.may_hold(clips):
            for outcome in archive.take(self._members(url), clips):
                self.seen.add(outcome.clip)
                if outcome.state == State.DONE:
                    del self.left[outcome.clip]
                yield outcome

    def persist(self, attempt: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """Wait out throttling, and try a broken transfer a few times."""
        backoff, tries = Backoff(self.settings), 0
        while True:
            try:
                yield from attempt()
                return
            except (TransferError, tarfile.TarError, zlib.error, EOFError) as error:
                message, busy = str(error), getattr(error, "status", None) in BUSY
                if not isinstance(error, TransferError):
                    mirror = self.settings.mirror_url
                    message = f"{redact(mirror, mirror)}: a broken archive: {message}"
                tries += not busy
                if tries == TRIES or (busy and not backoff.pause(message, len(self.left))):
                    reason = Reason.THROTTLED if busy else Reason.NETWORK
                    raise ClipError(reason, message) from None

    def _members(self, url: str) -> Iterator[Member]:
        with closing(stream(url, self.settings)) as blocks:
            yield from tar_members(io.BufferedReader(_Body(blocks)))


def _action(name: str) -> str:
    return name.casefold().replace("_", " ")


class _Body(io.RawIOBase):
    """A response's body as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._block = self._block or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._block))
        buffer[:count], self._block = self._block[:count], self._block[count:]
        return count
