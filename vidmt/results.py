"""The base class of typed results."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Result(BaseModel):
    """A frozen record. `model_dump()` gives what `--json` prints."""

    model_config = ConfigDict(frozen=True)


def optional() -> Any:
    """The default of a field that JSON leaves out while it is None."""
    return Field(None, exclude_if=lambda value: value is None)
