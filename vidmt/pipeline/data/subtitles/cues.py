"""Finding the cues of SubRip, WebVTT and SubStation files, and replacing their text.

pysubs2 reads each cue by itself. Given a whole file, it takes WebVTT's notes and cue names, and a
mistyped time, for the text of the cue above, and it writes neither numbers nor positions back.
"""

import html
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from pysubs2 import FormatAutodetectionError, SSAEvent, SSAFile
from pysubs2.formats import autodetect_format

from vidmt.errors import VidmtError
from vidmt.pipeline.data.subtitles.markup import plain_text, styled_like
from vidmt.text_files import MAX_SENTENCE_CHARACTERS, read_lines

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
OTHER_FORMATS = {"microdvd", "mpl2", "sami", "ttml", "whisper_jax"}  # as pysubs2 calls them
HEAD_LINES = 10
MAX_CUES = 100_000
MAX_STYLED_CHARACTERS = 20_000

TIME = r"(?:\d{1,4}:\d\d?:\d\d?[.,]\d{1,3}|\d\d:\d\d\.\d{3})"
TIMING = re.compile(rf"\s*(?:{TIME}\W{{1,12}}{TIME}|\d\d?:\d\d[\d:.,]*\s*-->\s*\d\d?:\d\d)")
CLOCK = re.compile(r"\d:\d\d")
NUMBER = re.compile(r"[\s\ufeff]*\d+\s*")
VTT_HEADER = re.compile(r"\s*WEBVTT\b")
VTT_BLOCK = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
ASS_SECTION = re.compile(r"\s*\[(?:script info|v4\+? styles)\]", re.I)
DIALOGUE = re.compile(r"\s*dialogue:", re.I)
TIMED_DIALOGUE = re.compile(rf"\s*dialogue:[^,]*,\s*{TIME}\s*,", re.I)
DIALOGUE_FIELDS = 10  # the last is the text
DRAWING = re.compile(r"\\p[1-9]")


class Cue(NamedTuple):
    """What is on screen from `start` to `end`, in seconds."""

    start: float
    end: float
    text: str  # without styling, on one line
    line: int = 0  # of its times in the file


class _Entry(NamedTuple):
    """A cue as the file has it."""

    line: int
    event: SSAEvent
    lines: range  # that hold its text, from 0
    fields: str = ""  # what comes before the text on its line


@dataclass(frozen=True)
class Subtitles:
    """A file's cues, in its order. Comments, drawings and cues without text are not among them."""

    cues: list[Cue]
    _format: str
    _lines: Sequence[str]
    _entries: list[_Entry]

    def with_texts(self, texts: Sequence[str]) -> str:
        """The file with another text in each cue, and every other line as it was."""
        lines: list[str | None] = [*self._lines]
        for entry, text in zip(self._entries, texts, strict=True):
            text = " ".join(text.splitlines())
            if self._format == "vtt":
                text = html.escape(text, quote=False)
            styled = styled_like(entry.event.text, text, self._format == "ass")
            for number in entry.lines:
                lines[number] = None
            lines[entry.lines[0]] = entry.fields + styled or None
        return "".join(f"{line}\n" for line in lines if line is not None)


def read_subtitles(file: Path) -> Subtitles:
    return parse_subtitles(read_lines(file), str(file))


def are_subtitles(lines: Sequence[str], name: str = "") -> bool:
    """Whether a text has times in it that must not be translated.

    Only its beginning counts, since corpora made of subtitles have stray times among their lines.
    """
    head = [*islice(filter(str.strip, lines), HEAD_LINES)]
    if name.lower().endswith(SUBTITLE_SUFFIXES) or any(map(ASS_SECTION.match, head)):
        return True
    return bool(_format_of(head) or _other_format(head))


