"""Finding the videos that a corpus names by a path or a file name."""

import filecmp
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from vidmt.pipeline.data.network import public_location
from vidmt.pipeline.data.video.suffixes import media_stem
from vidmt.pipeline.workspace import Workspace
from vidmt.records import short_hash


class Locator:
    """It notes what it saw on disk, since a corpus that is kept holds only while that stays so."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._listings: dict[Path, set[str]] = {}
        self._located: dict[tuple[Path, str], str] = {}
        self.paths: dict[str, bool] = {}  # whether each exists
        self.folders: dict[str, str] = {}  # a digest of the videos and pictures in each

    def locate(self, folder: Path, location: str) -> str:
        """A relative path is taken from the corpus's folder if it is there, else the workspace."""
        if (folder, location) not in self._located:
            found = public_location(location) if "://" in location else self._in(folder, location)
            self._located[folder, location] = found or self._workspace.portable(location)
        return self._located[folder, location]

    def named_by(self, folder: Path, clip: str) -> str | None:
        """The file in the corpus's folder whose name is the clip's id. A path may be the same."""
        if "/" in clip:
            return self._in(folder, clip) or self._in(self._workspace.root, clip)
        if "." not in clip or not media_stem(clip):
            return None
        if folder not in self._listings:  # one look serves a million names
            self._listings[folder] = names = _media_in(str(folder))
            self.folders[str(folder)] = short_hash(sorted(names))
        found = clip in self._listings[folder]
        return self._workspace.portable(os.path.join(folder, clip)) if found else None  # noqa: PTH118

    def are_copies(self, first: str, second: str) -> bool:
        with suppress(OSError):
            return filecmp.cmp(self._workspace.path(first), self._workspace.path(second), False)
        return False

    def _in(self, folder: Path, location: str) -> str | None:
        path = str(folder / location)
        self.paths[path] = exists = os.path.exists(path)  # noqa: PTH110
        return self._workspace.portable(path) if exists else None


def is_as_seen(paths: Mapping[str, bool], folders: Mapping[str, str]) -> bool:
    """Takes what a `Locator` noted."""
    return all(os.path.exists(path) == found for path, found in paths.items()) and all(  # noqa: PTH110
        short_hash(sorted(_media_in(folder))) == digest for folder, digest in folders.items()
    )


def _media_in(folder: str) -> set[str]:
    with suppress(OSError):
        return {*filter(media_stem, os.listdir(folder))}  # noqa: PTH208
    return set()
