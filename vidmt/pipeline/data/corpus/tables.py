"""Corpora with a sentence pair in each row: CSV, TSV, JSON Lines, and records in JSON."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from math import isnan
from pathlib import Path
from typing import Any

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.rows import Place, Row, Where
from vidmt.pipeline.data.corpus.times import parse_seconds
from vidmt.pipeline.data.delimited import read_delimited
from vidmt.text_files import read_lines

NEEDED = "the columns 'clip' and 'source' (corpus.columns gives them other names)"


def read_table(file: Path, columns: Columns) -> Iterator[Row]:
    rows = read_delimited(file, columns.is_header, NEEDED)
    positions = columns.positions(file, next(rows)[1])
    for line, cells in rows:
        yield _row(Where(file, f"line {line}"), positions, cells)


def read_json_lines(file: Path, columns: Columns) -> Iterator[Row]:
    reader = RecordReader(file, columns)
    for line, text in enumerate(read_lines(file), start=1):
        if not text.strip():
            continue
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise VidmtError(f"{file}, line {line}: not valid JSON: {error}") from None
        yield reader.row(f"line {line}", record)


class RecordReader:
    """Makes rows of a file's JSON objects, whose keys are the columns."""

    def __init__(self, file: Path, columns: Columns) -> None:
        self._file, self._language = file, columns.settings.source
        self._positions = cache(partial(columns.positions, file))

    def row(self, place: Place, record: Any, clip: str | None = None) -> Row:
        """`clip` is the key under which the file has the record, if it has one."""
        where, keyed = Where(self._file, place), clip is not None
        if not isinstance(record, dict):
            record = {}
        elif isinstance(record.get("translation"), dict):  # by language, as Hugging Face has it
            record = record["translation"] | {k: v for k, v in record.items() if k != "translation"}
        positions = self._positions(tuple(record), keyed)
        if keyed and "source" not in positions:
            raise VidmtError(
                f"{where}: expected {clip!r} to be a clip with a sentence under "
                f"'{self._language}' (corpus.source) or 'source'"
            )
        if not (keyed or ("clip" in positions and "source" in positions)):
            raise VidmtError(f"{where}: expected an object with {NEEDED}")
        return _row(where, positions, [*record.values()], clip)


def _row(
    where: Where, positions: dict[str, int], cells: Sequence[Any], clip: str | None = None
) -> Row:
    text, references = {}, []
    for name, at in positions.items():
        cell = cells[at] if at < len(cells) else None
        if not name.startswith("target"):
            text[name] = _text(cell, name, where)
        elif isinstance(cell, list):
            references += [_text(each, "target", where) for each in cell]
        else:
            references.append(_text(cell, "target", where))
    start, end = (
        parse_seconds(text[n], n, where) if text.get(n) else None for n in ("start", "end")
    )
    location = text.get("path") or text.get("url") or None
    clip, video = text.get("clip", "") if clip is None else clip.strip(), text.get("video")
    if video is not None:
        clip = _clip_of_video(clip, video, where)
    target, *others = [*filter(None, references)] or [""]
    sources, contrast = [text.get("source", "")], text.get("contrast") or None
    return Row(where.place, clip, sources, [target], location, start, end, others, contrast, video)


def _text(cell: Any, column: str, where: Where) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list | dict):
        raise VidmtError(f"{where}: '{column}' must be one value")
    is_gap = cell is None or (isinstance(cell, float) and isnan(cell))  # as pandas leaves one
    return "" if is_gap else str(cell)


def _clip_of_video(clip: str, video: str, where: Where) -> str:
    """Beside a `video_id`, a `clip_id` counts that video's clips, or has its id in it already."""
    if video and (number := clip.removesuffix(".0")).isdecimal():  # pandas may make it a float
        return f"{video}_{number}"
    if video and clip.startswith(video):
        return clip
    raise VidmtError(
        f"{where}: expected a 'video_id', and a 'clip_id' that is a number within that video; "
        "if one of the two names the clip alone, choose it with corpus.columns.clip"
    )
