"""The settings of `pretrained`. They are checked without torch."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from vidmt.hyperparameters import Rate, Width
from vidmt.models.base_config import BaseConfig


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
