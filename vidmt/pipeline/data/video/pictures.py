"""Clips that are a still picture or a folder of numbered frames. Pillow reads them."""

import hashlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from vidmt.errors import ClipError
from vidmt.pipeline.data.video.container import MAX_ASPECT_RATIO
from vidmt.pipeline.data.video.local_copy import local_copy
from vidmt.pipeline.data.video.suffixes import is_picture, media_stem
from vidmt.records import Reason
from vidmt.storage.locations import is_remote, locate, names_in

FORMATS = ("JPEG", "PNG", "WEBP")  # told apart by content, since suffixes are often wrong
MAX_MEGAPIXELS = 120
MAX_MEGABYTES = 1000
MAX_FRAMES = 100_000
MAX_KEPT_SIDE = 4096  # larger pictures are shrunk at once, which bounds the memory of a batch
NUMBER = re.compile(r"\d+")
UPRIGHT = {  # by the EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def is_folder(path: str) -> bool:
    """Object storage is not asked about what is named like a file."""
    return not (is_remote(path) and media_stem(path)) and locate(path).is_dir()


def is_frame(path: str) -> bool:
    return is_picture(path) and bool(NUMBER.search(media_stem(path) or ""))


def frame_files(folder: str) -> list[str]:
    """In the order of their numbers, so that 2 comes before 10."""
    frames: dict[tuple[int, ...], str] = {}
    series: dict[str, str] = {}
    for name in filter(is_frame, names_in(locate(folder))):
        stem = media_stem(name) or ""
        series.setdefault(NUMBER.sub("0", stem), name)
        twin = frames.setdefault(tuple(map(int, NUMBER.findall(stem))), name)
        if len(series) > 1 or twin != name:
            other = next(iter(series.values())) if len(series) > 1 else twin
            raise ClipError(Reason.AMBIGUOUS, f"{other} and {name} are not of one series of frames")
    if not frames:
        raise ClipError(Reason.NOT_FOUND, "the folder holds no numbered pictures")
    if len(frames) > MAX_FRAMES:
        raise ClipError(
            Reason.TOO_LARGE, f"{len(frames):,} frames are over the limit of {MAX_FRAMES:,}"
        )
    return [f"{folder}/{frames[number]}" for number in sorted(frames)]


@contextmanager
def naming(frame: str) -> Iterator[None]:
    """A message about a folder says which of its frames is at fault."""
    try:
        yield
    except ClipError as error:
        raise ClipError(error.reason, f"{frame.rpartition('/')[2]}: {error}") from None


def check_picture(path: str) -> str:
    """The digest of a picture that is whole and within the limits."""
    content = _content(path)
    with _opened(content) as image:
        image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size
        image.load()
    return hashlib.sha256(content).hexdigest()[:16]


def read_picture(path: str) -> np.ndarray:
    """uint8 RGB [height, width, 3], upright, with what is transparent shown on white."""
    with _opened(_content(path)) as image:
        image.load()
        turn = UPRIGHT.get(_orientation(image))
        rgb = _as_rgb(image)
        rgb.thumbnail((MAX_KEPT_SIDE, MAX_KEPT_SIDE), reducing_gap=None)
        return np.asarray(rgb if turn is None else rgb.transpose(turn))


def _content(path: str) -> bytes:
    with local_copy(path) as file:
        if (megabytes := Path(file).stat().st_size / 1e6) > MAX_MEGABYTES:
            raise ClipError(
                Reason.TOO_LARGE, f"{megabytes:,.0f} MB is over the limit of {MAX_MEGABYTES:,} MB"
            )
        if not megabytes:
            raise ClipError(Reason.CORRUPT, "the file is empty")
        return Path(file).read_bytes()


@contextmanager
def _opened(content: bytes) -> Iterator[Image.Image]:
    limit = f"over the limit of {MAX_MEGAPIXELS} megapixels, or of {MAX_ASPECT_RATIO} to 1"
    try:
        # Pillow warns of odd metadata, and of sizes that are within our limit.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(BytesIO(content), formats=FORMATS) as image,
        ):
            shorter, longer = sorted(image.size)
            if shorter * longer > MAX_MEGAPIXELS * 1e6 or longer > MAX_ASPECT_RATIO * shorter:
                raise ClipError(Reason.TOO_LARGE, f"{image.width}x{image.height} is {limit}")
            yield image
    except Image.DecompressionBombError:
        raise ClipError(Reason.TOO_LARGE, f"the picture is {limit}") from None
    except UnidentifiedImageError:
        raise ClipError(Reason.CORRUPT, "cannot be decoded as JPEG, PNG or WebP") from None
    except (OSError, SyntaxError, ValueError) as error:  # a broken PNG raises all three
        raise ClipError(Reason.CORRUPT, f"cannot be decoded: {error}") from None


def _orientation(image: Image.Image) -> int:
    """Viewers show a picture whose EXIF data is damaged as it is stored."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255
        levels = np.asarray(image)
        clear = levels == image.info.get("transparency")
        image = Image.fromarray(np.where(clear, 255, levels >> 8).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
