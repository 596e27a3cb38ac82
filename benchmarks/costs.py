"""What one clip costs outside the models, from which a cluster's limits follow."""

import pickle
import time
from pathlib import Path
from statistics import mean

from benchmarks.clips import originals
from benchmarks.measure import Row, seconds
from benchmarks.scale import fill
from vidmt.pipeline.data.video.decode import decode
from vidmt.pipeline.data.video.probe import probe
from vidmt.pipeline.data.video.sampling import Sampling
from vidmt.pipeline.features.extract.work import MAX_BATCH, Finished
from vidmt.pipeline.workspace import Workspace
from vidmt.records import FEATURES, Segment
from vidmt.storage.store import Entry
from vidmt.storage.store_writer import PartWriter

CLIPS = 20 * MAX_BATCH


def measure(bench):
    kind, paths = originals(bench)
    workspace = Workspace.open(bench.folder)
    samplings = [Sampling.of(workspace.recipe(feature)) for feature in FEATURES]

    def for_each_clip(work):
        def once():
            began = time.process_time()
            for path in paths:
                work(str(path))
            return 1000 * (time.process_time() - began) / len(paths)

        return [once() for _ in range(bench.repeats)]

    yield Row(f"Video, {kind}", "MB a clip", [mean(Path(p).stat().st_size for p in paths) / 1e6])
    checking = for_each_clip(lambda path: probe.__wrapped__(path, ""))
    yield Row("Checking a fetched file", "core-ms a clip", checking)
    decoding = for_each_clip(lambda path: [*decode(Segment(path), samplings)])
    yield Row("Decoding for all three features", "core-ms a clip", decoding)
    yield Row("Coordinating all three features", "ms a clip", [1000 * coordination(bench) / CLIPS])


def coordination(bench):
    """Planning, sending batches and publishing, with workers that answer at once with no data."""
    steps = fill(bench.folder / "corpus", [f"clip{n:07d}_000000_000010" for n in range(CLIPS)], 2)
    steps = steps.with_settings({f"features.{name}.fps": 2 for name in FEATURES})

    def instant_workers(work):
        for batch in work.batches(workers=1):
            pickle.dumps(batch)
            entries = {job.clip: Entry(0, 10, 0, job.digest) for job in batch.jobs}
            parts = [
                PartWriter(work.workspace.stores / recipe.name, recipe)
                .seal()
                ._replace(clips=entries)
                for recipe in batch.recipes
            ]
            ends = [Finished(job.clip, dict.fromkeys(job.features)) for job in batch.jobs]
            yield pickle.loads(pickle.dumps([*ends, *parts]))

    return seconds(lambda: steps.extract(spread=instant_workers))
