"""Shuffled batches of 64 clips, as training reads them, beside float16 `.npy` files. Warm cache."""

from unittest.mock import patch

import numpy as np
import torch

from benchmarks.measure import Row, alternately, seconds
from vidmt.models.hardware import keep_freed_memory
from vidmt.pipeline.features.importing import import_features
from vidmt.pipeline.translation.batches import read_video
from vidmt.pipeline.workspace import Workspace
from vidmt.storage import shards
from vidmt.storage.locations import size_of

SIZES = {"appearance": ((10, 2048), 8192), "objects": ((10, 36, 2048), 512)}


def measure(bench):
    keep_freed_memory()  # as training does; it serves the baseline as well
    for feature, (shape, count) in SIZES.items():
        yield from compare(bench, feature, shape, count)


def read_unchecked(opened, offset, out, file):
    opened.read_into([out.data], offset)


def compare(bench, feature, shape, count):
    random, files = np.random.default_rng(0), bench.folder / feature
    files.mkdir()
    for clip in range(count):
        np.save(files / f"{clip}.npy", random.random(shape, np.float32).astype(np.float16))
    workspace = Workspace.open(bench.folder, [f"features.{feature}.model=imported"])
    store = workspace.store(import_features(workspace, feature, files).store)
    batches = random.permutation(count).astype(str).reshape(-1, 64).tolist()

    def from_files(clips):
        return torch.from_numpy(np.stack([np.load(f"{files}/{clip}.npy") for clip in clips]))

    def rate(read):
        return lambda: count / seconds(lambda: [read(batch).shape for batch in batches])

    readers = rate(lambda clips: read_video(store, clips).values), rate(from_files)
    name = f"{feature.capitalize()} of {' x '.join(map(str, shape))}"
    yield Row(f"{name}: batches", "clips/s", *alternately(2 * bench.repeats, *readers), "2x")
    with patch.object(shards, "_read_checked", read_unchecked):
        unchecked = alternately(2 * bench.repeats, *readers)
    yield Row(f"{name}: batches, if checksums were not checked", "clips/s", *unchecked)
    sizes = ([size_of(folder) / 1e6] for folder in (store.folder, files))
    yield Row(f"{name}: disk", "MB", *sizes, "about 1x")
