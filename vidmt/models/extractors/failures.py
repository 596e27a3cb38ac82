"""Telling a user, in one line, what a model raised."""

import sysconfig
import traceback
from pathlib import Path

LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib")), str(Path(__file__).parents[2]), "<")


def describe(error: BaseException) -> str:
    """The error's type and first line, with the last line of the user's own code that it passed."""
    cause = str(error).strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    places = [
        f" ({frame.filename}, line {frame.lineno})"
        for frame in frames
        if not frame.filename.startswith(LIBRARIES)
    ]
    return f"{type(error).__name__}: {cause}{places[-1] if places else ''}"
