"""What a source is, and what it has to work with."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby
from pathlib import Path

from vidmt.pipeline.data.sources.checker import Checker, Offer
from vidmt.pipeline.data.video.probe import PICTURE_MARKER
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Clip, short_hash
from vidmt.storage.ledger import Download, Ledger, State

CORPUS_PATH, CORPUS_URL, MIRROR, YOUTUBE = "corpus-path", "corpus-url", "kinetics-mirror", "youtube"
CUT_BY_US = (YOUTUBE, CORPUS_URL)
# A clip's features stand only while they have the digest in its row of the ledger, if there is
# one. No features have this one: it marks a clip whose video the settings no longer name.
NO_VIDEO = "none"


@dataclass
class Fetching:
    """What the sources share during one command."""

    workspace: Workspace
    ledger: Ledger
    pool: WorkerPool
    earlier: dict[str, Download]  # what the ledger says of each clip
    retry: bool = False  # try everything again, whatever is remembered
    private_urls: dict[str, str] = field(default_factory=dict, repr=False)  # as in `Corpus`

    def __post_init__(self) -> None:
        self.listings: dict[str, list[str]] = {}  # the files in each source
        self.recorded: set[str] = set()  # the clips whose rows this command has written
        self.checker = Checker(
            self.workspace, self.ledger.undecodable(), self.ledger.shared_videos()
        )

    @property
    def scratch(self) -> Path:
        """Beside the downloads, so that a finished one is moved and not copied."""
        folder = self.workspace.downloads / ".scratch"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def record(self, outcomes: Iterable[Download]) -> None:
        """Only the coordinating thread may call this."""
        outcomes = [self._with_digest(each) for each in outcomes]
        if outcomes:
            self.ledger.record_downloads(outcomes)
        self.recorded.update(each.clip for each in outcomes)
        self.earlier.update((each.clip, each._replace(updated=time.time())) for each in outcomes)

    def _with_digest(self, outcome: Download) -> Download:
        """A failure to get the same video again costs a clip none of its features."""
        earlier = self.earlier.get(outcome.clip)
        if outcome.state == State.DONE or outcome.digest or not earlier:
            return outcome
        same = earlier.request in (None, outcome.request)
        return outcome._replace(digest=earlier.digest if same else NO_VIDEO)

    def had_video(self, clip: Clip) -> bool:
        """If so, a picture of its name is a poster, left behind when the video was deleted."""
        digest = (earlier := self.earlier.get(clip.id)) and earlier.digest
        return bool(digest and digest != NO_VIDEO and PICTURE_MARKER not in digest)

    def choose_all(self, source: str, offers: Iterable[Offer]) -> Iterator[Download]:
        """In order. The clips of one file are one task, so no worker waits for another's check."""

        def choose(worker: Worker, task: list[Offer]) -> list[Download]:
            return [self.checker.choose(worker, clip, source, files) for clip, files in task]

        by_file = groupby((offer for offer in offers if offer[1]), key=lambda offer: offer[1])
        return chain.from_iterable(self.pool.map(choose, ([*same] for _, same in by_file)))

    def download_path(self, name: str, origin: str, suffix: str) -> Path:
        """Inside the workspace whatever the name holds, and distinct even where case is not."""
        readable = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]
        return self.workspace.downloads / f"{readable}.{short_hash([name, origin])}{suffix}"


# Given its name in the settings and the clips still wanted, a source yields what it learns of
# them. It says nothing of clips that it does not have.
ClipSource = Callable[[Fetching, str, list[Clip]], Iterator[Download]]
