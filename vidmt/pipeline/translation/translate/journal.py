"""Results that took long to get, kept as they come so that an interruption loses none."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from vidmt.progress import log

JOURNAL = "translations.jsonl"  # in a run's folder


class Journal(dict[str, JsonValue]):
    """By a digest of all that a result depends on. `others` are read too, but never written."""

    def __init__(self, file: Path | None = None, others: Iterable[Path] = ()) -> None:
        self._file = file
        for each in filter(Path.exists, [*others, *filter(None, [file])]):
            for line in each.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a kill may have cut it short
                    self.update(json.loads(line))

    def add(self, results: Mapping[str, JsonValue]) -> None:
        self.update(results)
        if not (self._file and results):
            return
        try:
            with self._file.open("a") as file:
                file.write(f"\n{json.dumps(results)}")  # apart from any line that was cut short
        except OSError as error:
            log.warning(f"Cannot write {self._file}, so this work would not resume: {error}")
            self._file = None
