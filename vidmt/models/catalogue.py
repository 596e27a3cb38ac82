"""Every translator by name. A model's module is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from vidmt.errors import VidmtError, unknown
from vidmt.hyperparameters import ModelConfig
from vidmt.models.plugins import import_class, is_plugin
from vidmt.models.translators import presets
from vidmt.models.translators.presets import Preset
from vidmt.models.translators.vlm.config import VlmConfig
from vidmt.records import FRAMES

if TYPE_CHECKING:
    from vidmt.models.translators.base import TranslationModel


class Listing(NamedTuple):
    """What commands that load no torch need to know of a translator."""

    location: str
    presets: dict[str, Preset]
    readable: tuple[str, ...]  # the first is read unless the settings name others
    text_model: str  # the same model without video
    max_streams: int = 3

    @property
    def config(self) -> type[ModelConfig]:
        return type(next(iter(self.presets.values())).model)

    @property
    def streams(self) -> list[str]:
        return list(self.readable[:1])


ANY_STREAM, NO_OBJECTS = ("objects", "motion", "appearance"), ("motion", "appearance")
FROM_SCRATCH = {
    "spatial-han": Listing(
        "spatial_han:SpatialHan", presets.SPATIAL_HAN, ANY_STREAM, "spatial-han"
    ),
    "text-rnn": Listing("attentive_rnn:TextRnn", presets.TEXT_RNN, (), "text-rnn"),
    "hierarchical-rnn": Listing(
        "attentive_rnn:HierarchicalRnn", presets.HIERARCHICAL_RNN, NO_OBJECTS, "text-rnn"
    ),
    "transformer": Listing("transformer:Transformer", presets.TRANSFORMER, (), "transformer"),
    "vgt-shallow": Listing("vgt:VgtShallow", presets.VGT_SHALLOW, NO_OBJECTS, "transformer", 1),
    "vgt-deep": Listing("vgt:VgtDeep", presets.VGT_DEEP, NO_OBJECTS, "transformer", 1),
    "best": Listing("best:Best", presets.BEST, ANY_STREAM, "best"),
}
VLM = "vlm"  # it is prompted, and so is no `TranslationModel`
TRANSLATORS = FROM_SCRATCH | {
    "pretrained": Listing(
        "pretrained.model:Pretrained",
        presets.PRETRAINED,
        ("appearance", "motion", "objects"),
        "pretrained",
    ),
    VLM: Listing(
        "vlm.model:VisionLanguageModel", {"paper": Preset(VlmConfig())}, (FRAMES,), VLM, 1
    ),
}
BUILT_IN_FIELDS = {field for each in TRANSLATORS.values() for field in each.config.model_fields}


def translator_class(model: str) -> "type[TranslationModel]":
    if not is_plugin(model):
        return resolve_name(f"vidmt.models.translators.{listing(model).location}")
    from vidmt.models.translators.base import TranslationModel

    found = import_class(model, TranslationModel)
    if not found.presets:
        raise VidmtError(f"{model} has no presets")
    return found


def listing(model: str) -> Listing:
    if is_plugin(model):
        found = translator_class(model)
        return Listing(model, found.presets, found.readable, model, found.max_streams)
    if model not in TRANSLATORS:
        raise unknown("translator.model", model, TRANSLATORS)
    return TRANSLATORS[model]


def text_model(model: str) -> str:
    return model if is_plugin(model) else listing(model).text_model
