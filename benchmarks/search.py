"""Beam 5 with small `best`, beside CTranslate2 with the text-only run's weights, in float32.

The two end a search by different rules, so the target is set where both take the same steps.
"""

from contextlib import contextmanager
from functools import partial
from statistics import mean
from unittest.mock import patch

import torch

import vidmt
from benchmarks.baselines import ctranslate
from benchmarks.measure import Row, alternately, seconds
from benchmarks.simulated import full_size_objects, small_features
from vidmt.models.translators.inputs import END
from vidmt.pipeline.translation.translate import search

SENTENCES, BEAM = 512, 5
BATCH_SIZES = {"cpu": (16, 32, 64, 128), "cuda": (128, 512)}  # that are tried for CTranslate2
TRAINING = {"training.steps": 300, "training.batch_size": 64, "translator.min_coverage": 0}
BEST = {"translator.model": "best", "translator.size": "small"} | TRAINING
TEXT_ONLY = BEST | {"translator.streams": [], "translator.coverage_length_penalties": []}
# Plain search without a length penalty ends too soon, so that tuning keeps the coverage reward.
WITH_OBJECTS = BEST | {
    "training.length_penalties": [0.0],
    "translator.coverage_length_penalties": [0.25],
    "translator.video_scales": [],
}


def measure(bench):
    pipeline = small_features(bench) if bench.shared else full_size_objects(bench, clips=100)
    text, objects = (
        vidmt.Translator.load(pipeline.workspace.root, pipeline.with_settings(chosen).train().run)
        for chosen in (TEXT_ONLY, WITH_OBJECTS)
    )
    yield from compare(bench, text, objects, pipeline.corpus.sentences["test"][:SENTENCES])


def compare(bench, text, objects, sentences):
    system, sources = text.systems[0].system, [each.source for each in sentences]
    steps = round(mean(len(system.target.encode(each.target)) for each in sentences))
    aid = "with" if objects.systems[0].system.model.lexicon is not None else "without"
    ours = {
        "text-only": partial(text.translate, sources),
        f"on objects {aid} the coverage reward": partial(objects.translate_corpus, sentences),
    }
    ctranslate.convert(system, folder := bench.folder / "ctranslate2")

    def theirs(workers, batch_size, steps=None):
        threads = torch.get_num_threads() // workers
        translate = ctranslate.translator(system, folder, BEAM, batch_size, workers, threads, steps)
        return partial(translate, sources)

    def rates(*sides):
        for side in sides:
            side()  # oneDNN compiles kernels on either side
        return alternately(bench.repeats, *(lambda s=s: len(sources) / seconds(s) for s in sides))

    # By default CTranslate2 gives all threads to one batch; it can also run a batch on each.
    counts = sorted({1, torch.get_num_threads() if bench.device == "cpu" else 1})
    setups = [
        (workers, min(BATCH_SIZES[bench.device], key=lambda n: seconds(theirs(workers, n, steps))))
        for workers in counts
    ]
    labels = [f"CTranslate2, batches of {size}, {workers} at a time" for workers, size in setups]

    with fixed_length([text, objects], steps):
        forced = rates(*ours.values(), *(theirs(*setup, steps) for setup in setups))
    ours_forced, baselines = forced[: len(ours)], forced[len(ours) :]
    for (name, rate), target in zip(zip(ours, ours_forced, strict=True), ["1.2x", ""], strict=True):
        for label, baseline in zip(labels, baselines, strict=True):
            work = f"Beam 5, small best {name}, {steps} steps each, beside text-only {label}"
            yield Row(work, "sentences/s", rate, baseline, target)

    sides = [*ours.values(), theirs(*setups[-1])]
    same = sum(a == b for a, b in zip(sides[0](), sides[-1](), strict=True))
    *free, baseline = rates(*sides)
    for name, rate in zip(ours, free, strict=True):
        work = f"Beam 5, small best {name}, ending freely, beside text-only {labels[-1]}"
        yield Row(work, "sentences/s", rate, baseline)
    yield Row("Text-only translations that equal CTranslate2's", "%", [100 * same / len(sources)])


@contextmanager
def fixed_length(translators, steps):
    """Every search runs to its limit, since an earlier end could never be chosen."""
    biases = [each.systems[0].system.model.output_bias.data for each in translators]
    before = [bias[END].item() for bias in biases]
    for bias in biases:
        bias[END] = -1e3
    with patch.object(search, "length_limits", lambda s: torch.full_like(s.tokens[:, 0], steps)):
        yield
    for bias, value in zip(biases, before, strict=True):
        bias[END] = value
