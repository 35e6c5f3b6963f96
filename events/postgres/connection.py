"""A connection to PostgreSQL that gives up in time, and whose errors name the host but never a password."""

from __future__ import annotations

import contextlib
import os
import queue
import re
import socket
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from phasegate.events.errors import DuplicateError, LoginError, StoreError, UnreachableError

SECONDS = 2.2
"""For connecting, and for each statement. A hook must have denied within three."""
BULK_SECONDS = 120.0

_CA = "Put the certificate of the CA that signed the server's in ~/.postgresql/root.crt, or name it in PGSSLROOTCERT."
_LOGIN_CURES = {
    "certificate verify failed": f"Its certificate has expired, or is from a CA that is not trusted here. {_CA}",
    "root certificate file": _CA,
    "does not match host name": "Give the address a host name that the server's certificate has.",
    "does not support SSL": "Switch TLS on at the server or its pooler.",
    "authentication failed|no password supplied": "Check the role, and its password in ~/.pgpass or PGPASSWORD.",
    "no encryption|SSL required": "It may take only TLS: put `sslmode=verify-full` in the address.",
    "pg_hba.conf": "Its owner can let this role in, in pg_hba.conf.",
    "(role|database) .* does not exist|no such (user|database)": "Check the role and the database in the address.",
    "not permitted to log in|permission denied for database": "Its owner can let this role in.",
}
"""For a login that fails, by a pattern in the error, as libpq tells the cause only in words."""
_REFUSAL_CURES = {
    "42501": " A human gives their own role in PHASEGATE_STORE.",
    "3F000": " Run `phasegate store init` first.",
    "42P01": " Run `phasegate store init` first.",
}
"""By SQLSTATE: no right, no schema, no table."""

_Outcome = queue.SimpleQueue[psycopg.Connection[Any] | Exception]


class ConnectionLostError(UnreachableError):
    """It is not known whether the last statement took effect."""


class Connection:
    """It connects at its first use, and again after a loss."""

    def __init__(self, address: str, seconds: float = SECONDS) -> None:
        self.address, self.seconds = address, seconds
        try:
            given = conninfo_to_dict(address)
        except psycopg.Error:  # whose message would quote the address
            raise StoreError(
                "The store's address is not valid. Write postgresql://ROLE@HOST/DATABASE."
            ) from None
        host = str(given.get("host") or os.environ.get("PGHOST") or "localhost").rpartition("@")[2]
        port = f":{given['port']}" if str(given.get("port")).isdigit() else ""
        self.name = f"PostgreSQL at {host}{port}"
        self._is_garbled = "@" in str(given.get("host")) + str(given.get("dbname"))
        self._connection: psycopg.Connection[Any] | None = None
        self.deadline: float | None = None  # of the statement in progress, for the thread that watches

    def rows(self, query: str, values: Sequence[object] | None = None) -> list[Any]:
        """Run one statement that may safely be run twice."""
        try:
            return self.run(query, values)
        except ConnectionLostError:
            return self.run(query, values)

    def run(
        self,
        query: str,
        values: Sequence[object] | None = None,
        seconds: float | None = None,
        binary: bool = False,
    ) -> list[Any]:
        """Run one statement, once."""
        with self.patience(seconds or self.seconds) as db:
            cursor = db.execute(query, values, binary=binary)
            return cursor.fetchall() if cursor.description else []

    def ask(self, query: str, values: Sequence[str | None]) -> bool:
        """Run one statement that says yes or no, once. `$1` and so on stand for `values`, in their text form.

        It goes straight to libpq, as a cursor's conversions would be most of what the client spends on it.
        """
        with self.patience(self.seconds) as db, db.lock:
            result = db.pgconn.exec_params(
                query.encode(), [None if v is None else v.encode() for v in values]
            )
            if result.status != psycopg.pq.ExecStatus.TUPLES_OK:
                raise psycopg.errors.error_from_result(result)
            return result.get_value(0, 0) == b"t"

    @contextlib.contextmanager
    def transaction(self) -> Iterator[psycopg.Connection[Any]]:
        with self.patience(BULK_SECONDS) as db, db.transaction():
            yield db

    @contextlib.contextmanager
    def patience(self, seconds: float) -> Iterator[psycopg.Connection[Any]]:
        """The connection, which is cut after so long. Its errors come out as ours."""
        connection = self._connection or self._connect()
        deadline = self.deadline = time.monotonic() + seconds
        try:
            yield connection
        except psycopg.Error as error:
            if not connection.closed:
                raise self._refusal(error) from None
            self.close()
            if time.monotonic() >= deadline:
                raise self._silent() from None
            raise ConnectionLostError(f"The connection to {self.name} was lost", "Try again.") from None
        finally:
            self.deadline = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def outdated(self, detail: str = "") -> StoreError:
        return StoreError(
            f"{self.name} was set up by an older phasegate{detail}."
            " Its owner can run `phasegate store init` again, which keeps every log."
        )

    def _connect(self) -> psycopg.Connection[Any]:
        if self._is_garbled:
            raise StoreError("The store's address holds a stray @ or /. Percent-encode it, or use ~/.pgpass.")
        outcome: _Outcome = queue.SimpleQueue()
        threading.Thread(
            target=_connect_and_watch, args=[self.address, outcome, weakref.ref(self)], daemon=True
        ).start()
        try:
            result = outcome.get(timeout=self.seconds)
        except queue.Empty:
            raise self._silent() from None
        if isinstance(result, Exception):
            raise self._unreachable(result)
        self._connection = result
        return result

    def _unreachable(self, error: Exception) -> StoreError:
        first_line = str(error).strip().splitlines()[0]
        cause = re.sub(r"^connection (failed|is bad): (connection to server .*? failed: )?", "", first_line)
        cause = " ".join(cause.split()).rstrip(".")
        for pattern, cure in _LOGIN_CURES.items():
            if re.search(pattern, cause):
                return LoginError(f"The login to {self.name} failed: {cause}", cure)
        return UnreachableError(
            f"{self.name} cannot be reached: {cause}", "Check the server and the address."
        )

    def _silent(self) -> StoreError:
        return UnreachableError(
            f"{self.name} did not answer in {self.seconds:g} s", "Check the server, then try again."
        )

    def _refusal(self, error: psycopg.Error) -> Exception:
        if isinstance(error, psycopg.errors.UniqueViolation):
            return DuplicateError("The log already holds this event.")
        if isinstance(error, psycopg.errors.UndefinedFunction | psycopg.errors.UndefinedColumn):
            return self.outdated()
        cure = _REFUSAL_CURES.get(error.sqlstate or "", "")
        return StoreError(f"{self.name} refused: {error.diag.message_primary or error}.{cure}")


def _connect_and_watch(address: str, outcome: _Outcome, owner: weakref.ref[Connection]) -> None:
    """libpq's own timeouts leave out name look-ups, and a server that takes a statement and says nothing."""
    try:
        # No prepared statements, so that a pooler in transaction mode can stand in between.
        connection = psycopg.connect(address, autocommit=True, prepare_threshold=None, client_encoding="utf8")
    except (psycopg.Error, OSError, ValueError) as error:
        outcome.put(error)
        return
    outcome.put(connection)
    while not connection.closed:
        time.sleep(0.1)
        if not owner():
            connection.close()
        elif time.monotonic() > (getattr(owner(), "deadline", None) or float("inf")):
            with (
                contextlib.suppress(OSError, psycopg.Error),
                socket.socket(fileno=socket.dup(connection.fileno())) as line,
            ):
                line.shutdown(socket.SHUT_RDWR)
