"""A database that holds many logs. Each method is one query, however many logs it is about."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from phasegate.events.postgres.connection import BULK_SECONDS, Connection
from phasegate.events.postgres.store import PostgresStore, PrefetchedStore

PREFETCH_SECONDS = 30.0
SMALL_BLOB_BYTES = 2**14


class Role(NamedTuple):
    """Who we are to the database."""

    login: str
    may_review: bool
    is_auditor: bool  # and nothing more


class Server(Connection):
    def initialise(self, types: Iterable[tuple[str, str, str | None, bool]]) -> None:
        """Create or update the schema and the roles, in one transaction. `types` are the rows of that table."""
        with self.transaction() as db:
            db.execute(Path(__file__).with_name("store.sql").read_bytes())
            db.execute("DELETE FROM phasegate.types")
            db.cursor().executemany("INSERT INTO phasegate.types VALUES (%s, %s, %s, %s)", types)

    def store(self, log: str, moving: bool = False) -> PostgresStore:
        return PostgresStore(self, log, moving)

    def role(self) -> Role:
        ((login, reviews, audits),) = self.rows(
            "SELECT session_user::text, pg_has_role(session_user, 'phasegate_reviewer', 'MEMBER'),"
            " pg_has_role(session_user, 'phasegate_auditor', 'MEMBER')"
        )
        return Role(login, reviews, audits and not reviews)

    def logs(self) -> list[str]:
        query = "SELECT id FROM phasegate.logs WHERE seq > 0 AND NOT away ORDER BY id"
        return [log for (log,) in self.rows(query)]

    def active_logs(self, days: int) -> list[tuple[str, str, bool]]:
        """The id and hash of each log that is waiting or was written to in these days, and whether it is waiting."""
        query = (
            "SELECT id, hash, waiting <> '{}' FROM phasegate.logs l WHERE seq > 0 AND NOT away AND (waiting <> '{}'"
            " OR (SELECT written_at FROM phasegate.events e WHERE e.log = l.id AND e.seq = l.seq)"
            " > now() - make_interval(days => %s)) ORDER BY id"
        )
        return self.rows(query, [days])

    def logs_with_old_blobs(self, before: datetime) -> list[str]:
        query = "SELECT DISTINCT log FROM phasegate.blobs WHERE kept_at < %s ORDER BY log"
        return [log for (log,) in self.run(query, [before], BULK_SECONDS)]

    def arrivals(self, events: list[tuple[str, int]]) -> dict[tuple[str, int], str]:
        """When the database took each of these events, by its log and seq."""
        query = (
            """SELECT log, seq, to_char(written_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"""
            " FROM unnest(%s::text[], %s::bigint[]) t(log, seq) JOIN phasegate.events USING (log, seq)"
        )
        rows = self.rows(query, [[log for log, _ in events], [seq for _, seq in events]])
        return {(log, seq): time for log, seq, time in rows}

    def owners_and_blobs(
        self, logs: list[str], first: str, last: str
    ) -> dict[str, tuple[str | None, dict[str, bytes]]]:
        """Each log's agent role, and its small blobs with ids in this range."""
        query = (
            "SELECT l.id, l.owner::text, b.id, b.content FROM phasegate.logs l LEFT JOIN phasegate.blobs b"
            " ON b.log = l.id AND b.id BETWEEN %s AND %s AND length(b.content) <= %s WHERE l.id = ANY(%s)"
        )
        found: dict[str, tuple[str | None, dict[str, bytes]]] = {}
        for log, owner, key, content in self.rows(query, [first, last, SMALL_BLOB_BYTES, logs]):
            _, blobs = found.setdefault(log, (owner, {}))
            if key:
                blobs[key] = content
        return found

    def prefetch(self, logs: list[str]) -> list[PrefetchedStore]:
        """These logs, each with its head and snapshot."""
        query = "SELECT id, seq, hash, state FROM unnest(%s::text[]) id, phasegate.load(id)"
        return [
            PrefetchedStore(self, log, {"seq": seq, "hash": last}, snapshot)
            for log, seq, last, snapshot in self._prefetched(query, [logs])
        ]

    def prefetch_tails(self, after: dict[PrefetchedStore, int], skip: Sequence[str]) -> None:
        """Give each its lines from there to its head."""
        query = (
            "SELECT ARRAY(SELECT line FROM phasegate.events e WHERE e.log = t.log AND seq > t.after AND seq <= t.until"
            " AND type <> ALL(%s::text[]) ORDER BY seq)"
            " FROM unnest(%s::text[], %s::bigint[], %s::bigint[]) WITH ORDINALITY t(log, after, until, place)"
            " ORDER BY place"
        )
        logs, ends = [store.log for store in after], [store.head["seq"] for store in after]
        rows = self._prefetched(query, [list(skip), logs, list(after.values()), ends])
        for (store, first), (lines,) in zip(after.items(), rows, strict=True):
            store.lines[first, store.head["seq"], tuple(skip)] = lines

    def _prefetched(self, query: str, values: Sequence[object]) -> list[Any]:
        return self.run(query, values, PREFETCH_SECONDS, binary=True)
