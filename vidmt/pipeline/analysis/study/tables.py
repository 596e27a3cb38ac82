"""A study's table as Markdown, CSV and LaTeX."""

from pathlib import Path

from vidmt.pipeline.analysis.bootstrap import p_cell
from vidmt.pipeline.analysis.study.results import StudyRow
from vidmt.pipeline.analysis.tables import (
    Table,
    Value,
    as_latex,
    as_markdown,
    filled_columns,
    interval_text,
)
from vidmt.pipeline.data.delimited import write_delimited
from vidmt.storage.files import write_bytes


def tabulate(rows: list[StudyRow]) -> Table:
    return filled_columns([_cells(row) for row in rows])


def _cells(row: StudyRow) -> dict[str, Value]:
    video = row.video
    scores = {name: each.value for name, each in (video.bleu or {}).items()} if video else {}
    gain = video.over_text_only if video else None
    cells: dict[str, Value] = {
        "System": row.system,
        "Mask": row.mask,
        "Sentences": row.sentences,
        "BLEU": row.bleu.value,
        "95% interval": interval_text(row.bleu),
        "SD over seeds": row.seed_deviation,
        "Published": row.published,
        "With video": video.sentences if video else None,
        "Right video": scores.get("right_video"),
        "Wrong video": scores.get("wrong_video"),
        "Published wrong": row.published_wrong,
        "Twin": scores.get("text_only"),
        "Gain": gain.value if gain else None,
        "Gain interval": interval_text(gain) if gain else None,
        "p": p_cell(gain.p) if gain else None,
    }
    return {name: round(v, 2) if isinstance(v, float) else v for name, v in cells.items()}


def write_tables(folder: Path, rows: list[StudyRow]) -> list[str]:
    table, files = tabulate(rows), [folder / f"table.{suffix}" for suffix in ("md", "tex", "csv")]
    write_bytes(files[0], as_markdown(table).encode())
    write_bytes(files[1], as_latex(table).encode())
    write_delimited(files[2], table)
    return [str(file) for file in files]
