"""Waiting: for a server that says to slow down, and before asking again for a missing clip."""

import time

from vidmt.config import VideoSettings
from vidmt.progress import log
from vidmt.records import Reason
from vidmt.storage.ledger import Download, State

REFUSING = {Reason.THROTTLED, Reason.BLOCKED}
MAX_PAUSE_SECONDS = 900
MIN_PATIENCE_MINUTES = 5

RETRY_DAYS = {Reason.REMOVED: 180, Reason.PRIVATE: 30, Reason.LOGIN: 30, Reason.REGION: 30}
DEFAULT_RETRY_DAYS = 7


def is_due(earlier: Download) -> bool:
    days = RETRY_DAYS.get(Reason(earlier.reason or Reason.NETWORK), DEFAULT_RETRY_DAYS)
    return earlier.state != State.MISSING or time.time() - earlier.updated >= days * 86400


class Backoff:
    """Pauses that double until a request succeeds or patience runs out."""

    def __init__(self, settings: VideoSettings) -> None:
        self._settings = settings
        self.reset()

    def reset(self) -> None:
        self._pause, self._waited = self._settings.backoff_seconds, 0.0

    def pause(self, why: str, clips_waiting: int) -> bool:
        """False once it is time to give up; a few clips are not worth the whole patience."""
        minutes = min(self._settings.patience_minutes, max(MIN_PATIENCE_MINUTES, clips_waiting))
        if self._waited + self._pause > 60 * minutes:
            return False
        log.warning(f"Pausing all downloads for {self._pause:g} s: {why}")
        time.sleep(self._pause)
        self._waited += self._pause
        self._pause = min(2 * self._pause, MAX_PAUSE_SECONDS)
        return True
