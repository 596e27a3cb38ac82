"""The `fetch` step: ask each source in turn for the clips that are still wanted."""

import shutil
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import NamedTuple

from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.data.corpus.load import Corpus
from vidmt.pipeline.data.network import public_location
from vidmt.pipeline.data.sources.base import (
    CORPUS_PATH,
    CORPUS_URL,
    CUT_BY_US,
    MIRROR,
    YOUTUBE,
    ClipSource,
    Fetching,
)
from vidmt.pipeline.data.sources.checker import failure, request
from vidmt.pipeline.data.sources.local import from_corpus_paths, from_folder
from vidmt.pipeline.data.sources.mirror import from_mirror
from vidmt.pipeline.data.sources.recheck import recheck
from vidmt.pipeline.data.sources.scrubbing import scrub
from vidmt.pipeline.data.sources.web import from_corpus_urls, from_youtube
from vidmt.pipeline.streams import streams
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import FRAMES, Clip, Reason
from vidmt.redaction import redact
from vidmt.results import Result
from vidmt.storage.ledger import Download, Ledger, State
from vidmt.storage.locations import is_remote

NAMED_SOURCES: dict[str, ClipSource] = {MIRROR: from_mirror, YOUTUBE: from_youtube}
CORPUS_SOURCES: dict[str, ClipSource] = {
    CORPUS_PATH: from_corpus_paths,
    CORPUS_URL: from_corpus_urls,
}


class FetchResult(Result):
    """The numbers of clips that have a video, that cannot be had, and that are yet to be tried.

    Attributes:
        new: How many of the fetched ones this call got.
    """

    new: int
    fetched: int
    missing: int
    pending: int


class Videos(NamedTuple):
    """The clips' videos as they were checked. That holds while the ledger has this revision."""

    downloads: dict[str, Download]
    gone: set[str]  # the clips whose files are absent
    revision: Hashable


def fetch(
    workspace: Workspace,
    corpus: Corpus,
    features: Sequence[str],
    limit: int | None = None,
    retry: bool = False,
) -> tuple[FetchResult, Videos]:
    """`features` are those for which the videos are wanted."""
    sources = CORPUS_SOURCES | {
        name: _source(workspace, name) for name in workspace.config.videos.sources
    }
    with workspace.exclusive("downloads"), workspace.ledger() as ledger:
        revision = ledger.revision()
        with start_fetching(workspace, ledger, corpus, retry) as fetching:
            _remove_leftovers(workspace)
            before, clips = fetching.earlier.copy(), corpus.limited(limit).clips
            gone = recheck(fetching, clips.values(), read_archives=True)
            wanted = _wanted(fetching, clips, gone, features)
            replaced = sum(
                before[clip].digest != now.digest
                for clip in fetching.recorded
                if (now := fetching.earlier[clip]).state == State.DONE
            )
            fetched = replaced + _ask(fetching, sources, wanted)
        counts = ledger.download_counts()
        if not counts["fetched"]:
            reasons = (f"\n  {n:,} {why}: {text}" for n, why, text in ledger.failure_reasons())
            raise VidmtError(f"no clip could be fetched: {''.join(reasons)}")
    return FetchResult(new=fetched, **counts), Videos(fetching.earlier, gone, revision)


def check_videos(workspace: Workspace, ledger: Ledger, clips: Iterable[Clip]) -> Videos:
    """Bring the ledger up to date, without downloading."""
    revision = ledger.revision()
    with start_fetching(workspace, ledger) as fetching:
        return Videos(fetching.earlier, recheck(fetching, clips), revision)


@contextmanager
def start_fetching(
    workspace: Workspace, ledger: Ledger, corpus: Corpus | None = None, retry: bool = False
) -> Iterator[Fetching]:
    settings = workspace.config.videos
    for name in settings.sources:
        if "://" in name and (not is_remote(name) or public_location(name) != name):
            raise VidmtError(
                f"videos.sources: {redact(name, name)} is not a folder, an archive or a plain "
                "s3:// address; a clip's URL goes in the corpus's 'url' column"
            )
    scrub(ledger, settings)
    if corpus:
        ledger.set_corpus(corpus.clips.values())
    urls = corpus.private_urls if corpus else {}
    with WorkerPool(max(settings.workers, default_workers())) as pool:
        yield Fetching(workspace, ledger, pool, ledger.downloads(), retry, urls)


def _source(workspace: Workspace, name: str) -> ClipSource:
    if name in NAMED_SOURCES:
        return NAMED_SOURCES[name]
    is_name = "://" not in name and not workspace.path(name).exists()
    if is_name and get_close_matches(name.lower(), NAMED_SOURCES):
        raise unknown("source", name, NAMED_SOURCES)
    return from_folder


def _remove_leftovers(workspace: Workspace) -> None:
    shutil.rmtree(workspace.downloads / ".scratch", ignore_errors=True)
    for partial in workspace.downloads.glob(".*.partial"):
        partial.unlink()


def _wanted(
    fetching: Fetching, clips: dict[str, Clip], gone: set[str], features: Sequence[str]
) -> dict[str, Clip]:
    """A video that was deleted to save space is not fetched again while its features stand."""
    workspace = fetching.workspace
    if gone:
        looks = FRAMES in streams(workspace.config)  # then no features stand in for a video
        recipes = [] if looks else [workspace.recipe(feature) for feature in features]
        stores = [workspace.store(recipe.name) for recipe in recipes if not recipe.imported]
        needed = [clips[c] for c in gone if not (stores and all(c in store for store in stores))]
        fetching.record(Download(c.id, State.PENDING, request=request(c)) for c in needed)
    return {
        name: clip
        for name, clip in clips.items()
        if not (earlier := fetching.earlier.get(name)) or earlier.state != State.DONE
    }


def _ask(fetching: Fetching, sources: dict[str, ClipSource], wanted: dict[str, Clip]) -> int:
    total, explained = len(wanted), set()
    with progress_bar("Fetching", total) as update:
        for name, source in sources.items():
            for outcome in source(fetching, name, [*wanted.values()]) if wanted else ():
                explained.add(outcome.clip)
                if outcome.state == State.DONE:
                    del wanted[outcome.clip]
                elif _outranks(fetching.earlier.get(outcome.clip), outcome, sources):
                    continue
                fetching.record([outcome])
                update(completed=len(explained), description=f"Fetching from {name}")
    looked_in = ", ".join(fetching.workspace.config.videos.sources) or "none; set videos.sources"
    absent = f"in none of the sources ({looked_in})"
    fetching.record(
        failure(clip, None, Reason.NOT_FOUND, absent)
        for clip in wanted.values()
        if clip.id not in explained and not _still_explains(fetching.earlier.get(clip.id), clip)
    )
    return total - len(wanted)


def _outranks(earlier: Download | None, outcome: Download, sources: dict[str, ClipSource]) -> bool:
    """A website's verdict is kept over another source's failure: its date says when to retry."""
    return (
        earlier is not None
        and earlier.source in CUT_BY_US
        and earlier.source in sources
        and earlier.request == outcome.request
        and outcome.source not in CUT_BY_US
    )


def _still_explains(earlier: Download | None, clip: Clip) -> bool:
    """Sources that remember a failure, such as an archive's corrupt member, do not repeat it."""
    return (
        earlier is not None and earlier.state == State.MISSING and earlier.request == request(clip)
    )
