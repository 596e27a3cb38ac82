"""What every corpus format is read into, and the checks that they share."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vidmt.errors import VidmtError
from vidmt.redaction import redact
from vidmt.text_files import MAX_SENTENCE_CHARACTERS

MAX_ID_CHARACTERS = 200
CONTROL = re.compile(r"[\x00-\x1f]")

Place = object  # where in a file; `str` gives it, and only a message asks, since that may be slow


class Where(NamedTuple):
    file: Path
    place: Place

    def __str__(self) -> str:
        return f"{self.file}, {self.place}"


class Row(NamedTuple):
    """A clip with one or more of its sentence pairs."""

    place: Place
    clip: str
    sources: Sequence[str]
    targets: Sequence[str]  # as many, and empty where there is no translation
    location: str | None = None
    start: float | None = None
    end: float | None = None
    other_targets: Sequence[str] = ()  # further references of a row's only sentence
    contrast: str | None = None
    video: str | None = None  # the video that the clip was cut from, if only its id is known


def check_length(sentence: str, where: Where | str) -> None:
    if len(sentence) > MAX_SENTENCE_CHARACTERS:
        raise VidmtError(
            f"{where}: a sentence of {len(sentence):,} characters is over the limit of "
            f"{MAX_SENTENCE_CHARACTERS:,}; split it"
        )


def check_clip_id(clip: str, where: Where | str) -> None:
    if not clip:
        raise VidmtError(f"{where}: the clip id is empty")
    if "://" in clip and redact(clip) != clip:  # ids are written everywhere
        raise VidmtError(
            f"{where}: the clip id is a URL that may hold a secret; put it in a 'url' column, "
            "and give the clip a plain id"
        )
    if len(clip) > MAX_ID_CHARACTERS or CONTROL.search(clip):
        raise VidmtError(
            f"{where}: the clip id {clip[:40]!r} has a control character or is over the limit of "
            f"{MAX_ID_CHARACTERS} characters"
        )
    if clip == "#NAME?":
        raise VidmtError(f"{where}: a spreadsheet took an id that begins with '-' for a formula")
