"""Every model's BLEU on test after the same few steps, on simulated features."""

from benchmarks.measure import Row
from benchmarks.simulated import small_features
from vidmt.models.catalogue import FROM_SCRATCH

STEPS, BATCH = 600, 64


def measure(bench):
    workspace = small_features(bench)
    for model in FROM_SCRATCH:
        chosen = {"translator.model": model, "translator.size": "small", "search.beam": 1}
        chosen |= {"training.steps": STEPS, "training.batch_size": BATCH}
        pipeline = workspace.with_settings(chosen)
        pipeline.train()
        yield Row(f"{model}, {STEPS} steps of {BATCH}", "BLEU", [pipeline.evaluate().all.bleu])
