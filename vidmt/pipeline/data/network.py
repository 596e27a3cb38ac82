"""HTTP requests, made the same way everywhere."""

from collections.abc import Generator

import httpx

from vidmt.config import VideoSettings
from vidmt.errors import VidmtError
from vidmt.redaction import public_url, redact


class TransferError(VidmtError):
    """A request failed. Unlike httpx's own errors, this one quotes no secret."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def is_url(location: str) -> bool:
    return location[:8].lower().startswith(("http://", "https://"))


def public_location(location: str) -> str:
    """A path or URL as it may be stored and shown. An object's key on S3 may hold `?` or `#`."""
    on_s3 = location.startswith("s3://") and "@" not in location.split("/")[2]
    return location if on_s3 or "://" not in location else public_url(location)


def stream(url: str, settings: VideoSettings) -> Generator[bytes, None, None]:
    """A file's content in blocks. A web page in its place, such as a login form, is an error."""
    try:
        with _client(settings) as client, client.stream("GET", url) as response:
            if not response.is_success:
                status = response.status_code
                raise TransferError(f"HTTP error {status} {response.reason_phrase}", status)
            if response.headers.get("content-type", "").startswith("text/html"):
                raise TransferError("it is a web page, not a file", response.status_code)
            yield from response.iter_bytes()
    except httpx.InvalidURL:  # its text may quote part of a password as the port
        raise TransferError(f"{redact(url, url)}: not a valid URL") from None
    except (httpx.HTTPError, TransferError) as error:
        message = redact(f"{url}: {str(error) or type(error).__name__}", url, settings.proxy)
        raise TransferError(message, getattr(error, "status", None)) from None


def _client(settings: VideoSettings) -> httpx.Client:
    proxy = settings.proxy or None
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"  # as yt-dlp reads it
    try:
        return httpx.Client(follow_redirects=True, timeout=settings.timeout_seconds, proxy=proxy)
    except (ValueError, httpx.InvalidURL):
        where = "videos.proxy" if proxy else "the proxy in the environment"
        raise VidmtError(
            f"{where} is not a valid http://, https://, socks5:// or socks5h:// address"
        ) from None
