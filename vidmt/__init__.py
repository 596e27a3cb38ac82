"""Video-guided machine translation, from clips and captions to a scored translator."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vidmt.errors import VidmtError as VidmtError
    from vidmt.hyperparameters import ModelConfig as ModelConfig
    from vidmt.hyperparameters import TrainingConfig as TrainingConfig
    from vidmt.models.extractors.base import Extractor as Extractor
    from vidmt.models.translators.base import TranslationModel as TranslationModel
    from vidmt.models.translators.inputs import Source as Source
    from vidmt.models.translators.inputs import Video as Video
    from vidmt.models.translators.layers import FeatureInput as FeatureInput
    from vidmt.models.translators.presets import Preset as Preset
    from vidmt.pipeline.api import Pipeline as Pipeline
    from vidmt.pipeline.features.standalone import extract_features as extract_features
    from vidmt.pipeline.translation.translate.translator import Translator as Translator
    from vidmt.pipeline.workspace import open_features as open_features
    from vidmt.records import Features as Features
    from vidmt.records import InputSizes as InputSizes

# Imported on first use, so that reading features or asking for help does not load torch.
_MODULES = {
    "Extractor": "models.extractors.base",
    "FeatureInput": "models.translators.layers",
    "Features": "records",
    "InputSizes": "records",
    "ModelConfig": "hyperparameters",
    "Pipeline": "pipeline.api",
    "Preset": "models.translators.presets",
    "Source": "models.translators.inputs",
    "TrainingConfig": "hyperparameters",
    "TranslationModel": "models.translators.base",
    "Translator": "pipeline.translation.translate.translator",
    "Video": "models.translators.inputs",
    "VidmtError": "errors",
    "extract_features": "pipeline.features.standalone",
    "open_features": "pipeline.workspace",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module 'vidmt' has no attribute {name!r}")
    return getattr(import_module(f"vidmt.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
