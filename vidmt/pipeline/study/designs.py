"""What a study trains: the grid in the settings, or a table of one of the papers."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

from vidmt.config import Config
from vidmt.errors import VidmtError, unknown
from vidmt.models.catalogue import default_streams, translator_class

NO_MASK = "none"
GRID = "grid"


@dataclass(frozen=True)
class Cell:
    model: str
    streams: list[str]
    middle: str = "none"
    mask: str = NO_MASK
    published: float | None = None  # BLEU on VATEX validation
    published_wrong: float | None = None


@dataclass(frozen=True)
class Design:
    cells: list[Cell]
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)  # settings, by section


BOTH, SPATIAL = ["motion", "objects"], ["objects"]
GU_CONDITIONS = {"translator": {"missing": "mask"}}
GU_TABLE_1 = [(["motion"], 35.55), (BOTH, 35.71), (SPATIAL, 35.75)]
GU_TABLE_2 = [
    *[(BOTH, "none", 35.71), (BOTH, "lstm", 35.50), (BOTH, "gru", 35.54)],
    *[(SPATIAL, "none", 35.75), (SPATIAL, "lstm", 35.37), (SPATIAL, "gru", 35.27)],
]

YANG_CONDITIONS: dict[str, dict[str, Any]] = {
    "translator": {"missing": "drop", "drop_without": ["appearance", "motion"]},
    "search": {"beam": 1},
}
YANG_MASKS = (NO_MASK, "color", "noun", "verb")
# The score under each mask, then with wrong videos.
YANG_TABLE_3 = [
    ("text-rnn", [], (33.92, 33.93, 20.99, 30.33), None),
    ("hierarchical-rnn", ["motion"], (33.49, 33.34, 23.03, 30.21), 32.75),
    ("hierarchical-rnn", ["appearance"], (33.68, 33.71, 23.18, 30.26), 33.37),
    ("transformer", [], (36.10, 35.92, 23.01, 32.01), None),
    ("vgt-shallow", ["motion"], (36.18, 35.83, 22.80, 31.84), 36.17),
    ("vgt-shallow", ["appearance"], (35.93, 35.59, 24.50, 31.67), 35.48),
]

PRESETS = {
    "gu-table1": Design(
        [Cell("spatial-han", streams, published=bleu) for streams, bleu in GU_TABLE_1],
        GU_CONDITIONS,
    ),
    "gu-table2": Design(
        [Cell("spatial-han", s, middle, published=bleu) for s, middle, bleu in GU_TABLE_2],
        GU_CONDITIONS,
    ),
    "yang-table3": Design(
        [
            Cell(model, streams, "none", mask, bleu, wrong if mask == NO_MASK else None)
            for model, streams, scores, wrong in YANG_TABLE_3
            for mask, bleu in zip(YANG_MASKS, scores, strict=True)
        ],
        YANG_CONDITIONS,
    ),
    "yang-figure2": Design(
        [
            Cell(model, streams, mask=f"progressive:{count}")
            for model, streams, _, _ in YANG_TABLE_3
            for count in (2, 4, 6, 10, 20, 30)
        ],
        YANG_CONDITIONS,
    ),
}


def design(name: str, config: Config) -> Design:
    if name == GRID:
        return _grid(config)
    if name not in PRESETS:
        raise unknown("study", name, [GRID, *PRESETS])
    return PRESETS[name]


def _grid(config: Config) -> Design:
    """A model is paired only with the features that it can read."""
    study, translator, cells = config.study, config.translator, []
    for model in study.models or [translator.model]:
        readable = translator_class(model).readable
        asked = study.streams or (
            [] if study.models or translator.streams is None else [translator.streams]
        )
        choices: list[Any] = [each for each in asked if set(each) <= set(readable)]
        if asked and readable and not choices:
            raise VidmtError(f"{model} reads none of study.streams, only {' or '.join(readable)}")
        masks = study.masks or [translator.mask or NO_MASK]
        for streams, mask in product(choices or [default_streams(model)], masks):
            cells.append(Cell(model, streams, translator.middle, mask))
    return Design(cells)
