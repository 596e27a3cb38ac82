"""`vidmt.Translator`: translating new sentences with a trained run."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from vidmt.config import SearchSettings
from vidmt.errors import VidmtError, some
from vidmt.models.hardware import choose_device
from vidmt.pipeline.corpus.rows import check_length
from vidmt.pipeline.extract.files import add_videos
from vidmt.pipeline.extract.step import extract
from vidmt.pipeline.translate.batches import Example, available
from vidmt.pipeline.translate.stores import scratch_workspace, stores_for
from vidmt.pipeline.translate.system import Job, System, Translation, search
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore

Name = str | Path
Stores = dict[str, FeatureStore]


class Translator:
    def __init__(self, workspace: Workspace, runs: Sequence[Name] = ()) -> None:
        self.workspace = workspace
        self.runs = [workspace.runs.find(name) for name in runs] or [workspace.runs.find()]
        device = choose_device(workspace.config.device)
        self.systems = [System.trained(run, device) for run in self.runs]
        if any(each.target.tokens != self.systems[0].target.tokens for each in self.systems):
            raise VidmtError("the runs of an ensemble must have the same target vocabulary")

    @classmethod
    def load(cls, path: Name, run: Name | Sequence[Name] = ()) -> "Translator":
        """A workspace's latest run, a named one, or several as an ensemble; or a run's folder."""
        if Run(Path(path)).started:
            folder = Path(path).resolve()
            inside = folder.parent.name == "runs"
            return cls(Workspace.open(folder.parent.parent if inside else folder), [folder])
        return cls(Workspace.open(path), [run] if isinstance(run, str | Path) else run)

    def translate(
        self,
        sentences: Sequence[str],
        videos: Sequence[Name | None] | None = None,
        clips: Sequence[str | None] | None = None,
    ) -> list[str]:
        """Each sentence may have a video file, or the id of a stored clip, or neither."""
        return [best.text for best, *_ in self.n_best(sentences, 1, videos, clips)]

    def n_best(
        self,
        sentences: Sequence[str],
        n: int,
        videos: Sequence[Name | None] | None = None,
        clips: Sequence[str | None] | None = None,
    ) -> list[list[Translation]]:
        """Up to `n` pairs of text and score for each sentence. A blank one stays blank."""
        if isinstance(sentences, str):
            raise VidmtError("pass a list of sentences, even for one")
        for kind, given in {"videos": videos, "clips": clips}.items():
            if given is not None and (isinstance(given, str) or len(given) != len(sentences)):
                raise VidmtError(f"{kind} must be a list with an item for each of the sentences")
        if videos and clips and any(videos) and any(clips):
            raise VidmtError("give video files or stored clips, not both")
        for line, sentence in enumerate(sentences, start=1):
            check_length(sentence, f"line {line}")
        rows = [row for row, sentence in enumerate(sentences) if sentence.strip()]
        ids: Sequence[str | None] = clips or [None] * len(sentences)
        with ExitStack() as stack:
            if videos and any(videos):
                ids, stores = stack.enter_context(self._extracted(videos))
            else:
                stores = self._stored(ids)
            jobs = [
                Job(
                    system,
                    [
                        Example(system.source.encode(sentences[r]), available(ids[r], its))
                        for r in rows
                    ],
                    its,
                )
                for system, its in zip(self.systems, stores, strict=True)
            ]
            found = dict(zip(rows, search(jobs, self._search_settings(n)), strict=True))
        return [found.get(row, [Translation("", 0.0)])[:n] for row in range(len(sentences))]

    def _search_settings(self, n: int) -> SearchSettings:
        settings = self.workspace.config.search
        return settings.model_copy(update={"beam": max(n, settings.beam)})

    def _stored(self, ids: Sequence[str | None]) -> list[Stores]:
        wanted = {clip for clip in ids if clip}
        stores = [stores_for(self.workspace, run) if wanted else {} for run in self.runs]
        bare = {clip for clip in wanted if not any(available(clip, each) for each in stores)}
        if bare and any(stores):
            with self.workspace.ledger(create=False) as ledger:
                strangers = sorted(bare - ledger.clips().keys())
            if strangers:
                raise VidmtError(f"{self.workspace.root} knows no clip {some(strangers)}")
            log.warning(f"No features for {some(sorted(bare))}: translating from the text alone.")
        return stores

    @contextmanager
    def _extracted(
        self, videos: Sequence[Name | None]
    ) -> Iterator[tuple[list[str | None], list[Stores]]]:
        """By each run's own recipes, in a workspace that lasts for this call."""
        paths = [Path(video).resolve() if video else None for video in videos]
        ids = {path: str(number) for number, path in enumerate(dict.fromkeys(paths)) if path}
        with tempfile.TemporaryDirectory() as folder:
            stores = [self._extract_for(run, Path(folder), ids) for run in self.runs]
            yield [ids[path] if path else None for path in paths], stores

    def _extract_for(self, run: Run, folder: Path, ids: dict[Path, str]) -> Stores:
        if not run.recipes:
            log.warning(f"{run.name} reads no video; translating from the text alone.")
            return {}
        scratch = scratch_workspace(self.workspace, run, folder)
        clips = add_videos(scratch, {name: path for path, name in ids.items()})
        extract(scratch, clips, [*run.recipes])
        stores = {name: scratch.store(recipe.name) for name, recipe in run.recipes.items()}
        unusable = [
            str(p) for p, name in ids.items() if not all(name in s for s in stores.values())
        ]
        if unusable:
            raise VidmtError(f"no features could be extracted from {some(unusable)}")
        return stores
