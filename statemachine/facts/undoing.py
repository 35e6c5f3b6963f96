"""The writes that pass a shut gate because they only put a file back. None does unless a copy is kept."""

from __future__ import annotations

from statemachine.model.state import is_left_over, is_undoable, places
from statemachine.worktree import copies

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from statemachine.model.shapes import Facts, State
    from statemachine.worktree.checkout import Checkout

    Leaves = Callable[[str, str | None], bool]
    """Whether a write would leave a file with this blob, or with none."""


def facts(checkout: Checkout, state: State, paths: list[str], leaves: Leaves) -> Facts:
    tree = checkout.tree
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
    lost = wanted.keys() - copies.keep(checkout.home, tree, wanted)
    found: Facts = {"restored": [path for path in restored if path not in lost]}
    if discarded := [path for path in discarded if path not in lost]:
        found["discarded"] = discarded
    return found
