"""Scoring several systems on the same resamples, and testing each against the first."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from vidmt.pipeline.analysis.bootstrap import MIN_CLIPS, Resamples, p_value, sacrebleu_p_value
from vidmt.pipeline.analysis.compare.result import Difference, ScoredSystems, SystemScores
from vidmt.pipeline.analysis.compare.tables import format_comparison
from vidmt.pipeline.translation.evaluate.comet import Comet
from vidmt.pipeline.translation.evaluate.contrastive import Outcomes, accuracy, independent_groups
from vidmt.pipeline.translation.evaluate.files import ReferenceFiles, read_translations
from vidmt.pipeline.translation.evaluate.metrics import Metric
from vidmt.pipeline.translation.evaluate.scores import Estimate
from vidmt.records import Sentence


class CompareResult(ScoredSystems):
    """The systems' scores and differences, which can be written as tables."""

    def table(self, format: str = "plain") -> str:
        """Writes the comparison out, as the command prints it.

        Args:
            format: "plain", "markdown", "latex" or "csv".

        Returns:
            The text.
        """
        return format_comparison(self, format)


class Output(NamedTuple):
    """What a system made of a test set."""

    name: str
    translations: Sequence[str]
    run: str | None = None
    with_video: int | None = None
    contrasts: Outcomes = MappingProxyType({})


def compare_files(
    systems: Sequence[str], files: ReferenceFiles, tokenize: str | None, comet: Comet | None
) -> CompareResult:
    sentences, origin = files.read(), str(files.references[0])
    metrics = files.metrics(sentences, tokenize, comet)
    outputs = [Output(name, read_translations(Path(name), sentences, origin)) for name in systems]
    return compare_outputs(sentences, outputs, metrics, origin)


def compare_outputs(
    sentences: Sequence[Sentence],
    outputs: Sequence[Output],
    metrics: Mapping[str, Metric],
    split: str,
    subset: str | None = None,
) -> CompareResult:
    resamples = Resamples([each.clip for each in sentences])
    texts = [each.translations for each in outputs]
    samples = {
        name: metric.score(resamples.sums(metric.statistics(sentences, texts)))
        for name, metric in metrics.items()
    }
    systems = []
    for number, output in enumerate(outputs):
        scores = {name: Estimate.of(each[number]) for name, each in samples.items()}
        differences = {
            name: _difference(each[number] - each[0], resamples.clips)
            for name, each in samples.items()
            if number
        }
        if found := accuracy(sentences, [output.contrasts]):
            scores["contrastive"] = found
            if number and outputs[0].contrasts:
                differences["contrastive"] = _contrastive_difference(sentences, output, outputs[0])
        systems.append(
            SystemScores(
                name=output.name,
                run=output.run,
                with_video=output.with_video,
                scores=scores,
                differences=differences,
            )
        )
    return CompareResult(
        split=split,
        subset=subset,
        sentences=len(sentences),
        clips=resamples.clips,
        systems=systems,
        signatures={name: metric.signature(sentences) for name, metric in metrics.items()},
    )


def _difference(samples: np.ndarray, clips: int) -> Difference:
    enough = clips >= MIN_CLIPS
    return Difference(
        **dict(Estimate.of(samples)),
        p=p_value(samples) if enough else None,
        p_sacrebleu=sacrebleu_p_value(samples) if enough else None,
    )


def _contrastive_difference(
    sentences: Sequence[Sentence], output: Output, baseline: Output
) -> Difference:
    """Whole pairs are resampled."""
    sentences = [each for each in sentences if each.id in baseline.contrasts]
    resamples = Resamples(independent_groups(sentences))
    gains = [[(output.contrasts[each.id] - baseline.contrasts[each.id], 1)] for each in sentences]
    gained, counted = resamples.sums(np.array(gains))[0].T
    return _difference(100 * gained / counted, resamples.clips)
