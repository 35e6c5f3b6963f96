"""Moving a log between SQLite and PostgreSQL. Until the last step the old store is the one in use."""

from __future__ import annotations

import os
import re
from itertools import islice, zip_longest

from phasegate.events.errors import Error
from phasegate.events.sqlite import SqliteStore
from phasegate.events.store import Store
from phasegate.statemachine import disk
from phasegate.statemachine.git import blobs
from phasegate.statemachine.home import PINNED_STORE
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import STATELESS
from phasegate.statemachine.store import attachments, journal, location, provenance, server_log, verify
from phasegate.statemachine.submissions import comments
from phasegate.statemachine.workflow.file import named_store

BATCH = 1000
STATEMENT_SECONDS = 120


def to_server(project: Project, address: str | None) -> Json:
    source, state = project.journal.store, project.transact(lambda tx, checkout: tx.state)
    if not isinstance(source, SqliteStore) or not state["log"]:
        raise Error("The log is in PostgreSQL already. To change servers, move it to sqlite first.")
    if project.companion.rules_alone(state):
        raise Error("In drop-in mode the log stays in SQLite. Run `phasegate init` first.")
    named = named_store(project.root)
    database = server_log.connect(address or named)
    database.seconds = STATEMENT_SECONDS
    target = database.store(state["log"], moving=True)
    _verify_and_copy(project, target)
    submissions = [each["submission"] for each in state["checkpoints"].values() if each["submission"]]
    target.put_blobs(project.fetch([blob for each in submissions for blob in blobs.named_in(each)]))
    target.put_blobs(attachments.read(project.home, None, attachments.keys_in(state)))
    target.put_blobs(comments.contents_of(project, comments.comments_in(state)))
    provenance.keep(target, provenance.of(project.journal).notes)
    with source.leaving():
        _copy(source, target)
        target.append(target.load()[0], [], journal.to_snapshot(state))
        target.arrive()
        agents_address = _for_the_agent(named, address or named or database.address)
        server_log.repin(project.home, state["log"], agents_address)
    return {"store": database.name, "log": state["log"], "head": target.load()[0]}


def to_sqlite(project: Project) -> Json:
    source, path = project.journal.remote, location.database(project.home)
    if not source:
        raise Error("The log is in SQLite already.")
    source.server.seconds = STATEMENT_SECONDS
    state = project.state()  # refuses a log that the server has lost part of
    comments.contents_of(project, comments.comments_in(state))  # which the tree then keeps
    for leftover in (f"{path}.moving", f"{path}.moving-journal"):
        disk.remove(leftover)
    target = SqliteStore(f"{path}.moving")
    _verify_and_copy(project, target)
    with source.leaving():
        _copy(source, target)
        head = target.load()[0]
        old = SqliteStore(path)
        is_superseded = _begins_with(target, old)
        old.close()
        target.close()
        if not is_superseded:
            os.rename(path, f"{path}.earlier-{os.urandom(4).hex()}")
        disk.replace(target.path, path)
        provenance.keep(SqliteStore(path), provenance.of(project.journal).notes)
        disk.remove(project.home.path(PINNED_STORE))
    return {"store": "SQLite", "log": source.log, "head": head}


def _for_the_agent(named: str | None, used: str) -> str:
    """The workflow's address if it is of the same database. Never the role or password of whoever moves the log."""
    return named if named and _without_login(named) == _without_login(used) else _without_login(used)


def _without_login(address: str) -> str:
    start, _, query = re.sub(r"^\w+://(.*@)?", "postgresql://", address).partition("?")
    kept = [pair for pair in query.split("&") if pair.startswith(("host=", "port=", "dbname=", "sslmode="))]
    return f"{start}?{'&'.join(kept)}".rstrip("?")


def _verify_and_copy(project: Project, target: Store) -> None:
    """The bulk of the work, during which writers go on."""
    if error := verify.verify_log(project.journal)["error"]:
        cure = f" Run `{error['cure']}` first." if "cure" in error else ""
        raise Error(f"The log fails at event {error['seq']} ({error['why']}), so it stays where it is.{cure}")
    _copy(project.journal.store, target)
    if not _begins_with(project.journal.store, target):
        raise Error("The copy differs from the log, so the log stays where it is.")


def _copy(source: Store, target: Store) -> None:
    """Add what the target lacks. An interrupted copy goes on from where it stopped."""
    head = target.load()[0]
    if head["seq"] and list(source.read(head["seq"] - 1, head["seq"])) != list(target.read(head["seq"] - 1)):
        raise Error("The other store holds a different history of this log, so nothing was moved.")
    set_aside = journal.set_aside_by(source.read(head["seq"], skip=STATELESS))
    lines = source.read(head["seq"])
    while batch := list(islice(lines, BATCH)):
        target.append(target.load()[0], [journal.entry_of(line, set_aside) for line in batch], None)


def _begins_with(store: Store, start: Store) -> bool:
    return all(a == b for a, b in zip_longest(store.read(0, start.load()[0]["seq"]), start.read()))
