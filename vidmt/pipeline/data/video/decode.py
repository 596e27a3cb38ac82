"""Decoding clips for every sampling at once, in pieces of a bounded size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from itertools import groupby
from math import inf
from typing import NamedTuple

import numpy as np

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.container import clip_errors
from vidmt.pipeline.data.video.local_copy import local_copy
from vidmt.pipeline.data.video.nvdec import GpuDecoder, nvdec
from vidmt.pipeline.data.video.pictures import is_folder
from vidmt.pipeline.data.video.samples import (
    Request,
    folder_samples,
    picture_samples,
    video_samples,
)
from vidmt.pipeline.data.video.sampling import Sample, Sampling
from vidmt.pipeline.data.video.suffixes import is_picture
from vidmt.records import Segment

# A long video leaves the worker in pieces, so that memory does not grow with its length.
PIECE_SAMPLES = 12
PIECE_BYTES = 2**25
# Seeking decodes from the keyframe before, and encoders put one at least about this often.
MAX_GAP_SECONDS = 10


class Samples(NamedTuple):
    times: np.ndarray  # [samples]
    pixels: np.ndarray  # uint8 [samples, frames, height, width, 3]


Piece = dict[Sampling, Samples]
Decoded = tuple[int, list[Piece] | ClipError]  # a request's number, and all of its pieces


def decode(
    segment: Segment, samplings: Iterable[Sampling], gpu: int | None = None, fast: bool = False
) -> Iterator[Piece]:
    """`gpu` is a CUDA device whose decoder may be used, and `fast` permits inexact shortcuts.

    Whatever goes wrong is raised as a `ClipError`.
    """
    distinct = [*dict.fromkeys(samplings)]
    with clip_errors():
        if is_picture(segment.path):
            yield from _pieces(picture_samples(segment.path, distinct))
        elif is_folder(segment.path):
            yield from _pieces(folder_samples(segment, distinct))
        else:
            with local_copy(segment.path) as file:
                segment, sampled = segment._replace(path=file), partial(_samples, fast=fast)
                if gpu is None:
                    yield from _pieces(sampled(segment, distinct, None))
                else:
                    yield from _pieces(nvdec(gpu).samples(sampled, segment, distinct))


def decode_together(
    requests: Sequence[Request], gpu: int | None = None, fast: bool = False
) -> Iterator[Decoded]:
    """What `decode` gives for each of several short clips, in the order in which they end.

    Segments of one video, which must follow each other by their starts, are decoded in one pass.
    """
    for path, same in groupby(enumerate(requests), key=lambda each: each[1].segment.path):
        left = dict(same)
        with ExitStack() as stack:
            if len(left) > 1 and not is_picture(path):
                with suppress(ClipError), clip_errors():  # each clip then meets the error itself
                    path = path if is_folder(path) else stack.enter_context(local_copy(path))
            left = {n: r._replace(segment=r.segment._replace(path=path)) for n, r in left.items()}
            while left:
                yield from _take_next(left, gpu, fast)


def _take_next(left: dict[int, Request], gpu: int | None, fast: bool) -> Iterator[Decoded]:
    """Takes at least one request out. After a failure, the clip that met it is decoded alone."""
    numbers = _until_gap(left)
    if len(numbers) > 1:
        with suppress(ClipError), clip_errors():
            for place, pieces in _in_one_pass([left[n] for n in numbers], gpu, fast):
                del left[numbers[place]]
                yield numbers[place], pieces
    if (number := next((n for n in numbers if n in left), None)) is not None:
        try:
            yield number, [*decode(*left.pop(number), gpu, fast)]
        except ClipError as error:
            yield number, error


def _until_gap(requests: dict[int, Request]) -> list[int]:
    numbers, reached = list[int](), -inf
    for number, ((_, start, end), _) in requests.items():
        if numbers and start > reached + MAX_GAP_SECONDS:
            break
        numbers.append(number)
        reached = max(reached, inf if end is None else end)
    return numbers


def _in_one_pass(
    requests: list[Request], gpu: int | None, fast: bool
) -> Iterator[tuple[int, list[Piece]]]:
    first, sampled = requests[0].segment, partial(_samples, fast=fast)
    held: dict[int, list[Sample]] = defaultdict(list)
    with nullcontext() if gpu is None else nvdec(gpu).lend(sampled, first) as decoder:
        for number, sample in video_samples(requests, decoder, fast):
            if sample is None:
                yield number, [*_pieces(held.pop(number))]
            else:
                held[number].append(sample)


def _samples(
    segment: Segment, samplings: list[Sampling], gpu: GpuDecoder | None, fast: bool
) -> Iterator[Sample]:
    return (each for _, each in video_samples([Request(segment, samplings)], gpu, fast) if each)


def _pieces(samples: Iterable[Sample]) -> Iterator[Piece]:
    waiting: dict[Sampling, list[tuple[float, list[np.ndarray]]]] = {}
    size = 0
    for sampling, time, frames in samples:
        if len(waiting.get(sampling, ())) == PIECE_SAMPLES or size >= PIECE_BYTES:
            yield _stack(waiting)
            waiting, size = {}, 0
        waiting.setdefault(sampling, []).append((time, frames))
        size += len(frames) * frames[0].nbytes
    yield _stack(waiting)


def _stack(waiting: dict[Sampling, list[tuple[float, list[np.ndarray]]]]) -> Piece:
    return {
        sampling: Samples(*(np.array(column) for column in zip(*samples, strict=True)))
        for sampling, samples in waiting.items()
    }
