"""Corpora with a sentence pair in each row: CSV, TSV and JSON Lines."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from math import isnan
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.delimited import read_delimited
from vidmt.redaction import redact
from vidmt.text_files import read_lines

NEEDED = "the columns 'clip' and 'source' (corpus.columns gives them other names)"
CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d+(?:[.,]\d*)?)")
# Without minutes before it, a comma before three digits may group thousands.
SECONDS = re.compile(r"(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|0,\d+|\.\d+)(?:[eE][-+]?\d\d?)?")


def read_table(file: Path, columns: Columns) -> Iterator[Row]:
    rows = read_delimited(file, columns.is_header, NEEDED)
    positions = columns.positions(next(rows)[1], file)
    for line, cells in rows:
        yield _row(file, f"line {line}", positions, cells)


def read_json_lines(file: Path, columns: Columns) -> Iterator[Row]:
    positions_of = cache(lambda keys: columns.positions(keys, file))
    for line, text in enumerate(read_lines(file), start=1):
        if not text.strip():
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise VidmtError(f"{file}, line {line}: not valid JSON: {error}") from None
        if isinstance(record, dict) and isinstance(record.get("translation"), dict):
            record = record.pop("translation") | record  # by language, as Hugging Face has it
        positions = positions_of(tuple(record)) if isinstance(record, dict) else {}
        if "clip" not in positions or "source" not in positions:
            raise VidmtError(f"{file}, line {line}: expected an object with {NEEDED}")
        yield _row(file, f"line {line}", positions, [*record.values()])


def _row(file: Path, place: str, positions: dict[str, int], cells: Sequence[Any]) -> Row:
    text = {}
    for name, at in positions.items():
        if at < len(cells) and not _is_blank(cells[at]):
            if isinstance(cells[at], list | dict):
                raise VidmtError(f"{file}, {place}: '{name}' must be one value")
            text[name] = str(cells[at]).strip()
    times = []
    for name in ("start", "end"):
        try:
            times.append(_seconds(text[name]) if text.get(name) else None)
        except ValueError:
            raise VidmtError(
                f"{file}, {place}: {name} is {redact(text[name])!r}; "
                "write seconds as 83.5, 1:23.5 or 00:01:23,500"
            ) from None
    location = text.get("path") or text.get("url") or None
    clip, source, target = text.get("clip", ""), text.get("source", ""), text.get("target", "")
    return Row(place, clip, [source], [target], location, *times)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and isnan(value))  # as pandas leaves a gap


def _seconds(text: str) -> float:
    if clock := CLOCK.fullmatch(text):
        hours, minutes, text = clock.groups("0")
        return int(hours) * 3600 + int(minutes) * 60 + float(text.replace(",", "."))
    if not SECONDS.fullmatch(text):
        raise ValueError(text)
    return float(text.replace(",", "."))
