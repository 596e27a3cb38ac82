"""The report's `clips/` folder. A file's name follows from its content, so none is rewritten."""

import re
from collections.abc import Collection
from pathlib import Path

from vidmt.records import short_hash
from vidmt.storage.files import PARTIAL_NAME, write_bytes

OURS = re.compile(r"vidmt-[0-9a-f]{16}\.(js|json|jpg|mp4)")
SCRIPT_OF_0_2 = re.compile(r"[0-9a-f]{10}\.js")
PICTURE_OF_0_2 = re.compile(rb'"picture": "([0-9a-f]{10}\.jpg)"')


class ClipFolder:
    def __init__(self, report: Path) -> None:
        self.path = report / "clips"

    def file(self, made_from: object, suffix: str) -> Path:
        return self.path / f"vidmt-{short_hash(made_from, 16)}{suffix}"

    def add_script(self, content: str) -> str:
        file = self.file(content, ".js")
        if not file.exists():
            write_bytes(file, content.encode())
        return file.name

    def names(self) -> set[str]:
        return {file.name for file in self.path.glob("*")}

    def keep_only(self, kept: Collection[str]) -> None:
        """Removes the other files that vidmt wrote. A user's 0123456789.jpg is not one."""
        for name in self.names().difference(kept):
            file = self.path / name
            if OURS.fullmatch(name) or PARTIAL_NAME.fullmatch(name):
                file.unlink()
            elif SCRIPT_OF_0_2.fullmatch(name) and file.read_bytes().startswith(b"clipLoaded("):
                for picture in PICTURE_OF_0_2.findall(file.read_bytes()):
                    (self.path / picture.decode()).unlink(missing_ok=True)
                file.unlink()
