"""One download through yt-dlp. It runs in a worker, whose timeout also ends ffmpeg."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidmt.config import VideoSettings
from vidmt.errors import ClipError
from vidmt.pipeline.sources.refusals import meaning
from vidmt.records import Clip, Reason

# Cutting exactly means encoding again; this keeps the loss small.
ENCODING = ["-an", "-sn", "-c:v", "libx264", "-crf", "18", "-preset", "veryfast"]
EVEN_SIDES = ["-vf", "scale=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"]
# ffmpeg reports these, and then exits as if the video had simply ended.
BROKEN_TRANSFER = re.compile(
    r"premature|partial file|I/O error|Input/output|reset by|HTTP error", re.I
)


def download(
    url: str, clip: Clip, scratch: Path, settings: VideoSettings, cookies: Path | None
) -> Path:
    import yt_dlp

    options = _options(clip, scratch, settings)
    if cookies:
        # yt-dlp rewrites the file that it is given.
        options["cookiefile"] = shutil.copyfile(cookies, scratch / "cookies.txt")
    error = ""
    with _standard_error_to(scratch / "stderr.txt") as complaints:
        try:
            with yt_dlp.YoutubeDL(options) as downloader:
                downloader.download([url])
        except (yt_dlp.utils.YoutubeDLError, yt_dlp.cookies.CookieLoadError) as raised:
            error = str(raised)
    said = " ".join(complaints.read_text(errors="replace").split())
    if os.strerror(errno.ENOSPC) in said + error:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(scratch))
    if error or BROKEN_TRANSFER.search(said):
        message = (said or error)[-1000:]
        raise ClipError(meaning(message), message)
    files = list(scratch.glob("video.*"))
    if not files:
        raise ClipError(Reason.NOT_FOUND, f"{url} is live, or holds no video")
    return files[0]


def _options(clip: Clip, scratch: Path, settings: VideoSettings) -> dict[str, Any]:
    from yt_dlp.utils import match_filter_func

    options: dict[str, Any] = {
        "paths": {"home": str(scratch)},
        "outtmpl": "video.%(ext)s",
        "format": "bv/bv*/b",
        "format_sort": [f"res:{settings.max_height}", "hdr:sdr", "vcodec:h264"],
        "match_filter": match_filter_func("!is_live"),
        "noplaylist": True,
        "playlist_items": "1",
        "proxy": settings.proxy,
        "socket_timeout": 2 * settings.timeout_seconds,  # the worker's timeout comes first
        "extractor_retries": 0,
        "skip_unavailable_fragments": False,
        "fixup": "never",
        "cachedir": str(scratch.parent / "cache"),
        "quiet": True,
        "no_warnings": True,
        "noprogress": True,
        "color": "never",
    }
    if clip.end is not None:
        options |= {
            "download_ranges": lambda *_: [{"start_time": clip.start, "end_time": clip.end}],
            "force_keyframes_at_cuts": True,  # a copied cut starts seconds early, and hides it
            "external_downloader_args": {
                "ffmpeg_i": ["-loglevel", "warning"],
                "ffmpeg_o": [*ENCODING, *EVEN_SIDES, "-f", "mp4"],
            },
        }
    return options


@contextmanager
def _standard_error_to(file: Path) -> Iterator[Path]:
    """ffmpeg inherits it, and yt-dlp passes on only ffmpeg's exit status."""
    original = os.dup(2)
    with file.open("wb") as sink:
        os.dup2(sink.fileno(), 2)
    try:
        yield file
    finally:
        os.dup2(original, 2)
        os.close(original)
