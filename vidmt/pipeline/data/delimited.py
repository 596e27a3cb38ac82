"""Tables as spreadsheets and scripts save them."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.errors import VidmtError
from vidmt.storage.files import write_bytes
from vidmt.text_files import read_text

SEPARATORS = ",\t;|"
HEADER_SEARCH_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
STRAY_QUOTE = "a quotation mark opens a cell and does not close it"


def read_delimited(
    file: Path, is_header: Callable[[list[str]], bool], needed: str
) -> Iterator[tuple[int, list[str]]]:
    """The header, then each row that is not empty, with line numbers.

    The separator is the one under which a line reads as the header; a title above is passed over.
    """
    text = read_text(file)
    for above, line in enumerate(islice(io.StringIO(text), HEADER_SEARCH_LINES)):
        for separator in SEPARATORS:
            if is_header([cell.strip('" \n') for cell in line.split(separator)]):
                lines = list(islice(io.StringIO(text), above, None))
                return _rows(file, lines, separator, above)
    raise VidmtError(f"{file}: found no header row with {needed}")


def _rows(
    file: Path, lines: list[str], separator: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    quoted = separator != "\t" or _quotes_like_a_spreadsheet(lines)
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, strict=True, skipinitialspace=True
    )
    records: list[tuple[int, int, list[str]]] = []  # the first line, the next record's, the cells
    first = 0
    try:
        for cells in reader:
            if "".join(cells).strip() and not (records and cells == records[0][2]):
                records.append((first, reader.line_num, cells))
            first = reader.line_num
    except csv.Error as error:
        raise VidmtError(f"{file}, line {above + first + 1}: {STRAY_QUOTE} ({error})") from None
    header = records[0][2]
    widths = Counter(len(cells) for *_, cells in records[1:])
    layout = _Layout(
        separator,
        named=max(number for number, name in enumerate(header, start=1) if name.strip()),
        usual=max(widths, key=lambda width: (widths[width], -width), default=0),
        full=len(header),
        ragged=len(widths) > 1 or max(widths, default=0) > len(header),
        spaced=f"{separator} " in lines[0],
    )
    yield above + 1, header
    for first, following, cells in records[1:]:
        if problem := layout.problem(lines[first:following], cells):
            raise VidmtError(f"{file}, line {above + first + 1}: {problem}")
        yield above + first + 1, cells


class _Layout(NamedTuple):
    """What a table's rows look like, against which a merged or shifted one stands out."""

    separator: str
    named: int  # cells up to the header's last name
    usual: int  # cells in most rows
    full: int  # cells in the header
    ragged: bool
    spaced: bool  # whether a space follows each separator, as it does in a sentence

    def problem(self, lines: list[str], cells: list[str]) -> str | None:
        if len(cells) > max(self.usual, self.full) or "".join(cells[self.named :]).strip():
            return f"more cells than the header's {self.named}; quote text with a separator"
        if '"' not in lines[0]:
            if self.ragged and self.separator == "," and not self.spaced and ", " in lines[0]:
                return "a comma in a sentence seems to shift the cells after it; quote that text"
        elif len(lines) > 1 and self._looks_whole(lines[0]) and self._looks_whole(lines[-1]):
            return f"{STRAY_QUOTE}, so that {len(lines):,} lines make one row"
        elif len(cells) < self.usual and self._cells_in(lines[0]) == self.usual:
            return f"{STRAY_QUOTE}, so that two cells make one"
        return None

    def _looks_whole(self, line: str) -> bool:
        return self._cells_in(line) >= max(2, min(self.usual, self.named))

    def _cells_in(self, line: str) -> int:
        """If quotation marks meant nothing."""
        in_prose = 0 if self.spaced else line.count(f"{self.separator} ")
        return 1 + line.count(self.separator) - in_prose


def _quotes_like_a_spreadsheet(lines: list[str]) -> bool:
    """Scripts write TSV with quotation marks as plain text, which must not swallow rows."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell for cells in rows for cell in cells)
    except csv.Error:
        return False


def write_delimited(file: Path, rows: Iterable[Iterable[object]]) -> None:
    """With the byte-order mark that a spreadsheet needs."""
    text = as_delimited(rows, "\t" if file.suffix.lower() == ".tsv" else ",")
    write_bytes(file, text.encode("utf-8-sig"))


def as_delimited(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """For a spreadsheet, which must take no text for a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerows(
        [
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
            else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()
