"""The `compare` step, on a workspace's split."""

from collections.abc import Sequence
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.compare.scoring import CompareResult, Output, compare_outputs
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.translation.evaluate.comet import Comet
from vidmt.pipeline.translation.evaluate.files import read_translations
from vidmt.pipeline.translation.evaluate.metrics import text_metrics
from vidmt.pipeline.translation.evaluate.step import evaluate
from vidmt.pipeline.translation.text.languages import check_languages
from vidmt.storage.run import Run


def compare_systems(
    inputs: Inputs,
    systems: Sequence[str | Path],
    split: str | None,
    tokenize: str | None,
    comet: Comet | None,
) -> CompareResult:
    split, corpus = split or inputs.default_split, inputs.config.corpus
    sentences = inputs.sentences(split)
    if not systems:
        raise VidmtError("name the runs or files to compare")
    if not sentences[0].target:
        raise VidmtError(f"{corpus.key(split)} has no references to compare with")
    check_languages(sentences, corpus.source, corpus.target)
    metrics = text_metrics(corpus.target, tokenize, comet)
    # A wrong name or file shows now, and not after other runs have translated.
    found = [(str(name), _find(inputs, str(name), split)) for name in systems]
    outputs = [
        _output_of(inputs, name, each, split) if isinstance(each, Run) else Output(name, each)
        for name, each in found
    ]
    return compare_outputs(sentences, outputs, metrics, split, inputs.subset(split))


def _find(inputs: Inputs, name: str, split: str) -> Run | list[str]:
    """A run, or the translations in a file."""
    runs, file = inputs.workspace.runs, Path(name)
    if file.is_dir() or not file.exists():
        try:
            return runs.find(name)
        except VidmtError as error:
            raise VidmtError(f"there is no file {name}, and as a run: {error}") from None
    if any(name in (run.name, *run.aliases) for run in runs.all()):
        raise VidmtError(f"{name} is both a file and a run; write ./{name}, or the run's hash")
    whole = inputs.whole_corpus.splits[split].sentences  # a file knows nothing of --limit
    texts = read_translations(file, whole, f"the split {split}")
    by_id = {each.id: text for each, text in zip(whole, texts, strict=True)}
    return [by_id[each.id] for each in inputs.sentences(split)]


def _output_of(inputs: Inputs, name: str, run: Run, split: str) -> Output:
    done = evaluate(inputs, run, split)
    return Output(
        name,
        [done.translations.all[each.id] for each in done.sentences],
        run.name,
        len(done.translations.withheld_video),
        done.contrasts.get("all", {}),
    )
