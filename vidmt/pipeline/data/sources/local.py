"""Videos in folders, on this machine or on S3-compatible storage. They are only ever read."""

from collections.abc import Iterator
from pathlib import Path

from vidmt.pipeline.data.listing import files_under
from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.archives import archives_among, from_local_archive
from vidmt.pipeline.data.sources.base import Fetching
from vidmt.pipeline.data.sources.checker import Candidate, Offer, failure
from vidmt.pipeline.data.sources.names import Listing
from vidmt.progress import log
from vidmt.records import Clip, Reason
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote, locate, remote_versions


def files_in(fetching: Fetching, source: str) -> list[str]:
    """Each source is listed once in a command."""
    if source not in fetching.listings:
        fetching.listings[source] = _list(fetching, source)
    return fetching.listings[source]


def _list(fetching: Fetching, source: str) -> list[str]:
    if is_remote(source):
        return [*remote_versions(locate(source))]
    path = fetching.workspace.path(source)
    if path.is_dir():
        return [*files_under(path, fetching.workspace.downloads)]
    return [str(path)] if path.exists() else []


def from_folder(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    """A folder of videos, an archive of them, or a folder that holds both."""
    files = files_in(fetching, source)
    if not files and is_remote(source):
        log.warning(f"The source {source} is empty, or does not exist.")
    elif not files and not fetching.workspace.path(source).exists():
        log.warning(f"The source {fetching.workspace.path(source)} does not exist.")
    left, listing = {clip.id: clip for clip in clips}, Listing.of(files, clips)
    pictures = {clip.id: found for clip in clips if (found := listing.pictures(clip))}

    def outcomes() -> Iterator[Download]:
        yield from fetching.choose_all(source, listing.offers(clips))
        for file in archives_among(files):
            wanted = [*left.values()]
            yield from from_local_archive(fetching, source, Path(file), wanted, wanted, pictures)
        # These come last, since an archive may hold the videos whose posters they are.
        yield from _from_pictures(fetching, source, [(left[c], p) for c, p in pictures.items()])

    for outcome in outcomes():
        if outcome.state == State.DONE:
            del left[outcome.clip]
        pictures.pop(outcome.clip, None)
        yield outcome


def _from_pictures(fetching: Fetching, source: str, offers: list[Offer]) -> Iterator[Download]:
    yield from fetching.choose_all(source, (o for o in offers if not fetching.had_video(o[0])))
    for clip, (picture, *_) in offers:
        if fetching.had_video(clip):
            message = (
                f"its video is gone; to use {picture.path} in its place, "
                "give that as the clip's path in the corpus"
            )
            yield failure(clip, source, Reason.NOT_FOUND, message)


def corpus_path_offers(fetching: Fetching, clips: list[Clip]) -> Iterator[Offer]:
    for clip in clips:
        if clip.location and not is_url(clip.location):
            path = fetching.workspace.video_path(clip.location)
            yield clip, [Candidate(path, named_as_whole=True)]


def from_corpus_paths(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    return fetching.choose_all(source, corpus_path_offers(fetching, clips))
