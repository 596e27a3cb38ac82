"""Locks on files. NFS and Lustre pass them between machines, and the system frees them on a kill.

A lock never changes or removes its file, and a shared one needs no write access.
"""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vidmt.errors import VidmtError

MOUNTS = Path("/proc/mounts")
LOCAL_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "local_lock=posix", "localflock"}


class Busy(VidmtError):
    """Another process holds the lock."""


@contextmanager
def exclusive_lock(file: Path, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)  # NFS wants it open for writing
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy(f"another process has locked {file}") from None
        except OSError as error:
            raise VidmtError(
                f"cannot lock {file}: {error.strerror}; the disk must be mounted with file locks "
                "(on Lustre, with the option `flock`)"
            ) from None
        yield
    finally:
        os.close(descriptor)


def is_locked(file: Path) -> bool:
    """False too for a file that is absent, or that this user may not lock exclusively."""
    try:
        if os.access(file, os.W_OK):
            with exclusive_lock(file):
                pass
    except Busy:
        return True
    return False


def local_lock_option(folder: Path, mounts: str) -> str | None:
    """The option of NFS or Lustre, if any, that keeps a folder's locks on this machine."""
    rows = (line.split() for line in mounts.splitlines())
    options = {Path(row[1].replace("\\040", " ")): row[3].split(",") for row in rows}
    nearest = next((options[each] for each in (folder, *folder.parents) if each in options), [])
    return min(LOCAL_LOCKS.intersection(nearest), default=None)


class SharedLock:
    """Held for as long as this object, or a copy of it in another process, is alive."""

    def __init__(self, file: Path) -> None:
        self._file = file
        # Where the file is absent or the disk has no locks, nobody gets an exclusive one either.
        with suppress(OSError):
            descriptor = os.open(file, os.O_RDONLY)
            weakref.finalize(self, os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_SH)

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return SharedLock, (self._file,)
