"""The `evaluate` step: score a run with the right videos, with none, and with the wrong ones."""

import random
from collections.abc import Collection, Iterable
from pathlib import Path

from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.load import Corpus
from vidmt.pipeline.data.corpus.overlap import check_overlap
from vidmt.pipeline.data.corpus.videos import choose_dev
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.translation.evaluate.comet import Comet
from vidmt.pipeline.translation.evaluate.contrastive import outcome
from vidmt.pipeline.translation.evaluate.groups import score_groups
from vidmt.pipeline.translation.evaluate.metrics import text_metrics
from vidmt.pipeline.translation.evaluate.result import (
    Contrasts,
    EvaluatedRun,
    Evaluation,
    Translations,
)
from vidmt.pipeline.translation.text.languages import check_languages
from vidmt.pipeline.translation.text.masks import masked
from vidmt.pipeline.translation.translate.compatibility import check_languages_match, streams_for
from vidmt.pipeline.translation.translate.interface import (
    Query,
    Streams,
    TranslationSystem,
    available,
)
from vidmt.pipeline.translation.translate.loading import load_system
from vidmt.records import Clip, Sentence, identities, short_hash
from vidmt.storage.files import read_json, write_json
from vidmt.storage.run import Run

WRONG_VIDEO_SEED = 0

Queries = dict[str, dict[str, Query]]  # by field of `Translations`, and then by sentence id


def evaluate(
    inputs: Inputs, run: Run, split: str | None = None, comet: Comet | None = None
) -> EvaluatedRun:
    """An evaluation whose inputs have not changed is read back, and so are COMET's scores."""
    split = split or inputs.default_split
    sentences, settings = inputs.sentences(split), inputs.config.search
    clips = sorted({each.clip for each in sentences})
    check_languages_match(run, inputs.config.corpus)
    check_languages(sentences, run.spec.source, run.spec.target)
    if split != "train" and run.outcome.sentences.trained_on:
        _check_unseen(inputs, run, split, clips)
    streams = streams_for(inputs.workspace, run, [inputs.corpus.clips[clip] for clip in clips])
    checksums = {name: stream.checksums(clips) for name, stream in streams.items()}
    contrasted = [(each.id, each.contrast) for each in sentences if each.contrast]
    digest = short_hash([identities(sentences), checksums, settings.model_dump(), *contrasted])

    file = _file(inputs, run, split, sentences)
    if not file.exists() or (saved := read_json(file))["inputs"] != digest:
        translations, contrasts = _ask(inputs, run, sentences, streams)
        metrics = text_metrics(run.spec.target)
        evaluation = Evaluation(
            run=run.name,
            split=split,
            subset=inputs.subset(split),
            **score_groups(sentences, translations, contrasts, metrics),
            signatures={
                n: m.signature(sentences) for n, m in metrics.items() if sentences[0].target
            },
            coverage={"clips": len(clips), **{name: len(had) for name, had in checksums.items()}},
            search=settings,
            translations=str(file.relative_to(run.folder.parent.parent)),
        )
        saved = {
            "inputs": digest,
            "result": evaluation.model_dump(),
            "translations": vars(translations),
            **({"contrasts": contrasts} if contrasts else {}),
        }
        write_json(file, saved, indent=1)
    translations, contrasts = Translations(**saved["translations"]), saved.get("contrasts", {})
    evaluation = Evaluation(**saved["result"] | {"subset": inputs.subset(split)})
    if comet and evaluation.all:
        comet.known |= saved.get("comet", {})
        metrics = text_metrics(run.spec.target, comet=comet)
        signatures = evaluation.signatures | {"comet": comet.signature(sentences)}
        scores = score_groups(sentences, translations, contrasts, metrics)
        evaluation = evaluation.model_copy(update={**scores, "signatures": signatures})
        if comet.known != saved.get("comet"):
            write_json(file, saved | {"comet": comet.known}, indent=1)
    return EvaluatedRun(run, sentences, translations, evaluation, digest, contrasts)


