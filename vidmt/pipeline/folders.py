"""Which names in a workspace are vidmt's to write.

A workspace may be a project's folder, with a `runs/` or `report/` of its own. vidmt uses a name
only if it is free or already holds vidmt's files, and otherwise takes `vidmt-runs/` beside it.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from vidmt.progress import log
from vidmt.records import FEATURES
from vidmt.storage.files import PARTIAL_NAME, write_bytes
from vidmt.storage.ledger import is_ledger

MARKER = ".made-by-vidmt"
MARKER_TEXT = b"vidmt writes in this folder, and leaves other files in it alone.\n"
HEX = "[0-9a-f]"


def _candidates(parent: Path, name: str) -> Iterator[Path]:
    """The name itself, then its substitutes up to the first that does not exist."""
    yield parent / name
    substitute = re.sub(r"^\.?", r"\g<0>vidmt-", name)
    for number in count(1):
        yield (path := parent / (f"{substitute}-{number}" if number > 1 else substitute))
        if not os.path.lexists(path):
            return


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and content in file.read_bytes()


@dataclass(frozen=True)
class File:
    name: str
    is_ours: Callable[[Path], bool]

    def find(self, parent: Path) -> Path:
        paths = list(_candidates(parent, self.name))
        free = [path for path in paths if not path.exists()]
        ours = [path for path in paths if path.is_file() and self.is_ours(path)]
        return (ours or free)[0]


@dataclass(frozen=True)
class Folder:
    """`signs` recognise a folder that has no marker, such as one of 0.1 or 0.2.

    Each is a pattern for paths, with bytes that the file must hold, or None. `overwritten` are the
    plain names that vidmt writes again and again, with bytes that its own version holds. Every
    other name that it writes has a hash in it, so that a user's file cannot be in the way.
    """

    name: str
    signs: dict[str, bytes | None]
    overwritten: dict[str, bytes] = field(default_factory=dict)

    def find(self, parent: Path) -> Path:
        """This writes nothing, and the folder may not exist yet."""
        paths = [path for path in _candidates(parent, self.name) if self._is_usable(path)]
        # Emptiness is seen first, for another command may be claiming the folder just now.
        free = [] if (paths[0] / MARKER).exists() else [path for path in paths if _is_empty(path)]
        for is_ours in (lambda path: (path / MARKER).exists(), self._has_signs):
            for path in filter(is_ours, paths):
                return path
        return free[0]

    def claim(self, parent: Path) -> Path:
        """Find the folder and mark it. Without write access, the write that follows will fail."""
        path = self.find(parent)
        if not (path / MARKER).exists():
            with suppress(OSError):
                write_bytes(path / MARKER, MARKER_TEXT)
                if path.name != self.name:
                    log.info(f"{parent / self.name} holds other files, so vidmt uses {path.name}.")
        return path

    def _is_usable(self, path: Path) -> bool:
        if not path.exists():
            return True  # a link to a disk that is away is not given up for another name
        return (
            path.is_dir()
            and os.access(path, os.R_OK | os.X_OK)
            and all(
                _holds(path / name, content)
                for name, content in self.overwritten.items()
                if os.path.lexists(path / name)
            )
        )

    def _has_signs(self, path: Path) -> bool:
        with suppress(PermissionError):
            return any(
                content is None or _holds(found, content)
                for pattern, content in self.signs.items()
                for found in path.glob(pattern)
            )
        return False


def _is_empty(folder: Path) -> bool:
    """What a write that is under way or was killed leaves does not count."""
    with suppress(FileNotFoundError), os.scandir(folder) as entries:
        return all(PARTIAL_NAME.fullmatch(entry.name) for entry in entries)
    return True


def study_folder(name: str) -> Folder:
    return Folder(name, {"results.json": b'"vidmt_format"'}, {"results.json": b'"vidmt_format"'})


LEDGER = File("ledger.sqlite", is_ledger)
IDENTITY = File(
    "workspace-id", lambda file: bool(re.fullmatch(rb"[0-9a-f]{32}", file.read_bytes()))
)
LOCKS = Folder(".locks", {"downloads": b"", "features": b"", "prefect": b"", "run *": b""})
PREFECT = Folder(".prefect", {"migrated": b""})
TRAINED = Folder(".trained", {f"{HEX * 10}.json": None})
CAPTIONS = Folder("captions", {f"{HEX * 10}-*": None})
CORPUS_FILE = f"{HEX * 10}.cache"
CORPUS = Folder(".corpus", {})
EXPORTS = Folder(".exports", {})
DOWNLOADS = Folder("downloads", {f"*.{HEX * 10}.*": None})
STORES = Folder("features", {f"{feature}-{HEX * 10}": None for feature in FEATURES})
RUNS = Folder("runs", {"*/run.json": b'"vidmt_format"'})
STUDIES = Folder("studies", {"*/results.json": b'"vidmt_format"'})
REVIEWS = Folder("reviews", {f"{HEX * 8}.json": b'"vidmt_format"'})
REPORT = Folder(
    "report",
    {"index.html": b"clipLoaded", f"clips/{HEX * 10}.js": b"clipLoaded"},
    {"index.html": b"clipLoaded", "summary.json": b'"inputs"'},
)
