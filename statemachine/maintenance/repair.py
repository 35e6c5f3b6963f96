"""`doctor --repair`: a new log in place of one that is damaged, or that a restored server has lost the end of."""

from __future__ import annotations

import contextlib
import glob
import json
import mmap
import os
import re
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress

from phasegate.events.errors import InvalidEventError, NewerLogError, StoreError
from phasegate.events.event import START, Actor, Entry, Event, digest, new_id
from phasegate.events.sqlite import REPAIR, SqliteStore
from phasegate.statemachine import disk
from phasegate.statemachine.asking import ask
from phasegate.statemachine.audit import SetAsideAudit
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.due import PUBLISHED
from phasegate.statemachine.home import PINNED_STORE
from phasegate.statemachine.patterns import RECORDS
from phasegate.statemachine.project import SERVERS_STATE, DistantLog, Project
from phasegate.statemachine.requests import execute
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.store import journal, server_log
from phasegate.statemachine.store.journal import Transaction, new_audit
from phasegate.statemachine.store.location import database
from phasegate.statemachine.store.verify import verify_log

_MISSES = 1000
"""After this many unreadable rows in a row, the table is taken to have ended."""


def is_damaged(project: Project) -> bool:
    """A locked, read-only or newer store is not: it needs no repair."""
    try:
        return bool(project.state()["log"]) and not verify_log(project.journal)["verified"]
    except NewerLogError:
        raise
    except StoreError as error:
        if REPAIR not in str(error):
            raise
        return True


def repair(project: Project, actor: Actor) -> Json:
    """Set a damaged database aside, and start a new one from every event that still verifies."""
    path = database(project.home)
    project.journal.store.close()
    rows = list(_in_rows(path)) or _behind_a_new_header(path)
    lines = [*rows, *_in_records(project), *_in_bytes(path)]
    entries = _longest_chain(lines)
    seen = [int(found[1]) for line in lines if (found := re.search(r'"seq":(\d{1,12}),"prev"', line))]
    aside = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    new = SqliteStore(f"{aside}.new")
    new.append(START, entries, None)
    new.close()
    recorded = (project.home.local.get(PUBLISHED) or [None, {}])[1]
    if os.path.exists(path):
        os.link(path, aside)  # linked, not moved: with no database at all, a hook would start a new log
    with contextlib.suppress(FileNotFoundError):
        os.rename(f"{path}-journal", f"{aside}-journal")
    disk.remove(project.home.local.path(PUBLISHED))
    disk.replace(new.path, path)
    lost_answer = any(last > len(entries) for _, last in recorded.values())
    reopened = project.transact(
        lambda tx, checkout: _reopen(tx, checkout, actor) if lost_answer else [], may_end=False
    )
    return {
        "set_aside": aside,
        "restored": len(entries),
        "lost": max([0, *(seq - len(entries) for seq in seen)]),
        "reopened": reopened,
    }


def _reopen(tx: Transaction, checkout: Checkout, actor: Actor) -> list[str]:
    """One of the lost events made or withdrew an approval, so none of those restored can be relied on."""
    approved = [
        name
        for name, each in tx.state["checkpoints"].items()
        if each["status"] == "approved" or each["amendment"]
    ]
    reason = "later events were lost"
    for name in reversed(approved):
        execute(tx, checkout, {"action": "reopen", "actor": actor, "checkpoint": name, "reason": reason})
    return approved