def _file(inputs: Inputs, run: Run, split: str, sentences: list[Sentence]) -> Path:
    """Other sentences or search settings than those of vidmt.toml get a file of their own."""
    settings = inputs.config.search
    if inputs.subset(split) is None and settings == inputs.file_config.search:
        return run.evaluation(split)
    digest = short_hash([identities(sentences), settings.model_dump()], 8)
    return run.evaluation(f"{split}-{digest}")


def _check_unseen(inputs: Inputs, run: Run, split: str, clips: list[str]) -> None:
    check_overlap(inputs.whole_corpus, inputs.config.corpus, split)
    trained_on = run.train_clips
    if not trained_on and split == "dev" and not inputs.config.corpus.dev:
        # Such a run has no list of its clips, and its dev was set aside by clip, not by video.
        trained_on = {*inputs.whole_corpus.clips} - _dev_by_clip(inputs.whole_corpus)
    if not inputs.config.corpus.allow_overlap and (seen := sorted(trained_on & {*clips})):
        raise VidmtError(
            f"{run.name} was trained on {len(seen):,} of the clips of {split} ({some(seen, 3)}), "
            "so its scores would mislead; to score it anyway, set corpus.allow_overlap = true"
        )


def _dev_by_clip(corpus: Corpus) -> set[str]:
    clips = (clip for clip in corpus.clips.values() if clip.split in ("train", "dev"))
    return choose_dev([Clip(clip.id, clip.split) for clip in clips])


def wrong_clips(clips: Collection[str], store: Iterable[str]) -> dict[str, str]:
    """A seeded cycle, so that no clip keeps its own video. A lone clip borrows from the store."""
    cycle = sorted(clips)
    if len(cycle) == 1:
        return {clip: other for clip in cycle for other in sorted(set(store) - {clip})[:1]}
    random.Random(WRONG_VIDEO_SEED).shuffle(cycle)
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))


def _ask(
    inputs: Inputs, run: Run, sentences: list[Sentence], streams: Streams
) -> tuple[Translations, Contrasts]:
    system = load_system(inputs.workspace, run, resumable=True)
    queries = _queries(run, sentences, streams)
    asked = [query for own in queries.values() for query in own.values()]
    found = iter(system.translate(asked, streams, inputs.config.search))
    texts = {name: {key: next(found)[0].text for key in own} for name, own in queries.items()}
    return Translations(**texts), _contrasts(system, sentences, queries, streams)


def _queries(run: Run, sentences: list[Sentence], streams: Streams) -> Queries:
    right = {
        each.id: Query(each.source, available(each.clip, streams))
        for each in masked(sentences, run.spec.mask)
    }
    with_video = {key: query for key, query in right.items() if query.clips}
    swaps = {
        name: wrong_clips({each.clip for each in sentences if each.clip in stream}, stream)
        for name, stream in streams.items()
    }
    wrong = {
        key: each._replace(clips={name: swaps[name][clip] for name, clip in each.clips.items()})
        for key, each in with_video.items()
        if all(clip in swaps[name] for name, clip in each.clips.items())
    }
    withheld = {key: each._replace(clips={}) for key, each in with_video.items()}
    return {"all": right, "withheld_video": withheld, "wrong_video": wrong}


def _contrasts(
    system: TranslationSystem, sentences: list[Sentence], queries: Queries, streams: Streams
) -> Contrasts:
    """One call scores equal queries equally, so that a pair without video splits exactly."""
    choices = {s.id: (s.target, s.contrast) for s in sentences if s.target and s.contrast}
    if not choices:
        return {}
    asked = [
        query._replace(target=text)
        for own in queries.values()
        for key, query in own.items()
        for text in choices.get(key, ())
    ]
    scores = iter(system.score(asked, streams))
    return {
        name: {key: outcome(next(scores), next(scores)) for key in own if key in choices}
        for name, own in queries.items()
    }
