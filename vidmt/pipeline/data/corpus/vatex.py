"""VATEX's official JSON, and what its clip ids mean."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from vidmt.config import CorpusSettings
from vidmt.errors import VidmtError
from vidmt.pipeline.data.corpus.rows import Place, Row

CAPTION_KEYS = {"en": "enCap", "zh": "chCap"}
PARALLEL_CAPTIONS = 5  # only the last five of ten are translations of each other
CLIP_ID = re.compile(r"([\w-]{11})_(\d{6})_(\d{6})", re.ASCII)


def parse_clip_id(clip: str) -> tuple[str, float, float] | None:
    """The YouTube id, start and end that a Kinetics-style id holds."""
    match = CLIP_ID.fullmatch(clip)
    return (match[1], float(match[2]), float(match[3])) if match else None


def is_vatex(record: Any) -> bool:
    return isinstance(record, dict) and any(key in record for key in CAPTION_KEYS.values())


def read_vatex(
    file: Path, records: Iterable[tuple[Place, Any]], languages: CorpusSettings
) -> Iterator[Row]:
    if {languages.source, languages.target} != set(CAPTION_KEYS):
        raise VidmtError(f"{file}: VATEX has 'en' and 'zh'; check corpus.source and corpus.target")
    source_key, target_key = CAPTION_KEYS[languages.source], CAPTION_KEYS[languages.target]
    seen = set()
    for place, record in records:
        try:
            clip, sources = record["videoID"].strip(), record[source_key]
            targets = record.get(target_key) or [""] * len(sources)
            lists = isinstance(sources, list) and isinstance(targets, list)
            if not lists or not sources or len(targets) != len(sources):
                raise TypeError
            if clip in seen:
                raise VidmtError(f"{file}, {place}: the clip {clip} is listed twice")
            seen.add(clip)
            yield Row(
                place,
                clip,
                [*map(str.strip, sources[-PARALLEL_CAPTIONS:])],
                [*map(str.strip, targets[-PARALLEL_CAPTIONS:])],
            )
        except (KeyError, TypeError, AttributeError):
            raise VidmtError(
                f"{file}, {place}: expected 'videoID', and '{source_key}' and '{target_key}' as "
                "equally long lists of text"
            ) from None
