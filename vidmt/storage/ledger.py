"""The SQLite ledger: one download state per clip, one extraction state per clip and store."""

import json
import sqlite3
import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager
from enum import StrEnum
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, Self

from vidmt.interrupts import deferred
from vidmt.records import LOOSE, Clip, Reason
from vidmt.storage.bulk import without_garbage_collection
from vidmt.storage.database import IN_USE, Turns, connect, first_bytes, revision
from vidmt.storage.files import require_format
from vidmt.storage.ledger_cache import LedgerCache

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
# Made on first use, since ledgers of 0.1 and 0.2 lack it.
PART_NUMBERS = "CREATE TABLE IF NOT EXISTS part_numbers (store TEXT PRIMARY KEY, last INTEGER)"

SUSPECT = "instr({0}, '://') AND {0} GLOB '*[?;=@#]*'"
SUSPECT_MESSAGES = (
    "SELECT clip, message, request FROM downloads "
    "WHERE message GLOB '*[@?;=]*' OR (message NOT NULL AND request GLOB '*[@?]*')"
)
# A commit waits for the disk and shuts readers out, so downloads that come quickly share one.
MAX_SHARE_OF_TIME_COMMITTING = 0.1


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


class Expected(NamedTuple):
    """What the ledger knows of a store, by which a part that is lost or away is noticed."""

    digests: dict[str, str | None]  # of the clips that were stored
    queued: set[str]  # those of them that a repair found unreadable
    withdrawn: set[str]


def is_ledger(file: Path) -> bool:
    """An empty file is a ledger that is being made. A young one may be all in its log."""
    page, table = first_bytes(file), b"CREATE TABLE undecodable"
    return not page or table in page or table in first_bytes(Path(f"{file}-wal"), 2**16)


