"""The configs of vidmt's own translators. Settings are checked against them without torch."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from vidmt.hyperparameters import ModelConfig, Rate, Width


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

    feature_dropout: Rate = 0.0
    pooled_video: bool = False  # the first decoder layer gets the mean of a clip's features
    # Candidates that are tried on dev when training ends.
    coverage_length_penalties: tuple[NonNegativeFloat, ...] = ()  # each with the coverage reward
    video_scales: tuple[PositiveFloat, ...] = ()  # each with the visual prior
