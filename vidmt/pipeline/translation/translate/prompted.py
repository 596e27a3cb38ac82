"""The `TranslationSystem` of a `vlm` run."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any

from vidmt.config import SearchSettings
from vidmt.errors import ClipError, VidmtError
from vidmt.models.hardware import choose_device, keep_freed_memory, working_dtype
from vidmt.models.translators.vlm.config import fill
from vidmt.models.translators.vlm.loading import load_model
from vidmt.models.translators.vlm.model import EncodedClip, Prompt, VisionLanguageModel
from vidmt.pipeline.features.frames import Frames
from vidmt.pipeline.translation.translate.interface import Query, Streams, Translation
from vidmt.pipeline.translation.translate.journal import JOURNAL, Journal
from vidmt.pipeline.translation.translate.prompts import config_of, locate_base, prompt_of
from vidmt.pipeline.translation.translate.search import within_memory
from vidmt.pipeline.workspace import Workspace
from vidmt.progress import progress_bar
from vidmt.records import FRAMES, short_hash
from vidmt.storage.run import Run

BATCH_TOKENS = {"cpu": 2**13, "cuda": 2**16}  # of the prompts and their answers, in all beams

Keyed = tuple[str, Prompt]  # with its key in the journal


class PromptedSystem:
    """Each clip is decoded and encoded once in a call, however many queries show it."""

    def __init__(self, workspace: Workspace, run: Run, resumable: bool) -> None:
        self.workspace, self.spec = workspace, run.spec
        self.config, self.prompt = config_of(run.spec), prompt_of(run.spec)
        self.device = choose_device(workspace.config.device)
        self._journal = _journal_of(run) if resumable else None
        if not resumable:  # otherwise the journal may hold all that is asked
            _ = self.model

    @cached_property
    def model(self) -> VisionLanguageModel:
        if self.device.type == "cpu":
            keep_freed_memory()
        dtype = working_dtype(self.device, self.spec.training.precision)
        return load_model(locate_base(self.workspace, self.spec), self.device, dtype)

    def translate(
        self, queries: Sequence[Query], streams: Streams, settings: SearchSettings
    ) -> list[list[Translation]]:
        penalty = 1.0 if settings.length_penalty is None else settings.length_penalty

        def ask(clip: EncodedClip, query: Query) -> Prompt:
            return self.model.ask(clip, self._text(query), query.source)

        def generate(prompts: list[Prompt]) -> list[list[tuple[str, float]]]:
            return [
                [(self.model.chat.decode(tokens), score) for tokens, score in hypotheses]
                for hypotheses in self.model.generate(prompts, settings.beam, penalty)
            ]

        job = ("Translating", settings.beam, penalty)
        found = self._results(job, queries, streams, ask, generate)
        return [[Translation(*each) for each in translations] for translations in found]

    def score(self, queries: Sequence[Query], streams: Streams) -> list[float]:
        def answer(clip: EncodedClip, query: Query) -> Prompt:
            return self.model.answer(clip, self._text(query), query.target)

        job = ("Scoring", 1, 0.0)
        return self._results(job, queries, streams, answer, lambda each: self.model.score(each))

    def _text(self, query: Query) -> str:
        return fill(self.prompt, {"sentence": query.source})

    def _results(
        self,
        job: tuple[str, int, float],  # its name, beam and length penalty
        queries: Sequence[Query],
        streams: Streams,
        prompt: Callable[[EncodedClip, Query], Prompt],
        work: Callable[[list[Prompt]], list[Any]],
    ) -> list[Any]:
        name, beam, _ = job
        frames = each if isinstance(each := streams.get(FRAMES), Frames) else None
        journal = Journal() if self._journal is None else self._journal
        keys = [self._key(job, query, frames) for query in queries]
        due = {key: query for key, query in zip(keys, queries, strict=True) if key not in journal}
        with (
            progress_bar(name, len(due)) as update,
            closing(self._prompts(due, frames, prompt)) as prompts,
        ):
            for batch in _batches(prompts, BATCH_TOKENS[self.device.type] // beam):
                results = within_memory(work, [*batch.values()])
                journal.add(dict(zip(batch, results, strict=True)))
                update(advance=len(batch))
        return [journal[key] for key in keys]

    def _key(self, job: object, query: Query, frames: Frames | None) -> str:
        """Without frames, a query has the same key in a run and in its twin."""
        seen = None
        if frames and query.clips:
            seen = [*frames.checksums(query.clips.values()).values(), self.spec.model_settings]
        model = [self.config.revision, self.spec.training.precision]
        return short_hash([job, model, self._text(query), query.target, seen], 24)

    def _prompts(
        self,
        due: Mapping[str, Query],
        frames: Frames | None,
        prompt: Callable[[EncodedClip, Query], Prompt],
    ) -> Generator[Keyed, None, None]:
        """Those without frames, and then clip by clip."""
        by_clip: dict[str, list[str]] = defaultdict(list)
        for key, query in due.items():
            by_clip[query.clips.get(FRAMES, "")].append(key)
        for key in by_clip.pop("", []):
            yield key, prompt(self.model.no_clip, due[key])
        if not frames:
            return
        with closing(frames.read(by_clip)) as decoded:
            for clip, pixels in decoded:
                if isinstance(pixels, ClipError):
                    path = frames.jobs[clip].segment.path
                    raise VidmtError(f"{path} can no longer be decoded: {pixels}")
                encoded = self.model.encode(pixels, self.config.frame_size)
                yield from ((key, prompt(encoded, due[key])) for key in by_clip[clip])


def _batches(prompts: Iterable[Keyed], max_tokens: int) -> Iterator[dict[str, Prompt]]:
    """Each of one padded length."""
    waiting: dict[int, dict[str, Prompt]] = defaultdict(dict)
    for key, prompt in prompts:
        batch = waiting[prompt.padded_length]
        batch[key] = prompt
        longest = prompt.padded_length + max(each.answer_length for each in batch.values())
        if len(batch) * longest >= max_tokens:
            yield waiting.pop(prompt.padded_length)
    yield from waiting.values()


def _journal_of(run: Run) -> Journal:
    """What a run wrote with its videos withheld is what its twin would write."""
    beside = (Run(file.parent) for file in run.folder.parent.glob(f"*/{JOURNAL}"))
    twin = run.spec.without_video()
    alike = [each for each in beside if each != run and each.started]
    files = [each.folder / JOURNAL for each in alike if each.spec.without_video() == twin]
    return Journal(run.folder / JOURNAL, files)
