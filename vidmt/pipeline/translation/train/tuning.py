"""Scoring a model on dev, and letting it choose there how it is searched."""

from collections import defaultdict
from collections.abc import Iterator

import torch

from vidmt.config import SearchSettings
from vidmt.models.hardware import release_freed_memory
from vidmt.models.translators.base import Tuning
from vidmt.models.translators.inputs import Batch
from vidmt.pipeline.translation.batches import collate, pad
from vidmt.pipeline.translation.evaluate.metrics import Bleu, default_tokenizer
from vidmt.pipeline.translation.run_tensors import serialize
from vidmt.pipeline.translation.train.data import TrainingData
from vidmt.pipeline.translation.translate.search import EnsembleMember, search
from vidmt.pipeline.translation.translate.system import System
from vidmt.storage.files import write_bytes
from vidmt.storage.run import Run

MAX_PAIRS = 200_000  # that a model is shown for tuning
CLIPS_AT_ONCE = 32


def dev_bleu(system: System, data: TrainingData, beam: int = SearchSettings().beam) -> float:
    release_freed_memory()  # search's threads cannot reuse training's, nor the other way round
    found = search([EnsembleMember(system, data.dev, data.stores)], SearchSettings(beam=beam))
    release_freed_memory()
    texts = [best.text for best, *_ in found]
    bleu = Bleu(default_tokenizer(data.language))
    return bleu.score(bleu.statistics(data.dev_sentences, [texts]).sum(axis=0)).item()


@torch.no_grad()
def tune_search(run: Run, system: System, data: TrainingData) -> Tuning:
    def score(tuning: Tuning) -> float:
        system.apply_tuning(tuning)
        return dev_bleu(system, data)

    candidates = [Tuning(penalty) for penalty in run.spec.training.length_penalties]
    tuning = system.model.tune(candidates, _whole_clips(data), score)
    if tuning.tensors:
        write_bytes(run.tuning, serialize(tuning.tensors))
    return tuning


def _whole_clips(data: TrainingData) -> Iterator[Batch]:
    by_clip = defaultdict(list)
    for sentence, example in zip(data.sentences, data.train, strict=True):
        by_clip[sentence.clip].append(example)
    clips = list(by_clip.values())[:: 1 + len(data.train) // MAX_PAIRS]
    clips.sort(key=lambda examples: max(len(each.target) for each in examples))
    for start in range(0, len(clips), CLIPS_AT_ONCE):
        examples = [each for clip in clips[start : start + CLIPS_AT_ONCE] for each in clip]
        yield Batch(collate(examples, data.stores), pad([each.target for each in examples]))
