"""Corpora as text files whose lines correspond."""

from collections.abc import Iterator
from pathlib import Path

from vidmt.errors import VidmtError
from vidmt.pipeline.corpus.rows import Row
from vidmt.text_files import read_lines


def read_aligned(clips: Path, source: Path, target: Path | None = None) -> Iterator[Row]:
    columns = {file: _filled_lines(file) for file in (clips, source, target) if file}
    if len({len(lines) for lines in columns.values()}) > 1:
        counts = ", ".join(f"{file} has {len(lines):,}" for file, lines in columns.items())
        raise VidmtError(f"aligned files must have equally many lines: {counts}")
    targets = columns[target] if target else [""] * len(columns[clips])
    rows = zip(columns[clips], columns[source], targets, strict=True)
    for line, (clip, text, translation) in enumerate(rows, start=1):
        if clip or text or translation:
            # VATEX's sentence ids, "<clip>&<0-4>", name their clip too.
            name, _, number = clip.rpartition("&")
            clip = name if name and number.isdigit() else clip
            yield Row(f"line {line}", clip, text, translation or None)


def _filled_lines(file: Path) -> list[str]:
    lines = [line.strip() for line in read_lines(file)]
    while lines and not lines[-1]:
        lines.pop()
    return lines
