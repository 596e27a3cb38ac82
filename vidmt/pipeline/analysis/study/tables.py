"""A study's table as Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from pathlib import Path

from vidmt.pipeline.analysis.bootstrap import Estimate
from vidmt.pipeline.analysis.study.results import StudyRow
from vidmt.pipeline.data.delimited import write_delimited
from vidmt.storage.files import write_bytes

Value = str | int | float | None
Table = Sequence[Sequence[Value]]  # the first row is the header

LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


def tabulate(rows: list[StudyRow]) -> Table:
    """Columns that no row fills are left out."""
    records = [_cells(row) for row in rows]
    header = [name for name in records[0] if any(each[name] is not None for each in records)]
    return [header, *([each[name] for name in header] for each in records)]


def _cells(row: StudyRow) -> dict[str, Value]:
    video = row.video
    scores = {name: each.value for name, each in (video.bleu or {}).items()} if video else {}
    gain = video.over_text_only if video else None
    cells: dict[str, Value] = {
        "System": row.system,
        "Mask": row.mask,
        "Sentences": row.sentences,
        "BLEU": row.bleu.value,
        "95% interval": _interval(row.bleu),
        "SD over seeds": row.seed_deviation,
        "Published": row.published,
        "With video": video.sentences if video else None,
        "Right video": scores.get("right_video"),
        "Wrong video": scores.get("wrong_video"),
        "Published wrong": row.published_wrong,
        "Twin": scores.get("text_only"),
        "Gain": gain.value if gain else None,
        "Gain interval": _interval(gain) if gain else None,
        "p": f"{gain.p:.3f}" if gain else None,
    }
    return {name: round(v, 2) if isinstance(v, float) else v for name, v in cells.items()}


def _interval(estimate: Estimate) -> str:
    return f"[{estimate.low:.2f}, {estimate.high:.2f}]"


def text_of(cell: Value) -> str:
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def as_markdown(table: Table) -> str:
    def escape(cell: Value) -> str:
        return re.sub(r"([\\`*_|<>\[\]])", r"\\\1", text_of(cell))

    header, *body = ([escape(cell) for cell in row] for row in table)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def as_latex(table: Table) -> str:
    def escape(cell: Value) -> str:
        def spelt(match: re.Match[str]) -> str:
            return f"\\{LATEX_WORDS[match[0]]}{{}}" if match[0] in LATEX_WORDS else f"\\{match[0]}"

        return re.sub(r"[\\~^<>|&%$#_{}]", spelt, text_of(cell))

    header, *body = (" & ".join(map(escape, row)) + r" \\" for row in table)
    columns = "ll" + "r" * (len(table[0]) - 2)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def write_tables(folder: Path, rows: list[StudyRow]) -> list[str]:
    table, files = tabulate(rows), [folder / f"table.{suffix}" for suffix in ("md", "tex", "csv")]
    write_bytes(files[0], as_markdown(table).encode())
    write_bytes(files[1], as_latex(table).encode())
    write_delimited(files[2], table)
    return [str(file) for file in files]
