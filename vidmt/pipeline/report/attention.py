"""What a model attended to as it wrote each word of its translations."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch

from vidmt.models.translators.base import Trace
from vidmt.pipeline.text.masks import masked
from vidmt.pipeline.translate.batches import MOST_FRAMES, Example, available, collate, pad
from vidmt.pipeline.translate.system import System, batches_of
from vidmt.records import Sentence
from vidmt.storage.runs import Run
from vidmt.storage.store import FeatureStore, spaced_rows

STRONGEST = 8  # places kept for each word and stream


@torch.inference_mode()
def attention_maps(
    run: Run,
    system: System,
    sentences: list[Sentence],
    translations: Mapping[str, str],
    stores: Mapping[str, FeatureStore],
) -> Iterator[tuple[Sentence, dict[str, Any]]]:
    """For each word and stream: its share, and its strongest places as [row, box, weight]."""
    examples = [
        Example(
            system.source.encode(each.source),
            available(each.clip, stores),
            system.target.encode(translations[each.id]),
        )
        for each in masked(sentences, run.config.translator.mask)
    ]
    for batch in batches_of(examples):
        chosen, trace = [examples[row] for row in batch], Trace()
        source = collate(chosen, stores).to(system.device)
        system.model(source, pad([each.target for each in chosen]).to(system.device), trace)
        weights = {name: torch.cat(steps, dim=1).cpu() for name, steps in trace.items()}
        for place, (row, example) in enumerate(zip(batch, chosen, strict=True)):
            words = len(example.target) - 1
            streams = {
                "text": _places(weights["text"][place, :words], range(len(example.source)), 1)
            }
            for name, clip in example.clips.items():
                if name in weights:
                    rows = spaced_rows(stores[name].shape(clip)[0], MOST_FRAMES).tolist()
                    streams[name] = _places(
                        weights[name][place, :words], rows, source.videos[name].real.shape[2]
                    )
            yield (
                sentences[row],
                {
                    "source": [system.source.tokens[token] for token in example.source[:-1]],
                    "words": [system.target.tokens[token] for token in example.target[:-1]],
                    "streams": streams,
                },
            )


def _places(weights: torch.Tensor, rows: Any, boxes: int) -> list[dict[str, Any]]:
    """Weights [words, rows * boxes], in thousandths."""
    strongest, places = (1000 * weights).round().int().topk(min(STRONGEST, weights.shape[1]))
    shares = (1000 * weights.sum(dim=1)).round().int().tolist()
    return [
        {
            "share": share,
            "at": [[rows[p // boxes], p % boxes, w] for p, w in zip(at, how, strict=True) if w],
        }
        for share, at, how in zip(shares, places.tolist(), strongest.tolist(), strict=True)
    ]
