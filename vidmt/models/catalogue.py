"""Every model by name. A model's module is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from vidmt.errors import unknown
from vidmt.records import Recipe


class Listing(NamedTuple):
    home: str
    streams: list[str]  # read unless the settings name others
    twin: str  # the same model without video


TRANSLATORS = {
    "spatial-han": Listing("spatial_han:SpatialHan", ["objects"], "spatial-han"),
    "text-rnn": Listing("attentive_rnn:TextRnn", [], "text-rnn"),
    "hierarchical-rnn": Listing("attentive_rnn:HierarchicalRnn", ["motion"], "text-rnn"),
    "transformer": Listing("transformer:Transformer", [], "transformer"),
    "vgt-shallow": Listing("vgt:VgtShallow", ["motion"], "transformer"),
    "vgt-deep": Listing("vgt:VgtDeep", ["motion"], "transformer"),
    "best": Listing("best:Best", ["objects"], "best"),
}

# The first whose test accepts a model's name.
EXTRACTORS = {
    "appearance": [(lambda name: True, "appearance:Appearance")],
    "motion": [(lambda name: True, "motion:Motion")],
    "objects": [
        (lambda name: ".yaml" in name, "detectron:Detectron"),
        (lambda name: "/" in name, "detr:Detr"),
        (lambda name: True, "faster_rcnn:FasterRcnn"),
    ],
}


def listing(model: str) -> Listing:
    if model not in TRANSLATORS:
        raise unknown("translator.model", model, TRANSLATORS)
    return TRANSLATORS[model]


def default_streams(model: str) -> list[str]:
    return listing(model).streams


def translator_class(model: str) -> Any:
    return resolve_name(f"vidmt.models.translators.{listing(model).home}")


def extractor_class(recipe: Recipe) -> Any:
    home = next(home for accepts, home in EXTRACTORS[recipe.feature] if accepts(recipe.model))
    return resolve_name(f"vidmt.models.extractors.{home}")
