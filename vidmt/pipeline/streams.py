"""Which features the settings call for."""

from vidmt.config import Config
from vidmt.models.catalogue import listing
from vidmt.records import FEATURES, FRAMES, Recipe


def streams(config: Config) -> list[str]:
    """What the translator reads: features, or the frames themselves."""
    chosen = config.translator.streams
    chosen = listing(config.translator.model).streams if chosen is None else chosen  # type: ignore[assignment]
    return [stream for stream in (*FEATURES, FRAMES) if stream in (chosen or ())]


def required_features(config: Config) -> list[str]:
    """The features without which a clip is dropped."""
    translator = config.translator
    needed = translator.drop_without or streams(config)
    return [name for name in needed if name != FRAMES] if translator.missing == "drop" else []


def wanted_features(config: Config) -> list[str]:
    """The features that have a section in the settings, and those that the translator needs."""
    wanted = {*config.features.model_fields_set, *streams(config), *required_features(config)}
    return [feature for feature in FEATURES if feature in wanted]


def needs_videos(config: Config) -> bool:
    """False if every feature is imported, or none is used, and no frames are looked at."""
    recipes = (
        Recipe(name, getattr(config.features, name).model) for name in wanted_features(config)
    )
    return FRAMES in streams(config) or not all(recipe.imported for recipe in recipes)
