"""The typed contents of a run's JSON files."""

from dataclasses import dataclass

from pydantic import BaseModel

from vidmt.records import InputSizes
from vidmt.results import Result
from vidmt.run_spec import RunSpec


@dataclass(frozen=True)
class ExtractorFiles:
    """A stream's settings that may be paths. Its recipe holds only their digests."""

    model: str
    weights: str


class RunDescription(Result):
    """run.json, which is written before the first step."""

    spec: RunSpec
    sizes: InputSizes
    extractors: dict[str, ExtractorFiles]


@dataclass(frozen=True)
class DevPoint:
    step: int
    loss: float  # per token, since the previous evaluation
    bleu: float


class TrainerState(BaseModel):
    """How far training has come. A checkpoint holds it."""

    steps: int | None  # unknown until a time budget has been measured
    step: int = 0
    seconds: float = 0.0
    best_bleu: float = -1.0
    best_step: int = 0
    flat_evaluations: int = 0
    plateau_factor: float = 1.0
    history: list[DevPoint] = []


@dataclass(frozen=True)
class SentenceCounts:
    trained_on: int
    too_long: int
    dropped_without_video: int
    with_video: int


class TrainingOutcome(TrainerState):
    """training.json, whose presence marks a run as finished."""

    sentences: SentenceCounts
    length_penalty: float = 1.0
    tuning: dict[str, bool | float] = {}  # the model's own further choices on dev
