"""How often the demo's translators choose the right sense."""

from itertools import chain

from vidmt.pipeline.api import Pipeline
from vidmt.pipeline.demo.corpus import NOUNS, PAIRS, VERBS
from vidmt.pipeline.experiment import RunResult
from vidmt.pipeline.translation.evaluate.scores import Accuracy
from vidmt.records import Sentence
from vidmt.results import Result

SENSES = {"nouns": [*chain(*NOUNS.values())], "verbs": [*chain(*VERBS.values())]}
EXAMPLE_SPACING = 21


class SenseExample(Result):
    source: str
    reference: str | None
    with_video: str
    text_only: str


class Senses(Result):
    sentences: int
    accuracy: dict[str, dict[str, float]]  # by system, then for nouns and for verbs
    contrastive: dict[str, Accuracy]  # by system, on the demo's pairs
    examples: list[SenseExample]


class DemoResult(RunResult):
    senses: Senses


def with_senses(pipeline: Pipeline, result: RunResult) -> DemoResult:
    """On the test sentences that have a video."""
    assert result.evaluate and result.twin
    guided, plain = (pipeline.translations(each.run) for each in (result.evaluate, result.twin))
    sentences = [s for s in pipeline.corpus.sentences["test"] if s.id in guided.wrong_video]
    systems = {"right_video": guided.all, "wrong_video": guided.wrong_video, "text_only": plain.all}
    examples = [
        SenseExample(
            source=each.source,
            reference=each.target,
            with_video=guided.all[each.id],
            text_only=plain.all[each.id],
        )
        for each in sentences[::EXAMPLE_SPACING][:6]
    ]
    accuracy = {name: sense_accuracy(sentences, texts) for name, texts in systems.items()}
    senses = Senses(
        sentences=len(sentences),
        accuracy=accuracy,
        contrastive=_contrastive(pipeline, result.evaluate.run, result.twin.run),
        examples=examples,
    )
    return DemoResult(**dict(result), senses=senses)


def _contrastive(pipeline: Pipeline, run: str, twin: str) -> dict[str, Accuracy]:
    if PAIRS not in pipeline.config.corpus.sets:  # a demo that an earlier release wrote
        return {}
    guided, plain = (pipeline.evaluate(each, PAIRS) for each in (run, twin))
    systems = {
        name: getattr(guided, name) for name in ("right_video", "withheld_video", "wrong_video")
    }
    systems["text_only"] = plain.all
    return {name: each.contrastive for name, each in systems.items() if each and each.contrastive}


def sense_accuracy(sentences: list[Sentence], translations: dict[str, str]) -> dict[str, float]:
    def right(each: Sentence, words: list[str]) -> bool:
        return all(
            (word in translations[each.id]) == (word in (each.target or "")) for word in words
        )

    return {
        kind: sum(right(each, words) for each in sentences) / len(sentences)
        for kind, words in SENSES.items()
    }
