"""Which files an export wrote, so that a later one replaces those and no others."""

import json
import os
from contextlib import suppress
from pathlib import Path

from vidmt.errors import VidmtError, some
from vidmt.pipeline.workspace import Workspace
from vidmt.records import short_hash
from vidmt.storage.files import short_digest


class ExportLog:
    """The names and digests of what this workspace has exported to `out`, a file or a folder.

    It is kept in the workspace. Where that is read-only, nothing is ever replaced.
    """

    def __init__(self, workspace: Workspace, out: Path) -> None:
        self._file = workspace.exports / f"{short_hash(str(out.resolve()))}.jsonl"
        self._written: set[tuple[str, ...]] = set()
        for line in self._file.read_text().split("\n") if self._file.exists() else ():
            with suppress(ValueError):  # a kill may have cut it short
                self._written.add(tuple(json.loads(line)))

    @property
    def names(self) -> set[str]:
        return {name for name, _ in self._written}

    def is_ours(self, file: Path) -> bool:
        is_plain = file.is_file() and not file.is_symlink()
        return is_plain and (file.name, short_digest(file)) in self._written

    def refuse_foreign(self, files: list[Path]) -> None:
        foreign = [str(file) for file in files if os.path.lexists(file) and not self.is_ours(file)]
        if foreign:
            raise VidmtError(
                f"{some(foreign, 3)} would be overwritten, and no export of this workspace wrote "
                "what is there now; move it away, or export to another place"
            )

    def record(self, name: str, content: Path) -> None:
        """Call this before `content` takes the name, so that a kill leaves no file unrecorded."""
        entry = (name, short_digest(content))
        if entry not in self._written:
            with suppress(OSError), self._file.open("a") as log:
                log.write(f"\n{json.dumps(entry)}")
