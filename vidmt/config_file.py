"""Reading `vidmt.toml` and `--set` into a checked `Config`."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import JsonValue, ValidationError

from vidmt.config import AlignedFiles, Config, TranslatorSettings
from vidmt.errors import VidmtError, unknown
from vidmt.hyperparameters import Section
from vidmt.models.catalogue import BUILT_IN_FIELDS
from vidmt.models.plugins import is_plugin
from vidmt.redaction import redact
from vidmt.text_files import read_text

CONFIG_NAME = "vidmt.toml"
NOT_A_KEY = re.compile(r"str|AlignedFiles|.*\[.*\]")  # pydantic's names for the branches of a union

Checked = TypeVar("Checked", bound=Section)


def load_config(file: Path, overrides: Iterable[str] = ()) -> Config:
    """An absent file means the defaults."""
    try:
        table = tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise VidmtError(f"{file}: not valid TOML: {error}") from None
    return overridden(_validate(table, str(file)), overrides)


def overridden(config: Config, overrides: Iterable[str]) -> Config:
    if isinstance(overrides, str):
        raise VidmtError("pass a list of overrides, even for one")
    return changed(config, dict(map(_parse, overrides)), "--set")


def changed(config: Config, settings: Mapping[str, JsonValue], origin: str) -> Config:
    """The config with some settings replaced. Their keys are dotted, as for `--set`."""
    table = config.model_dump(exclude_unset=True)
    for key, value in settings.items():
        *sections, name = key.split(".")
        inner = table
        for section in sections:
            if not isinstance(inner.get(section), dict):
                inner[section] = {}
            inner = inner[section]
        inner[name] = value
    return _validate(table, origin)


def _parse(override: str) -> tuple[str, JsonValue]:
    key, equals, text = override.partition("=")
    if not equals:
        raise VidmtError(f"--set {redact(override)}: expected key=value")
    key = key.strip().replace('"', "")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text


def _validate(table: Mapping[str, object], origin: str) -> Config:
    config = validated(Config, table, origin)
    # A user's own model has its own fields, which are checked when its class is imported.
    if not any(map(is_plugin, [config.translator.model, *config.study.models])):
        for field in (config.translator.model_extra or {}).keys() - BUILT_IN_FIELDS:
            raise VidmtError(f"{origin}: {unknown('key', f'translator.{field}', setting_keys())}")
    return config


def validated(
    section: type[Checked], table: Mapping[str, object], origin: str, prefix: str = ""
) -> Checked:
    """Turns pydantic's report into one line that names the key."""
    try:
        return section.model_validate(table)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause. Of a
        # union's branches, the one that got furthest was meant.
        problem = min(
            error.errors(), key=lambda e: (e["type"] != "extra_forbidden", -len(e["loc"]))
        )
        key = ".".join(part for part in map(str, problem["loc"]) if not NOT_A_KEY.fullmatch(part))
        if problem["type"] == "extra_forbidden":
            known = [*setting_keys(section, prefix)]
            if "AlignedFiles" in problem["loc"]:  # the key has a further set's own name in it
                known = [f"{key.rpartition('.')[0]}.{name}" for name in AlignedFiles.model_fields]
            raise VidmtError(f"{origin}: {unknown('key', prefix + key, known)}") from None
        given = f"{prefix}{key} = {redact(repr(problem['input']))}: " if key else ""
        raise VidmtError(f"{origin}: {given}{problem['msg']}") from None


def setting_keys(section: type[Section] = Config, prefix: str = "") -> Iterable[str]:
    if section is TranslatorSettings:
        yield from (prefix + name for name in sorted(BUILT_IN_FIELDS))
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from setting_keys(kind, f"{prefix}{name}.")
