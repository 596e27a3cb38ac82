"""The settings of a workspace, with their defaults and bounds."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from vidmt.hyperparameters import Section, TrainingConfig
from vidmt.records import LOOSE, SPLITS

Feature = Literal["appearance", "motion", "objects"]
Stream = Literal[Feature, "frames"]  # a vlm reads the frames themselves
Column = Literal["clip", "source", "target", "contrast", "path", "url", "start", "end"]
MASKS = r"color|noun|verb|progressive:\d+"
Share = Annotated[float, Field(ge=0, le=1)]
Choices = Annotated[list[JsonValue], Field(min_length=1)]
Bucket = Annotated[str, Field(pattern=r"^s3://[\w.-]+(/[^*?\[#]*)?$")]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Names = Annotated[list[str], Field(min_length=1)]


class AlignedFiles(Section):
    """A split as text files whose lines correspond."""

    clips: str
    source: str
    target: str | Names | None = None  # a file for each reference
    contrast: str | None = None

    @property
    def references(self) -> list[str]:
        return [*filter(None, self.target if isinstance(self.target, list) else [self.target])]


def _free_name(name: str) -> str:
    if name.lower() in (*SPLITS, LOOSE, "other"):  # the last two are rows of `status`
        raise ValueError("that name is taken; give the set another")
    return name


def _lists_only_references(columns: dict[Column, str | Names]) -> dict[Column, str | Names]:
    if any(isinstance(names, list) for column, names in columns.items() if column != "target"):
        raise ValueError("only 'target' may name several columns")
    return columns


class CorpusSettings(Section):
    source: str = "en"
    target: str = "zh"
    train: str | AlignedFiles | None = None
    dev: str | AlignedFiles | None = None
    test: str | AlignedFiles | None = None
    sets: dict[Annotated[Name, AfterValidator(_free_name)], str | AlignedFiles] = {}  # to test on
    # A table's own name for one of ours.
    columns: Annotated[dict[Column, str | Names], AfterValidator(_lists_only_references)] = {}
    context_seconds: float | None = Field(None, gt=0, le=3600)  # shorter clips are widened to it
    allow_overlap: bool = False  # whether train may share clips with another split

    @property
    def splits(self) -> dict[str, str | AlignedFiles]:
        """Those that are given: train, dev and test, and then the further sets."""
        named = {split: getattr(self, split) for split in SPLITS} | self.sets
        return {split: given for split, given in named.items() if given}

    @staticmethod
    def key(split: str) -> str:
        """The setting that gives a split."""
        return f"corpus.{split}" if split in SPLITS else f"corpus.sets.{split}"


class VideoSettings(Section):
    sources: list[str] = []
    local_files: Literal["auto", "clips", "whole"] = "auto"
    mirror_url: str = "https://s3.amazonaws.com/kinetics/600/val"
    youtube_url: str = Field("https://www.youtube.com/watch?v={id}", pattern=r"\{id\}")
    max_height: PositiveInt = 720
    cookies: str | None = None
    proxy: str | None = None
    workers: int = Field(2, ge=1, le=64)
    timeout_seconds: PositiveFloat = 180
    pace_seconds: float | None = Field(None, ge=0)  # between downloads; unset: by the site
    backoff_seconds: PositiveFloat = 30
    patience_minutes: PositiveFloat = 120


class FeatureSettings(Section):
    model: str
    weights: str = "pretrained"
    fps: float = Field(1.0, gt=0, le=60)
    frames: int | None = Field(None, ge=1, le=1024)  # evenly spaced, in place of `fps`
    size: int | None = Field(None, ge=32, le=2048)
    precision: Literal["fast", "exact"] = "fast"


class AppearanceSettings(FeatureSettings):
    model: str = "resnet152.tv_in1k"
    grid: int | None = Field(None, ge=1, le=32)  # keep patches, pooled to so many a side


class MotionSettings(FeatureSettings):
    model: str = "i3d_r50"
    size: int = Field(224, ge=32, le=2048)


class ObjectSettings(FeatureSettings):
    model: str = "fasterrcnn_resnet50_fpn"
    size: int = Field(600, ge=32, le=2048)
    boxes: int = Field(36, ge=1, le=100)
    proposals: int = Field(300, ge=1, le=2000)


class FeaturesSettings(Section):
    appearance: AppearanceSettings = AppearanceSettings()
    motion: MotionSettings = MotionSettings()
    objects: ObjectSettings = ObjectSettings()


class ExtractionSettings(Section):
    cluster: str | None = None  # a Ray address
    processes: int = Field(1, ge=1, le=64)
    workers: int | None = Field(None, ge=1, le=256)
    batch_size: PositiveInt | None = None
    timeout_seconds: PositiveFloat = 120


class StorageSettings(Section):
    features: Bucket | None = None  # unset: the workspace's own folder
    clips: Bucket | None = None  # where videos are copied for a cluster's workers


class TranslatorSettings(Section):
    """Any further key is a field of the model's own config, such as `layers`."""

    model_config = ConfigDict(extra="allow")

    model: str = "spatial-han"
    streams: list[Stream] | None = None  # unset: the model's own default
    size: Literal["paper", "small"] = "paper"
    missing: Literal["mask", "drop"] = "mask"
    drop_without: list[Feature] | None = None  # what "drop" looks for; unset: the streams
    min_coverage: Share = 0.5
    mask: str | None = Field(None, pattern=rf"^({MASKS})$")


class SearchSettings(Section):
    beam: int = Field(5, ge=1, le=100)
    length_penalty: float | None = Field(None, ge=0, le=5)  # unset: the run's own


def _dotted_keys(table: object, prefix: str = "") -> object:
    """TOML reads `training.seed = ...` without quotes as nested tables."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, object] = {}
    for key, value in table.items():
        inner = _dotted_keys(value, f"{prefix}{key}.")
        flat |= inner if isinstance(inner, dict) else {prefix + key: value}
    return flat


class StudySettings(Section):
    twin: bool = True  # whether `run` also trains the text-only twin
    # The grid of `vidmt study`; an empty list means what the other sections say.
    models: list[str] = []
    streams: list[list[Stream]] = []
    masks: list[Annotated[str, Field(pattern=rf"^(none|{MASKS})$")]] = []
    seeds: list[NonNegativeInt] = []
    vary: Annotated[dict[str, Choices], BeforeValidator(_dotted_keys)] = {}  # by setting


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("not a time zone such as Europe/Paris") from None
    return name


class RefreshSettings(Section):
    cron: str | None = None
    timezone: Annotated[str, AfterValidator(_known_zone)] = "UTC"
    min_change: Share = 0.01  # of the clips, beyond which a refresh sets off training


class DeploymentSettings(Section):
    name: Name | None = None  # unset: from the workspace's folder
    pool: Name = "vidmt"
    fetch_pool: Name | None = None
    extract_pool: Name | None = None
    train_pool: Name | None = None


class Config(Section):
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    corpus: CorpusSettings = CorpusSettings()
    videos: VideoSettings = VideoSettings()
    features: FeaturesSettings = FeaturesSettings()
    extraction: ExtractionSettings = ExtractionSettings()
    translator: TranslatorSettings = TranslatorSettings()
    training: TrainingConfig = TrainingConfig()  # the keys that are set override the model's own
    search: SearchSettings = SearchSettings()
    study: StudySettings = StudySettings()
    storage: StorageSettings = StorageSettings()
    refresh: RefreshSettings = RefreshSettings()
    deployment: DeploymentSettings = DeploymentSettings()
