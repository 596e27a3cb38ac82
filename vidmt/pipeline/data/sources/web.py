"""Downloading clips one by one, from YouTube or from the URLs that a corpus gives."""

import shutil
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from vidmt.errors import ClipError, VidmtError
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.backoff import REFUSING, Backoff, is_due
from vidmt.pipeline.data.sources.base import CORPUS_URL, Fetching
from vidmt.pipeline.data.sources.checker import Candidate, failure, request
from vidmt.pipeline.data.sources.refusals import is_ban
from vidmt.pipeline.data.sources.sites import Bans, pause_seconds, site_of
from vidmt.pipeline.data.sources.yt_dlp_job import download
from vidmt.pipeline.worker import Worker
from vidmt.progress import log
from vidmt.records import Clip, Reason
from vidmt.redaction import redact
from vidmt.storage.files import sync
from vidmt.storage.ledger import Download, State

TRIES = 3  # of a transfer that breaks
FAULTS_IN_A_ROW = 20  # after which the fault is taken to be this machine's


def from_youtube(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    pattern = fetching.workspace.config.videos.youtube_url
    downloads = _Downloads(fetching, source, lambda c: pattern.replace("{id}", c.youtube_id or ""))
    return downloads.run([clip for clip in clips if clip.youtube_id])


def from_corpus_urls(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    private = fetching.private_urls
    downloads = _Downloads(fetching, source, lambda c: private.get(c.id, c.location or ""))
    return downloads.run([clip for clip in clips if is_url(clip.location or "")])


class _Downloads:
    def __init__(self, fetching: Fetching, source: str, url_of: Callable[[Clip], str]) -> None:
        self.fetching, self.source, self.url_of = fetching, source, url_of
        self.settings = fetching.workspace.config.videos
        cookies = self.settings.cookies
        self.cookies = fetching.workspace.path(cookies) if cookies else None
        self.backoff = Backoff(self.settings)
        self.queue: deque[Clip] = deque()
        self.tries: Counter[str] = Counter()
        self.faults_in_a_row = 0
        self.bans = Bans(fetching.workspace.downloads)
        self.next_start: dict[str, float] = {}  # for each site that is paced
        self.met_ban = False

    def run(self, clips: list[Clip]) -> Iterator[Download]:
        due = [clip for clip in clips if self._due(clip)]
        self.queue.extend(sorted(due, key=self._turn))
        if not self.fetching.retry:
            yield from (outcome for _, outcome in self._drop_banned())
        if not self.queue:
            return
        if self.cookies and not self.cookies.is_file():
            raise VidmtError(f"videos.cookies: {self.cookies} does not exist")
        if not shutil.which("ffmpeg") and any(clip.end is not None for clip in due):
            yield from self._give_up(Reason.SETUP, "cutting clips needs ffmpeg on the PATH")
            return
        seen_again = []
        for clip, outcome in self._attempts():
            if outcome.reason == Reason.UNAVAILABLE:
                if self._earlier(clip).reason == Reason.UNAVAILABLE:
                    seen_again.append(outcome)
                outcome = outcome._replace(state=State.PENDING)
            yield outcome
        # YouTube also says "unavailable" to a machine that it has tired of.
        if seen_again and not self.met_ban and self._known_clip_still_downloads():
            yield from seen_again

    def _attempts(self) -> Iterator[tuple[Clip, Download]]:
        running: dict[Future[Download], Clip] = {}
        refusal = None
        while running or self.queue:
            while self.queue and not refusal and len(running) < self.settings.workers:
                site = self._site(self.queue[0])
                if pause_seconds(site, self.settings) and site in map(self._site, running.values()):
                    break  # a site that is paced gets one download at a time
                self._wait_for(site)
                clip = self.queue.popleft()
                running[self.fetching.pool.submit(self._attempt, clip)] = clip
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                clip, outcome = running.pop(future), future.result()
                self._count(clip, outcome)
                yield clip, outcome
                if is_ban(outcome.message or ""):
                    yield from self._drop_banned(self._site(clip))
                elif outcome.reason in REFUSING or self.faults_in_a_row >= FAULTS_IN_A_ROW:
                    refusal = outcome
            if refusal and not running:
                why, message = refusal.reason or "", refusal.message or ""
                waited = why in REFUSING and self.backoff.pause(message, len(self.queue))
                if self.queue and not waited:
                    yield from zip([*self.queue], self._give_up(why, message), strict=True)
                    return
                refusal = None

    def _count(self, clip: Clip, outcome: Download) -> None:
        site = self._site(clip)
        self.next_start[site] = time.monotonic() + pause_seconds(site, self.settings)
        if is_ban(outcome.message or ""):
            self.bans.add(site)
            self.met_ban = True
        elif outcome.state == State.DONE:
            self.backoff.reset()
            if not self.met_ban:  # else it began before the ban
                self.bans.lift(site)
        fault = outcome.reason in (Reason.NETWORK, Reason.SETUP, Reason.TIMEOUT)
        self.faults_in_a_row = self.faults_in_a_row + 1 if fault else 0
        self.tries[clip.id] += outcome.reason == Reason.NETWORK
        broke = outcome.reason == Reason.NETWORK and self.tries[clip.id] < TRIES
        if (broke or outcome.reason in REFUSING) and not (self.met_ban and site in self.bans):
            self.queue.append(clip)

    def _turn(self, clip: Clip) -> tuple[bool, int]:
        """The least tried go first, so that a few bad clips cannot hold up the rest for ever."""
        earlier = self._earlier(clip)
        return is_ban(earlier.message or ""), earlier.attempts

    def _site(self, clip: Clip) -> str:
        return site_of(self.url_of(clip))

    def _wait_for(self, site: str) -> None:
        if (seconds := self.next_start.get(site, 0) - time.monotonic()) > 0:
            time.sleep(seconds)

    def _drop_banned(self, only: str | None = None) -> Iterator[tuple[Clip, Download]]:
        """Take the clips of the sites that have banned us, or of one of them, off the queue."""
        waiting, self.queue = self.queue, deque()
        counts: Counter[str] = Counter([only] if only else [])
        for clip in waiting:
            site = self._site(clip)
            if site not in self.bans or (only and site != only):
                self.queue.append(clip)
                continue
            counts[site] += 1
            said = self._earlier(clip).message or ""
            message = said if is_ban(said) else self.bans.explain(site)
            yield clip, failure(clip, self.source, Reason.BLOCKED, message)
        for site, count in counts.items():
            log.warning(f"Leaving {count:,} clips for later: {self.bans.explain(site)}.")

    def _give_up(self, reason: str, message: str) -> list[Download]:
        log.warning(f"Leaving {len(self.queue):,} clips pending: {message}")
        return [failure(clip, self.source, reason, message) for clip in self.queue]

    def _attempt(self, worker: Worker, clip: Clip, keep: bool = True) -> Download:
        url = self.url_of(clip)
        with tempfile.TemporaryDirectory(dir=self.fetching.scratch) as scratch:
            try:
                file = worker.call(
                    *(download, url, clip, Path(scratch), self.settings, self.cookies),
                    timeout=self.settings.timeout_seconds,
                )
            except ClipError as error:
                return failure(clip, self.source, error.reason, error.message)
            candidate = Candidate(file, trimmed=True, label=redact(url, url))
            outcome = self.fetching.checker.check(worker, clip, self.source, candidate)
            if outcome.state != State.DONE or not keep:
                return outcome
            suffix = file.suffix if clip.end is None else ".mp4"
            sync(file)
            kept = file.replace(self.fetching.download_path(clip.id, "", suffix))
        stamp = self.fetching.checker.stamp(str(kept))
        return outcome._replace(path=self.fetching.workspace.portable(kept), stamp=stamp)

    def _earlier(self, clip: Clip) -> Download:
        earlier = self.fetching.earlier.get(clip.id)
        if earlier and earlier.source == self.source and earlier.request == request(clip):
            return earlier
        return Download(clip.id, State.PENDING)

    def _due(self, clip: Clip) -> bool:
        # The ledger cannot tell whether a URL's secret has been corrected since it failed.
        private = self.source == CORPUS_URL and clip.id in self.fetching.private_urls
        return self.fetching.retry or private or is_due(self._earlier(clip))

    def _known_clip_still_downloads(self) -> bool:
        clips = self.fetching.ledger.clips()
        known = [
            each
            for each in self.fetching.earlier.values()
            if each.state == State.DONE and each.source == self.source and each.clip in clips
        ]
        if not known:
            return False
        clip = clips[max(known, key=lambda each: each.updated).clip]
        if self._site(clip) in self.bans:
            return False
        self._wait_for(self._site(clip))
        attempt = self.fetching.pool.submit(lambda w, c: self._attempt(w, c, keep=False), clip)
        self._count(clip, attempt.result())
        return attempt.result().state == State.DONE
