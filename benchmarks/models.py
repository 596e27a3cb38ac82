"""Every model's BLEU on test after the same few steps, on simulated features."""

from benchmarks.measure import Row
from benchmarks.simulated import small_features
from vidmt.models.catalogue import TRANSLATORS

STEPS, BATCH = 600, 64


def measure(bench):
    workspace = small_features(bench)
    for model in TRANSLATORS:
        steps = workspace.varied(
            translator={"model": model, "size": "small"},
            training={"steps": STEPS, "batch_size": BATCH},
            search={"beam": 1},
        )
        steps.train()
        yield Row(f"{model}, {STEPS} steps of {BATCH}", "BLEU", [steps.evaluate()["all"]["bleu"]])
