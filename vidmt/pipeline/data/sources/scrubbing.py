"""Taking out of a ledger the passwords and tokens that release 0.2.0 stored with its URLs."""

from vidmt.config import VideoSettings
from vidmt.pipeline.data.network import public_location
from vidmt.redaction import redact
from vidmt.storage.ledger import Ledger


def scrub(ledger: Ledger, settings: VideoSettings) -> None:
    urls = (settings.youtube_url, settings.mirror_url, settings.proxy)

    def message(text: str, location: str) -> str:
        return redact(text, location if "://" in location else None, *urls)

    ledger.rewrite_urls(public_location, message)
