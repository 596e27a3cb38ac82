"""One download through yt-dlp. It runs in a worker, whose timeout also ends ffmpeg."""

import errno
import io
import logging
import os
import re
import time
from pathlib import Path
from typing import Any

from vidmt.config import VideoSettings
from vidmt.errors import ClipError
from vidmt.pipeline.data.sources.cutting import cut
from vidmt.pipeline.data.sources.refusals import meaning
from vidmt.pipeline.data.sources.relay import Relay
from vidmt.records import Clip, Reason
from vidmt.redaction import redact

NOT_UPSCALED = "[format_id!~='-sr(-|$)']"  # YouTube's upscaled formats sort above the true ones
SEEKABLE = ("http", "https", "m3u8", "m3u8_native")
# Of a plain link, the "id" in yt-dlp's prefix is a piece of the URL, query and all.
MESSAGE_PREFIX = re.compile(r"^ERROR: (\[[\w:.]+\] (\S+: )?)?")
MAX_MESSAGE_CHARACTERS = 1000


def download(
    url: str, clip: Clip, scratch: Path, settings: VideoSettings, cookies: Path | None
) -> Path:
    import yt_dlp

    options, problem = _options(scratch, settings), ""
    if cookies:  # yt-dlp rewrites the file that it is given, and a copy on disk could be left
        options["cookiefile"] = io.StringIO(cookies.read_text("utf-8-sig", errors="replace"))
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            video = downloader.extract_info(url, download=clip.end is None)
            while video and "entries" in video:
                video = next(iter(video["entries"]), None)
            if clip.end is not None and video and not video.get("is_live"):
                problem = _cut(downloader, video, clip.start or 0.0, clip.end, scratch)
    except Exception as error:  # any of them may quote the URL
        problem = MESSAGE_PREFIX.sub("", str(error)) or type(error).__name__
    if os.strerror(errno.ENOSPC) in problem:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(scratch))
    if problem:
        message = " ".join(redact(problem, url, settings.proxy).split())[-MAX_MESSAGE_CHARACTERS:]
        raise ClipError(meaning(redact(problem)), f"{redact(url, url)}: {message}")
    files = list(scratch.glob("video.*"))
    if not files:
        raise ClipError(Reason.NOT_FOUND, f"{redact(url, url)} is live, or holds no video")
    return files[0]


def _cut(downloader: Any, video: dict[str, Any], start: float, end: float, scratch: Path) -> str:
    """Returns what went wrong, if anything."""
    from yt_dlp.networking import Request

    file = scratch / "video.mp4"
    if video["protocol"] not in SEEKABLE:
        fragments, skipped = _fragments_between(video.get("fragments"), start, end)
        whole = str(scratch / "whole")
        downloader.dl(whole, video | {"fragments": fragments})
        return cut(f"file:{whole}", start - skipped, end - skipped, file)

    def opener(url: str, headers: dict[str, str]) -> Any:
        return downloader.urlopen(Request(url, headers=video["http_headers"] | headers))

    time.sleep(max(0, (video.get("available_at") or 0) - time.time()))  # YouTube's advertisements
    with Relay(opener) as relay:
        complaint = cut(relay.address_for(video["url"]), start, end, file, relay.environment)
        return relay.errors[0] if relay.errors else complaint


def _fragments_between(fragments: Any, start: float, end: float) -> tuple[Any, float]:
    """A DASH stream's header and the fragments that hold the clip, and the seconds before them."""
    if not isinstance(fragments, list):
        return fragments, 0.0
    kept, skipped, clock = [], 0.0, 0.0
    for fragment in fragments:
        seconds = fragment.get("duration") or 0
        if seconds and clock + seconds <= start and fragment is not fragments[-1]:
            skipped += seconds
        elif clock < end:
            kept.append(fragment)
        clock += seconds
    return kept, skipped


def _options(scratch: Path, settings: VideoSettings) -> dict[str, Any]:
    from yt_dlp.utils import match_filter_func

    silent = logging.getLogger("vidmt.yt_dlp")  # what it prints quotes URLs; errors are raised too
    silent.disabled = True
    return {
        "paths": {"home": str(scratch)},
        "outtmpl": "video.%(ext)s",
        "format": "/".join(kind + NOT_UPSCALED for kind in ("bv", "bv*", "b")),
        "format_sort": [f"res:{settings.max_height}", "hdr:sdr", "vcodec:h264"],
        "match_filter": match_filter_func("!is_live"),
        "noplaylist": True,
        "playlist_items": "1",
        "proxy": settings.proxy,
        # yt-dlp must not start an ffmpeg of its own, which would go round a SOCKS proxy.
        "ffmpeg_location": str(scratch / "no-ffmpeg"),
        "socket_timeout": 2 * settings.timeout_seconds,  # the worker's timeout comes first
        "extractor_retries": 0,
        "skip_unavailable_fragments": False,
        "fixup": "never",
        "cachedir": str(scratch.parent / "cache"),
        "logger": silent,
        "noprogress": True,
        "color": "never",
    }
