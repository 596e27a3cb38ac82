"""The SQLite ledger: one download state per clip, one extraction state per clip and store."""

import json
import sqlite3
import time
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self

from vidmt.records import LOOSE, Clip
from vidmt.storage.files import require_format

FORMAT = 1

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS clips (
    id TEXT PRIMARY KEY, split TEXT NOT NULL, start REAL, end REAL, location TEXT, youtube_id TEXT
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS downloads (
    clip TEXT PRIMARY KEY, state TEXT NOT NULL, source TEXT, reason TEXT, message TEXT,
    path TEXT, start REAL, end REAL, request TEXT, stamp TEXT, digest TEXT,
    attempts INTEGER NOT NULL, updated REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS extractions (
    store TEXT, clip TEXT, state TEXT NOT NULL, reason TEXT, message TEXT, digest TEXT,
    attempts INTEGER NOT NULL, updated REAL NOT NULL, PRIMARY KEY (store, clip)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS undecodable (digest TEXT PRIMARY KEY, reason TEXT, message TEXT);
CREATE TABLE IF NOT EXISTS archives (name TEXT PRIMARY KEY, members TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class State(StrEnum):
    DONE = "done"
    PENDING = "pending"
    MISSING = "missing"


CLIPS = "clips LEFT JOIN downloads ON clip = id"
COLUMN_OF = {
    State.DONE: "fetched",
    State.MISSING: "missing",
    State.PENDING: "pending",
    None: "pending",
}


class Download(NamedTuple):
    clip: str
    state: str
    source: str | None = None
    reason: str | None = None
    message: str | None = None
    path: str | None = None  # relative to the workspace when inside it
    start: float = 0.0
    end: float | None = None
    request: str | None = None  # what the corpus asked for; a change means fetching again
    stamp: str | None = None  # the file's size and dates: a quick test for change
    digest: str | None = None  # the content of these seconds, which outlives a copy
    attempts: int = 0
    updated: float = 0.0


class Extraction(NamedTuple):
    store: str
    clip: str
    state: str
    reason: str | None = None
    message: str | None = None
    digest: str | None = None
    attempts: int = 0
    updated: float = 0.0


class Ledger:
    """In write-ahead mode, so that readers neither wait for a writer nor hold one up."""

    def __init__(self, file: Path | str) -> None:
        self._db = sqlite3.connect(file, timeout=60)
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        require_format(Path(file), version, FORMAT)
        if version == 0:
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.executescript(SCHEMA)
        self._db.execute("PRAGMA synchronous = NORMAL")
        self._db.execute("PRAGMA secure_delete = ON")  # a replaced row may have held a secret

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def query(self, sql: str, *parameters: object) -> list[Any]:
        return self._db.execute(sql, parameters).fetchall()

    def clips(self) -> dict[str, Clip]:
        return {row[0]: Clip._make(row) for row in self._db.execute("SELECT * FROM clips")}

    def clip_count(self) -> int:
        return self._db.execute("SELECT count(*) FROM clips").fetchone()[0]

    def download_counts(self) -> dict[str, int]:
        """How many clips are fetched, missing and pending."""
        counts = dict.fromkeys(COLUMN_OF.values(), 0)
        for state, count in self.query(f"SELECT state, count(*) FROM {CLIPS} GROUP BY 1"):
            counts[COLUMN_OF[state]] += count
        return counts

    def failure_reasons(self) -> list[tuple[int, str, str]]:
        """Why clips have no video, commonest first, as (count, reason, example message)."""
        return self.query(
            f"SELECT count(*), reason, min(message) FROM {CLIPS} "
            "WHERE reason NOT NULL GROUP BY 2 ORDER BY 1 DESC"
        )

    def shared_videos(self) -> set[str]:
        """The YouTube ids of the videos that supply several clips."""
        sql = "SELECT youtube_id FROM clips GROUP BY 1 HAVING count(youtube_id) > 1"
        return {video for (video,) in self.query(sql)}

    def set_corpus(self, clips: Iterable[Clip]) -> None:
        """Clips that have left the corpus keep their downloads and features, but go uncounted."""
        wanted = set(clips)
        known = set(self._db.execute("SELECT * FROM clips WHERE split != ?", [LOOSE]))
        with self._db:
            self._db.executemany("DELETE FROM clips WHERE id = ?", [c[:1] for c in known - wanted])
            self._db.executemany("REPLACE INTO clips VALUES (?,?,?,?,?,?)", sorted(wanted - known))

    def add_clips(self, clips: Iterable[Clip]) -> None:
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO clips VALUES (?,?,?,?,?,?)", clips)

    def downloads(self) -> dict[str, Download]:
        return {row[0]: Download._make(row) for row in self._db.execute("SELECT * FROM downloads")}

    def record_downloads(self, downloads: Iterable[Download]) -> None:
        self._record("downloads", "clip = ?1", Download._fields, downloads)

    def extractions(self, store: str, state: State) -> dict[str, str | None]:
        """The clips in one state, with the digest of the video that led to it."""
        sql = "SELECT clip, digest FROM extractions WHERE store = ? AND state = ?"
        return dict(self._db.execute(sql, [store, state]))

    def record_extractions(self, extractions: Iterable[Extraction]) -> None:
        self._record("extractions", "store = ?1 AND clip = ?2", Extraction._fields, extractions)

    def forget_store(self, store: str) -> None:
        with self._db:
            self._db.execute("DELETE FROM extractions WHERE store = ?", [store])

    def undecodable(self) -> dict[str, tuple[str, str]]:
        """Videos that passed the quick check and then failed to decode, by digest."""
        return {
            digest: (why, text) for digest, why, text in self.query("SELECT * FROM undecodable")
        }

    def record_undecodable(self, digest: str, reason: str, message: str) -> None:
        with self._db:
            self._db.execute("REPLACE INTO undecodable VALUES (?,?,?)", [digest, reason, message])

    def archive_members(self, name: str) -> list[str] | None:
        """The videos of an archive that has been read to its end and still may be of use."""
        rows = self.query("SELECT members FROM archives WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def record_archive(self, name: str, members: list[str]) -> None:
        with self._db:
            self._db.execute("REPLACE INTO archives VALUES (?,?)", [name, json.dumps(members)])

    def _record(self, table: str, key: str, fields: tuple[str, ...], rows: Iterable[tuple]) -> None:
        """Replace rows, counting the attempt and dating it."""
        given = ",".join(f"?{number}" for number in range(1, len(fields) - 1))
        attempts = f"coalesce((SELECT attempts FROM {table} WHERE {key}), 0) + 1"
        sql = f"REPLACE INTO {table} VALUES ({given}, {attempts}, {time.time()})"
        with self._db:
            self._db.executemany(sql, (row[:-2] for row in rows))
