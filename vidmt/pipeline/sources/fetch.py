"""The `fetch` step: ask each source in turn for the clips that are still wanted."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.sources.base import Fetching, Source
from vidmt.pipeline.sources.bucket import from_bucket
from vidmt.pipeline.sources.checker import Candidate, failure, request
from vidmt.pipeline.sources.local import from_corpus_paths, from_disk
from vidmt.pipeline.sources.mirror import from_mirror
from vidmt.pipeline.sources.web import from_corpus_urls, from_youtube
from vidmt.pipeline.upkeep.status import download_counts, why_nothing_was_fetched
from vidmt.pipeline.worker_pool import WorkerPool, default_workers
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import Clip, Reason
from vidmt.storage.ledger import Download, Ledger, State
from vidmt.storage.locations import is_remote

NAMED_SOURCES: dict[str, Source] = {"kinetics-mirror": from_mirror, "youtube": from_youtube}
CORPUS_SOURCES: dict[str, Source] = {
    "corpus-path": from_corpus_paths,
    "corpus-url": from_corpus_urls,
}
CUT_BY_US = ("youtube", "corpus-url")


def fetch(
    workspace: Workspace, corpus: Corpus, limit: int | None = None, retry: bool = False
) -> dict[str, int]:
    sources = CORPUS_SOURCES | {
        name: _source(workspace, name) for name in workspace.config.videos.sources
    }
    with workspace.exclusive("downloads"), workspace.ledger() as ledger:
        ledger.set_corpus(corpus.clips.values())
        with start_fetching(workspace, ledger, retry) as fetching:
            _remove_leftovers(workspace)
            wanted = _wanted(fetching, corpus.limited(limit).clips.values())
            fetched = _ask(fetching, sources, wanted)
        counts = download_counts(ledger)
        if not counts["fetched"]:
            raise VidmtError(f"no clip could be fetched: {why_nothing_was_fetched(ledger)}")
    return {"new": fetched, **counts}


@contextmanager
def start_fetching(workspace: Workspace, ledger: Ledger, retry: bool = False) -> Iterator[Fetching]:
    with WorkerPool(max(workspace.config.videos.workers, default_workers())) as pool:
        yield Fetching(workspace, ledger, pool, ledger.downloads(), retry)


def recheck(fetching: Fetching, clips: Iterable[Clip]) -> list[Clip]:
    """Look again at fetched files that were touched or replaced; give the clips whose are gone."""
    workspace, gone, touched = fetching.workspace, [], []
    for clip in clips:
        earlier = fetching.earlier.get(clip.id)
        if earlier and earlier.state == State.DONE and earlier.request == request(clip):
            now = fetching.checker.stamp(workspace.absolute(earlier.path or ""))
            if now is None:
                gone.append(clip)
            elif now != earlier.stamp:
                touched.append((clip, earlier))
    checks = fetching.pool.map(
        lambda worker, pair: fetching.checker.check(
            worker, pair[0], pair[1].source or "", _candidate(workspace, pair[1])
        ),
        touched,
    )
    for outcome in checks:
        fetching.record([outcome if outcome.state == State.DONE else spoilt(outcome)])
    return gone


def spoilt(failed: Download) -> Download:
    """A download that has gone bad says nothing against its source, and is made again."""
    return failed._replace(state=State.PENDING) if failed.source in CUT_BY_US else failed


def _candidate(workspace: Workspace, earlier: Download) -> Candidate:
    path = workspace.video_path(earlier.path or "")
    return Candidate(path, named_as_whole=earlier.start > 0, trimmed=earlier.source in CUT_BY_US)


def _source(workspace: Workspace, name: str) -> Source:
    if name in NAMED_SOURCES:
        return NAMED_SOURCES[name]
    if is_remote(name):
        return from_bucket
    if not workspace.path(name).exists() and get_close_matches(name.lower(), NAMED_SOURCES):
        raise unknown("source", name, NAMED_SOURCES)
    return from_disk


def _remove_leftovers(workspace: Workspace) -> None:
    shutil.rmtree(workspace.downloads / ".scratch", ignore_errors=True)
    for partial in workspace.downloads.glob(".*.partial"):
        partial.unlink()


def _wanted(fetching: Fetching, clips: Iterable[Clip]) -> dict[str, Clip]:
    """A video that was deleted to save space is not fetched again while its features stand."""
    workspace, clips = fetching.workspace, list(clips)
    gone = recheck(fetching, clips)
    if gone:
        recipes = [workspace.recipe(feature) for feature in workspace.features]
        stores = [workspace.store(recipe.name) for recipe in recipes if not recipe.imported]
        needed = [c for c in gone if not (stores and all(c.id in store for store in stores))]
        fetching.record(Download(clip.id, State.PENDING) for clip in needed)
    return {
        clip.id: clip
        for clip in clips
        if not (earlier := fetching.earlier.get(clip.id))
        or earlier.state != State.DONE
        or earlier.request != request(clip)
    }


def _ask(fetching: Fetching, sources: dict[str, Source], wanted: dict[str, Clip]) -> int:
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


def _outranks(earlier: Download | None, outcome: Download, sources: dict[str, Source]) -> bool:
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
