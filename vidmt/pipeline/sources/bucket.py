"""Videos on S3-compatible storage. They stay there, and are only ever read."""

from collections.abc import Iterator

from vidmt.pipeline.sources.base import Fetching, offers_among
from vidmt.progress import log
from vidmt.records import Clip
from vidmt.storage.ledger import Download
from vidmt.storage.locations import locate, remote_versions


def from_bucket(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    files = remote_versions(locate(source))
    if not files:
        log.warning(f"The source {source} is empty, or does not exist.")
    return fetching.choose_all(source, offers_among(files, clips))
