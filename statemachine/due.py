"""What must be done before a call is judged. Every call asks, so nothing here starts git."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from phasegate.events.event import digest, encode, fingerprint
from phasegate.statemachine import system
from phasegate.statemachine.checks.rules import judges_pushes
from phasegate.statemachine.disk import stamp
from phasegate.statemachine.git import head
from phasegate.statemachine.home import HOOKS_REGISTER, REVOKED_NOTE, Home, is_initialised
from phasegate.statemachine.patterns import RECORDS, REVOCATION
from phasegate.statemachine.state import all_records, can_end_by_itself
from phasegate.statemachine.store.journal import SNAPSHOT
from phasegate.statemachine.submissions import chats

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json, State

PUBLISHED = "published.json"
"""In the local state: the log's id, its records and its workflow, as last written out."""
GIT_HOOKS = "git-hooks.json"
"""What was last arranged: `for` what, by which `ways`, in which `files` and `configs`, and their `stamps`."""
_SCRIPTS = 3
"""Raise it when the scripts change, so that the next call renews them."""
_STILL_OPEN = "uncommitted.json"
"""In the cache: why an approved session cannot end yet, which spares each hook until then a call to git."""
_SEEN = "branch.json"
"""In the cache: the branch that was last followed."""


def has_switched(home: Home, state: State) -> bool:
    """Whether another branch has been checked out."""
    session = state["session"]
    if not ("branch" in session if session else state["shelf"]):
        return False
    if not (now := head.branch(home.root)):
        return bool(head.git_dir(home.root))  # only git can tell
    if session:
        return session["branch"] != now.name
    is_awaited = any(
        not s["finished"] and s["session"]["branch"] == now.name for s in state["shelf"].values()
    )
    return is_awaited or home.cache.get(_SEEN) != [now.name]


def note_branch(home: Home, branch: str | None) -> None:
    home.cache.put(_SEEN, [branch])


def new_revocations(home: Home) -> list[str] | None:
    """The names of all records of revocations, if another tree or a pull has changed which there are."""
    folder = home.path(RECORDS)
    names = sorted(n for n in os.listdir(folder) if n.startswith(REVOCATION)) if os.path.isdir(folder) else []
    return None if names == (home.local.get(REVOKED_NOTE) or []) else names


def unpublished(home: Home, state: State) -> list[object] | None:
    """What `PUBLISHED` should hold, unless it does. A process may have been killed before it wrote the files."""
    workflow = digest(encode(state["workflow"]["source"]))
    wanted: list[object] = [state["log"], all_records(state), workflow, state["origin"], SNAPSHOT]
    return None if home.local.get(PUBLISHED) == wanted else wanted


def needs_git_hooks(home: Home, source: Json, marks: list[str], anew: bool = False) -> bool:
    """Whether our hooks in git must be arranged: not while the files that decide on them are as they were.

    A version 1 project gets them only where a human has asked for them.
    """
    note = home.local.get(GIT_HOOKS)
    is_current = note and note["for"] == hooks_wanted(home.root, source, marks)
    if is_current and not anew and note["stamps"] == stamps(note["stamps"]):
        return False
    if not (is_initialised(home.root) and (folder := head.git_dir(home.root))):
        return False
    register = os.path.join(head.common_dir(folder), "phasegate", HOOKS_REGISTER)
    return bool(note or source["version"] >= 2 or os.path.isfile(register))


def hooks_needed(source: Json) -> list[str]:
    needs = {
        "pre-push": judges_pushes(source),
        "pre-commit": any("commit" in gate for gate in source["gates"]),
    }
    return [hook for hook, is_needed in needs.items() if is_needed]


def hooks_wanted(root: str, source: Json, marks: list[str]) -> Json:
    return {"root": root, "hooks": hooks_needed(source), "marks": marks, "scripts": _SCRIPTS}


def stamps(paths: list[str]) -> dict[str, list[int] | None]:
    found: dict[str, list[int] | None] = dict.fromkeys(paths)
    for path in found:
        if os.path.exists(path):
            status = system.status(path, follow=True)
            found[path] = [status.st_ctime_ns, status.st_ino, status.st_size, status.st_mode]
    return found


def may_end(home: Home, state: State, chat: str | None) -> bool:
    """Not while HEAD, the approvals and the files that last kept the session open are all as they were.

    A plan's remaining steps keep it open only for its own chat.
    """
    if not (can_end_by_itself(state) and head.git_dir(home.root)):
        return False
    kept, now = home.cache.get(_STILL_OPEN), head.read(home.root)
    return not (
        isinstance(kept, list)
        and now is not None
        and kept[:2] == [now.commit, _approvals_digest(state, chats.is_author(home, state, chat))]
        and all(each == stamp(str(each).partition(" ")[2]) for each in kept[2:])
    )


def note_still_open(home: Home, state: State, commit: str | None, files: list[str], is_author: bool) -> None:
    paths = [path for each in files for path in {each, os.path.realpath(each)}]
    home.cache.put(_STILL_OPEN, [commit, _approvals_digest(state, is_author), *map(stamp, paths)])


def _approvals_digest(state: State, is_author: bool) -> str:
    checkpoints = state["checkpoints"].values()
    fixed = [[each["submission"] and each["submission"]["hash"], each["drift"]] for each in checkpoints]
    return fingerprint([fixed, state["baselines"], state["workflow"]["source"], is_author])
