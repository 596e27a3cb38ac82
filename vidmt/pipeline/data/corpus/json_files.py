"""Corpora in one JSON file: a list of records, or records by clip, either of them also by split."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.columns import Columns
from vidmt.pipeline.data.corpus.rows import Row
from vidmt.pipeline.data.corpus.tables import RecordReader
from vidmt.pipeline.data.corpus.vatex import is_vatex, read_vatex
from vidmt.text_files import read_text

PART_NAMES = {
    "train": ("train", "training"),
    "dev": ("dev", "val", "valid", "validation"),
    "test": ("test", "testing"),
}
TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[^\s",\[\]{}]+|\S')


def parse_json(file: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
            raise VidmtError(f"{file}: {key!r} is listed twice, and one would be lost")
        return members

    text = read_text(file)
    try:
        hook = without_repeats if re.match(r"\s*\{", text) else None
        return json.loads(text, object_pairs_hook=hook)
    except (ValueError, RecursionError) as error:
        raise VidmtError(f"{file}: not valid JSON: {error}") from None


def line_of(text: str, wanted: list[int]) -> int:
    """Where a member begins, given its index in each container that leads to it."""
    indices: list[int] = []
    for token in TOKEN.finditer(text):
        if token[0] in ("]", "}"):
            del indices[-1:]
        elif token[0] == "," and indices:
            indices[-1] += 1
        elif indices == wanted:
            return text.count("\n", 0, token.start()) + 1
        elif token[0] in ("[", "{"):
            indices.append(0)
    return 1


class RecordPlace(NamedTuple):
    """`json` keeps no line numbers, so one is looked for only when a message needs it."""

    file: Path
    part: list[int]
    at: int

    def __str__(self) -> str:
        return f"line {line_of(read_text(self.file), [*self.part, self.at])}, record {self.at + 1}"


def read_json(file: Path, whole: Any, split: str, columns: Columns) -> Iterator[Row]:
    """`whole` is the file as `parse_json` gave it."""
    part, content = _part_for(file, whole, split)
    if not isinstance(content, list | dict):
        raise VidmtError(f"{file}: expected a list of records, or an object of them by clip")
    places = (RecordPlace(file, part, at) for at in range(len(content)))
    reader = RecordReader(file, columns)
    if isinstance(content, dict):
        return map(reader.row, places, content.values(), content)
    if content and is_vatex(content[0]):
        return read_vatex(file, zip(places, content, strict=True), columns.settings)
    return map(reader.row, places, content)


def _part_for(file: Path, content: Any, split: str) -> tuple[list[int], Any]:
    """A file that holds several splits gives the one of that name; to a further set, its test."""
    usual = {name for names in PART_NAMES.values() for name in names} | {split.lower()}
    if not isinstance(content, dict) or not any(
        key.lower() in usual and _holds_records(value) for key, value in content.items()
    ):
        return [], content
    keys = [key.lower() for key in content]
    wanted = PART_NAMES.get(split) or (split.lower(), *PART_NAMES["test"])
    for name in wanted:
        if name in keys:
            return [at := keys.index(name)], [*content.values()][at]
    raise VidmtError(f"{file} has no part '{split}', only {', '.join(content)}")


def _holds_records(value: Any) -> bool:
    """Unlike the record of a clip that happens to be called `test`."""
    if isinstance(value, dict):
        return all(isinstance(each, dict) for each in value.values()) or any(
            isinstance(each, dict) for key, each in value.items() if key != "translation"
        )
    return isinstance(value, list)
