"""Keeping passwords and signed URLs out of Prefect, which stores parameters, errors and logs.

A `--set` that holds a secret becomes `key=<hidden>`. Its value travels in the environment, which
the processes that `serve` starts inherit and which other users cannot read.
"""

import json
import logging
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from vidmt.errors import VidmtError
from vidmt.redaction import redact

VARIABLE = "VIDMT_HIDDEN_SETTINGS"
HIDDEN = "=<hidden>"


def secret_keys(overrides: list[str] | None) -> list[str]:
    return [each.partition("=")[0] for each in overrides or [] if _holds_secret(each)]


def _holds_secret(override: str) -> bool:
    key, _, value = override.partition("=")
    value = value.replace("{id}", "0" * 11)  # videos.youtube_url, as it is with a video's id
    return redact(value) != value or (key.endswith("proxy") and "@" in value)


def hide(overrides: list[str] | None) -> list[str] | None:
    """The overrides as Prefect may see them."""
    shown = [f"{e.partition('=')[0]}{HIDDEN}" if _holds_secret(e) else e for e in overrides or []]
    pairs = zip(shown, overrides or [], strict=True)
    os.environ[VARIABLE] = json.dumps({public: real for public, real in pairs if public != real})
    return shown or None


def reveal(overrides: list[str] | None) -> list[str]:
    hidden = json.loads(os.environ.get(VARIABLE, "{}"))
    revealed = [hidden.get(each, each) for each in overrides or []]
    if lost := [each.removesuffix(HIDDEN) for each in revealed if each.endswith(HIDDEN)]:
        raise VidmtError(f"{', '.join(lost)} was given to a command that has ended; set it again")
    return revealed


@contextmanager
def redacting_errors() -> Iterator[None]:
    """Prefect stores an error's traceback, with all the errors that led to it."""
    try:
        yield
    except Exception as error:
        text = "".join(traceback.format_exception(error))
        if redact(text) == text:
            raise
        kind = "" if isinstance(error, VidmtError) else f"{type(error).__name__}: "
        raise VidmtError(redact(f"{kind}{error}")) from None


def redact_record(record: logging.LogRecord) -> bool:
    """A filter for a log handler."""
    record.msg, record.args = redact(record.getMessage()), None
    return True
