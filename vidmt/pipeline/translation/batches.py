"""Tokens and stored features, padded into the tensors that a model takes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from vidmt.models.translators.inputs import NO_CLIP, PAD, Source, Video
from vidmt.records import PADDING_LABEL
from vidmt.storage.store import FeatureStore

MAX_FRAMES = 128  # of a longer clip, evenly spaced ones are read

Stores = Mapping[str, FeatureStore]  # by stream


class Example(NamedTuple):
    source: list[int]
    clips: dict[str, str]  # the clip to read from each stream that this sentence has
    target: Sequence[int] = ()


def pad(sequences: Sequence[Sequence[int]]) -> torch.Tensor:
    padded = np.full((len(sequences), max(map(len, sequences))), PAD)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(padded)


def collate(examples: Sequence[Example], stores: Stores) -> Source:
    videos = {
        name: read_video(store, clips)
        for name, store in stores.items()
        if any(clips := [example.clips.get(name) for example in examples])
    }
    return Source(pad([example.source for example in examples]), videos)


def read_video(store: FeatureStore, clips: Sequence[str | None]) -> Video:
    distinct = [clip for clip in dict.fromkeys(clips) if clip is not None]
    values, lengths = store.read_batch(distinct, "values", MAX_FRAMES)
    if values.ndim == 3:
        values = values[:, :, None]
    mask = np.zeros(values.shape[:3], bool)
    mask[np.arange(values.shape[1]) < np.array(lengths)[:, None]] = True
    labelled = [row for row, clip in enumerate(distinct) if store.has(clip, "labels")]
    if labelled:
        labels, _ = store.read_batch([distinct[row] for row in labelled], "labels", MAX_FRAMES)
        mask[labelled, : labels.shape[1]] &= labels != PADDING_LABEL
    rows: dict[str | None, int] = {clip: row for row, clip in enumerate(distinct)}
    clip_index = torch.tensor([rows.get(clip, NO_CLIP) for clip in clips])
    return Video(torch.from_numpy(values), torch.from_numpy(mask), clip_index)
