"""Videos on this machine. The user's files are only ever read."""

import os
from collections.abc import Iterator
from pathlib import Path

from vidmt.pipeline.network import is_url
from vidmt.pipeline.sources.archives import ARCHIVE_SUFFIXES, from_local_archive
from vidmt.pipeline.sources.base import Fetching, offers_among
from vidmt.pipeline.sources.checker import Candidate
from vidmt.progress import log
from vidmt.records import Clip
from vidmt.storage.ledger import Download, State


def files_under(folder: Path, except_in: Path | None = None) -> Iterator[str]:
    """Linked folders are followed, each once."""
    seen = {except_in}
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(f for f in folders if not f.startswith("."))
        if real not in seen:
            yield from (f"{parent}/{name}" for name in sorted(files))
        seen.add(real)


def from_disk(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    """A folder of videos, an archive of them, or a folder that holds both."""
    path = fetching.workspace.path(source)
    if not path.exists():
        log.warning(f"The source {path} does not exist.")
        return
    files = [*files_under(path, fetching.workspace.downloads)] if path.is_dir() else [str(path)]
    left = {clip.id: clip for clip in clips}

    def outcomes() -> Iterator[Download]:
        yield from fetching.choose_all(source, offers_among(files, clips))
        for file in files:
            if left and file.lower().endswith(ARCHIVE_SUFFIXES):
                yield from from_local_archive(fetching, source, Path(file), [*left.values()])

    for outcome in outcomes():
        if outcome.state == State.DONE:
            del left[outcome.clip]
        yield outcome


def from_corpus_paths(fetching: Fetching, source: str, clips: list[Clip]) -> Iterator[Download]:
    offers = (
        (clip, [Candidate(fetching.workspace.video_path(clip.location), named_as_whole=True)])
        for clip in clips
        if clip.location and not is_url(clip.location)
    )
    return fetching.choose_all(source, offers)
