"""Opening a SQLite file so that it works on a disk that machines share, and without write access.

Write-ahead mode needs shared memory, which two machines do not have, so the file keeps a rollback
journal. Between transactions it then holds no lock, and reading it writes nothing.
"""

import os
import random
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

WAIT_SECONDS = 300
PAGE_BYTES = 4096
# From https://www.sqlite.org/fileformat.html#the_database_header
WRITE_AHEAD = slice(18, 20), b"\2\2"
CHANGE_COUNTER = slice(24, 28)

# Closing a file drops every POSIX lock that the process has on it, SQLite's included. So this is
# held for each transaction, and whenever the file is opened without SQLite.
IN_USE = threading.RLock()


class Turns:
    """SQLite has no queue: those who wait try again every 100 ms. So a busy writer steps aside."""

    MAX_SECONDS, PAUSE_SECONDS = 0.4, 0.11

    def __init__(self) -> None:
        self._busy = 0.0  # seconds in transactions, less those between them
        self._ended = time.monotonic()

    @contextmanager
    def transaction(self, database: sqlite3.Connection) -> Iterator[None]:
        self._busy = max(0.0, self._busy - (time.monotonic() - self._ended))
        if self._busy > self.MAX_SECONDS:
            time.sleep(self.PAUSE_SECONDS)
            self._busy = 0.0
        with IN_USE, database:
            database.execute("BEGIN IMMEDIATE")  # a read that turns into a write cannot wait
            began = time.monotonic()
            yield
        self._ended = time.monotonic()
        self._busy += self._ended - began


def first_bytes(file: Path, count: int = PAGE_BYTES) -> bytes:
    with IN_USE, suppress(FileNotFoundError), file.open("rb") as opened:
        return opened.read(count)
    return b""


def revision(file: Path) -> bytes:
    """This changes with every committed write."""
    return first_bytes(file)[CHANGE_COUNTER]


def connect(file: Path) -> sqlite3.Connection:
    if not file.exists() or (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        _leave_write_ahead_mode(file)
        return sqlite3.connect(file, timeout=WAIT_SECONDS)
    if not _is_write_ahead(file):
        database = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", WAIT_SECONDS, uri=True)
        try:
            database.execute("PRAGMA user_version").fetchall()
            return database
        except sqlite3.OperationalError:
            database.close()  # a killed writer left a journal, which this user cannot roll back
    return _recovered_copy(file)


def _is_write_ahead(file: Path) -> bool:
    place, mark = WRITE_AHEAD
    return first_bytes(file)[place] == mark


def _leave_write_ahead_mode(file: Path) -> None:
    """Migrate a file of 0.1 or 0.2, with whatever its log still holds."""
    deadline = time.monotonic() + WAIT_SECONDS
    while _is_write_ahead(file):
        try:
            with closing(sqlite3.connect(file, timeout=0)) as database:
                database.execute("PRAGMA locking_mode = EXCLUSIVE")  # needs no shared memory
                database.execute("PRAGMA journal_mode = DELETE")
            Path(f"{file}-shm").unlink(missing_ok=True)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(random.uniform(0.01, 0.1))


def _recovered_copy(file: Path) -> sqlite3.Connection:
    """Replaying a log or a journal takes write access, so it is done on a private copy."""
    memory = sqlite3.connect(":memory:")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copyfile(file, f"{folder}/copy")
        for ending in ("-wal", "-journal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{file}{ending}", f"{folder}/copy{ending}")
        with closing(sqlite3.connect(f"{folder}/copy")) as copy:
            copy.execute("PRAGMA journal_mode = DELETE")
            copy.backup(memory)
    memory.execute("PRAGMA query_only = ON")
    return memory
