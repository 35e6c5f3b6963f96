"""What must still be committed: before a session can finish, and before a push that CI will check."""

from __future__ import annotations

import os

from events import record
from events.event import encode
from statemachine.facts import content
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import RECORDS
from statemachine.model.shapes import Manifest, State
from statemachine.model.state import all_approved
from statemachine.rules.gate import matches
from statemachine.worktree import disk, ignores


def with_what_is_left(turn: Turn) -> State:
    """The state to show, whose next step may be a commit."""
    if not (turn.project.has_files and all_approved(turn.state)):
        return turn.state
    return {**turn.state, "to_commit": to_commit(turn)}


def to_commit(turn: Turn) -> dict[str, bool]:
    """The approved files that are uncommitted, and the session's record; with whether `git add` knows each."""
    tree, session = turn.tree, turn.state["session"]
    paths = content.uncommitted(turn)
    tracked = tree.tracked(paths)
    found = {path: path in tracked or os.path.lexists(tree.path(path)) for path in paths}
    if found and session and session["id"] in turn.state["records"] and not ignores.leaves_out_records(turn):
        found[RECORDS] = True
    return found


def records_left_behind(turn: Turn, pushed: Manifest, commit: str | None) -> list[str]:
    """The records of the approvals that a push rests on, where it would not bring them as they now are.

    `pushed` is what the push changes, and `commit` holds the rest of its files.
    """
    state, tree = turn.state, turn.tree
    gated = {
        path for action in ("commit", "push") for path, _, _ in matches(state["workflow"], action, pushed)
    }
    if not gated or state["drop_in"]:
        return []
    folder = tree.path(RECORDS)
    names = {
        *(os.listdir(folder) if os.path.isdir(folder) else ()),
        *(f"{n}.jsonl" for n in state["records"]),
    }
    now = tree.digests(f"{RECORDS}/{name}" for name in names if name.endswith(".jsonl"))
    sent = tree.at(commit) | pushed
    entries = [encode({path: pushed[path]})[1:-1].encode() for path in gated]
    behind = []
    for path in (path for path, blob in now.items() if not sent.get(path) or blob not in (None, sent[path])):
        text = disk.read(tree.path(path)) or _from_the_log(turn, path)
        if any(entry in text for entry in entries):
            behind.append(path)
            if not now[path]:
                disk.write(tree.path(path), text, durable=True)
    return [] if behind and ignores.leaves_out_records(turn) else behind


def _from_the_log(turn: Turn, path: str) -> bytes:
    first, last = turn.state["records"].get(os.path.basename(path).removesuffix(".jsonl"), (1, 0))
    return b"".join(record.sealed(turn.project.store.read(first - 1, last)))
