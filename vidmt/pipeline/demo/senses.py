"""How often the demo's translators choose the right sense."""

from itertools import chain
from typing import Any

from vidmt.pipeline.corpus.load import Corpus
from vidmt.pipeline.demo.corpus import NOUNS, VERBS
from vidmt.records import Sentence
from vidmt.storage.runs import Run

SENSES = {"nouns": [*chain(*NOUNS.values())], "verbs": [*chain(*VERBS.values())]}
EXAMPLE_SPACING = 21


def compare_senses(corpus: Corpus, with_video: Run, text_only: Run) -> dict[str, Any]:
    """On the test sentences that have a video."""
    guided, plain = with_video.translations("test"), text_only.translations("test")
    sentences = [each for each in corpus.sentences["test"] if each.id in guided["wrong_video"]]
    systems = {
        "right_video": guided["all"],
        "wrong_video": guided["wrong_video"],
        "text_only": plain["all"],
    }
    return {
        "sentences": len(sentences),
        "accuracy": {name: sense_accuracy(sentences, texts) for name, texts in systems.items()},
        "examples": [
            {
                "source": each.source,
                "reference": each.target,
                "with_video": systems["right_video"][each.id],
                "text_only": systems["text_only"][each.id],
            }
            for each in sentences[::EXAMPLE_SPACING][:6]
        ],
    }


def sense_accuracy(sentences: list[Sentence], translations: dict[str, str]) -> dict[str, float]:
    def right(each: Sentence, words: list[str]) -> bool:
        return all(
            (word in translations[each.id]) == (word in (each.target or "")) for word in words
        )

    return {
        kind: sum(right(each, words) for each in sentences) / len(sentences)
        for kind, words in SENSES.items()
    }
