"""Errors that are the user's to fix, and so are shown without a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec

from vidmt.records import Reason


class VidmtError(Exception):
    """The job cannot be done; the message names the cause."""


class DamagedData(VidmtError):
    """Data that was once published is lost or altered."""


class ClipError(VidmtError):
    """One clip cannot be had or used. Steps record it and carry on."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message


def unknown(kind: str, name: str, known: Iterable[str]) -> VidmtError:
    """An error for a misspelt name that offers the nearest valid one."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0)
    hint = f"; did you mean '{nearest[0]}'?" if nearest else ""
    return VidmtError(f"unknown {kind} '{name}'{hint}")


def some(names: Sequence[str], most: int = 5, separator: str = ", ") -> str:
    """List the first few of what may be thousands."""
    rest = f"{separator}and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def require_extra(extra: str, *modules: str, by: str) -> None:
    if not all(map(find_spec, modules)):
        raise VidmtError(f"{by} needs vidmt's `{extra}` extra: pip install '.[{extra}]'")
