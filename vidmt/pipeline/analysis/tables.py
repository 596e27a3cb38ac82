"""Tables as text. Whatever a cell holds stays text in each format."""

import re
from collections.abc import Callable, Sequence

from vidmt.pipeline.translation.evaluate.scores import Estimate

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
NUMERIC = re.compile(r"[-+<\[ ]*\d[-+\d.,\[\]* ]*|")


def filled_columns(records: Sequence[dict[str, Value]]) -> Table:
    """Columns that no row fills are left out."""
    header = [name for name in records[0] if any(each[name] is not None for each in records)]
    return [header, *([each[name] for name in header] for each in records)]


def text_of(cell: Value) -> str:
    return "" if cell is None else f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def interval_text(estimate: Estimate) -> str:
    return f"[{estimate.low:.2f}, {estimate.high:.2f}]"


def one_line(text: str) -> str:
    """Without control characters, which would end a row or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_|<>\[\]&$~])", r"\\\1", text)


def as_plain(table: Table) -> str:
    return _format(table, "simple", str)


def as_markdown(table: Table) -> str:
    return _format(table, "pipe", markdown_text)


def as_latex(table: Table) -> str:
    """tabulate's own escapes leave out `|`, and `[` or `*`, which `\\\\` would take for its own."""

    def spelt(match: re.Match[str]) -> str:
        return f"\\{LATEX_WORDS[match[0]]}{{}}" if match[0] in LATEX_WORDS else f"\\{match[0]}"

    def escape(text: str) -> str:
        return re.sub(r"^(?=[\[*])", "{}", re.sub(r"[\\~^<>|&%$#_{}]", spelt, text))

    return _format(table, "latex_raw", escape)


def as_csv(table: Table) -> str:
    from vidmt.pipeline.data.delimited import as_delimited

    return as_delimited(table)


def _format(table: Table, style: str, escape: Callable[[str], str]) -> str:
    from tabulate import tabulate

    texts = [[one_line(text_of(cell)) for cell in row] for row in table]
    sides = [
        "right" if number and all(map(NUMERIC.fullmatch, column)) else "left"
        for number, column in enumerate(zip(*texts[1:], strict=True))
    ]
    header, *body = ([*map(escape, row)] for row in texts)
    return tabulate(body, header, style, disable_numparse=True, colalign=sides or None) + "\n"
