"""The `evaluate` step: score a run with the right videos, with none, and with the wrong ones."""

import random
from collections.abc import Mapping
from typing import Any

from vidmt.errors import VidmtError
from vidmt.models.hardware import choose_device
from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.evaluate.metrics import Scorer
from vidmt.pipeline.text.masks import masked
from vidmt.pipeline.translate.batches import Example, available
from vidmt.pipeline.translate.stores import stores_for
from vidmt.pipeline.translate.system import Job, System, search
from vidmt.pipeline.workspace import Workspace
from vidmt.records import Sentence, short_hash
from vidmt.storage.files import read_json, write_json
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore

WRONG_VIDEO_SEED = 0

Translations = dict[str, dict[str, str]]  # condition, then sentence id


def evaluate(workspace: Workspace, corpus: Corpus, run: Run, split: str = "test") -> dict[str, Any]:
    sentences = corpus.sentences.get(split)
    if not sentences:
        raise VidmtError(f"the corpus has no '{split}' split; set corpus.{split} or pass --split")
    stores = stores_for(workspace, run)
    clips = sorted({each.clip for each in sentences})
    features = {name: store.checksums(clips) for name, store in stores.items()}
    inputs = short_hash([sentences, features, workspace.config.search.model_dump()])
    file = run.evaluation(split)
    if file.exists() and (earlier := read_json(file))["inputs"] == inputs:
        return earlier["result"]
    translations = _translate(workspace, run, sentences, stores)
    result = {
        "run": run.name,
        "split": split,
        **_score(run.config.corpus.target, sentences, translations),
        "coverage": {"clips": len(clips), **{name: len(had) for name, had in features.items()}},
        "search": workspace.config.search.model_dump(),
        "translations": str(file.relative_to(run.folder.parent.parent)),
    }
    write_json(file, {"inputs": inputs, "result": result, "translations": translations}, indent=1)
    return result


def wrong_clips(clips: list[str], store: FeatureStore) -> dict[str, str]:
    """A seeded cycle, so that no clip keeps its own video. A lone clip borrows from the store."""
    cycle = sorted(clips)
    if len(cycle) == 1:
        return {clip: other for clip in cycle for other in sorted(set(store) - {clip})[:1]}
    random.Random(WRONG_VIDEO_SEED).shuffle(cycle)
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))


def _translate(
    workspace: Workspace, run: Run, sentences: list[Sentence], stores: Mapping[str, FeatureStore]
) -> Translations:
    system = System.trained(run, choose_device(workspace.config.device))
    right = {
        each.id: Example(system.source.encode(each.source), available(each.clip, stores))
        for each in masked(sentences, run.config.translator.mask)
    }
    with_video = {name: example for name, example in right.items() if example.clips}
    swaps = {
        stream: wrong_clips([*{each.clip for each in sentences if each.clip in store}], store)
        for stream, store in stores.items()
    }
    conditions = {
        "all": right,
        "withheld_video": {name: each._replace(clips={}) for name, each in with_video.items()},
        "wrong_video": {
            name: each._replace(clips={s: swaps[s][clip] for s, clip in each.clips.items()})
            for name, each in with_video.items()
            if all(clip in swaps[stream] for stream, clip in each.clips.items())
        },
    }
    translations = {}
    for condition, examples in conditions.items():
        found = search([Job(system, [*examples.values()], stores)], workspace.config.search)
        translations[condition] = {
            n: best.text for n, (best, *_) in zip(examples, found, strict=True)
        }
    return translations


def _score(language: str, sentences: list[Sentence], translations: Translations) -> dict[str, Any]:
    everything, with_video = translations["all"], translations["withheld_video"].keys()
    groups = {
        "all": everything,
        "missing_video": {
            name: text for name, text in everything.items() if name not in with_video
        },
        "right_video": {name: everything[name] for name in with_video},
        "withheld_video": translations["withheld_video"],
        "wrong_video": translations["wrong_video"],
    }
    references = {each.id: each.target for each in sentences if each.target}
    scorer = Scorer(language)
    scores = {
        group: scorer.score(
            [(text, references[name]) for name, text in texts.items() if references]
        )
        for group, texts in groups.items()
    }
    return scores | {"signatures": scorer.signatures}
