"""The configs of vidmt's own translators. Settings are checked against them without torch."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from vidmt.hyperparameters import ModelConfig, Rate, Width
from vidmt.models.base_config import BaseConfig


class RnnConfig(ModelConfig):
    embedding: Width = 256

    @property
    def embedding_dim(self) -> int:
        return self.embedding


class SpatialHanConfig(RnnConfig):
    video_fields = frozenset({"middle"})

    middle: Literal["none", "gru", "lstm"] = "none"  # between the objects and the frames


class TransformerConfig(ModelConfig):
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 512
    attention_dropout: Rate = 0.0
    activation_dropout: Rate = 0.0  # inside the feed-forward block
    embedding_norm: bool = False  # embeddings pass through tanh, and then LayerNorm

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width = {self.width} must be a multiple of 2 x heads = {self.heads}")
        return self


class VgtConfig(TransformerConfig):
    video_fields = frozenset({"frame_positions", "frame_dropout"})

    frame_positions: bool = True
    frame_dropout: bool = True


class VgtShallowConfig(VgtConfig):
    video_fields = VgtConfig.video_fields | {"fusion_residual", "project_frames"}

    fusion_residual: bool = True
    project_frames: bool = True  # to the model's width, before they are reconstructed


class BestConfig(TransformerConfig):
    video_fields = frozenset({"feature_dropout", "pooled_video", "video_scales"})

    masked_lm: bool = False  # the encoder learns to predict the words that word dropout hides
    feature_dropout: Rate = 0.0
    pooled_video: bool = False  # the first decoder layer gets the mean of a clip's features
    # Candidates that are tried on dev when training ends.
    coverage_length_penalties: tuple[NonNegativeFloat, ...] = ()  # each with the coverage reward
    video_scales: tuple[PositiveFloat, ...] = ()  # each with the visual prior


class PretrainedConfig(BaseConfig):
    video_fields = frozenset(
        {"adapter_width", "adapter_rate", "feature_dropout", "video_scales", "visual_prior"}
    )
    fixed_fields = BaseConfig.fixed_fields | {"lora_rank", "source_code", "target_code", "prefix"}

    # Unset, these follow from the corpus's languages.
    source_code: str | None = None
    target_code: str | None = None
    prefix: str | None = None

    lora_rank: int = Field(0, ge=0, le=1024)  # 0 trains the base's own weights
    freeze_embeddings: bool = False
    sampled_tokens: NonNegativeInt = 512  # 0 trains with the whole output layer

    adapter_width: Width = 256
    adapter_rate: PositiveFloat = 0.3  # as a multiple of `training.learning_rate`
    feature_dropout: Rate = 0.3
    # What is tried on dev when training ends.
    video_scales: tuple[PositiveFloat, ...] = (0.5,)  # beside 1
    visual_prior: bool = True
