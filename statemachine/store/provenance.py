"""Where a log comes from. It is kept beside the log, so no record holds a machine's name or needs a newer verifier."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, cast

from phasegate.events.event import encode
from phasegate.events.sqlite import SqliteStore
from phasegate.events.store import Store
from phasegate.statemachine import disk, events
from phasegate.statemachine.git import commits, head
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.store.journal import Journal
from phasegate.statemachine.store.location import ORIGINS
from phasegate.statemachine.text import AUDIENCE

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server
    from phasegate.events.postgres.store import PostgresStore

CLAIMS = ("repository", "branch", "host", "client")
"""What a working tree says of itself, so that a reviewer elsewhere knows whose work waits. Nobody has checked it."""
OCCASIONS = {
    events.REQUESTS[name].event
    for name in ("begin", "resume", "unpark", "submit", "override", "skip", "quick")
}
"""The events at which it says so."""
_PREFIX = "origin-"
"""A note is named by this and the first event that it holds for. On a server it is a blob."""
_DIGITS = 12
_MOST_CHARACTERS = 200

Claims = dict[str, str | None]


class Provenance(NamedTuple):
    notes: Mapping[int, Claims]  # by the first event that each holds for
    login: str | None = None  # the role that the log belongs to, for which the database vouches

    def at(self, seq: int | None = None) -> Claims:
        """As of this event, or of the latest. What is not known is None."""
        first = max((each for each in self.notes if seq is None or each <= seq), default=None)
        return {**(dict.fromkeys(CLAIMS) if first is None else self.notes[first]), "login": self.login}


def of(journal: Journal) -> Provenance:
    return _in_store(journal.store)


def of_many(server: Server, logs: list[str]) -> dict[str, Provenance]:
    found = server.owners_and_blobs(logs, _key(0), _key(10**_DIGITS - 1))
    return {
        log: Provenance(_notes({key: _parsed(content) for key, content in blobs.items()}), owner)
        for log, (owner, blobs) in found.items()
    }


def claims(root: str) -> Claims:
    top = head.git_top(root)
    repository = branch = None
    if top:
        git, checked_out = Git(top), head.branch(root)
        repository = commits.repository_of(git)
        branch = checked_out.name if checked_out else git.line("branch", "--show-current")
    return {
        "repository": repository or os.path.basename((top and head.main_tree(top)) or top or root),
        "branch": branch,
        "host": socket.gethostname(),
        "client": AUDIENCE.client,
    }


def note_claims(root: str, store: Store, seq: int) -> None:
    """Note the tree's claims, from this event on. Nothing is written unless one of them has changed."""
    known, current = _in_store(store).at(seq), claims(root)
    current["client"] = current["client"] or known["client"]  # a human's command hands an agent's work in
    if any(known[name] != current[name] for name in CLAIMS):
        keep(store, {seq: current})


def keep(store: Store, notes: Mapping[int, Claims]) -> None:
    if isinstance(store, SqliteStore):
        known = {**_in_store(store).notes, **notes}
        disk.write(store.path + ORIGINS, encode({_key(seq): known[seq] for seq in sorted(known)}).encode())
    else:
        blobs = {_key(seq): encode(note).encode() for seq, note in notes.items()}
        cast("PostgresStore", store).put_blobs(blobs)


def _in_store(store: Store) -> Provenance:
    if isinstance(store, SqliteStore):
        return Provenance(_notes(_parsed(disk.read(store.path + ORIGINS) or b"")))
    remote = cast("PostgresStore", store)
    return of_many(remote.server, [remote.log]).get(remote.log, Provenance({}))


def _key(seq: int) -> str:
    return f"{_PREFIX}{seq:0{_DIGITS}}"


def _parsed(content: bytes) -> dict[str, object]:
    """An agent can put anything there."""
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _notes(by_key: Mapping[str, object]) -> dict[int, Claims]:
    return {
        int(seq): {name: _text(note.get(name)) for name in CLAIMS}
        for key, note in by_key.items()
        if len(seq := key.removeprefix(_PREFIX)) == _DIGITS and seq.isdecimal() and isinstance(note, dict)
    }


def _text(value: object) -> str | None:
    return value[:_MOST_CHARACTERS] if value and isinstance(value, str) else None
