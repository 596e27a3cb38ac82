"""What a report should light up, by the model itself."""

import numpy as np
import torch

from tests.support.report_page import alpha
from vidmt.models.translators.incremental import IncrementalModel
from vidmt.pipeline.translation.batches import collate, pad
from vidmt.pipeline.translation.translate.compatibility import stores_for
from vidmt.pipeline.translation.translate.system import System

TINY = ["translator.width=64", "translator.embedding=64", "search.beam=1"]  # quick to train


def sharpen_attention(monkeypatch):
    """A model that has hardly trained attends to all places alike, so a mix-up would not show."""
    plain = IncrementalModel.attention_maps

    def sharpened(*arguments):
        maps = plain(*arguments)
        for weights in maps.values():
            words, places = weights.shape[1:]
            for word in range(words):  # the same factors, however the batch is padded
                weights[:, word] *= torch.tensor(np.random.default_rng(word).random(places) ** 6)
        return maps

    monkeypatch.setattr(IncrementalModel, "attention_maps", sharpened)


def model_attention(pipeline, sentence_id):
    """[words, places] for the text and each stream, from the model itself, a word's adding to 1."""
    run = pipeline.workspace.runs.find()
    system, stores = System.trained(run, torch.device("cpu")), stores_for(pipeline.workspace, run)
    sentences = (each for split in pipeline.corpus.sentences.values() for each in split)
    sentence = next(each for each in sentences if each.id == sentence_id)
    written = sentence._replace(target=pipeline.translations().all[sentence_id])
    (example,) = system.examples([written], stores)
    with torch.inference_mode():
        maps = system.model.attention_maps(collate([example], stores), pad([example.target]))
    total = sum(each[0].sum(dim=1, keepdim=True) for each in maps.values())
    return {name: (each[0] / total)[:-1].numpy() for name, each in maps.items()}


def check_boxes(page, weights):
    """The first card's frames light each box as `weights` [frames, boxes] say, and no other."""
    drawn = page.each(
        ".card:first-child .tile",
        "[...e.querySelectorAll('.box')].map(box => getComputedStyle(box).borderTopColor)",
    )
    assert len(drawn) == len(weights)
    for colours, strengths in zip(drawn, weights / weights.max(), strict=True):
        lit = np.pad([*map(alpha, colours)], (0, len(strengths) - len(colours)))
        due = np.sort(strengths)[::-1]
        assert np.all((abs(lit - due) < 0.02) | ((lit == 0) & (due < 0.11))), (lit, due)
