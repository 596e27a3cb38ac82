"""The `evaluate` step: score a run with the right videos, with none, and with the wrong ones."""

import random
from collections.abc import Collection
from pathlib import Path

from vidmt.errors import VidmtError, some
from vidmt.pipeline.data.corpus.load import Corpus
from vidmt.pipeline.data.corpus.overlap import check_overlap
from vidmt.pipeline.data.corpus.videos import choose_dev
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.translation.evaluate.metrics import Scorer
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun, Evaluation, Translations
from vidmt.pipeline.translation.text.languages import check_languages
from vidmt.pipeline.translation.translate.compatibility import check_languages_match, stores_for
from vidmt.records import Clip, Sentence, identities, short_hash
from vidmt.storage.files import read_json, write_json
from vidmt.storage.run import Run
from vidmt.storage.store import FeatureStore

WRONG_VIDEO_SEED = 0


def evaluate(inputs: Inputs, run: Run, split: str | None = None) -> EvaluatedRun:
    """An evaluation whose inputs have not changed is read back."""
    split = split or inputs.default_split
    sentences, settings = inputs.sentences(split), inputs.config.search
    clips = sorted({each.clip for each in sentences})
    check_languages_match(run, inputs.config.corpus)
    check_languages(sentences, run.spec.source, run.spec.target)
    if split != "train":
        _check_unseen(inputs, run, split, clips)
    stores = stores_for(inputs.workspace, run)
    checksums = {name: store.checksums(clips) for name, store in stores.items()}
    digest = short_hash([identities(sentences), checksums, settings.model_dump()])

    file = _file(inputs, run, split, sentences)
    if file.exists() and (saved := read_json(file))["inputs"] == digest:
        translations = Translations(**saved["translations"])
        evaluation = Evaluation(**saved["result"] | {"subset": inputs.subset(split)})
        return EvaluatedRun(run, sentences, translations, evaluation, digest)

    translations, scorer = _translate(inputs, run, sentences, stores), Scorer(run.spec.target)
    references = {each.id: each.references for each in sentences if each.target}
    scores = {
        group: scorer.score([(text, references[key]) for key, text in texts.items() if references])
        for group, texts in _groups(translations).items()
    }
    evaluation = Evaluation(
        run=run.name,
        split=split,
        subset=inputs.subset(split),
        **scores,
        signatures=scorer.signatures,
        coverage={"clips": len(clips), **{name: len(had) for name, had in checksums.items()}},
        search=settings,
        translations=str(file.relative_to(run.folder.parent.parent)),
    )
    saved = {
        "inputs": digest,
        "result": evaluation.model_dump(),
        "translations": vars(translations),
    }
    write_json(file, saved, indent=1)
    return EvaluatedRun(run, sentences, translations, evaluation, digest)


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


def wrong_clips(clips: Collection[str], store: Collection[str]) -> dict[str, str]:
    """A seeded cycle, so that no clip keeps its own video. A lone clip borrows from the store."""
    cycle = sorted(clips)
    if len(cycle) == 1:
        return {clip: other for clip in cycle for other in sorted(set(store) - {clip})[:1]}
    random.Random(WRONG_VIDEO_SEED).shuffle(cycle)
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))


def _translate(
    inputs: Inputs, run: Run, sentences: list[Sentence], stores: dict[str, FeatureStore]
) -> Translations:
    # An evaluation that is read back needs no torch.
    from vidmt.models.hardware import choose_device
    from vidmt.pipeline.translation.batches import Example
    from vidmt.pipeline.translation.translate.search import EnsembleMember, search
    from vidmt.pipeline.translation.translate.system import System

    system = System.trained(run, choose_device(inputs.config.device))

    def translate(examples: dict[str, Example]) -> dict[str, str]:
        found = search([EnsembleMember(system, [*examples.values()], stores)], inputs.config.search)
        return {key: best.text for key, (best, *_) in zip(examples, found, strict=True)}

    ids = [each.id for each in sentences]
    right = dict(zip(ids, system.examples(sentences, stores), strict=True))
    with_video = {key: example for key, example in right.items() if example.clips}
    swaps = {
        stream: wrong_clips({each.clip for each in sentences if each.clip in store}, store)
        for stream, store in stores.items()
    }
    wrong = {
        key: each._replace(clips={name: swaps[name][clip] for name, clip in each.clips.items()})
        for key, each in with_video.items()
        if all(clip in swaps[name] for name, clip in each.clips.items())
    }
    withheld = {key: each._replace(clips={}) for key, each in with_video.items()}
    return Translations(translate(right), translate(withheld), translate(wrong))


def _groups(translations: Translations) -> dict[str, dict[str, str]]:
    everything, with_video = translations.all, translations.withheld_video
    return vars(translations) | {
        "missing_video": {key: text for key, text in everything.items() if key not in with_video},
        "right_video": {key: everything[key] for key in with_video},
    }
