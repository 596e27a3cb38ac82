"""`vidmt.Translator`: translating new sentences with a trained run."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, cached_property
from pathlib import Path

from vidmt.config_file import changed
from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.rows import check_length
from vidmt.pipeline.data.corpus.times import widen
from vidmt.pipeline.data.subtitles.cues import Subtitles, read_subtitles
from vidmt.pipeline.features.frames import frames_of_files
from vidmt.pipeline.features.standalone import extract_all, scratch_workspace
from vidmt.pipeline.translation.translate.compatibility import (
    extraction_settings,
    frames_seen,
    streams_for,
)
from vidmt.pipeline.translation.translate.interface import Query, Streams, Translation, available
from vidmt.pipeline.translation.translate.loading import load_system
from vidmt.pipeline.translation.translate.trained import Ensemble
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import log
from vidmt.records import FRAMES, Segment, Sentence
from vidmt.storage.run import Run

Name = str | Path
Seconds = tuple[float, float]  # a start and an end


class Translator:
    """A run of any kind, or an ensemble of trained ones. Make one with `Translator.load`.

    Example:
        >>> translator = vidmt.Translator.load("workspace")
        >>> translator.translate(["A man lifts a bin."], videos=["clip.mp4"])
    """

    def __init__(self, workspace: Workspace, runs: Sequence[Name] = ()) -> None:
        self.workspace = workspace
        self.runs = [workspace.runs.find(name) for name in runs] or [workspace.runs.find()]
        self.systems = [load_system(workspace, run) for run in self.runs]
        self._ensemble = Ensemble(self.systems) if len(self.systems) > 1 else None

    @classmethod
    def load(cls, path: Name, run: Name | Sequence[Name] = ()) -> "Translator":
        """Loads a run.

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
            videos: A video file or None for each. The run reads it as it read its own clips.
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
        return track.with_texts([best.text for best, *_ in self.n_best_cues(track, 1, video)])

    def n_best_cues(
        self,
        track: Subtitles,
        n: int,
        video: Name | None = None,
        clips: Sequence[str | None] | None = None,
    ) -> list[list[Translation]]:
        """Gives several translations of each cue, with its own seconds of the film.

        Args:
            track: The subtitles.
            n: As for `n_best`.
            video: The film.
            clips: Instead, the id of a stored clip or None for each cue.

        Returns:
            For each cue, pairs of text and score, best first.
        """
        texts, times = [cue.text for cue in track.cues], [cue[:2] for cue in track.cues]
        return self.n_best(texts, n, [video] * len(texts), clips, times)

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
            streams = self._extracted({key: each for each, key in keys.items()}, stack)
            bare = [
                f"{seconds[0]:.1f} s"
                for video, seconds, key in zip(videos, times or [], ids, strict=False)
                if video and seconds and not any(available(key, each) for each in streams)
            ]
            if bare and any(streams):
                log.warning(
                    f"No frames for {len(bare):,} of the sentences, at {some(bare)}: translating "
                    "them from the text alone."
                )
            return self._search(sentences, n, ids, streams)

    def translate_corpus(self, sentences: Sequence[Sentence]) -> list[str]:
        """Translates sentences of a corpus, each with its clip if the workspace has it.

        Args:
            sentences: Some of `Pipeline.corpus.sentences`.

        Returns:
            A translation for each sentence.
        """
        ids = [each.clip for each in sentences]
        streams = self._stored(set(ids), known=True)
        return [
            best.text for best, *_ in self._search([s.source for s in sentences], 1, ids, streams)
        ]

    def _search(
        self, sentences: Sequence[str], n: int, ids: Sequence[str | None], streams: list[Streams]
    ) -> list[list[Translation]]:
        rows = [row for row, sentence in enumerate(sentences) if sentence.strip()]
        queries = [
            [Query(sentences[row], available(ids[row], own)) for row in rows] for own in streams
        ]
        settings = self.workspace.config.search
        settings = settings.model_copy(update={"beam": max(n, settings.beam)})
        if self._ensemble:
            results = self._ensemble.translate(queries, streams, settings)
        else:
            results = self.systems[0].translate(queries[0], streams[0], settings)
        found = dict(zip(rows, results, strict=True))
        return [found.get(row, [Translation("", 0.0)])[:n] for row in range(len(sentences))]

    def _stored(self, ids: set[str], known: bool = False) -> list[Streams]:
        if not ids:
            return [{} for _ in self.runs]
        with self.workspace.ledger(create=False) as ledger:
            listed = cache(ledger.clips)
            looks = any(map(frames_seen, self.runs))
            clips = [listed()[clip] for clip in sorted(ids & listed().keys())] if looks else []
            streams = [streams_for(self.workspace, run, clips) for run in self.runs]
            bare = {clip for clip in ids if not any(available(clip, each) for each in streams)}
            if bare and any(streams):
                if misspelt := [] if known else sorted(bare - listed().keys()):
                    raise VidmtError(f"{self.workspace.root} knows no clip {some(misspelt)}")
                log.warning(
                    f"No {'video' if looks else 'features'} for {some(sorted(bare))}: translating "
                    "from the text alone."
                )
        return streams

    @cached_property
    def _context_seconds(self) -> float | None:
        contexts = {run.spec.video.context_seconds for run in self.runs if run.spec.video}
        if len(contexts) > 1:
            raise VidmtError("the runs of this ensemble differ in corpus.context_seconds")
        return next(iter(contexts), None)

    def _segment(self, video: Name | None, seconds: Seconds | None) -> Segment | None:
        """None where there is nothing to see, as for a cue that ends when it starts."""
        if not video:
            return None
        path = str(Path(video).resolve())
        if seconds is None:
            return Segment(path)
        start, end = widen(*seconds, self._context_seconds)
        return Segment(path, max(start, 0.0), end) if end > max(start, 0.0) else None

    def _extracted(self, segments: dict[str, Segment], stack: ExitStack) -> list[Streams]:
        """What each run reads of the videos. Runs with the same recipes share it."""
        if not segments:
            return [{} for _ in self.runs]
        by_recipes: dict[object, Streams] = {}
        for run in self.runs:
            if not run.spec.video:
                log.warning(f"{run.name} reads no video; translating from the text alone.")
            if (recipes := tuple(run.recipes.values())) not in by_recipes:
                by_recipes[recipes] = self._read(run, segments, stack) if run.spec.video else {}
        return [by_recipes[tuple(run.recipes.values())] for run in self.runs]

    def _read(self, run: Run, segments: dict[str, Segment], stack: ExitStack) -> Streams:
        config = changed(self.workspace.config, extraction_settings(run), run.name)
        scratch = stack.enter_context(scratch_workspace(config, self.workspace.root))
        if count := frames_seen(run):
            return {FRAMES: frames_of_files(scratch, segments, count)}
        for name, recipe in run.recipes.items():
            if scratch.recipe(name) != recipe:
                raise VidmtError(
                    f"the {name} weights or code have changed since {run.name} was trained"
                )
        return extract_all(scratch, segments, [*run.recipes])
