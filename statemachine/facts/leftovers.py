"""What an abandoned session leaves in the working tree, which may be thrown away until the next one begins."""

from __future__ import annotations

from events.event import parse
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import gated
from statemachine.model.shapes import Manifest, State
from statemachine.rules.evolve import STATELESS
from statemachine.worktree import copies, ignores


def note(turn: Turn, open_state: State) -> None:
    """Keep a copy of the session's own uncommitted files, and log them. `open_state` is from before it ended."""
    tree, workflow = turn.tree, open_state["workflow"]
    if not tree.top:
        return  # there is no committed content to go back to
    covers = [each["covers"][0] for each in workflow["checkpoints"].values()]
    changed = tree.changes(tree.head, workflow, [*gated(workflow, "write"), *covers], ignores.pinned(turn))
    others = _not_its_own(turn, open_state)
    files: Manifest = {path: blob for path, blob in changed.items() if path not in others}
    folder = copies.folder_for(files)
    kept = copies.keep(turn.project, {path: copies.place(folder, path) for path in files if files[path]})
    if files := {path: blob for path, blob in files.items() if path in kept or not blob}:
        turn.add("tree.observed", {"leftovers": files, "kept": folder})


def _not_its_own(turn: Turn, state: State) -> set[str]:
    """The files that were uncommitted as it began, and those that changed while their gate was shut."""
    first, found = state["session"]["seq"] if state["session"] else 1, set(state["breaches"])
    lines = turn.project.store.read(first - 1, turn.expected["seq"], skip=STATELESS)
    for event in (*map(parse, lines), *(event for event, _ in turn.entries)):
        if event["type"] == "session.begun":
            found |= {path for each in event["data"].get("baselines", {}).values() for path in each["files"]}
        elif event["type"] == "breach.accepted":
            found.add(event["data"]["path"])
    return found
