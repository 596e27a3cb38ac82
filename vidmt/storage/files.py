"""Writing files so that a kill or a full disk leaves the old content or the new."""

import hashlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidmt.errors import DamagedData, VidmtError
from vidmt.storage.locations import is_remote

PARTIAL_NAME = re.compile(r"\.[0-9a-f]{32}\.partial")


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yields a path to fill, which takes the place of `file` if nothing goes wrong."""
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = file.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        sync(partial)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(file: Path, content: bytes) -> None:
    if is_remote(file):
        file.write_bytes(content)  # an object appears whole or not at all
        return
    with replacing(file) as partial:
        partial.write_bytes(content)


def write_json(file: Path, content: Any, indent: int | None = None) -> None:
    write_bytes(file, json.dumps(content, ensure_ascii=False, indent=indent).encode())


def read_json(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise DamagedData(f"{file} is damaged: {error}") from None


def require_format(path: Path, found: int, supported: int) -> None:
    if found > supported:
        raise VidmtError(
            f"{path} has format {found}, but this vidmt reads up to {supported}; upgrade vidmt"
        )


def short_digest(path: Path) -> str:
    """The first 64 bits of a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
