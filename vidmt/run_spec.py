"""The one description of a run: everything that decides its weights, and nothing else."""

from typing import Self

from pydantic import JsonValue

from vidmt.hyperparameters import Section, TrainingConfig
from vidmt.records import FRAMES, Recipe, short_hash


class VideoSpec(Section):
    """All that a run has and its text-only twin lacks."""

    model: str  # the model that adds video to `RunSpec.text_model`; often the same one
    architecture: dict[str, JsonValue]  # the `video_fields` of the model's config
    recipes: dict[str, Recipe]  # by stream
    features: str  # a digest of the features of the training and dev clips
    context_seconds: float | None = None  # to which shorter timed clips were widened


class RunSpec(Section):
    """A run's identity. Two runs with equal specs are the same run.

    Attributes:
        text_model: The name of the model without video.
        architecture: The fields of the model's config, apart from its `video_fields`.
        training: The training config, with the model's own defaults filled in.
        source: The source language.
        target: The target language.
        mask: The mask on the source sentences, if any.
        data: A digest of the training and dev sentences.
        video: The video that the run reads, or None for a text-only run.
        code: A digest of the source code of a model that is not one of vidmt's.
        init_weights: A digest of the weights of `training.init_from`.
        limit: The `--limit` that cut the corpus, if any.
    """

    text_model: str
    architecture: dict[str, JsonValue]
    training: TrainingConfig
    source: str
    target: str
    mask: str | None = None
    data: str
    video: VideoSpec | None = None
    code: str | None = None
    init_weights: str | None = None
    limit: int | None = None

    @property
    def model(self) -> str:
        """The name of the model that the run trains."""
        return self.video.model if self.video else self.text_model

    @property
    def model_settings(self) -> dict[str, JsonValue]:
        """All fields of the model's config."""
        return self.architecture | (self.video.architecture if self.video else {})

    @property
    def recipes(self) -> dict[str, Recipe]:
        """The recipe of each stream that the run reads."""
        return self.video.recipes if self.video else {}

    @property
    def streams(self) -> list[str]:
        """What the run reads of a clip: features, or else the frames themselves."""
        return [*self.recipes] or [FRAMES] * bool(self.video)

    @property
    def name(self) -> str:
        """The name of the run's folder."""
        # Defaults are left out, so that a field that is added later renames no run.
        digest = short_hash(self.model_dump(mode="json", exclude_defaults=True), 8)
        parts = [self.model.rpartition(":")[2].lower(), "+".join(self.streams) or "text"]
        return "-".join(parts + [f"limit{self.limit}"] * bool(self.limit) + [digest])

    def without_video(self) -> Self:
        """The spec of the text-only twin."""
        return self.model_copy(update={"video": None})

    def with_steps(self, steps: int) -> Self:
        """The same spec, stopping where the clock or early stopping once stopped it."""
        if self.training.minutes is None and self.training.patience is None:
            return self
        budget = {"steps": steps, "minutes": None, "patience": None}
        return self.model_copy(update={"training": self.training.model_copy(update=budget)})
