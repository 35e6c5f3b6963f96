"""What a reviewer has typed or ticked and not yet sent. It is on disk, so it outlives the tab and the server."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from phasegate.events.errors import Error
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import Json, State

_TABLE = """CREATE TABLE IF NOT EXISTS drafts (
    scope TEXT, key TEXT, value TEXT NOT NULL, tab TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (scope, key)
)"""


def scope_of(log: Log, state: State, name: str) -> str:
    """Drafts last through all the rounds of one checkpoint. On a server, each login has its own."""
    login = _of_login(log.journal.remote.login) if log.journal.remote else ""
    return f"{state['log']}/{login}{state['session']['id'] if state['session'] else ''}/{name}"


def scope_of_broken(log: str) -> str:
    """For the reason to set a log's events aside."""
    return f"{log}//setting aside"


def read(scope: str) -> Json:
    """By key, the `value` and the `stamp` of the write that made it. A deleted one has the value None."""
    with _opened() as store:
        rows = store.execute(
            "SELECT key, value, tab, count FROM drafts WHERE scope = ? ORDER BY rowid", [scope]
        )
        return {key: {"value": json.loads(value), "stamp": [tab, count]} for key, value, tab, count in rows}


def peek(scope: str) -> Json:
    """A review goes on where no drafts can be kept. The page says so at the first that is typed."""
    try:
        return read(scope)
    except Error:
        return {}


def unsent(log: str, login: str | None = None) -> dict[str, Json]:
    """By scope, the values in a log that hold words. With a login, those of other logins are left out."""
    found: dict[str, Json] = {}
    with contextlib.suppress(Error), _opened() as store:
        rows = store.execute(
            "SELECT scope, key, value FROM drafts WHERE scope > ? AND scope < ? ORDER BY rowid",
            [f"{log}/", f"{log}0"],
        )
        for scope, key, value in rows:
            if login and scope.startswith(f"{log}/@") and not scope.startswith(f"{log}/{_of_login(login)}"):
                continue
            if _words(value := json.loads(value)):
                found.setdefault(scope, {})[key] = value
    return found


def write(edits: Any) -> None:
    """Each edit names the stamp that it comes `after`. Words that its tab had not seen are kept under a new key."""
    if not (isinstance(edits, list) and all(map(_is_edit, edits))):
        raise Error("These are not drafts.")
    with _opened() as store:
        store.execute("BEGIN IMMEDIATE")
        for edit in edits:
            scope, key, (tab, count) = edit["scope"], edit["key"], edit["stamp"]
            query = "SELECT value, tab, count FROM drafts WHERE scope = ? AND key = ?"
            if row := store.execute(query, [scope, key]).fetchone():
                kept, stamp = json.loads(row[0]), list(row[1:])
                if stamp[0] == tab and stamp[1] >= count:  # it has arrived before
                    continue
                if stamp[0] != tab and stamp != edit["after"] and not _holds(edit["value"], kept):
                    _put(store, scope, f"{key}~{stamp[0]}.{stamp[1]}", kept, *stamp)
            _put(store, scope, key, edit["value"], tab, count)


def forget(scope: str, sent: Mapping[str, object]) -> None:
    """These values went with an answer. One that another tab has changed since stays."""
    with contextlib.suppress(Error), _opened() as store:
        store.execute("BEGIN IMMEDIATE")
        for key, value in store.execute("SELECT key, value FROM drafts WHERE scope = ?", [scope]).fetchall():
            if key in sent and _holds(sent[key], json.loads(value)):
                store.execute("UPDATE drafts SET value = 'null' WHERE scope = ? AND key = ?", [scope, key])


def dismiss(scope: str) -> None:
    with _opened() as store:
        store.execute("UPDATE drafts SET value = 'null' WHERE scope = ?", [scope])


def _of_login(login: str) -> str:
    return f"@{quote(login, safe='')}:"


def _words(value: object) -> list[str]:
    texts = [value.get("text"), value.get("suggestion")] if isinstance(value, dict) else []
    return [text.strip() for text in texts if isinstance(text, str) and text.strip()]


def _holds(value: object, other: object) -> bool:
    return all(any(text in each for each in _words(value)) for text in _words(other))


def _is_edit(edit: object) -> bool:
    match edit:
        case {"scope": str(scope), "key": str(key), "value": _, "after": _, "stamp": [str(tab), int(count)]}:
            return (scope + key + tab).isprintable() and 0 <= count < 2**53
    return False


def _put(store: sqlite3.Connection, scope: str, key: str, value: object, tab: str, count: int) -> None:
    store.execute(
        "INSERT INTO drafts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET value = excluded.value, tab = excluded.tab, count = excluded.count",
        [scope, key, json.dumps(value), tab, count],
    )


@contextlib.contextmanager
def _opened() -> Iterator[sqlite3.Connection]:
    chosen = os.environ.get("XDG_STATE_HOME", "")
    states = chosen if os.path.isabs(chosen) else os.path.expanduser("~/.local/state")
    folder = os.path.join(states, "phasegate")
    path = os.path.join(folder, "drafts.db")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=10)) as store, store:
            store.execute(_TABLE)
            yield store
    except (OSError, sqlite3.Error) as error:
        raise Error(f"Drafts cannot be kept in {path}: {error}.") from error
