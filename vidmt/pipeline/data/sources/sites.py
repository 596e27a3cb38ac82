"""Keeping a website's goodwill: pausing between downloads, and staying away after a ban."""

import random
import re
import time
from pathlib import Path

from vidmt.config import VideoSettings
from vidmt.redaction import redact
from vidmt.storage.files import read_json, write_json

YOUTUBE = "youtube.com"
YOUTUBE_HOST = re.compile(r"([\w-]+\.)*(youtube(-nocookie)?\.com|youtu\.be)(:\d+)?")
YOUTUBE_PAUSE_SECONDS = (5, 10)  # as yt-dlp's wiki advises
BAN_SECONDS = 7 * 86400


def site_of(url: str) -> str:
    host = re.split(r"[/?#]", redact(url, url).partition("://")[2].lower())[0]
    return YOUTUBE if YOUTUBE_HOST.fullmatch(host) else host


def pause_seconds(site: str, settings: VideoSettings) -> float:
    """From the end of one download to the start of the next."""
    if settings.pace_seconds is not None:
        return settings.pace_seconds
    return random.uniform(*YOUTUBE_PAUSE_SECONDS) if site == YOUTUBE else 0.0


class Bans:
    """The sites that have banned this machine or account, kept in a file for later commands."""

    def __init__(self, downloads: Path) -> None:
        self._file = downloads / ".bans.json"
        self._ends: dict[str, float] = read_json(self._file) if self._file.exists() else {}

    def __contains__(self, site: str) -> bool:
        return time.time() < self._ends.get(site, 0)

    def add(self, site: str) -> None:
        self._ends[site] = time.time() + BAN_SECONDS
        write_json(self._file, self._ends)

    def lift(self, site: str) -> None:
        if self._ends.pop(site, None):
            write_json(self._file, self._ends)

    def explain(self, site: str) -> str:
        end = time.strftime("%Y-%m-%d", time.localtime(self._ends[site]))
        return (
            f"{site} seems to have banned this machine or account, so it is left alone until "
            f"{end}; `vidmt fetch --retry` asks it sooner"
        )
