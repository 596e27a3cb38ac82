"""Padding batches to a few fixed shapes, so that a step can be recorded once for each."""

import torch
from torch import Tensor

from vidmt.models.translators.inputs import END, NO_CLIP, PAD, Batch, Source, Video


def round_up(size: int, steps_per_doubling: int) -> int:
    """The next of so many evenly spaced sizes between two powers of two."""
    step = max(1, 2 ** (size - 1).bit_length() // (2 * steps_per_doubling))
    return -(-size // step) * step


def pad_to_bucket(batch: Batch, sentences: int) -> Batch:
    """The further sentences have nothing to predict, and no sentence has the further clips."""
    source, target = batch
    # Target positions are most of a step's work, so their buckets are the finest.
    target = _pad(target, PAD, sentences, round_up(max(8, target.shape[1]), 4))
    tokens = _pad(source.tokens, PAD, sentences, round_up(max(8, source.tokens.shape[1]), 2))
    tokens[len(source.tokens) :, 0] = END  # attention over nothing at all can give NaN
    videos = {name: _pad_video(video, sentences) for name, video in source.videos.items()}
    return Batch(Source(tokens, videos), target)


def _pad_video(video: Video, sentences: int) -> Video:
    clips, frames, _ = video.mask.shape
    shape = round_up(clips, 4), round_up(frames, 4)
    mask = _pad(video.mask, False, *shape)
    mask[clips:, 0, 0] = True
    clip_index = _pad(video.clip_index, NO_CLIP, sentences)
    return Video(_pad(video.values, 0, *shape), mask, clip_index, round_up(video.max_sentences, 4))


def _pad(tensor: Tensor, value: int, *sizes: int) -> Tensor:
    """Pads the leading axes at their ends."""
    sizes += tensor.shape[len(sizes) :]
    ends = [size - now for size, now in zip(sizes, tensor.shape, strict=True)]
    return torch.nn.functional.pad(tensor, [n for end in ends[::-1] for n in (0, end)], value=value)
