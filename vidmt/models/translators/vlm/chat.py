"""Between text and the tokens of a model's own chat format."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from PIL import Image
from torch import Tensor

# Under these names, processors mark which tokens stand for a picture.
TOKEN_TYPES = ("token_type_ids", "mm_token_type_ids")
# These would cut each frame into as many as 17 tiles.
SPLITTING = ("do_image_splitting", "do_pan_and_scan", "crop_to_patches")
SAMPLE = "Text."


class Opening(NamedTuple):
    """How each conversation about one clip begins. Its frames come before any text."""

    pictures: int
    tokens: list[int]
    replaces: int  # so many of the template's tokens, among which a picture is one placeholder
    token_types: dict[str, list[int]]


class Chat:
    """Only the template writes special tokens: in a message, `<image>` is text like any other."""

    def __init__(self, processor: Any, stop_tokens: Collection[int]) -> None:
        self.processor, self.tokenizer = processor, processor.tokenizer
        for option in SPLITTING:
            if hasattr(processor.image_processor, option):
                setattr(processor.image_processor, option, False)
        thinks = "enable_thinking" in str(processor.chat_template)
        self._no_thinking = {"enable_thinking": False} if thinks else {}
        self.stop_tokens = sorted({*stop_tokens, self.tokenizer.eos_token_id} - {None})
        # An answer ends as the template ends it, if it does.
        messages = _messages(0, SAMPLE, SAMPLE)
        opened = self._encode(messages, continue_final_message=True)
        closing = [*self._encode(messages)[len(opened) :], self.tokenizer.eos_token_id]
        self.end_token = next(token for token in closing if token in self.stop_tokens)

    def open(self, pictures: Sequence[Image.Image]) -> tuple[Opening, dict[str, Tensor]]:
        """Also gives the inputs of the vision encoder."""
        messages = _messages(len(pictures), SAMPLE)
        short = self._encode(messages, add_generation_prompt=True)
        inputs = dict(
            self.processor.apply_chat_template(
                _messages(pictures, SAMPLE),
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                **self._no_thinking,
            )
        )
        full = inputs.pop("input_ids")[0].tolist()
        inputs.pop("attention_mask", None)
        shared = _shared_length(short[::-1], full[::-1])
        types = {name: inputs.pop(name)[0].tolist() for name in TOKEN_TYPES if name in inputs}
        return Opening(
            len(pictures), full[: len(full) - shared], len(short) - shared, types
        ), inputs

    def question(self, opening: Opening, text: str) -> list[int]:
        """Up to where the answer begins."""
        tokens = self._encode(_messages(opening.pictures, text), add_generation_prompt=True)
        return opening.tokens + tokens[opening.replaces :]

    def answered(self, opening: Opening, text: str, answer: str) -> tuple[list[int], int]:
        """The whole conversation, and how many of its last tokens are the answer and its end."""
        messages = _messages(opening.pictures, text, answer.strip())
        tokens = self._encode(messages, continue_final_message=True)
        tokens = [*opening.tokens, *tokens[opening.replaces :], self.end_token]
        return tokens, len(tokens) - _shared_length(tokens, self.question(opening, text))

    def length(self, text: str) -> int:
        return len(self.tokenizer.tokenize(text))

    def decode(self, tokens: Sequence[int]) -> str:
        """On one line, as files of translations need it."""
        return " ".join(self.tokenizer.decode(tokens, skip_special_tokens=True).split())

    def _encode(self, messages: list[dict[str, Any]], **options: bool) -> list[int]:
        return self.tokenizer.apply_chat_template(
            messages,
            chat_template=self.processor.chat_template,
            sanitize_control_tokens=True,
            return_dict=False,
            **self._no_thinking,
            **options,
        )


def _messages(
    pictures: int | Sequence[Image.Image], text: str, answer: str | None = None
) -> list[dict[str, Any]]:
    """A number of pictures gives only their placeholders."""
    given = [{}] * pictures if isinstance(pictures, int) else [{"image": p} for p in pictures]
    content = [*({"type": "image", **each} for each in given), {"type": "text", "text": text}]
    messages = [{"role": "user", "content": content}]
    if answer is not None:
        messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
    return messages


def _shared_length(one: list[int], other: list[int]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
