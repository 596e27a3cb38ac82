"""What a model attended to as it wrote each word of its translations."""

from collections.abc import Iterator
from typing import Any

import torch

from vidmt.pipeline.translation.batches import MAX_FRAMES, Stores, collate, pad
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.pipeline.translation.translate.search import batches_of
from vidmt.pipeline.translation.translate.system import System
from vidmt.records import Sentence
from vidmt.storage.store import spaced_rows

STRONGEST = 8  # places kept for each word and stream


@torch.inference_mode()
def attention_maps(
    system: System, evaluated: EvaluatedRun, stores: Stores
) -> Iterator[tuple[Sentence, dict[str, Any]]]:
    """For each word and stream: its share, and its strongest places as [row, box, weight].

    The result goes into the page as JSON.
    """
    sentences, written = evaluated.sentences, evaluated.translations.all
    examples = system.examples(
        [each._replace(target=written[each.id]) for each in sentences], stores
    )
    for batch in batches_of(examples):
        chosen = [examples[row] for row in batch]
        source = collate(chosen, stores).to(system.device)
        target = pad([each.target for each in chosen]).to(system.device)
        weights = {n: each.cpu() for n, each in system.model.attention_maps(source, target).items()}
        for place, (row, example) in enumerate(zip(batch, chosen, strict=True) if weights else ()):
            words = len(example.target) - 1
            streams = {}
            if "text" in weights:
                on_text = weights["text"][place, :words, : len(example.source)]
                streams["text"] = _places(on_text, range(len(example.source)), 1)
            for name, clip in example.clips.items():
                if name in weights:
                    rows = spaced_rows(stores[name].shape(clip)[0], MAX_FRAMES).tolist()
                    boxes = source.videos[name].mask.shape[2]
                    streams[name] = _places(
                        weights[name][place, :words, : len(rows) * boxes], rows, boxes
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
