"""Videos in folders, on this machine or on S3-compatible storage. They are only ever read."""

import os
from collections.abc import Iterator
from pathlib import Path

from vidmt.pipeline.data.network import is_url
from vidmt.pipeline.data.sources.archives import archives_among, from_local_archive
from vidmt.pipeline.data.sources.base import Fetching, offers_among
from vidmt.pipeline.data.sources.checker import Candidate
from vidmt.progress import log
from vidmt.records import Clip
from vidmt.storage.ledger import Download, State
from vidmt.storage.locations import is_remote, locate, remote_versions


def files_under(folder: Path, except_in: Path | None = None) -> Iterator[str]:
    """Linked folders are followed, each once."""
    seen = {except_in}
    for parent, folders, files in os.walk(folder, followlinks=True):
        resolved = Path(parent).resolve()
        folders[:] = [] if resolved in seen else sorted(f for f in folders if not f.startswith("."))
        if resolved not in seen:
            yield from (f"{parent}/{name}" for name in sorted(files))
        seen.add(resolved)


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
    left = {clip.id: clip for clip in clips}

    def outcomes() -> Iterator[Download]:
        yield from fetching.choose_all(source, offers_among(files, clips))
        for file in archives_among(files):
            wanted = [*left.values()]
            yield from from_local_archive(fetching, source, Path(file), wanted, wanted)

    for outcome in outcomes():
        if outcome.state == State.DONE:
            del left[outcome.clip]
        yield outcome


def corpus_path_offers(
    fetching: Fetching, clips: list[Clip]
) -> Iterator[tuple[Clip, list[Candidate]]]:
    for clip in clips:
        if clip.location and not is_url(clip.location):
            path = fetching.workspace.video_path(clip.location)
            yield clip, [Candidate(path, named_as_whole=True)]


def from_corpus_paths(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    return fetching.choose_all(source, corpus_path_offers(fetching, clips))