class Ledger:
    """Without a file, it is empty and keeps nothing."""

    def __init__(self, file: Path | None, cache: LedgerCache | None = None) -> None:
        self._file, self._cache = file, cache or LedgerCache()
        self._unwritten: list[Download] = []
        self._next_commit, self._turns = 0.0, Turns()
        with IN_USE:
            self._db = connect(file) if file else sqlite3.connect(":memory:")
            ((version,),) = self._query("PRAGMA user_version")
            require_format(file or Path(), version, FORMAT)
            self._db.execute("PRAGMA secure_delete = ON")  # a replaced row may have held a secret
            if version == 0:
                self._db.executescript(SCHEMA)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._write_downloads()
        finally:
            self._db.close()

    def revision(self) -> Hashable:
        """This changes with every write, by any process, and if the file is replaced."""
        self._write_downloads()
        if self._file is None:
            return object()
        return revision(self._file), self._file.stat().st_ctime_ns

    def clips(self) -> dict[str, Clip]:
        return {row[0]: Clip._make(row) for row in self._query("SELECT * FROM clips")}

    def clip_count(self) -> int:
        return self._query("SELECT count(*) FROM clips")[0][0]

    def shared_videos(self) -> set[str]:
        """The YouTube ids of the videos that supply several clips."""
        sql = "SELECT youtube_id FROM clips GROUP BY 1 HAVING count(youtube_id) > 1"
        return {video for (video,) in self._cached_query(sql)}

    def set_corpus(self, clips: Iterable[Clip]) -> None:
        """Clips that have left the corpus keep their downloads and features, but go uncounted."""
        wanted = tuple(clips)
        replace = partial(self._replace_clips, wanted)
        if self._cache.get(self.revision(), "corpus", replace) != wanted:
            replace()

    @without_garbage_collection()
    def _replace_clips(self, clips: tuple[Clip, ...]) -> tuple[Clip, ...]:
        known, wanted = self._query("SELECT * FROM clips WHERE split != ?", LOOSE), set(clips)
        left = [clip[:1] for clip in known if clip not in wanted]
        if left or len(known) != len(wanted):
            new = sorted(wanted.difference(known))
            with self._transaction():
                self._db.executemany("DELETE FROM clips WHERE id = ?", left)
                self._db.executemany("REPLACE INTO clips VALUES (?,?,?,?,?,?)", new)
        return clips

    def add_clips(self, clips: Iterable[Clip]) -> None:
        with self._transaction():
            self._db.executemany("INSERT OR IGNORE INTO clips VALUES (?,?,?,?,?,?)", clips)

    @without_garbage_collection()
    def downloads(self) -> dict[str, Download]:
        # `Download._make` does the same at half the speed.
        rows = map(tuple.__new__, repeat(Download), self._query("SELECT * FROM downloads"))
        return {row[0]: row for row in rows}

    def downloads_of(self, clips: Iterable[str]) -> list[Download]:
        """Those of a few clips, in the order of their ids."""
        sql = "SELECT * FROM downloads WHERE clip IN (SELECT value FROM json_each(?)) ORDER BY clip"
        return [*map(Download._make, self._query(sql, json.dumps([*clips])))]

    def record_downloads(self, downloads: Iterable[Download]) -> None:
        """Those that follow a commit closely are written with the next, or on closing."""
        self._unwritten += downloads
        if time.monotonic() >= self._next_commit:
            self._write_downloads()

    def download_counts(self) -> dict[str, int]:
        """How many clips are fetched, missing and pending."""
        counts = dict.fromkeys(COLUMN_OF.values(), 0)
        for _, state, _, _, count, _ in self.download_groups():
            counts[COLUMN_OF[state]] += count
        return counts

    def failure_reasons(self) -> list[tuple[int, str, str]]:
        """Why clips have no video, commonest first, as (count, reason, example message)."""
        return self._query(
            f"SELECT count(*), reason, min(message) FROM {CLIPS} "
            "WHERE reason NOT NULL GROUP BY 2 ORDER BY 1 DESC"
        )

    def download_groups(self) -> list[tuple[str, State | None, str, str | None, int, str | None]]:
        """The clips, as (split, state, source, reason, count, example message)."""
        return self._cached_query(
            "SELECT split, state, source, reason, count(*), min(message) "
            f"FROM {CLIPS} GROUP BY 1, 2, 3, 4"
        )

    def clips_without_video(self) -> list[tuple[str, Download]]:
        """Each with its split. One that was never tried is pending, with no attempts."""
        rows = self._query(f"SELECT id, split, downloads.* FROM {CLIPS} WHERE state IS NOT 'done'")
        return [
            (split, Download._make(download) if download[0] else Download(clip, State.PENDING))
            for clip, split, *download in rows
        ]

    def store_names(self) -> set[str]:
        return {name for (name,) in self._query("SELECT DISTINCT store FROM extractions")}

    def extractions(self, store: str, state: State) -> dict[str, str | None]:
        """The clips in one state, with the digest of the video that led to it."""
        sql = "SELECT clip, digest FROM extractions WHERE store = ? AND state = ?"
        question = sql, store, state
        return self._cache.get(
            self.revision(), question, lambda: dict(self._query(*question))
        ).copy()

    def replaced(self, store: str, except_from: str) -> list[str]:
        """The stored clips whose video is now another, unless it comes from that source."""
        rows = self._cached_query(
            "SELECT clip FROM extractions JOIN downloads USING (clip) WHERE store = ? "
            "AND extractions.state = 'done' AND extractions.digest != downloads.digest "
            "AND source IS NOT ?",
            store,
            except_from,
        )
        return [clip for (clip,) in rows]

    def extraction_groups(self, store: str) -> list[tuple[str | None, State, str | None, int]]:
        """A store's clips, as (split, state, reason, count)."""
        return self._cached_query(
            "SELECT split, state, reason, count(*) FROM extractions LEFT JOIN clips ON id = clip "
            "WHERE store = ? GROUP BY 1, 2, 3",
            store,
        )

    def extraction_failures(self, store: str) -> dict[str, str]:
        """The reason for each clip whose extraction failed."""
        sql = "SELECT clip, reason FROM extractions WHERE store = ? AND reason NOT NULL"
        return dict(self._query(sql, store))

    def expected(self, store: str) -> Expected:
        sql = "SELECT clip, reason, digest FROM extractions WHERE store = ? AND state = 'pending'"
        pending = self._query(sql, store)
        queued = {clip: digest for clip, reason, digest in pending if reason == Reason.CORRUPT}
        digests = self.extractions(store, State.DONE)
        withdrawn = {clip for clip, reason, _ in pending if reason is None and clip not in digests}
        return Expected(queued | digests if queued else digests, set(queued), withdrawn)

    def record_extractions(self, extractions: Iterable[Extraction]) -> None:
        self._record("extractions", "store = ?1 AND clip = ?2", list(extractions))

    def take_part_number(self, store: str, highest_present: int) -> int:
        """A number above that of every part that the store has had, present or not."""
        with self._transaction():
            self._db.execute(PART_NUMBERS)
            last = self._query("SELECT last FROM part_numbers WHERE store = ?", store)
            # Earlier releases kept no count, but each part that they published was an attempt.
            attempts = "SELECT coalesce(sum(attempts), 0) FROM extractions WHERE store = ?"
            number = 1 + max(highest_present, (last or self._query(attempts, store))[0][0])
            self._db.execute("REPLACE INTO part_numbers VALUES (?,?)", [store, number])
        return number

    def forget_store(self, store: str) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM extractions WHERE store = ?", [store])

    def undecodable(self) -> dict[str, tuple[str, str]]:
        """Videos that passed the quick check and then failed to decode, by digest."""
        rows = self._query("SELECT * FROM undecodable")
        return {digest: (reason, message) for digest, reason, message in rows}

    def record_undecodable(self, digest: str, reason: str, message: str) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO undecodable VALUES (?,?,?)", [digest, reason, message])

    def archive_members(self, name: str) -> list[str] | None:
        """The videos of an archive that has been read to its end and still may be of use."""
        rows = self._query("SELECT members FROM archives WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def record_archive(self, name: str, members: list[str]) -> None:
        with self._transaction():
            self._db.execute("REPLACE INTO archives VALUES (?,?)", [name, json.dumps(members)])

    def rewrite_urls(
        self, location: Callable[[str], str], message: Callable[[str, str], str]
    ) -> None:
        """Passes what may hold a URL's secret through a function. Dates and counts stay.

        `message` also gets the clip's location. If nothing changes, nothing is written.
        """

        def request(text: str) -> str:
            span, _, rest = text.partition(" ")
            return f"{span} {location(rest)}"

        def archive(text: str) -> str:
            url, _, version = text.rpartition(" ")
            return f"{location(url)} {version}"

        changes = [
            ("downloads", "clip", "message", clip, clean)
            for clip, text, asked in self._query(SUSPECT_MESSAGES)
            if (clean := message(text, (asked or "").partition(" ")[2])) != text
        ]
        for table, key, column, rewrite in [
            ("clips", "id", "location", location),
            ("downloads", "clip", "request", request),
            ("archives", "name", "name", archive),
        ]:
            rows = self._query(
                f"SELECT {key}, {column} FROM {table} WHERE {SUSPECT.format(column)}"
            )
            changes += [
                (table, key, column, r, new) for r, old in rows if (new := rewrite(old)) != old
            ]
        if changes:
            with self._transaction():
                for table, key, column, row, new in changes:
                    sql = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {key} = ?"
                    self._db.execute(sql, [new, row])
            self._query("VACUUM")  # rows that 0.2.0 replaced are still in the file's free pages

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        """All rows are fetched at once, since writers wait for as long as a query is open."""
        self._write_downloads()
        with IN_USE:
            return self._db.execute(sql, parameters).fetchall()

    def _cached_query(self, sql: str, *parameters: object) -> list[Any]:
        ask = partial(self._query, sql, *parameters)
        return self._cache.get(self.revision(), (sql, *parameters), ask).copy()

    def _transaction(self) -> AbstractContextManager[None]:
        self._write_downloads()
        return self._turns.transaction(self._db)

    def _write_downloads(self) -> None:
        if self._unwritten:
            with deferred():
                downloads, self._unwritten, began = self._unwritten, [], time.monotonic()
                self._record("downloads", "clip = ?1", downloads)
            seconds = (now := time.monotonic()) - began
            self._next_commit = now + min(1.0, seconds / MAX_SHARE_OF_TIME_COMMITTING)

    def _record(self, table: str, key: str, rows: list[Download] | list[Extraction]) -> None:
        """Replace rows, counting the attempt and dating it."""
        if not rows:
            return
        given = ",".join(f"?{number}" for number in range(1, len(rows[0]) - 1))
        attempts = f"coalesce((SELECT attempts FROM {table} WHERE {key}), 0) + 1"
        sql = f"REPLACE INTO {table} VALUES ({given}, {attempts}, {time.time()})"
        with self._transaction():
            self._db.executemany(sql, (row[:-2] for row in rows))
