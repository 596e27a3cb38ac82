"""Cutting a clip's seconds out of a video with ffmpeg, exactly and in a form that decodes fast."""

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

# A cut without encoding starts seconds early and hides it, so the clip is encoded again.
ENCODING = [
    *("-an", "-sn", "-dn", "-c:v", "libx264", "-crf", "17", "-preset", "veryfast"),
    # Nothing refers to three frames in four, so the decoder skips them unless they are sampled.
    *("-tune", "fastdecode", "-x264-params", "bframes=3:b-adapt=0:b-pyramid=none"),
    # Sides must be even. HDR keeps its ten bits, and the colour tags pass through.
    *("-vf", "scale=ceil(iw/2)*2:ceil(ih/2)*2,format=yuv420p|yuv420p10le"),
]
# ffmpeg reports these, and then exits as if the video had simply ended.
BROKEN_TRANSFER = re.compile(
    r"premature|partial file|I/O error|Input/output|reset by|HTTP error", re.I
)


def cut(
    video: str, start: float, end: float, file: Path, environment: Mapping[str, str] | None = None
) -> str:
    """Cut a file, or an address on the relay. Returns ffmpeg's complaint if it failed."""
    # With no https among them, no connection can go round the relay.
    protocols = "http,tcp,crypto,data" if environment else "file"
    done = subprocess.run(
        [
            *("ffmpeg", "-nostdin", "-loglevel", "warning", "-protocol_whitelist", protocols),
            *(("-ss", f"{start:f}") if start else ()),
            *("-t", f"{end - start:f}", "-i", video, *ENCODING, f"file:{file}"),
        ],
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    said = " ".join(done.stderr.split())
    if done.returncode or BROKEN_TRANSFER.search(said):
        return said or f"ffmpeg ended with status {done.returncode}"
    return ""
