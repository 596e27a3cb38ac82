"""Tallying a filled-in sheet, however its rows were sorted and its file was saved."""

import re
from collections import Counter
from math import comb
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from vidmt.errors import VidmtError
from vidmt.pipeline.analysis.review.sheets import COLUMNS, FORMAT
from vidmt.pipeline.data.delimited import FORMULA_STARTS, read_delimited
from vidmt.pipeline.workspace import Workspace
from vidmt.results import Result
from vidmt.storage.files import read_json, require_format

ITEM = re.compile(r"item-([0-9a-f]{8})-\d+")
CHOICES = {"a": 0, "b": 1, **dict.fromkeys(("tie", "same", "equal", "both", "neither", "="))}


class Answer(NamedTuple):
    where: str
    cells: dict[str, str]  # by the first word of the column's name
    item: dict[str, Any]  # what the key says of this row


class Tally(Result):
    kind: str
    items: int
    answered: int


class Preferences(Tally):
    wins: dict[str, int]  # by run
    ties: int
    p: float  # of a sign test


class Edits(Tally):
    """Distances are means, in characters."""

    edited: int
    share_edited: float
    translation_to_edit: float | None
    translation_to_reference: float | None
    edit_to_reference: float | None


def tally(workspace: Workspace, file: Path) -> Preferences | Edits:
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise VidmtError(f"{file}: save the sheet as CSV (UTF-8) and tally that")
    lines = read_delimited(
        file, lambda cells: "item" in map(_first_word, cells), "an 'item' column"
    )
    header = [_first_word(name) for name in next(lines)[1]]
    rows = {
        f"{file}, line {line}": dict.fromkeys(header, "")
        | dict(zip(header, map(_typed, cells), strict=False))
        for line, cells in lines
    }
    if not rows:
        raise VidmtError(f"{file}: holds a header and no items")
    key = _key(workspace, file, next(iter(rows.values()))["item"].lower())
    if absent := [name for name in COLUMNS[key["kind"]] if _first_word(name) not in header]:
        raise VidmtError(f"{file}: the column '{absent[0]}' is gone")
    items, answers = key["items"], []
    for where, cells in rows.items():
        if cells["item"].lower() not in items:
            raise VidmtError(f"{where}: {cells['item']!r} is no item of this sheet, or comes twice")
        answers.append(Answer(where, cells, items.pop(cells["item"].lower())))
    counted = _preferences(key["systems"], answers) if key["kind"] == "ab" else _edits(answers)
    if not counted["answered"]:
        raise VidmtError(f"{file}: nothing is filled in")
    result = Preferences if key["kind"] == "ab" else Edits
    return result(kind=key["kind"], items=len(answers) + len(items), **counted)


def sign_test(wins: int, losses: int) -> float:
    """Exact and two-sided; ties are left out."""
    tail = sum(comb(wins + losses, fewer) for fewer in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / 2 ** (wins + losses))


def _first_word(name: str) -> str:
    return name.strip().lower().partition(" ")[0]


def _typed(cell: str) -> str:
    """Without the apostrophe that kept it from being a formula, which some spreadsheets drop."""
    guarded = cell.startswith("'") and cell[1:].lstrip(" ").startswith(FORMULA_STARTS)
    return cell[guarded:].strip()


def _key(workspace: Workspace, file: Path, item: str) -> dict[str, Any]:
    match = ITEM.fullmatch(item)
    if not match or not (path := workspace.reviews / f"{match[1]}.json").exists():
        raise VidmtError(f"{file}: its first item, {item!r}, is from no sheet of {workspace.root}")
    key = read_json(path)
    require_format(path, key["vidmt_format"], FORMAT)
    return key


def _preferences(systems: list[str], answers: list[Answer]) -> dict[str, Any]:
    votes: Counter[str | None] = Counter()
    for where, cells, item in answers:
        if choice := cells["better"].lower():
            if choice not in CHOICES:
                raise VidmtError(f"{where}: 'better' is {cells['better']!r}; write A, B or tie")
            votes[None if CHOICES[choice] is None else item["systems"][CHOICES[choice]]] += 1
    wins = {name: votes[name] for name in systems}
    return {
        "answered": votes.total(),
        "wins": wins,
        "ties": votes[None],
        "p": sign_test(*wins.values()),
    }


def _edits(answers: list[Answer]) -> dict[str, Any]:
    """Distances are in characters."""
    texts = [
        (cells["translation"], cells["edited"] or cells["translation"], item["reference"])
        for _, cells, item in answers
        if cells["translation"]
    ]
    edited = [each for each in texts if each[0] != each[1]]

    def distance(rows: list[Any], first: int, second: int) -> float | None:
        pairs = [(row[first], row[second]) for row in rows if row[second] is not None]
        return float(mean(Levenshtein.distance(*pair) for pair in pairs)) if pairs else None

    return {
        "answered": len(texts),
        "edited": len(edited),
        "share_edited": len(edited) / max(1, len(texts)),
        "translation_to_edit": distance(edited, 0, 1),
        "translation_to_reference": distance(texts, 0, 2),
        "edit_to_reference": distance(edited, 1, 2),
    }
