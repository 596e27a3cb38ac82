"""What a model attended to as it wrote each word of its translations."""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from vidmt.pipeline.translation.batches import MAX_FRAMES, Example, Stores, collate, pad
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.translate.search import batches_of
from vidmt.pipeline.translation.translate.system import System
from vidmt.records import Sentence

FULL_WEIGHT = 2**16 - 1


@dataclass(frozen=True)
class Attention:
    """One sentence's. A model that has no attention maps gives no `weights`."""

    source: list[str]  # the tokens that the model read, with the end token
    words: list[str]  # the tokens that it wrote
    weights: dict[str, str]  # for "text" and each stream: [words, places], packed


@torch.inference_mode()
def attention_maps(
    system: System, evaluated: EvaluatedRun, stores: Stores
) -> Iterator[tuple[Sentence, Attention]]:
    sentences, written = evaluated.sentences, evaluated.translations.all
    examples = system.examples(
        [each._replace(target=written[each.id]) for each in sentences], stores
    )
    for batch in batches_of(examples):
        found = _of_batch(system, [examples[row] for row in batch], stores)
        yield from zip((sentences[row] for row in batch), found, strict=True)


def _of_batch(system: System, examples: list[Example], stores: Stores) -> Iterator[Attention]:
    source = collate(examples, stores).to(system.device)
    target = pad([each.target for each in examples]).to(system.device)
    maps = {n: each.cpu() for n, each in system.model.attention_maps(source, target).items()}
    for place, example in enumerate(examples):
        words = [system.target.tokens[token] for token in example.target[:-1]]
        places = {"text": len(example.source)}
        for name, clip in example.clips.items():
            rows = min(stores[name].shape(clip)[0], MAX_FRAMES)
            places[name] = rows * source.videos[name].mask.shape[2]
        weights = {
            name: _packed(maps[name][place, : len(words), :count])
            for name, count in places.items()
            if name in maps
        }
        yield Attention([system.source.tokens[token] for token in example.source], words, weights)


def _packed(weights: torch.Tensor) -> str:
    """Every weight is kept, in 16 bits, which `unpack` of attention.js reads."""
    levels = (weights.float().nan_to_num().clamp(0, 1) * FULL_WEIGHT).round().numpy()
    return base64.b64encode(zlib.compress(levels.astype("<u2").tobytes(), 1)).decode()
