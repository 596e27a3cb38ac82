"""The CVDF mirror of Kinetics-600: one archive for each action, streamed and never stored."""

import io
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import httpx

from vidmt.errors import ClipError
from vidmt.pipeline.network import stream
from vidmt.pipeline.sources.archives import Archive, Member, tar_members
from vidmt.pipeline.sources.backoff import REFUSING, Backoff
from vidmt.pipeline.sources.base import Fetching
from vidmt.pipeline.sources.checker import failure
from vidmt.progress import log
from vidmt.records import Clip, Reason
from vidmt.storage.ledger import Download, State

LISTING = "k600_val_path.txt"
TRIES = 3
BUSY = (429, 503)


def from_mirror(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    mirror = _Mirror(fetching, source, {clip.id: clip for clip in clips if clip.youtube_id})
    trouble = None
    try:
        for url in mirror.persist(mirror.archive_urls) if mirror.left else []:
            try:
                yield from mirror.persist(partial(mirror.take, url))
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

    def archive_urls(self) -> Iterator[str]:
        """Only the names come from the listing, so that a copy of the mirror serves its own."""
        base = self.settings.mirror_url.rstrip("/")
        with stream(f"{base}/{LISTING}", self.settings) as response:
            response.read()
        names = [line.strip().rpartition("/")[2] for line in response.text.splitlines()]
        return iter([f"{base}/{quote(unquote(name))}" for name in names if name.endswith("gz")])

    def take(self, url: str) -> Iterator[Download]:
        archive, clips = Archive(self.fetching, self.source, url), [*self.left.values()]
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
            except (httpx.HTTPError, tarfile.TarError, zlib.error, EOFError) as error:
                message = str(error).partition("\n")[0] or type(error).__name__
                busy = (
                    isinstance(error, httpx.HTTPStatusError) and error.response.status_code in BUSY
                )
                tries += not busy
                if tries == TRIES or (busy and not backoff.pause(message, len(self.left))):
                    reason = Reason.THROTTLED if busy else Reason.NETWORK
                    raise ClipError(reason, f"{self.settings.mirror_url}: {message}") from None

    def _members(self, url: str) -> Iterator[Member]:
        with stream(url, self.settings) as response:
            yield from tar_members(io.BufferedReader(_Body(response.iter_bytes())))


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
