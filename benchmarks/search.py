"""Beam-5 translation beside the same search without caches, in float32."""

from unittest.mock import patch

import torch
from vidmt.pipeline.translation.translate.stores import stores_for

from benchmarks.baselines.translation import Uncached
from benchmarks.measure import Row, alternately, seconds
from benchmarks.simulated import full_size_objects, small_features
from vidmt.config import SearchSettings
from vidmt.pipeline.translation.batches import Example, available
from vidmt.pipeline.translation.translate import system

SENTENCES = 128


def measure(bench):
    steps = small_features(bench) if bench.shared else full_size_objects(bench, clips=100)
    for model in ("spatial-han", "best"):
        translator = {"model": model, "size": "small", "min_coverage": 0}
        # Trained briefly, so that translations have their usual length.
        trained = steps.varied(translator=translator, training={"steps": 120, "batch_size": 64})
        yield compare(bench, trained, trained.workspace.runs.find(trained.train().run))


def compare(bench, steps, run):
    translator = system.System.trained(run, torch.device(bench.device))
    stores, outputs = stores_for(steps.workspace, run), []
    examples = [
        Example(translator.source.encode(each.source), available(each.clip, stores))
        for each in steps.corpus.sentences["test"][:SENTENCES]
    ]

    def translate():
        found = system.search([system.Job(translator, examples, stores)], SearchSettings(beam=5))
        outputs.append([best.text for best, *_ in found])

    def uncached():
        with patch.object(system, "Decoding", Uncached):
            translate()

    rates = alternately(
        bench.repeats, *(lambda w=w: SENTENCES / seconds(w) for w in (translate, uncached))
    )
    same = sum(a == b for a, b in zip(*outputs[:2], strict=True))
    name = f"Beam 5 with small {run.config.translator.model} ({same} of {SENTENCES} outputs equal)"
    return Row(name, "sentences/s", *rates, "4x")
