"""What is known of a Hugging Face model before torch is imported, when decoders already start."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.errors import VidmtError
from vidmt.models.extractors.failures import describe

# By their config's `model_type`, with what each one's own classifier reads.
VIDEO_ENCODERS = {
    "videomae": "mean",
    "timesformer": "class token",
    "vivit": "class token",
    "vjepa2": "mean",
}
PROCESSOR_FILES = ("video_preprocessor_config.json", "preprocessor_config.json")
BILINEAR = 2  # Pillow's number for it


class VideoInput(NamedTuple):
    window: int  # the frames of one sample
    short_side: int | None  # if its processor begins by resizing frames to this, bilinearly


def is_transformers(name: str) -> bool:
    """A Hub name or a folder. "hf-hub:OWNER/NAME" and "timm/NAME" are timm's."""
    return "/" in name and ":" not in name.partition("/")[0] and not name.startswith("timm/")


def video_input(source: str) -> VideoInput:
    """`source` is a video encoder's folder, or its name on the Hub."""
    try:
        config = _read(source, "config.json")
    except Exception as error:  # the Hub's client has many of its own
        raise VidmtError(
            f"could not load {source}: {describe(error)}\nCheck features.motion.model."
        ) from error
    window = config.get("num_frames") or config.get("frames_per_clip")
    if config.get("model_type") not in VIDEO_ENCODERS or not isinstance(window, int):
        raise VidmtError(
            f"{source} is a '{config.get('model_type')}' model; features.motion.model takes a "
            f"video encoder whose config gives its number of frames: {', '.join(VIDEO_ENCODERS)}"
        )
    return VideoInput(window, _short_side(source))


def _short_side(source: str) -> int | None:
    """None costs only speed: the processor then gets whole frames."""
    for name in PROCESSOR_FILES:
        with suppress(Exception):
            processor = _read(source, name)
            size = processor["size"]
            resizes = processor.get("do_resize", True) and processor.get("resample") == BILINEAR
            is_plain = resizes and isinstance(size, dict) and [*size] == ["shortest_edge"]
            return size["shortest_edge"] if is_plain else None
    return None


def _read(source: str, name: str) -> dict[str, Any]:
    from huggingface_hub import hf_hub_download

    file = Path(source, name) if Path(source).is_dir() else Path(hf_hub_download(source, name))
    return dict(json.loads(file.read_bytes()))
