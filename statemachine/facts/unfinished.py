"""What must still be committed before a session can finish."""

from __future__ import annotations

import os

from statemachine.facts import content
from statemachine.model.patterns import RECORDS
from statemachine.worktree.ignores import leaves_out_records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import State
    from statemachine.worktree.tree import Tree


def to_commit(tree: Tree, state: State) -> dict[str, bool]:
    """The approved files that are uncommitted, and the session's record; with whether `git add` knows each."""
    paths, session = content.uncommitted(tree, state), state["session"]
    tracked = tree.tracked(paths)
    found = {path: path in tracked or os.path.lexists(tree.path(path)) for path in paths}
    if found and session and session["id"] in state["records"] and not leaves_out_records(tree):
        found[RECORDS] = True
    return found


def is_all_committed(tree: Tree, state: State) -> bool:
    """Whether the session's approved work is in HEAD, and there was any."""
    session, fixed = state["session"], [each["submission"] for each in state["checkpoints"].values()]
    has_changed = any(each and each["manifest"] for each in fixed) or (
        session and tree.head != session["base"]
    )
    return bool(tree.head and has_changed) and not content.uncommitted(tree, state)
