"""Every translator by name. A model's module is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from vidmt.errors import VidmtError, unknown
from vidmt.hyperparameters import ModelConfig
from vidmt.models.plugins import import_class, is_plugin
from vidmt.models.translators import configs
from vidmt.models.translators.pretrained.config import PretrainedConfig
from vidmt.models.translators.vlm.config import VlmConfig
from vidmt.records import FRAMES

if TYPE_CHECKING:
    from vidmt.models.translators.base import TranslationModel


class Listing(NamedTuple):
    """What commands that load no torch need to know of one of vidmt's translators."""

    location: str
    config: type[ModelConfig]
    streams: list[str]  # read unless the settings name others
    text_model: str  # the same model without video


FROM_SCRATCH = {
    "spatial-han": Listing(
        "spatial_han:SpatialHan", configs.SpatialHanConfig, ["objects"], "spatial-han"
    ),
    "text-rnn": Listing("attentive_rnn:TextRnn", configs.RnnConfig, [], "text-rnn"),
    "hierarchical-rnn": Listing(
        "attentive_rnn:HierarchicalRnn", configs.RnnConfig, ["motion"], "text-rnn"
    ),
    "transformer": Listing("transformer:Transformer", configs.TransformerConfig, [], "transformer"),
    "vgt-shallow": Listing("vgt:VgtShallow", configs.VgtShallowConfig, ["motion"], "transformer"),
    "vgt-deep": Listing("vgt:VgtDeep", configs.VgtConfig, ["motion"], "transformer"),
    "best": Listing("best:Best", configs.BestConfig, ["objects"], "best"),
}
VLM = "vlm"  # it is prompted, and so is no `TranslationModel`
TRANSLATORS = FROM_SCRATCH | {
    "pretrained": Listing(
        "pretrained.model:Pretrained", PretrainedConfig, ["appearance"], "pretrained"
    ),
    VLM: Listing("vlm.model:VisionLanguageModel", VlmConfig, [FRAMES], VLM),
}
BUILT_IN_FIELDS = {field for each in TRANSLATORS.values() for field in each.config.model_fields}


def translator_class(model: str) -> "type[TranslationModel]":
    if not is_plugin(model):
        return resolve_name(f"vidmt.models.translators.{_listing(model).location}")
    from vidmt.models.translators.base import TranslationModel

    found = import_class(model, TranslationModel)
    if not found.presets:
        raise VidmtError(f"{model} has no presets")
    return found


def config_class(model: str) -> type[ModelConfig]:
    if not is_plugin(model):
        return _listing(model).config
    return type(next(iter(translator_class(model).presets.values())).model)


def default_streams(model: str) -> list[str]:
    if is_plugin(model):
        return list(translator_class(model).readable[:1])
    return _listing(model).streams


def text_model(model: str) -> str:
    return model if is_plugin(model) else _listing(model).text_model


def _listing(model: str) -> Listing:
    if model not in TRANSLATORS:
        raise unknown("translator.model", model, TRANSLATORS)
    return TRANSLATORS[model]
