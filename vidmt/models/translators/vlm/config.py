"""The settings of `translator.model = "vlm"`. They are checked without torch."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

from vidmt.models.base_config import BaseConfig

PLACEHOLDER = re.compile(r"\{(\w+)\}")  # other braces are text
PLACEHOLDERS = ("sentence", "source_language", "target_language")
# It must also make sense without frames, for withheld videos and for the twin.
DEFAULT_PROMPT = (
    "Translate this {source_language} sentence into {target_language}. Any pictures above show "
    "the scene that it belongs to. Reply with the translation alone.\n\n{sentence}"
)


def _check_prompt(prompt: str) -> str:
    names = PLACEHOLDER.findall(prompt)
    if strange := [name for name in names if name not in PLACEHOLDERS]:
        known = ", ".join(f"{{{name}}}" for name in PLACEHOLDERS)
        raise ValueError(f"{{{strange[0]}}} is none of {known}")
    if "sentence" not in names:
        raise ValueError("it needs {sentence}, where the text to translate goes")
    return prompt


def fill(prompt: str, values: Mapping[str, str]) -> str:
    """In one pass, so that braces in a value stay text. Names without a value are left."""
    return PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), prompt)


class VlmConfig(BaseConfig):
    video_fields = frozenset({"frames", "frame_size"})
    dropout: ClassVar[None] = None  # type: ignore[misc]

    base: str = Field("Qwen/Qwen3-VL-4B-Instruct", min_length=1)
    prompt: Annotated[str, Field(max_length=20_000), AfterValidator(_check_prompt)] = DEFAULT_PROMPT
    frames: int = Field(4, ge=1, le=32)  # evenly spaced over a clip
    frame_size: int = Field(512, ge=32, le=2048)  # larger frames are shrunk to this long side
