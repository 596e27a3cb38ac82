"""What a source is, and what it has to work with."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vidmt.pipeline.data.sources.checker import Candidate, Checker
from vidmt.pipeline.worker import Worker
from vidmt.pipeline.worker_pool import WorkerPool
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Clip, short_hash
from vidmt.storage.ledger import Download, Ledger, State
from vidmt.storage.locations import locate

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
    *(".flv", ".ogv", ".wmv", ".3gp", ".gif", ".mxf"),
}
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

    def choose_all(
        self, source: str, offers: Iterable[tuple[Clip, list[Candidate]]]
    ) -> Iterator[Download]:
        def choose(worker: Worker, offer: tuple[Clip, list[Candidate]]) -> Download:
            return self.checker.choose(worker, offer[0], source, offer[1])

        return self.pool.map(choose, (offer for offer in offers if offer[1]))

    def download_path(self, name: str, origin: str, suffix: str) -> Path:
        """Inside the workspace whatever the name holds, and distinct even where case is not."""
        readable = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]
        return self.workspace.downloads / f"{readable}.{short_hash([name, origin])}{suffix}"


# Given its name in the settings and the clips still wanted, a source yields what it learns of
# them. It says nothing of clips that it does not have.
ClipSource = Callable[[Fetching, str, list[Clip]], Iterator[Download]]


def video_stem(path: str) -> str | None:
    """None for anything but a video, macOS's `._` companions included."""
    stem, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return stem if dot + suffix.lower() in VIDEO_SUFFIXES and not stem.startswith("._") else None


def stems(clips: list[Clip]) -> set[str]:
    """The names under which their videos may be found."""
    return {name for clip in clips for name in (clip.id, clip.youtube_id) if name}


def candidates_for(clip: Clip, by_stem: dict[str, list[Candidate]]) -> list[Candidate]:
    whole = by_stem.get(clip.youtube_id or "", [])
    return by_stem.get(clip.id, []) + [each._replace(named_as_whole=True) for each in whole]


def offers_among(files: Iterable[str], clips: list[Clip]) -> Iterator[tuple[Clip, list[Candidate]]]:
    """Each clip, with those of the files that bear its name or its video's."""
    wanted, by_stem = stems(clips), defaultdict(list)
    for file in files:
        if (stem := video_stem(file)) and stem in wanted:
            by_stem[stem].append(Candidate(locate(file)))
    return ((clip, candidates_for(clip, by_stem)) for clip in clips)
