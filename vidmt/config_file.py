"""Reading `vidmt.toml` and `--set` into a checked `Config`."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from vidmt.config import Config, Section
from vidmt.errors import VidmtError, unknown
from vidmt.redaction import redact
from vidmt.text_files import read_text

CONFIG_NAME = "vidmt.toml"


def load_config(file: Path, overrides: Iterable[str] = ()) -> Config:
    """An absent file means the defaults."""
    try:
        table = tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise VidmtError(f"{file}: not valid TOML: {error}") from None
    config = _validate(table, origin=str(file))
    for override in overrides:
        _assign(table, override)
    return _validate(table, origin="--set") if overrides else config


def _assign(table: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise VidmtError(f"--set {redact(override)}: expected key=value")
    *sections, name = key.strip().split(".")
    for section in sections:
        if not isinstance(table.get(section), dict):
            table[section] = {}
        table = table[section]
    try:
        table[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        table[name] = text


def _validate(table: dict[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        # A union's branch is named in the location, but is not a key.
        key = ".".join(str(part) for part in problem["loc"] if part not in ("str", "AlignedFiles"))
        if problem["type"] == "extra_forbidden":
            raise VidmtError(f"{origin}: {unknown('key', key, setting_keys())}") from None
        given = redact(repr(problem["input"]))
        raise VidmtError(f"{origin}: {key} = {given}: {problem['msg']}") from None


def setting_keys(section: type[Section] = Config, prefix: str = "") -> Iterable[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                yield from setting_keys(kind, f"{prefix}{name}.")
