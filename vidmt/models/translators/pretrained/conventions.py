"""How a base marks the start, the end and the language of a sentence. A run keeps them."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from vidmt.errors import DamagedData, VidmtError
from vidmt.models.translators.pretrained.languages import Direction

FILE = "conventions.json"


class Conventions(BaseModel):
    """Tokens are given by the base's own ids.

    Attributes:
        direction: How the base is told the languages.
        source_before: The tokens before a source sentence, such as its language.
        source_after: Those after it, which include its end.
        decoder_prompt: What the decoder reads before it writes the first word.
        source_size: The rows of the encoder's embedding.
        target_size: The rows of the output layer.
        punctuation: What to write for characters that the tokenizer puts in place of others.
    """

    direction: Direction
    pad: int
    unknown: int
    end: int
    source_before: list[int]
    source_after: list[int]
    decoder_prompt: list[int]
    source_size: int
    target_size: int
    punctuation: dict[str, str] = {}

    @classmethod
    def of(cls, base: str, tokenizer: Any, config: Any, direction: Direction) -> Self:
        """Read from what the tokenizer, set to that direction, makes of an empty sentence."""
        pad, unknown, end = tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.eos_token_id
        source, target = tokenizer("")["input_ids"], tokenizer(text_target="")["input_ids"]
        if len({pad, unknown, end} - {None}) < 3 or end not in source or end not in target:
            raise VidmtError(f"the tokenizer of {base} lacks a padding, unknown or end token")
        before, after = target[: target.index(end)], target[target.index(end) + 1 :]
        start = getattr(config, "decoder_start_token_id", None)
        if start is None and not after:
            raise VidmtError(f"the config of {base} has no decoder_start_token_id")
        shared = getattr(config, "share_encoder_decoder_embeddings", True)
        return cls(
            direction=direction,
            pad=pad,
            unknown=unknown,
            end=end,
            source_before=source[: source.index(end)],
            source_after=source[source.index(end) :],
            # The first mBART starts from the language, which it puts after a sentence's end.
            decoder_prompt=after or [start, *before],
            source_size=config.vocab_size,
            target_size=config.vocab_size if shared else config.decoder_vocab_size,
        )

    @cached_property
    def base_ids(self) -> list[int]:
        """The base's id for each of vidmt's, which begin with PAD, UNKNOWN, BEGIN and END.

        BEGIN stands for the decoder's prompt, so there is one more of ours than of theirs.
        """
        special = [self.pad, self.unknown, self.pad, self.end]
        size = max(self.source_size, self.target_size)
        return special + [token for token in range(size) if token not in special]

    def save(self, folder: Path) -> None:
        (folder / FILE).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / FILE).read_bytes())
        except (OSError, ValidationError):
            raise DamagedData(f"{folder / FILE} is lost or damaged") from None
