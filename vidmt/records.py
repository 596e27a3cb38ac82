"""The small records that all layers share. None of them opens a file."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy import ndarray

FEATURES = ("appearance", "motion", "objects")
FRAMES = "frames"  # the stream of a model that looks at the videos themselves
SPLITS = ("train", "dev", "test")
LOOSE = "files"  # the "split" of videos that were extracted without a corpus
PADDING_LABEL = -1  # marks a slot that holds no box


def short_hash(content: Any, length: int = 10) -> str:
    """A stable name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:length]


class Reason(StrEnum):
    """Why a clip has no video or no features."""

    NOT_FOUND = "not_found"
    PRIVATE = "private"
    LOGIN = "login"
    REGION = "region"
    REMOVED = "removed"
    UNAVAILABLE = "unavailable"
    CORRUPT = "corrupt"
    WRONG_LENGTH = "wrong_length"
    AMBIGUOUS = "ambiguous"
    TOO_LARGE = "too_large"
    # These say nothing about the clip, which stays pending.
    THROTTLED = "throttled"
    BLOCKED = "blocked"
    SETUP = "setup"
    NETWORK = "network"
    TIMEOUT = "timeout"


class Clip(NamedTuple):
    id: str
    split: str
    start: float | None = None  # seconds into the whole video
    end: float | None = None
    location: str | None = None  # a path or URL that the corpus gives
    youtube_id: str | None = None


class Sentence(NamedTuple):
    """A sentence of a corpus.

    Attributes:
        id: `<clip>&<n>`, for the clip's n-th sentence.
        clip: Its clip's id.
        source: The text to translate.
        target: The first reference, or None in a split without translations.
        other_targets: The further references.
        contrast: A translation that the clip shows to be wrong, if the corpus gives one.
    """

    id: str
    clip: str
    source: str
    target: str | None
    other_targets: tuple[str, ...] = ()
    contrast: str | None = None

    @property
    def references(self) -> tuple[str, ...]:
        """All its translations."""
        return (self.target, *self.other_targets) if self.target else ()


def identities(sentences: Iterable[Sentence]) -> list[tuple[str | None, ...]]:
    """What digests take of each sentence: all that training and scoring read."""
    return [each[:4] + each.other_targets for each in sentences]


class Segment(NamedTuple):
    """The seconds of a file that make up a clip."""

    path: str
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True)
class Features:
    """One clip's features, a row for each sampled moment.

    Attributes:
        values: float16 [rows, width]; [rows, boxes, width] for objects, and [rows, patches, width]
            with `grid`.
        times: float64 [rows], in seconds from the clip's start.
        boxes: float32 [rows, boxes, 4]: x1, y1, x2 and y2, as fractions of the frame.
        scores: float32 [rows, boxes].
        labels: int16 [rows, boxes].
    """

    values: ndarray
    times: ndarray | None = None
    boxes: ndarray | None = None
    scores: ndarray | None = None
    labels: ndarray | None = None

    def arrays(self) -> dict[str, ndarray]:
        """Those that this clip has, by name."""
        return {name: array for name, array in vars(self).items() if array is not None}


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a feature's values, and nothing else."""

    feature: str
    model: str
    weights: str | None = None  # "pretrained", "random" or the start of a file's SHA-256
    fps: float | None = None
    size: int | None = None
    precision: str | None = None
    boxes: int | None = None
    proposals: int | None = None
    frames: int | None = None  # a fixed count, in place of `fps`
    grid: int | None = None
    code: str | None = None  # a digest of the source of a user's own extractor

    @property
    def imported(self) -> bool:
        return self.model.partition(":")[0] == "imported"

    @property
    def name(self) -> str:
        return f"{self.feature}-{short_hash(self.to_json())}"

    def to_json(self) -> dict[str, Any]:
        # Unset fields are left out, so that adding one renames no store.
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class InputSizes:
    """What the data decides about a translator.

    Attributes:
        source_vocabulary: The number of source tokens.
        target_vocabulary: The number of target tokens.
        streams: The width of each stream's features. It is empty for a text-only run.
        grids: The streams that hold a grid of patches for each frame.
        joint_vocabulary: Whether the two languages share one vocabulary.
    """

    source_vocabulary: int
    target_vocabulary: int
    streams: dict[str, int]
    grids: tuple[str, ...] = ()
    joint_vocabulary: bool = False