def _longest_chain(lines: list[str]) -> list[Entry]:
    """From the first event, as far as these lines follow each other, keep the rules and complete their requests."""
    set_aside = journal.set_aside_by(lines)
    following: dict[str, dict[str, Event]] = {}  # by the hash of the line before
    for line in lines:
        with contextlib.suppress(InvalidEventError):
            event = journal.entry_of(line, set_aside)[0]
            following.setdefault(event["prev"], {})[line] = event
    seqs = {event["seq"] for candidates in following.values() for event in candidates.values()}
    sieve, complete = SetAsideAudit(new_audit()), 0
    entries: list[Entry] = []
    while candidates := following.get(sieve.audit.state["head"]["hash"]):
        # Where a damaged copy of a line still parses, the true one is the one that the next line names.
        line = max(candidates, key=lambda each: digest(each) in following)
        if digest(line) not in following and len(entries) + 2 in seqs:
            break
        try:
            counts = bool(sieve.take(line))
        except InvalidEventError:
            break
        entries.append((candidates[line], line))
        if counts:
            complete = len(entries)
    return entries[:complete]


def _in_rows(path: str) -> Iterator[str]:
    if not os.path.exists(path):
        return
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.text_factory = lambda raw: raw.decode(errors="replace")
        with contextlib.suppress(sqlite3.Error):
            db.execute("PRAGMA writable_schema = ON")  # makes SQLite open a file that was cut short
        seq = misses = 0
        while misses < _MISSES:
            seq, misses = seq + 1, misses + 1
            with contextlib.suppress(sqlite3.Error):
                for (line,) in db.execute("SELECT line FROM events WHERE seq = ?", (seq,)):
                    misses = 0
                    yield str(line)


def _behind_a_new_header(path: str) -> list[str]:
    """The first page says only where the tables are, and that is the same in every log."""
    if not os.path.exists(path):
        return []
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as folder:
        with contextlib.closing(SqliteStore(os.path.join(folder, "empty"))) as empty:
            empty.append(START, [], None)
        page = bytearray(disk.read(empty.path) or b"")
        page[28:32] = bytes(4)  # with no count of pages, SQLite goes by the file's size
        with open(copy := shutil.copyfile(path, os.path.join(folder, "copy")), "r+b") as file:
            file.write(page[: int.from_bytes(page[16:18])])
        return list(_in_rows(copy))


def _in_records(project: Project) -> Iterator[str]:
    for path in glob.glob(os.path.join(glob.escape(project.home.path(RECORDS)), "*.jsonl")):
        yield from (disk.read(path) or b"").decode("utf-8-sig", "replace").splitlines()


def _in_bytes(path: str) -> Iterator[str]:
    """Lines that lie whole in the file, for when SQLite cannot find its way to them."""
    if not os.path.exists(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as pages:
        for match in re.finditer(rb'(?=(\{"v":\d+,"rules":[ -~]{100,4096}))', pages):
            with contextlib.suppress(ValueError):
                text = match[1].decode()
                yield text[: json.JSONDecoder().raw_decode(text)[1]]


def has_lost_events(project: Project) -> bool:
    """Whether this tree has seen events that its server no longer holds."""
    try:
        project.state()
    except server_log.LostEventsError:
        return True
    return False


def start_new_log(project: Project, actor: Actor) -> Json:
    """Give a working tree a new log, once a restored server has lost the end of its old one.

    Nobody can tell which of the restored approvals were withdrawn later, so none is taken over. The old log stays on
    the server and its records in the tree. Its session ends, so that nothing of it waits.
    """
    home, pinned, new = project.home, server_log.pin(project.home), new_id()
    old = DistantLog(server_log.connect(pinned["address"]), pinned["log"])
    if old.state()["session"]:
        reason = f"Later events were lost. The working tree goes on in the log {new}."
        ask(old, {"action": "abandon", "actor": actor, "reason": reason})
    aside = f"{home.path(PINNED_STORE)}.{pinned['log']}"
    with suppress(FileExistsError):
        os.link(home.path(PINNED_STORE), aside)
    disk.remove(home.cache.path(SERVERS_STATE))
    server_log.repin(home, new, pinned["address"])
    disk.remove(home.local.path(PUBLISHED))
    return {
        "set_aside": aside,
        "restored": 0,
        "lost": 0,
        "reopened": [],
        "old_log": pinned["log"],
        "log": new,
    }
