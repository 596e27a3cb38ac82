"""Reading the text files that users write."""

import io
import sys
from pathlib import Path

from vidmt.errors import VidmtError

MAX_TEXT_BYTES = 2 * 2**30


def read_text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_TEXT_BYTES:
            raise VidmtError(f"{file}: larger than the limit of 2 GiB for a text file")
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise VidmtError(f"{file}: not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise VidmtError(f"{file}: {error.strerror}") from None


def split_lines(text: str) -> list[str]:
    # `splitlines` also breaks at U+2028 and its kin, which would misalign parallel files.
    return text.removesuffix("\n").split("\n") if text else []


def read_lines(file: Path) -> list[str]:
    return split_lines(read_text(file))


def read_aligned_lines(*files: Path) -> list[tuple[str, ...]]:
    """The files' lines side by side, stripped. Only blank lines at their ends may differ."""
    columns = [[line.strip() for line in read_lines(file)] for file in files]
    count = max(len("\n".join(lines).rstrip().split("\n")) for lines in columns)
    if any(len(lines) < count for lines in columns):
        counts = ", ".join(f"{f} has {len(c):,} lines" for f, c in zip(files, columns, strict=True))
        raise VidmtError(f"the files must correspond line by line, but {counts}")
    return list(zip(*columns, strict=False))[:count]


def read_standard_input() -> list[str]:
    try:
        return split_lines(io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig").read())
    except UnicodeDecodeError:
        raise VidmtError("standard input is not UTF-8") from None
