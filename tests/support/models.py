"""Tiny translators and random batches for them."""

import os

import torch

from vidmt.models.catalogue import translator_class
from vidmt.models.translators.inputs import END, NO_CLIP, PAD, Source, Video
from vidmt.models.translators.layers import Standardize
from vidmt.pipeline.translation.batches import pad
from vidmt.records import InputSizes

DEVICE = torch.device(os.environ.get("VIDMT_TEST_DEVICE", "cpu"))
WORDS, WIDTH = 24, 10
BOXES = {"objects": 3, "motion": 1, "appearance": 1}

VARIANTS = [
    ("spatial-han", [], "none"),
    ("spatial-han", ["motion"], "none"),
    ("spatial-han", ["objects"], "gru"),
    ("spatial-han", ["objects"], "lstm"),
    ("spatial-han", ["motion", "objects"], "none"),
    ("text-rnn", [], "none"),
    ("hierarchical-rnn", ["appearance"], "none"),
    ("transformer", [], "none"),
    ("vgt-shallow", ["motion"], "none"),
    ("vgt-shallow", ["motion"], "paper"),
    ("vgt-deep", ["motion"], "none"),
    ("best", ["motion", "objects"], "none"),
]


def tiny_model(name, streams, variant, seed=0, grids=()):
    torch.manual_seed(seed)
    model_class, sizes = (
        translator_class(name),
        InputSizes(WORDS, WORDS, dict.fromkeys(streams, WIDTH), grids),
    )
    tiny = {"embedding": 16, "width": 16, "layers": 2, "heads": 2, "feed_forward": 24}
    preset = model_class.presets["paper" if variant == "paper" else "small"].model
    changes = {key: 0 for key in dict(preset) if key.endswith("dropout") and key != "frame_dropout"}
    changes |= tiny | ({"middle": variant} if variant in ("gru", "lstm") else {})
    model = model_class(preset.model_copy(update=changes), sizes)
    for layer in model.modules():
        if isinstance(layer, Standardize):
            layer.calibrate(2 * torch.rand(9, WIDTH))
    model.output_bias.data[END] = 0.7  # so that searches end at different lengths
    return model.to(DEVICE).eval()


def random_batch(streams, seed, sentences=6):
    """Clips are shared, missing and of several lengths; their padding holds large numbers."""
    torch.manual_seed(seed)

    def texts():
        lengths = torch.randint(1, 7, (sentences,))
        return pad([[*torch.randint(END + 1, WORDS, (n,)).tolist(), END] for n in lengths])

    videos = {}
    for name in streams:
        frames = torch.arange(4) < torch.randint(1, 5, (3, 1))
        boxes = torch.arange(BOXES[name]) < torch.randint(1, 4, (3, 4, 1))
        mask = frames[..., None] & boxes
        values = torch.randn(*mask.shape, WIDTH).masked_fill(~mask[..., None], 99).half()
        videos[name] = Video(
            values, mask, torch.tensor([0, NO_CLIP, 0, 2, 1, 2])[torch.randperm(6)]
        )
    return Source(texts(), videos).to(DEVICE), texts().to(DEVICE)


def alone(source, row):
    """One sentence with no padding, and without the streams that it lacks."""
    videos = {}
    for name, video in source.videos.items():
        if (clip := video.clip_index[row]) != NO_CLIP:
            frames = int(video.mask[clip].any(dim=-1).sum())
            values, mask = video.values[clip, :frames], video.mask[clip, :frames]
            videos[name] = Video(values[None], mask[None], clip.new_zeros(1))
    return Source(unpadded(source.tokens, row), videos)


def unpadded(tokens, row):
    return tokens[row][tokens[row] != PAD][None]
