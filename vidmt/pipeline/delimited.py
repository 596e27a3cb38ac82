"""Tables as spreadsheets and scripts save them."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.storage.files import write_bytes
from vidmt.text_files import read_text

SEPARATORS = ",\t;|"
HEADER_SEARCH_LINES = 30
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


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
    try:
        header = next(reader)
        yield above + 1, header
        width = max(number for number, name in enumerate(header, start=1) if name.strip())
        for cells in reader:
            if "".join(cells[width:]).strip():
                raise csv.Error(
                    f"more cells than the header's {width}; quote text with a separator"
                )
            if "".join(cells).strip() and cells != header:
                yield above + reader.line_num, cells
    except csv.Error as error:
        raise VidmtError(f"{file}, line {above + reader.line_num}: {error}") from None


def _quotes_like_a_spreadsheet(lines: list[str]) -> bool:
    """Scripts write TSV with quotation marks as plain text, which must not swallow rows."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True)
        return not any("\t" in cell for cells in rows for cell in cells)
    except csv.Error:
        return False


def write_delimited(file: Path, rows: Iterable[Iterable[object]]) -> None:
    """For a spreadsheet, which needs the byte-order mark and must take no text for a formula."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t" if file.suffix.lower() == ".tsv" else ",")
    writer.writerows(
        [
            f"'{cell}"
            if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
            else cell
            for cell in row
        ]
        for row in rows
    )
    write_bytes(file, text.getvalue().encode("utf-8-sig"))
