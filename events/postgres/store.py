"""One log on a server. The database itself checks the chain, and who may append what: see store.sql."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from psycopg import sql

from phasegate.events.errors import ConflictError, UnreachableError
from phasegate.events.event import START, Entry, Head
from phasegate.events.postgres.connection import BULK_SECONDS, ConnectionLostError

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

BATCH = 2000
_POLL_SECONDS = 1.0
"""For events that send no notification, and for poolers that pass none on."""


class PostgresStore:
    """Only a reviewer's append stores its snapshot, so the one that `load` gives may be behind the head."""

    def __init__(self, server: Server, log: str, moving: bool = False) -> None:
        self.server, self.log = server, log
        self.moving = moving  # its events come from another store, and nobody else may write until `arrive`

    def load(self) -> tuple[Head, str | None]:
        ((seq, last, snapshot),) = self.server.rows("SELECT * FROM phasegate.load(%s)", [self.log])
        return {"seq": seq, "hash": last} if seq else START, snapshot

    def append(self, expected: Head, entries: Sequence[Entry], snapshot: str | None) -> None:
        lines = [line for _, line in entries]
        query = "SELECT phasegate.append($1, $2, $3, $4, $5)"
        values = [self.log, expected["hash"], _array(lines), snapshot, str(self.moving)]
        try:
            try:
                stored = self.server.ask(query, values)
            except ConnectionLostError:
                # The expected head lets at most one of the two attempts through.
                again = self.server.ask(query, values)
                stored = again or list(self.read(expected["seq"], expected["seq"] + len(lines))) == lines
        except UnreachableError as error:  # a server goes on with a statement whose client has given up
            raise type(error)(f"{error.cause}. What was sent may still be stored", error.cure) from None
        if not stored:
            raise ConflictError("The log has moved on.")

    def has(self, event_id: str) -> bool:
        query = "SELECT 1 FROM phasegate.events WHERE log = %s AND id = %s"
        return bool(self.server.rows(query, [self.log, event_id]))

    def read(self, after: int = 0, until: int | None = None, skip: Sequence[str] = ()) -> Iterator[str]:
        query = (
            "SELECT seq, line FROM phasegate.events WHERE log = %s AND seq > %s AND seq <= %s"
            " AND type <> ALL(%s::text[]) ORDER BY seq LIMIT %s"
        )
        last = 2**62 if until is None else until
        while rows := self.server.rows(query, [self.log, after, last, list(skip), BATCH]):
            after = rows[-1][0]
            yield from [line for _, line in rows]
            if len(rows) < BATCH:
                return

    def wait(self, after: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.server.rows(sql.SQL("LISTEN {}").format(sql.Identifier(f"phasegate_{self.log}")).as_string())
        while self.load()[0]["seq"] <= after and (left := deadline - time.monotonic()) > 0:
            with contextlib.suppress(ConnectionLostError), self.server.patience(BULK_SECONDS) as db:
                list(db.notifies(timeout=min(left, _POLL_SECONDS), stop_after=1))

    def close(self) -> None:
        self.server.close()

    @cached_property
    def login(self) -> str:
        """The role that the database stamps our events with."""
        return str(self.server.rows("SELECT session_user::text")[0][0])

    def stamps(self, types: Sequence[str]) -> dict[int, str]:
        """The role that wrote each event of these types, by seq."""
        query = "SELECT seq, written_by::text FROM phasegate.events WHERE log = %s AND type = ANY(%s)"
        return dict(self.server.rows(query, [self.log, list(types)]))

    def writers(self, seqs: list[int]) -> dict[int, str]:
        """The role that wrote each of these events."""
        query = "SELECT seq, written_by::text FROM phasegate.events WHERE log = %s AND seq = ANY(%s)"
        return dict(self.server.rows(query, [self.log, seqs]))

    def seq_of(self, line_hash: str) -> int:
        """Of the event with this hash, or else 0."""
        query = (
            "SELECT seq FROM phasegate.events WHERE log = %s"
            " AND encode(sha256(convert_to(line, 'UTF8')), 'hex') = %s ORDER BY seq DESC LIMIT 1"
        )
        return next((row[0] for row in self.server.rows(query, [self.log, line_hash])), 0)

    def require(self, event_type: str) -> None:
        """Raise unless `Server.initialise` was told of this type."""
        if not self.server.rows("SELECT phasegate.knows(%s)", [event_type])[0][0]:
            raise self.server.outdated()

    def put_blobs(self, contents: dict[str, bytes]) -> None:
        with self.server.transaction() as db:
            rows = [(self.log, blob, content) for blob, content in contents.items()]
            db.cursor().executemany("SELECT phasegate.keep(%s, %s, %b)", rows)

    def get_blobs(self, ids: list[str]) -> dict[str, bytes]:
        """As they were put: whoever reads them checks them against their ids."""
        query = "SELECT id, content FROM phasegate.blobs WHERE log = %s AND id = ANY(%s) AND length(content) <= 2^24"
        return dict(self.server.run(query, [self.log, ids], BULK_SECONDS, binary=True))

    def old_blobs(self, before: datetime) -> dict[str, int]:
        """The size of each that was last put before then."""
        query = "SELECT id, octet_length(content) FROM phasegate.blobs WHERE log = %s AND kept_at < %s"
        return dict(self.server.run(query, [self.log, before], BULK_SECONDS))

    def remove_blobs(self, ids: list[str], before: datetime) -> dict[str, int]:
        """Returns the size of each that went. One that has been put again meanwhile stays."""
        query = "SELECT * FROM phasegate.prune(%s, %s, %s)"
        return dict(self.server.run(query, [self.log, ids, before], BULK_SECONDS)) if ids else {}

    def arrive(self) -> None:
        """Open a log that has moved here to its writers."""
        self.server.rows("SELECT phasegate.set_away(%s, false)", [self.log])

    @contextlib.contextmanager
    def leaving(self) -> Iterator[None]:
        """Hold every writer up meanwhile and, unless that is interrupted, turn them away for good."""
        with self.server.transaction() as db:
            db.execute("SELECT phasegate.set_away(%s, true)", [self.log])
            yield


class PrefetchedStore(PostgresStore):
    """A log as it was when it was fetched with many others. It asks the server only for what it was not given."""

    def __init__(self, server: Server, log: str, head: Head, snapshot: str | None) -> None:
        super().__init__(server, log)
        self.head, self._snapshot = head, snapshot
        self.lines: dict[tuple[int, int | None, tuple[str, ...]], list[str]] = {}  # by what `read` is asked

    def load(self) -> tuple[Head, str | None]:
        return self.head, self._snapshot

    def read(self, after: int = 0, until: int | None = None, skip: Sequence[str] = ()) -> Iterator[str]:
        lines = self.lines.get((after, until, tuple(skip)))
        return super().read(after, until, skip) if lines is None else iter(lines)


def _array(texts: Sequence[str]) -> str:
    """As PostgreSQL spells one."""
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in texts)
    return "{" + ",".join(f'"{text}"' for text in escaped) + "}"
