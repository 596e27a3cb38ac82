"""Corpora as text files whose lines correspond."""

from collections.abc import Iterator
from pathlib import Path

from vidmt.pipeline.data.corpus.rows import Row
from vidmt.text_files import read_aligned_lines


def read_aligned(*files: Path) -> Iterator[Row]:
    """The files hold clip ids, sources and, optionally, targets."""
    for line, (clip, *texts) in enumerate(read_aligned_lines(*files), start=1):
        if clip or any(texts):
            # VATEX's sentence ids, "<clip>&<0-4>", name their clip too.
            name, _, number = clip.rpartition("&")
            clip = name if name and number.isdigit() else clip
            yield Row(f"line {line}", clip, texts[:1], texts[1:] or [""])
