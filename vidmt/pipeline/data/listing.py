"""Listing the files in a folder of the user's."""

import os
from collections.abc import Iterator
from pathlib import Path


def files_under(folder: Path, except_in: Path | None = None) -> Iterator[str]:
    """Linked folders are followed, each once."""
    seen = {except_in}
    for parent, folders, files in os.walk(folder, followlinks=True):
        resolved = Path(parent).resolve()
        folders[:] = [] if resolved in seen else sorted(f for f in folders if not f.startswith("."))
        if resolved not in seen:
            yield from (f"{parent}/{name}" for name in sorted(files))
        seen.add(resolved)
