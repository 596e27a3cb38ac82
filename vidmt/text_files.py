"""Reading the text files that users write."""

import gzip
import io
import sys
import zlib
from pathlib import Path

from vidmt.errors import VidmtError

MAX_TEXT_BYTES = 2 * 2**30
MAX_SENTENCE_CHARACTERS = 2000


def read_text(file: Path) -> str:
    """A file whose name ends in `.gz` is unpacked."""
    try:
        if _size(file) > MAX_TEXT_BYTES:
            raise VidmtError(f"{file}: larger than the limit of 2 GiB for a text file")
        with (gzip.open if _is_packed(file) else open)(file, "rt", encoding="utf-8-sig") as text:
            return text.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise VidmtError(f"{file}: not a whole gzip file ({error})") from None
    except UnicodeDecodeError as error:
        raise VidmtError(f"{file}: not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise VidmtError(f"{file}: {error.strerror}") from None


def _is_packed(file: Path) -> bool:
    return file.suffix.lower() == ".gz"


def _size(file: Path) -> int:
    if not _is_packed(file):
        return file.stat().st_size
    with gzip.open(file) as unpacked:  # the size in its trailer wraps at 4 GiB
        return unpacked.seek(MAX_TEXT_BYTES + 1)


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
