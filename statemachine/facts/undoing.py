"""The writes that pass a shut gate because they only put a file back. None does unless a copy is kept."""

from __future__ import annotations

from statemachine.facts import breaches
from statemachine.model.state import is_left_over, is_undoable
from statemachine.worktree import copies

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.actions.gating import Leaves
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Facts, State


def facts(turn: Turn, paths: list[str], leaves: Leaves) -> Facts:
    if any(path in turn.state["breaches"] for path in paths):
        breaches.follow_up(turn)  # someone else may have worked on it since
    state, tree = turn.state, turn.tree
    restored = [
        path for path in paths if is_undoable(state, path) and leaves(path, state["breaches"][path]["before"])
    ]
    left = state["leftovers"]["files"] if state["leftovers"] else {}
    now = tree.digests(path for path in paths if is_left_over(state, path))
    discarded = [
        path for path in now if now[path] == left[path] and leaves(path, tree.at(tree.head).get(path))
    ]
    # The copies were made earlier, but may have been deleted since.
    wanted = places(state, [*restored, *discarded])
    lost = wanted.keys() - copies.keep(turn.project, wanted)
    found: Facts = {"restored": [path for path in restored if path not in lost]}
    if discarded := [path for path in discarded if path not in lost]:
        found["discarded"] = discarded
    return found


def places(state: State, paths: list[str]) -> dict[str, str]:
    """Where the copy is, for those of these files that have one."""
    leftovers, found = state["leftovers"], {}
    for path in paths:
        if path in state["copies"] and (kept := state["copies"][path]["kept"]):
            found[path] = kept
        elif leftovers and is_left_over(state, path) and leftovers["files"][path]:
            found[path] = copies.place(leftovers["kept"], path)
    return found