def parse_subtitles(lines: Sequence[str], name: str) -> Subtitles:
    """The content decides the format, since files are often renamed. `name` is for messages."""
    format_ = _format_of(lines)
    if format_ is None and (other := _other_format(lines)):
        raise VidmtError(f"{name}: vidmt does not read {other} subtitles; convert them to .srt")
    found = _dialogues(lines, name) if format_ == "ass" else _blocks(lines, name, format_ == "vtt")
    cues, entries = [], []
    for count, entry in enumerate(found, start=1):
        event = entry.event
        if count > MAX_CUES:
            raise VidmtError(f"{name}: over the limit of {MAX_CUES:,} cues in a file")
        too_long = len(event.text) > MAX_STYLED_CHARACTERS
        text = "" if too_long else plain_text(event.text, format_ == "ass")
        if too_long or len(text) > MAX_SENTENCE_CHARACTERS:
            raise VidmtError(
                f"{name}, line {entry.line}: the cue is over the limit of "
                f"{MAX_SENTENCE_CHARACTERS:,} characters, or {MAX_STYLED_CHARACTERS:,} with its "
                "styling"
            )
        if text:
            cues.append(Cue(max(event.start, 0) / 1000, event.end / 1000, text, entry.line))
            entries.append(entry)
    if not cues:
        raise VidmtError(f"{name}: holds no subtitles with times and text")
    return Subtitles(cues, format_ or "srt", lines, entries)


def _format_of(lines: Sequence[str]) -> str | None:
    for line in lines:
        if VTT_HEADER.match(line):
            return "vtt"
        if TIMING.match(line):
            return "srt"
        if TIMED_DIALOGUE.match(line):
            return "ass"
    return None


def _other_format(lines: Sequence[str]) -> str | None:
    try:
        found = autodetect_format("\n".join(lines[:HEAD_LINES])[:1000])
    except FormatAutodetectionError:
        return None
    return found if found in OTHER_FORMATS else None


def _dialogues(lines: Sequence[str], name: str) -> Iterator[_Entry]:
    for number, line in enumerate(lines):
        if not DIALOGUE.match(line) or DRAWING.search(line):
            continue
        *fields, text = line.split(",", DIALOGUE_FIELDS - 1)
        event = _event(f"Dialogue:{line.partition(':')[2]}", "ass")
        if event is None or len(fields) < DIALOGUE_FIELDS - 1:
            raise VidmtError(
                f"{name}, line {number + 1}: expected the ten fields of "
                "'Dialogue: 0,0:01:20.95,0:01:23.27,Style,Name,0,0,0,Effect,Text'"
            )
        yield _Entry(number + 1, event, range(number, number + 1), line.removesuffix(text))


def _blocks(lines: Sequence[str], name: str, is_vtt: bool) -> Iterator[_Entry]:
    """An arrow beside a time is meant to be a cue's times, even if it cannot be read."""
    timings = [
        number
        for number, line in enumerate(lines)
        if TIMING.match(line) or ("-->" in line and CLOCK.search(line))
    ]
    for number, following in pairwise([*timings, len(lines)]):
        event = _event(lines[number], "srt") or _event(lines[number], "vtt")
        if event is None:
            example = "00:01:20,950 --> 00:01:23,270".replace(",", "." if is_vtt else ",")
            raise VidmtError(
                f"{name}, line {number + 1}: cannot read the times {lines[number].strip()[:60]!r}; "
                f"write them as {example}"
            )
        rows = _text_lines(lines, number + 1, following, is_vtt)
        event.text = "\n".join(lines[rows.start : rows.stop])
        yield _Entry(number + 1, event, rows)


def _text_lines(lines: Sequence[str], start: int, stop: int, is_vtt: bool) -> range:
    """Between two lines of times lie a cue's text, WebVTT's notes, and the next cue's label."""
    filled = [number for number in range(start, stop) if lines[number].strip()]
    if filled and stop < len(lines):
        last = filled[-1]
        apart, above = not lines[last - 1].strip(), last == stop - 1
        if (apart or above) if NUMBER.fullmatch(lines[last]) else (is_vtt and apart and above):
            filled.pop()
    if is_vtt:
        notes = (n for n in filled if VTT_BLOCK.match(lines[n]) and not lines[n - 1].strip())
        end = next(notes, stop)
        filled = [number for number in filled if number < end]
    return range(filled[0], filled[-1] + 1) if filled else range(0)


def _event(line: str, format_: str) -> SSAEvent | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # of margins and layers, which are not used
            events = SSAFile.from_string(line, format_).events
    except ValueError:
        return None
    return events[0] if events else None
