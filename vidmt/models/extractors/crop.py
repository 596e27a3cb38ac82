"""The part of a frame that an image encoder sees, and so the part that its patches cover."""

from dataclasses import dataclass
from math import isclose

import numpy as np

from vidmt.models.extractors.hub import is_transformers


@dataclass(frozen=True)
class Crop:
    """The centre of a frame."""

    share: float  # of each side, or of the shorter one if the crop is square
    square: bool


def crop_of(model: str) -> Crop | None:
    """None if it cannot be told. `model` is a name or a folder; nothing is downloaded."""
    return _of_transformers(model) if is_transformers(model) else _of_timm(model)


def _of_timm(name: str) -> Crop | None:
    import timm

    name = name.removeprefix("hf-hub:").removeprefix("timm/")
    if ":" in name or "/" in name or not timm.is_model(name):
        return None
    config = timm.get_pretrained_cfg(name)
    if config is None or config.crop_mode not in ("center", "squash"):
        return None
    return Crop(config.crop_pct, square=config.crop_mode == "center")


def _of_transformers(source: str) -> Crop | None:
    """Processors state their sizes in many ways, so this looks at what one leaves of a picture."""
    import transformers

    try:
        processor = transformers.AutoImageProcessor.from_pretrained(
            source, trust_remote_code=False, local_files_only=True
        )
    except (OSError, ValueError):
        return None
    down, across = np.indices((256, 512))
    ramps = np.stack([across // 2, down, down]).astype(np.uint8)
    kept = processor(
        images=[ramps],
        input_data_format="channels_first",
        do_rescale=False,
        do_normalize=False,
        return_tensors="pt",
    )["pixel_values"][0].numpy()
    if kept.ndim != 3:
        return None
    width, height = (float(np.ptp(ramp)) / 255 for ramp in kept[:2])
    for square in (False, True):
        if isclose(width * (2 if square else 1), height, abs_tol=0.02):
            return Crop(height, square)
    return None
