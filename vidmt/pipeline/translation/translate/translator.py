"""`vidmt.Translator`: translating new sentences with a trained run."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from vidmt.config_file import changed
from vidmt.errors import VidmtError, some
from vidmt.models.hardware import choose_device
from vidmt.pipeline.data.corpus.rows import check_length
from vidmt.pipeline.data.corpus.times import widen
from vidmt.pipeline.data.subtitles.cues import read_subtitles
from vidmt.pipeline.features.standalone import extract_all, scratch_workspace
from vidmt.pipeline.translation.batches import Example, Stores, available
from vidmt.pipeline.translation.translate.compatibility import extraction_settings, stores_for
from vidmt.pipeline.translation.translate.search import EnsembleMember, Translation, search
from vidmt.pipeline.translation.translate.system import System
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import Segment, Sentence
from vidmt.storage.run import Run

Name = str | Path
Seconds = tuple[float, float]  # a start and an end


class Translator:
    """A trained run, or an ensemble of runs. Make one with `Translator.load`.

    Example:
        >>> translator = vidmt.Translator.load("workspace")
        >>> translator.translate(["A man lifts a bin."], videos=["clip.mp4"])
    """

    def __init__(self, workspace: Workspace, runs: Sequence[Name] = ()) -> None:
        self.workspace = workspace
        self.runs = [workspace.runs.find(name) for name in runs] or [workspace.runs.find()]
        device = choose_device(workspace.config.device)
        self.systems = [System.trained(run, device) for run in self.runs]
        if any(each.target.tokens != self.systems[0].target.tokens for each in self.systems):
            raise VidmtError("the runs of an ensemble must have the same target vocabulary")

    @classmethod
    def load(cls, path: Name, run: Name | Sequence[Name] = ()) -> "Translator":
        """Loads trained weights.

        Args:
            path: A workspace, or a run's own folder.
            run: A run of that workspace, or several for an ensemble. The default is its latest.

        Returns:
            The translator, on the workspace's `device`.
        """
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
        times: Sequence[Seconds | None] | None = None,
    ) -> list[str]:
        """Translates sentences, with or without video.

        Args:
            sentences: The source sentences. A blank one stays blank.
            videos: A video file or None for each. The run's own recipes extract its features.
            clips: Instead, the id of a stored clip or None for each.
            times: For each, a start and an end in its video file, in seconds, or None for all of
                the file. They are widened as the run's training clips were.

        Returns:
            A translation for each sentence.
        """
        return [best.text for best, *_ in self.n_best(sentences, 1, videos, clips, times)]

    def translate_subtitles(self, subtitles: Name, video: Name | None = None) -> str:
        """Translates each cue of a subtitle file, with its own seconds of the film.

        Args:
            subtitles: A SubRip, WebVTT or SubStation file.
            video: The film. Without it, the cues are translated from their text alone.

        Returns:
            The file's content, with translations in place of the cues' text.
        """
        track = read_subtitles(Path(subtitles))
        texts, times = [cue.text for cue in track.cues], [cue[:2] for cue in track.cues]
        return track.with_texts(self.translate(texts, [video] * len(texts), times=times))

    def n_best(
        self,
        sentences: Sequence[str],
        n: int,
        videos: Sequence[Name | None] | None = None,
        clips: Sequence[str | None] | None = None,
        times: Sequence[Seconds | None] | None = None,
    ) -> list[list[Translation]]:
        """Gives several translations of each sentence.

        Args:
            sentences: As for `translate`.
            n: How many translations to give at most. The beam widens to that if it must.
            videos: As for `translate`.
            clips: As for `translate`.
            times: As for `translate`.

        Returns:
            For each sentence, pairs of text and score, best first.
        """
        if isinstance(sentences, str):
            raise VidmtError("pass a list of sentences, even for one")
        for kind, given in {"videos": videos, "clips": clips, "times": times}.items():
            if given is not None and (isinstance(given, str) or len(given) != len(sentences)):
                raise VidmtError(f"{kind} must be a list with an item for each of the sentences")
        if videos and clips and any(videos) and any(clips):
            raise VidmtError("give video files or stored clips, not both")
        for line, sentence in enumerate(sentences, start=1):
            check_length(sentence, f"line {line}")
        if not (videos and any(videos)):
            ids = clips or [None] * len(sentences)
            return self._search(sentences, n, ids, self._stored({clip for clip in ids if clip}))

        segments = [*map(self._segment, videos, times or [None] * len(videos))]
        keys = {each: f"{n:06d}" for n, each in enumerate(dict.fromkeys(segments)) if each}
        ids = [keys[each] if each else None for each in segments]
        with ExitStack() as stack:
            stores = self._extracted({key: each for each, key in keys.items()}, stack)
            bare = [
                f"{seconds[0]:.1f} s"
                for video, seconds, key in zip(videos, times or [], ids, strict=False)
                if video and seconds and not any(available(key, each) for each in stores)
            ]
            if bare and any(stores):
                log.warning(
                    f"No frames for {len(bare):,} of the sentences, at {some(bare)}: translating "
                    "them from the text alone."
                )
            return self._search(sentences, n, ids, stores)

    def translate_corpus(self, sentences: Sequence[Sentence]) -> list[str]:
        """Translates sentences of a corpus, each with its clip's features if they are stored.

        Args:
            sentences: Some of `Pipeline.corpus.sentences`.

        Returns:
            A translation for each sentence.
        """
        ids = [each.clip for each in sentences]
        stores = self._stored(set(ids), known=True)
        return [
            best.text for best, *_ in self._search([s.source for s in sentences], 1, ids, stores)
        ]

    def _search(
        self, sentences: Sequence[str], n: int, ids: Sequence[str | None], stores: list[Stores]
    ) -> list[list[Translation]]:
        rows = [row for row, sentence in enumerate(sentences) if sentence.strip()]
        members = []
        for system, own in zip(self.systems, stores, strict=True):
            examples = [
                Example(system.source.encode(sentences[row]), available(ids[row], own))
                for row in rows
            ]
            members.append(EnsembleMember(system, examples, own))
        settings = self.workspace.config.search
        settings = settings.model_copy(update={"beam": max(n, settings.beam)})
        found = dict(zip(rows, search(members, settings), strict=True))
        return [found.get(row, [Translation("", 0.0)])[:n] for row in range(len(sentences))]

    def _stored(self, clips: set[str], known: bool = False) -> list[Stores]:
        stores: list[Stores] = [stores_for(self.workspace, r) if clips else {} for r in self.runs]
        bare = {clip for clip in clips if not any(available(clip, each) for each in stores)}
        if bare and any(stores):
            with self.workspace.ledger(create=False) as ledger:
                misspelt = [] if known else sorted(bare - ledger.clips().keys())
            if misspelt:
                raise VidmtError(f"{self.workspace.root} knows no clip {some(misspelt)}")
            log.warning(f"No features for {some(sorted(bare))}: translating from the text alone.")
        return stores

    def _segment(self, video: Name | None, seconds: Seconds | None) -> Segment | None:
        """None where there is nothing to see, as for a cue that ends when it starts."""
        if not video:
            return None
        path = str(Path(video).resolve())
        if seconds is None:
            return Segment(path)
        contexts = {run.spec.video.context_seconds for run in self.runs if run.spec.video}
        if len(contexts) > 1:
            raise VidmtError("the runs of this ensemble differ in corpus.context_seconds")
        start, end = widen(*seconds, next(iter(contexts), None))
        return Segment(path, max(start, 0.0), end) if end > max(start, 0.0) else None

    def _extracted(self, segments: dict[str, Segment], stack: ExitStack) -> list[Stores]:
        """Each run's features of the videos. Runs with the same recipes share them."""
        if not segments:
            return [{} for _ in self.runs]
        by_recipes: dict[object, Stores] = {(): {}}
        for run in self.runs:
            if not run.recipes:
                log.warning(f"{run.name} reads no video; translating from the text alone.")
            if (recipes := tuple(run.recipes.values())) not in by_recipes:
                config = changed(self.workspace.config, extraction_settings(run), run.name)
                scratch = stack.enter_context(scratch_workspace(config, self.workspace.root))
                for name, recipe in run.recipes.items():
                    if scratch.recipe(name) != recipe:
                        raise VidmtError(
                            f"the {name} weights or code have changed since {run.name} was trained"
                        )
                by_recipes[recipes] = extract_all(scratch, segments, [*run.recipes])
        return [by_recipes[tuple(run.recipes.values())] for run in self.runs]
