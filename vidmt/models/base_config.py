"""What the configs of translators that start from a Hugging Face model have in common."""

from typing import ClassVar

from pydantic import Field

from vidmt.hyperparameters import ModelConfig


class BaseConfig(ModelConfig):
    """The base decides the architecture, so `width` and `layers` are not settings here.

    Attributes:
        base: A model's name on the Hub, or its folder.
        revision: A branch, tag or commit. A run's spec holds the result of `bases.pin`.
    """

    # What a run shares with the run of its `training.init_from`.
    fixed_fields: ClassVar[frozenset[str]] = frozenset({"base", "revision"})

    width: ClassVar[None] = None  # type: ignore[misc]
    layers: ClassVar[None] = None  # type: ignore[misc]

    base: str | None = Field(None, min_length=1)
    revision: str | None = Field(None, min_length=1)
