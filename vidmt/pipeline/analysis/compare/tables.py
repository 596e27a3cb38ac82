"""A comparison as tables for a paper, or as one for a spreadsheet."""

from vidmt.errors import unknown
from vidmt.pipeline.analysis.bootstrap import MIN_CLIPS, RESAMPLES, SEED, SIGNIFICANT, p_cell
from vidmt.pipeline.analysis.compare.result import ScoredSystems, SystemScores
from vidmt.pipeline.analysis.tables import (
    Table,
    Value,
    as_csv,
    as_latex,
    as_markdown,
    as_plain,
    filled_columns,
    interval_text,
    markdown_text,
    one_line,
)
from vidmt.pipeline.translation.evaluate.scores import METRIC_NAMES

# How each format writes a table, and a note below it.
FORMATS = {
    "plain": (as_plain, str),
    "markdown": (as_markdown, lambda note: f"- {markdown_text(note)}"),
    "latex": (as_latex, "% {}".format),
}


def format_comparison(result: ScoredSystems, format: str) -> str:
    if format == "csv":
        return as_csv(_all_figures(result))
    if format not in FORMATS:
        raise unknown("format", format, [*FORMATS, "csv"])
    as_table, as_note = FORMATS[format]
    tables = [_scores(result), *([_differences(result)] if len(result.systems) > 1 else [])]
    notes = "".join(f"{as_note(one_line(note))}\n" for note in _notes(result))
    return "\n".join([*map(as_table, tables), notes])


def _scores(result: ScoredSystems) -> Table:
    def cell(system: SystemScores, metric: str) -> str | None:
        if not (score := system.scores.get(metric)):
            return None
        difference = system.differences.get(metric)
        mark = "*" if difference and difference.p and difference.p < SIGNIFICANT else ""
        return f"{score.value:.2f}{mark} {interval_text(score)}"

    shows_video = any(each.with_video for each in result.systems)
    return filled_columns(
        [
            {
                "System": system.name,
                **{title: cell(system, metric) for metric, title in METRIC_NAMES.items()},
                "With video": system.with_video if shows_video else None,
            }
            for system in result.systems
        ]
    )


def _differences(result: ScoredSystems) -> Table:
    return filled_columns(
        [
            {
                "System": system.name,
                "Metric": title,
                "Difference": f"{each.value:+.2f}",
                "95% interval": interval_text(each),
                "p": each.p and p_cell(each.p),
                "sacreBLEU's p": each.p_sacrebleu and p_cell(each.p_sacrebleu),
            }
            for system in result.systems
            for metric, title in METRIC_NAMES.items()
            if (each := system.differences.get(metric))
        ]
    )


def _all_figures(result: ScoredSystems) -> Table:
    """A row for each system and metric, with one figure in a cell."""
    records: list[dict[str, Value]] = []
    for system in result.systems:
        for metric, score in system.scores.items():
            change = system.differences.get(metric)
            records.append(
                {
                    "system": system.name,
                    "metric": metric,
                    "score": round(score.value, 2),
                    "low": round(score.low, 2),
                    "high": round(score.high, 2),
                    "difference": round(change.value, 2) if change else None,
                    "difference_low": round(change.low, 2) if change else None,
                    "difference_high": round(change.high, 2) if change else None,
                    "p": p_cell(change.p) if change and change.p else None,
                    "p_sacrebleu": p_cell(p) if change and (p := change.p_sacrebleu) else None,
                    "split": result.split,
                    "subset": result.subset,
                    "sentences": result.sentences,
                    "with_video": system.with_video,
                    "signature": result.signatures.get(metric),
                }
            )
    return filled_columns(records)


def _notes(result: ScoredSystems) -> list[str]:
    only = f", only {result.subset}" if result.subset else ""
    notes = [
        f"On {result.split}{only}: {result.sentences:,} sentences of {result.clips:,} clips. "
        f"95% intervals from {RESAMPLES:,} resamples of clips (seed {SEED})."
    ]
    if result.clips < MIN_CLIPS:
        notes.append(
            f"With fewer than {MIN_CLIPS} clips they are too narrow, and nothing is tested."
        )
    elif len(result.systems) > 1:
        baseline = result.systems[0].name
        notes.append(f"Differences are from {baseline}; * marks p < {SIGNIFICANT}, two-sided.")
    if any("contrastive" in each.scores for each in result.systems):
        notes.append("Contrastive accuracy is in percent; its intervals and tests count pairs.")
    return notes + [f"{METRIC_NAMES[name]}: {each}" for name, each in result.signatures.items()]
