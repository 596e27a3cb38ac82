"""What a study trains: the grid in the settings, or a table of one of the papers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from pydantic import JsonValue

from vidmt.config import Config
from vidmt.config_file import changed
from vidmt.errors import VidmtError, unknown
from vidmt.models.catalogue import (
    BUILT_IN_FIELDS,
    listing,
)
from vidmt.pipeline.streams import streams
from vidmt.redaction import redact

NO_MASK = "none"
GRID = "grid"


@dataclass(frozen=True)
class Cell:
    """One row of a study: the settings that make its runs, apart from the seed."""

    settings: dict[str, JsonValue]
    varied: tuple[str, ...] = ()  # the keys that come from `study.vary`
    published: float | None = None  # BLEU on VATEX validation
    published_wrong: float | None = None

    @property
    def varies_budget(self) -> bool:
        return not {"training.minutes", "training.steps"}.isdisjoint(self.varied)

    def label(self, config: Config) -> str:
        """Takes the config with this cell's settings applied."""
        model, notes = config.translator.model, [" + ".join(streams(config)) or "text"]
        middle = (config.translator.model_extra or {}).get("middle", "none")
        uses_middle = _has_field(model, "translator.middle") and "objects" in streams(config)
        if middle != "none" and uses_middle and "translator.middle" not in self.varied:
            notes.append(middle)
        notes += [f"{key.partition('.')[2] or key} = {self.settings[key]}" for key in self.varied]
        return redact(f"{model} ({', '.join(notes)})")


def _cell(model: str, read: Sequence[str], mask: str = NO_MASK) -> dict[str, JsonValue]:
    return {
        "translator.model": model,
        "translator.streams": list(read),
        "translator.mask": None if mask == NO_MASK else mask,
    }


def _has_field(model: str, key: str) -> bool:
    """False for a field of vidmt's other models."""
    section, _, name = key.partition(".")
    foreign = section == "translator" and name in BUILT_IN_FIELDS
    return not foreign or name in listing(model).config.model_fields


BOTH, SPATIAL = ["motion", "objects"], ["objects"]
GU_TABLE_1 = [(["motion"], 35.55), (BOTH, 35.71), (SPATIAL, 35.75)]
GU_TABLE_2 = [
    *[(BOTH, "none", 35.71), (BOTH, "lstm", 35.50), (BOTH, "gru", 35.54)],
    *[(SPATIAL, "none", 35.75), (SPATIAL, "lstm", 35.37), (SPATIAL, "gru", 35.27)],
]

YANG_CONDITIONS: dict[str, JsonValue] = {
    "translator.missing": "drop",
    "translator.drop_without": ["appearance", "motion"],
    "search.beam": 1,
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


def _gu_cell(read: list[str], middle: str, bleu: float) -> Cell:
    conditions: dict[str, JsonValue] = {"translator.middle": middle, "translator.missing": "mask"}
    return Cell(_cell("spatial-han", read) | conditions, published=bleu)


PRESETS = {
    "gu-table1": [_gu_cell(read, "none", bleu) for read, bleu in GU_TABLE_1],
    "gu-table2": [_gu_cell(*row) for row in GU_TABLE_2],
    "yang-table3": [
        Cell(
            _cell(model, read, mask) | YANG_CONDITIONS, (), bleu, wrong if mask == NO_MASK else None
        )
        for model, read, scores, wrong in YANG_TABLE_3
        for mask, bleu in zip(YANG_MASKS, scores, strict=True)
    ],
    "yang-figure2": [
        Cell(_cell(model, read, f"progressive:{count}") | YANG_CONDITIONS)
        for model, read, _, _ in YANG_TABLE_3
        for count in (2, 4, 6, 10, 20, 30)
    ],
}
MAX_CELLS = 1000
# These have lists of their own under [study].
AXES = {
    "translator.model": "models",
    "translator.streams": "streams",
    "translator.mask": "masks",
    "training.seed": "seeds",
}


def design(name: str, config: Config) -> list[Cell]:
    if name == GRID:
        return _grid(config)
    if name not in PRESETS:
        raise unknown("study", name, [GRID, *PRESETS])
    return PRESETS[name]


def _grid(config: Config) -> list[Cell]:
    """A model is paired only with the features that it can read, and the fields that it has."""
    vary = dict(config.study.vary)
    axes = {f"study.{name}": vary.pop(key) for key, name in AXES.items() if key in vary}
    config = changed(config, dict(axes), "study.vary")
    study, translator, cells = config.study, config.translator, []
    if prod(map(len, vary.values())) > MAX_CELLS:
        raise VidmtError(f"study.vary has more than the limit of {MAX_CELLS:,} combinations")
    models = study.models or [translator.model]
    for key in vary:
        if not any(_has_field(model, key) for model in models):
            raise VidmtError(f"study.vary: {key} is not a setting of {' or '.join(models)}")
    for model in models:
        readable = listing(model).readable
        asked = study.streams or (
            [] if study.models or translator.streams is None else [translator.streams]
        )
        choices: list[Sequence[str]] = [each for each in asked if set(each) <= set(readable)]
        if asked and readable and not choices:
            raise VidmtError(f"{model} reads none of study.streams, only {' or '.join(readable)}")
        keys = tuple(key for key in vary if _has_field(model, key))
        for read, values, mask in product(
            choices or [listing(model).streams],
            product(*map(vary.__getitem__, keys)),
            study.masks or [translator.mask or NO_MASK],
        ):
            cells.append(
                Cell(_cell(model, read, mask) | dict(zip(keys, values, strict=True)), keys)
            )
    return cells


def seeds(config: Config) -> list[JsonValue]:
    chosen = config.study.vary.get("training.seed") or config.study.seeds or [config.training.seed]
    return list(dict.fromkeys(chosen))
