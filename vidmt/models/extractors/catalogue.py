"""Finding and building the extractor that a recipe names. Its module is imported only then."""

from pkgutil import resolve_name

import torch

from vidmt.errors import VidmtError
from vidmt.models.extractors.base import Extractor, Setup
from vidmt.models.extractors.failures import describe
from vidmt.models.extractors.hub import is_transformers
from vidmt.models.plugins import import_class, is_plugin
from vidmt.records import Recipe


def extractor_class(recipe: Recipe) -> type[Extractor]:
    name = recipe.model
    if is_plugin(name):
        return import_class(name, Extractor)
    if recipe.feature == "appearance":
        home = "image_encoder:ImageEncoder" if is_transformers(name) else "appearance:Appearance"
    elif recipe.feature == "motion":
        home = "video_encoder:VideoEncoder" if is_transformers(name) else "motion:Motion"
    elif ".yaml" in name:
        home = "detectron:Detectron"
    else:
        home = "detr:Detr" if "/" in name else "faster_rcnn:FasterRcnn"
    return resolve_name(f"vidmt.models.extractors.{home}")


def build_extractor(setup: Setup, device: torch.device) -> Extractor:
    recipe = setup.recipe
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        chosen = extractor_class(recipe)
        torch.default_generator.manual_seed(0)  # random weights are the same every time
        try:
            return chosen(setup).to(device).eval()
        except VidmtError:
            raise
        except Exception as error:  # each library has its own for a failed download
            raise VidmtError(
                f"could not load {recipe.model} ({setup.weights or recipe.weights}): "
                f"{describe(error)}\n"
                f"Check features.{recipe.feature}.model, or point its `weights` at a file."
            ) from error
