"""HTTP requests, made the same way everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from vidmt.config import VideoSettings


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


@contextmanager
def stream(url: str, settings: VideoSettings) -> Iterator[httpx.Response]:
    with httpx.stream(
        "GET", url, follow_redirects=True, timeout=settings.timeout_seconds, proxy=settings.proxy
    ) as response:
        yield response.raise_for_status()
