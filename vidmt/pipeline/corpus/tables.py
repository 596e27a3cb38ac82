"""Corpora with a sentence pair in each row: CSV, TSV and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError, unknown
from vidmt.pipeline.corpus.rows import Row
from vidmt.pipeline.delimited import read_delimited
from vidmt.text_files import read_lines

COLUMNS = ("clip", "source", "target", "path", "url", "start", "end")
ALIASES = {
    "clip_id": "clip",
    "videoid": "clip",
    "video_id": "clip",
    "src": "source",
    "tgt": "target",
}
# Seconds, perhaps after hours and minutes; a comma before three digits may group thousands.
SECONDS = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:\.\d*|,\d{1,2})?|\.\d+)(?:[eE][-+]?\d\d?)?)")


def read_table(file: Path, languages: CorpusSettings) -> Iterator[Row]:
    def is_header(cells: list[str]) -> bool:
        return {"clip", "source"} <= {_column(cell, languages) for cell in cells}

    rows = read_delimited(file, is_header, needed="the columns 'clip' and 'source'")
    _, header = next(rows)
    columns = _columns(tuple(header), languages, str(file))
    for line, cells in rows:
        yield _row(file, f"line {line}", zip(columns, cells, strict=False))


def read_json_lines(file: Path, languages: CorpusSettings) -> Iterator[Row]:
    for line, text in enumerate(read_lines(file), start=1):
        if not text.strip():
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise VidmtError(f"{file}, line {line}: not valid JSON: {error}") from None
        if not isinstance(record, dict):
            raise VidmtError(f"{file}, line {line}: expected an object with 'clip' and 'source'")
        columns = _columns(tuple(record), languages, str(file))
        yield _row(file, f"line {line}", zip(columns, record.values(), strict=True))


def _column(name: str, languages: CorpusSettings) -> str:
    name = name.strip().lower().replace(" ", "_")
    by_language = {languages.source.lower(): "source", languages.target.lower(): "target"}
    return (ALIASES | by_language).get(name, name)


def _columns(header: tuple[str, ...], languages: CorpusSettings, file: str) -> list[str]:
    """Other columns are ignored, unless one looks like a slip for one of ours."""
    columns = [_column(name, languages) for name in header]
    absent = [name for name in COLUMNS if name not in columns]
    for name in columns:
        if name in COLUMNS and columns.count(name) > 1:
            raise VidmtError(f"{file}: two columns mean '{name}'")
        if name not in COLUMNS and get_close_matches(name, absent, cutoff=0.7):
            raise VidmtError(f"{file}: {unknown('column', name, absent)}")
    return columns


def _row(file: Path, place: str, cells: Iterable[tuple[str, Any]]) -> Row:
    text = {}
    for name, value in cells:
        if name in COLUMNS and value is not None:
            if isinstance(value, list | dict):
                raise VidmtError(f"{file}, {place}: '{name}' must be one value")
            text[name] = str(value).strip()
    start, end = (_seconds(text.get(name), f"{file}, {place}: {name}") for name in ("start", "end"))
    location = text.get("path") or text.get("url") or None
    clip, source, target = text.get("clip", ""), text.get("source", ""), text.get("target")
    return Row(place, clip, source, target or None, location, start, end)


def _seconds(text: str | None, where: str) -> float | None:
    if not text:
        return None
    match = SECONDS.fullmatch(text)
    if not match:
        raise VidmtError(f"{where} is {text!r}; write seconds as 83.5 or 1:23.5")
    hours, minutes, seconds = match.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))
