"""From the settings and a model's preset to the configs that a run is trained with."""

from pathlib import Path

from vidmt.config import Config
from vidmt.config_file import validated
from vidmt.errors import VidmtError
from vidmt.hyperparameters import ModelConfig, TrainingConfig
from vidmt.models.base_config import BaseConfig
from vidmt.models.catalogue import (
    BUILT_IN_FIELDS,
    FROM_SCRATCH,
    listing,
    text_model,
    translator_class,
)
from vidmt.models.translators.presets import Preset
from vidmt.pipeline.streams import streams
from vidmt.pipeline.translation.text.languages import written_without_spaces
from vidmt.run_spec import RunSpec

HEAVY_FRAME = 2**13  # values; from here on, reading a clip once is worth some padding


def check_model(config: Config) -> None:
    name, wanted = config.translator.model, streams(config)
    model = listing(name)
    if not set(wanted) <= set(model.readable):
        readable = " or ".join(sorted(model.readable)) or "no video"
        raise VidmtError(f"{name} reads {readable}; check translator.streams")
    if len(wanted) > model.max_streams:
        raise VidmtError(
            f"{name} reads at most {model.max_streams} at a time; check translator.streams"
        )
    if config.translator.mask and config.corpus.source != "en":
        raise VidmtError("translator.mask needs an English source")


def ignored_settings(config: Config) -> list[str]:
    """Fields of vidmt's other models. One file of settings may serve several, as in a study."""
    own = listing(config.translator.model).config.model_fields
    return sorted(((config.translator.model_extra or {}).keys() & BUILT_IN_FIELDS) - own.keys())


def resolve_model(config: Config, parent: RunSpec | None, root: Path) -> ModelConfig:
    """The preset, then the run that training starts from, then the settings."""
    preset, ignored = _preset(config).model, ignored_settings(config)
    fields = preset.model_dump()
    if parent:
        # A field that is newer than the parent has its plain default there, and not the preset's.
        fields |= type(preset).model_construct().model_dump(exclude=set(preset.video_fields))
        fields |= {name: value for name, value in parent.model_settings.items() if name in fields}
    given = config.translator.model_extra or {}
    fields |= {name: value for name, value in given.items() if name not in ignored}
    name, corpus = config.translator.model, config.corpus
    model = validated(type(preset), fields, name, "translator.")
    if name not in FROM_SCRATCH:  # those have nothing to settle, and need no torch to be named
        model = translator_class(name).pin_config(model, corpus.source, corpus.target, root)
    if parent and isinstance(model, BaseConfig):
        for field in sorted(model.fixed_fields):
            if (theirs := parent.model_settings[field]) != getattr(model, field):
                raise VidmtError(
                    f"training.init_from = '{config.training.init_from}': it has "
                    f"translator.{field} = {theirs!r}, which cannot be changed"
                )
    return model


def resolve_training(
    config: Config, values_per_frame: int, parent: RunSpec | None
) -> TrainingConfig:
    preset, given = _preset(config).training, config.training.model_dump(exclude_unset=True)
    defaults = preset.model_dump()
    if preset.group_by_clip is None:
        defaults["group_by_clip"] = values_per_frame >= HEAVY_FRAME
    if config.translator.mask:
        defaults["word_dropout"] = 0.0  # the mask alone decides which words are hidden
    fields = defaults | given
    if parent:
        fields["vocabulary"] = parent.training.vocabulary
    languages = config.corpus.source, config.corpus.target
    if fields["vocabulary"] == "joint" and any(map(written_without_spaces, languages)):
        fields["vocabulary"] = "bpe"  # characters have nothing to share with subwords
    if fields["schedule"] == "linear":
        fields["patience"] = None  # it gains most at its end, so it is always run out
    return TrainingConfig.model_validate(fields)


def check_parent(config: Config, parent: RunSpec, name: str) -> None:
    if text_model(config.translator.model) != text_model(parent.model):
        problem = f"it is a {parent.model}, but translator.model is {config.translator.model}"
    elif (parent.source, parent.target) != (config.corpus.source, config.corpus.target):
        problem = f"it translates from '{parent.source}' to '{parent.target}'"
    else:
        return
    raise VidmtError(f"training.init_from = '{name}': {problem}")


def _preset(config: Config) -> Preset:
    presets = listing(config.translator.model).presets
    return presets.get(config.translator.size) or next(iter(presets.values()))
