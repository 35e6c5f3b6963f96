"""The default store: one SQLite file.

It uses the rollback journal with `synchronous=FULL`. For one append per process WAL is no faster, its
first use fails under contention, and it cannot be read in a read-only folder. SQLite's own busy wait
starves writers, so locks are retried here with jitter.
"""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from phasegate.events.errors import ConflictError, DuplicateError, StoreError
from phasegate.events.event import START, Entry, Head, digest

if TYPE_CHECKING:
    from typing import Any, TypeVar

    T = TypeVar("T")

SCHEMA = 1
LOCK_SECONDS = 2.0
BATCH = 2000
REPAIR = "A human can run `phasegate doctor --repair`, which keeps every event that still verifies."

_EVENTS = "events (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, line TEXT NOT NULL)"
_SNAPSHOT = "snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), state TEXT NOT NULL, sum TEXT NOT NULL)"
_MOVED = "moved"
_CURES = {
    sqlite3.SQLITE_BUSY: "is locked by another process. Stop that process, then try again.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space, then try again.",
    sqlite3.SQLITE_IOERR: "met a disk error. Check that the disk is not full, then try again.",
    sqlite3.SQLITE_READONLY: "is read-only. Make it and its folder writable, then try again.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Make it and its folder writable, then try again.",
}


class SqliteStore:
    def __init__(self, path: str, patience: float = LOCK_SECONDS) -> None:
        self.path = path
        self._patience = patience  # with a lock under which nothing is written
        self._connection: sqlite3.Connection | None = None

    def load(self) -> tuple[Head, str | None]:
        def both(db: sqlite3.Connection) -> tuple[Head, str | None]:
            head = _head(db)
            try:
                state, checksum = db.execute("SELECT state, sum FROM snapshot").fetchone() or (None, None)
            except sqlite3.OperationalError:  # a dropped table is only a missing snapshot
                return head, None
            return head, state if isinstance(state, str) and digest(state) == checksum else None

        empty: tuple[Head, str | None] = START, None
        return self._reading(both, empty)

    def append(self, expected: Head, entries: Sequence[Entry], snapshot: str | None) -> None:
        def write(db: sqlite3.Connection) -> None:
            if not self._has_tables(db):
                db.execute(f"CREATE TABLE {_EVENTS}")
                db.execute(f"CREATE TABLE {_SNAPSHOT}")
                db.execute(f"PRAGMA user_version = {SCHEMA}")
            if _head(db) != expected:
                raise ConflictError("The log has moved on.")
            rows = [(event["seq"], event["id"], event["type"], line) for event, line in entries]
            try:
                db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
            except sqlite3.IntegrityError as error:
                if str(error) == _MOVED:
                    raise StoreError("The log has just moved to PostgreSQL. Try again.") from None
                raise DuplicateError("The log already holds this event.") from None
            if snapshot is not None:
                db.execute(f"CREATE TABLE IF NOT EXISTS {_SNAPSHOT}")
                db.execute("REPLACE INTO snapshot VALUES (1, ?, ?)", (snapshot, digest(snapshot)))

        self._transaction(write, writes=True)

    def has(self, event_id: str) -> bool:
        return bool(self._rows("SELECT 1 FROM events WHERE id = ?", event_id))

    def read(self, after: int = 0, until: int | None = None, skip: Sequence[str] = ()) -> Iterator[str]:
        # Short batches, because under the rollback journal a reader holds up every writer.
        query = (
            "SELECT seq, line FROM events WHERE seq > ? AND seq <= ?"
            f" AND type NOT IN ({','.join('?' * len(skip))}) ORDER BY seq LIMIT {BATCH}"
        )
        while rows := self._rows(query, after, 2**62 if until is None else until, *skip):
            after = rows[-1][0]
            yield from [line for _, line in rows]

    def wait(self, after: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._reading(_head, START)["seq"] <= after and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def leaving(self) -> Iterator[None]:
        """Hold every writer up meanwhile and, unless that is interrupted, turn them away for good."""
        with closing(sqlite3.connect(self.path, timeout=LOCK_SECONDS * 5, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield
            db.execute(
                f"CREATE TRIGGER moved BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, '{_MOVED}'); END"
            )
            db.execute("COMMIT")

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._reading(lambda db: db.execute(query, values).fetchall(), [])

    def _reading(self, work: Callable[[sqlite3.Connection], T], empty: T) -> T:
        if not os.path.exists(self.path):
            return empty
        return self._transaction(lambda db: work(db) if self._has_tables(db) else empty, writes=False)

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > SCHEMA:
            raise StoreError(f"The log {self.path} is from a newer version of phasegate. Upgrade phasegate.")
        return bool(version)

    def _transaction(self, work: Callable[[sqlite3.Connection], T], writes: bool) -> T:
        deadline, written = time.monotonic() + self._patience, None
        while True:
            try:
                return self._attempt(work, writes)
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code == sqlite3.SQLITE_BUSY:
                    # A file that keeps changing has a queue of writers, not a stuck one.
                    before, written = written, os.stat(self.path).st_mtime_ns
                    if before not in (None, written):
                        deadline = time.monotonic() + self._patience
                    if time.monotonic() < deadline:
                        time.sleep(0.002 + os.urandom(1)[0] / 32_000)
                        continue
                cure = _CURES.get(code, f"is damaged ({error}). {REPAIR}")
                raise StoreError(f"The log {self.path} {cure}") from error

    def _attempt(self, work: Callable[[sqlite3.Connection], T], writes: bool) -> T:
        if not self._connection:
            self._connection = sqlite3.connect(self.path, timeout=0, isolation_level=None)
        db = self._connection
        try:
            if writes:
                db.execute("PRAGMA synchronous = FULL")
                db.execute("PRAGMA fullfsync = ON")  # or macOS stops at the drive's cache
                # A writer that holds the lock only waits for readers, and keeps new ones out meanwhile.
                db.execute("BEGIN IMMEDIATE")
                db.execute("PRAGMA busy_timeout = 500")
            else:
                db.execute("BEGIN")
            result = work(db)
            db.execute("COMMIT")
            return result
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
            db.execute("PRAGMA busy_timeout = 0")


class Mutex:
    """A lock between processes that dies with its holder, on any system. It only saves work, so it gives way."""

    def __init__(self, path: str | None) -> None:
        self.path = path  # with none, there is no lock
        self.db: sqlite3.Connection | None = None

    def __enter__(self) -> None:
        if self.path:
            with suppress(sqlite3.Error):
                self.db = sqlite3.connect(self.path, timeout=3, isolation_level=None)
                self.db.execute("BEGIN EXCLUSIVE")

    def __exit__(self, *_: object) -> None:
        if self.db:
            self.db.close()


def _head(db: sqlite3.Connection) -> Head:
    last = db.execute("SELECT seq, line FROM events ORDER BY seq DESC LIMIT 1").fetchone()
    return {"seq": last[0], "hash": digest(str(last[1]))} if last else START
