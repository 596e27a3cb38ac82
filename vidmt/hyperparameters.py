"""The configs of a translator and of its training. Every field is also a setting."""

from typing import Annotated, ClassVar, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

Rate = Annotated[float, Field(ge=0, lt=1)]
Width = Annotated[int, Field(ge=2, le=16_384, multiple_of=2)]


class Section(BaseModel):
    """A frozen group of settings that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelConfig(Section):
    """A translator's architecture. Each field is a setting under `[translator]`.

    Subclass it to give your own model further settings.

    Attributes:
        width: The size of the hidden states.
        layers: The number of layers in the encoder, and in the decoder.
        dropout: The dropout rate.
        video_fields: The fields that mean nothing without video. A text-only twin ignores them,
            so runs that differ only in those share one twin.
    """

    video_fields: ClassVar[frozenset[str]] = frozenset()

    width: Width = 256
    layers: int = Field(1, ge=1, le=100)
    dropout: Rate = 0.1

    @property
    def embedding_dim(self) -> int:
        """The size of the token embeddings, and of the decoder's outputs."""
        return self.width


class TrainingConfig(Section):
    """How a translator is trained. Each field is a setting under `[training]`.

    The configuration page of the manual describes them all.
    """

    # The budget.
    steps: NonNegativeInt | None = None
    minutes: PositiveFloat | None = None
    epochs: PositiveInt = 100
    patience: PositiveInt | None = 10
    eval_steps: PositiveInt | None = None

    # The optimizer.
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    schedule: Literal["constant", "plateau", "inverse_sqrt", "linear"] = "constant"
    warmup: NonNegativeInt = 0
    beta2: Rate = 0.999
    weight_decay: NonNegativeFloat = 0.0
    gradient_clip: PositiveFloat = 1.0
    averaging: NonNegativeFloat = 0.0

    # The loss.
    label_smoothing: Rate = 0.0
    tailr_gamma: Rate = 0.0
    word_dropout: Rate = 0.0
    bpe_dropout: Rate = 0.0
    video_dropout: Rate = 0.0

    # The data.
    batch_size: PositiveInt = 64
    group_by_clip: bool | None = None
    max_length: PositiveInt = 100
    vocabulary: Literal["bpe", "joint", "words"] = "bpe"
    merges: NonNegativeInt = 8000
    min_count: PositiveInt = 1

    length_penalties: tuple[NonNegativeFloat, ...] = Field((1.0,), min_length=1)
    init_from: str | None = None
    seed: NonNegativeInt = 0
    precision: Literal["fast", "exact"] = "fast"
    processes: int = Field(1, ge=1, le=64)
