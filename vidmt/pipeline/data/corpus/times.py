"""A clip's start and end: how files write them, and `corpus.context_seconds`."""

import re

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.rows import Where
from vidmt.redaction import redact

CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d*)?)")
# Without minutes before it, a comma before three digits may group thousands.
SECONDS = re.compile(r"(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|0,\d+|\.\d+)(?:[eE][-+]?\d\d?)?")


def parse_seconds(text: str, name: str, where: Where) -> float:
    if clock := CLOCK.fullmatch(text):
        hours, minutes, text = clock.groups("0")
        return int(hours) * 3600 + int(minutes) * 60 + float(text.replace(",", "."))
    if not SECONDS.fullmatch(text):
        raise VidmtError(
            f"{where}: {name} is {redact(text)!r}; write seconds as 83.5, 1:23.5 or 00:01:23,500"
        )
    return float(text.replace(",", "."))


def widen(start: float, end: float, seconds: float | None) -> tuple[float, float]:
    """At least `seconds` about the same middle, less what would lie before the video's start."""
    if seconds is None or end - start >= seconds:
        return start, end
    middle = (start + end) / 2
    return max(0.0, round(middle - seconds / 2, 4)), round(middle + seconds / 2, 4)
