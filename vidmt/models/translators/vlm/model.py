"""Answering prompts about a clip's frames, and scoring given answers."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import cross_entropy

from vidmt.errors import VidmtError
from vidmt.models.translators.search import Hypothesis, beam_search
from vidmt.models.translators.vlm.chat import Chat, Opening
from vidmt.models.translators.vlm.decoding import OFFSET, CachedDecoding

PAD_TO = 32  # tokens
READ_BY_THE_DECODER = {"pooler_output", "deepstack_features"}  # of the encoder's outputs


class EncodedClip(NamedTuple):
    """What all the sentences of a clip share."""

    opening: Opening
    features: Any = None  # the vision encoder's output; None without frames
    grids: Tensor | None = None  # [frames, 3], for a model whose positions follow them


class Prompt(NamedTuple):
    clip: EncodedClip
    tokens: list[int]
    answer_length: int  # of the answer that ends the tokens, or of the longest one to write

    @property
    def padded_length(self) -> int:
        """Always some padding, since attention takes another kernel when there is none."""
        return (len(self.tokens) // PAD_TO + 1) * PAD_TO


class VisionLanguageModel:
    """Give a batch prompts of one `padded_length`.

    In bfloat16, the amount of padding changes the rounding enough to change some translations. So
    it must follow from the prompt itself, and not from its neighbours.
    """

    def __init__(self, network: Any, processor: Any) -> None:
        self.network, stops = network, network.generation_config.eos_token_id
        self.chat = Chat(processor, stops if isinstance(stops, list) else [stops])
        self.no_clip = EncodedClip(self.chat.open([])[0])

    @torch.inference_mode()
    def encode(self, frames: Sequence[np.ndarray], size: int) -> EncodedClip:
        """Frames whose long side is more than `size` are shrunk to it."""
        pictures = [Image.fromarray(frame) for frame in frames]
        for picture in pictures:
            picture.thumbnail((size, size), reducing_gap=None)
        opening, inputs = self.chat.open(pictures)
        encoder, device = self.network.base_model.get_image_features, self.network.device
        taken = {
            name: each.to(device, self.network.dtype if each.is_floating_point() else None)
            for name, each in inputs.items()
            if name in inspect.signature(encoder).parameters
        }
        output = encoder(**taken, return_dict=True)
        kept = {name: output[name] for name in output.keys() & READ_BY_THE_DECODER}
        return EncodedClip(opening, type(output)(**kept), taken.get("image_grid_thw"))

    def ask(self, clip: EncodedClip, text: str, sentence: str) -> Prompt:
        """The answer's length is limited by that of the `sentence` in the text."""
        limit = 4 * self.chat.length(sentence) + 20
        return Prompt(clip, self.chat.question(clip.opening, text), limit)

    def answer(self, clip: EncodedClip, text: str, answer: str) -> Prompt:
        return Prompt(clip, *self.chat.answered(clip.opening, text, answer))

    @torch.inference_mode()
    def generate(
        self, prompts: Sequence[Prompt], beam: int, length_penalty: float
    ) -> list[list[Hypothesis]]:
        """Takes prompts of `ask`. The base's own settings for sampling play no part."""
        decoding = CachedDecoding(self.network, self._collate(prompts), self.chat.stop_tokens)
        limits = torch.tensor([each.answer_length for each in prompts], device=self.network.device)
        return [
            [Hypothesis([token - OFFSET for token in tokens], score) for tokens, score in found]
            for found in beam_search([decoding], limits, beam, length_penalty)
        ]

    @torch.inference_mode()
    def score(self, prompts: Sequence[Prompt]) -> list[float]:
        """Takes prompts of `answer`, and gives the mean log-probability of each one's tokens."""
        inputs, longest = self._collate(prompts), max(each.answer_length for each in prompts)
        logits = self.network(**inputs, use_cache=False, logits_to_keep=longest + 1).logits
        return [
            -cross_entropy(row[-length - 1 : -1].float(), tokens[-length:]).item()
            for row, tokens, (*_, length) in zip(logits, inputs["input_ids"], prompts, strict=True)
        ]

    def _collate(self, prompts: Sequence[Prompt]) -> dict[str, Any]:
        """Padded on the left, so that all prompts end together."""
        longest = max(each.padded_length for each in prompts)
        limit = getattr(self.network.config.get_text_config(), "max_position_embeddings", longest)
        if longest > limit:
            raise VidmtError(
                f"a prompt with its frames takes {longest:,} tokens, but the base reads "
                f"{limit:,}; lower translator.frames, or shorten the prompt or the sentence"
            )

        def padded(rows: list[list[int]], value: int = 0) -> Tensor:
            rows = [[value] * (longest - len(row)) + row for row in rows]
            return torch.tensor(rows, device=self.network.device)

        tokens = padded([each.tokens for each in prompts], self.chat.end_token)
        mask = padded([[1] * len(each.tokens) for each in prompts])
        inputs: dict[str, Any] = {"input_ids": tokens, "attention_mask": mask}
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)
        if seen := [each.clip for each in prompts if each.clip.features]:
            for name in seen[0].opening.token_types:
                inputs[name] = padded([_token_types(each, name) for each in prompts])
            if seen[0].grids is not None:  # a patch's position is its row and column, as in Qwen-VL
                grids = torch.cat([clip.grids for clip in seen if clip.grids is not None])
                rope_index = self.network.base_model.get_rope_index
                positions, _ = rope_index(**inputs, image_grid_thw=grids)
            inputs["mm_encoder_outputs"] = {"image": _joined([clip.features for clip in seen])}
        return inputs | {"position_ids": positions}


def _token_types(prompt: Prompt, name: str) -> list[int]:
    """All that follows the pictures is text, of type 0."""
    types, length = prompt.clip.opening.token_types.get(name, []), len(prompt.tokens)
    return (types + [0] * length)[:length]


def _joined(outputs: Sequence[Any]) -> Any:
    """The encoder's outputs for several clips, as it would give them for all their frames."""

    def join(parts: Sequence[Any]) -> Any:
        return torch.cat([*parts]) if torch.is_tensor(parts[0]) else [f for p in parts for f in p]

    fields = {"pooler_output": join([each.pooler_output for each in outputs])}
    if "deepstack_features" in outputs[0]:  # Qwen3-VL feeds several layers
        layers = zip(*(each.deepstack_features for each in outputs), strict=True)
        fields["deepstack_features"] = [*map(join, layers)]
    return type(outputs[0])(**fields)
