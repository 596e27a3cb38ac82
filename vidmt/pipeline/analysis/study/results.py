"""The rows that sum a study up, and the file that keeps them."""

from collections.abc import Sequence
from pathlib import Path
from statistics import stdev

import numpy as np

from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.bootstrap import Bootstrap, Estimate, score_over_seeds
from vidmt.pipeline.analysis.comparison import Comparison, compare
from vidmt.pipeline.analysis.study.designs import NO_MASK, Cell
from vidmt.pipeline.data.inputs import Inputs
from vidmt.pipeline.features.current import current_store
from vidmt.pipeline.streams import required_features
from vidmt.pipeline.translation.evaluate.result import EvaluatedRun
from vidmt.records import SPLITS, Sentence
from vidmt.results import Result, optional
from vidmt.storage.files import read_json, require_format, write_json

FORMAT = 1
RESULTS = "results.json"
VATEX_CLIPS = {"training": 25_991, "validation": 3_000}


class StudyRow(Result):
    """One cell of a study, averaged over its seeds.

    Attributes:
        system: The model, its streams, and the settings that the study varies.
        runs: The name of each seed's run.
        bleu: On all the sentences, with its 95% interval over clips and seeds.
        seed_deviation: The standard deviation of that over the seeds.
        video: The comparison with the twin, for a model that reads video.
        published: The paper's own score, if the corpus is the full VATEX.
    """

    system: str
    mask: str
    runs: list[str]
    sentences: int
    bleu: Estimate
    seed_deviation: float | None
    video: Comparison | None = optional()
    published: float | None = optional()
    published_wrong: float | None = optional()


def summarize(
    inputs: Inputs, cell: Cell, runs: Sequence[EvaluatedRun], twins: Sequence[EvaluatedRun]
) -> StudyRow:
    runs, twins = _distinct(runs), _distinct(twins)
    spec, sentences = runs[0].run.spec, _reported(inputs)
    bootstrap = Bootstrap(sentences, spec.target)
    scores = np.array([bootstrap.bleu(each.translations.all) for each in runs])
    cites = cell.published and _is_full_vatex(inputs)
    return StudyRow(
        system=cell.label(inputs.config),
        mask=spec.mask or NO_MASK,
        runs=[each.run.name for each in runs],
        sentences=len(sentences),
        bleu=score_over_seeds(scores),
        seed_deviation=stdev(scores[:, 0].tolist()) if len(runs) > 1 else None,
        video=compare(sentences, runs, twins) if spec.video else None,
        published=cell.published if cites else None,
        published_wrong=cell.published_wrong if cites else None,
    )


def write_rows(folder: Path, rows: list[StudyRow]) -> None:
    content = {"vidmt_format": FORMAT, "rows": [row.model_dump() for row in rows]}
    write_json(folder / RESULTS, content, indent=1)


def read_studies(folder: Path) -> dict[str, list[StudyRow]]:
    """By name. Other tools' files of the same name are passed over."""
    studies = {}
    for file in sorted(folder.glob(f"*/{RESULTS}")):
        if b'"vidmt_format"' in file.read_bytes():
            saved = read_json(file)
            require_format(file, saved["vidmt_format"], FORMAT)
            studies[file.parent.name] = [StudyRow(**row) for row in saved["rows"]]
    return studies


def _distinct(runs: Sequence[EvaluatedRun]) -> list[EvaluatedRun]:
    """A model that is not trained has one run, whatever the seed."""
    return [*{each.run.name: each for each in runs}.values()]


def _reported(inputs: Inputs) -> list[Sentence]:
    """Under `missing = "drop"`, clips without features are left out of the scores too."""
    workspace, split = inputs.workspace, inputs.default_split
    stores = [
        current_store(workspace, workspace.recipe(n)) for n in required_features(inputs.config)
    ]
    kept = [each for each in inputs.sentences(split) if all(each.clip in s for s in stores)]
    if not kept:
        raise VidmtError(f"translator.missing = 'drop' leaves no sentence of {split}")
    return kept


def _is_full_vatex(inputs: Inputs) -> bool:
    splits = [clip.split for clip in inputs.corpus.clips.values() if clip.youtube_id]
    splits = [split for split in splits if split in SPLITS]
    reported = splits.count(inputs.default_split)
    counts = {"training": len(splits) - reported, "validation": reported}
    return counts == VATEX_CLIPS and inputs.config.corpus.target == "zh"
