"""Breaches, and how to be rid of them."""

from __future__ import annotations

from statemachine.model.state import is_left_over, is_undoable
from statemachine.wording.text import listed, one_line, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import State


def put_back(state: State) -> str:
    """The open breaches: the agent's own, each with the command that undoes it, and those to leave alone."""
    own = [path for path in state["breaches"] if is_undoable(state, path)]
    others = [path for path in state["breaches"] if not is_undoable(state, path)]
    lines = []
    if own:
        lines.append(
            "These gated files changed during your call, while their gate was shut. If that was your doing, put"
            " each back, from the project's root:"
        )
        lines += [f"  {_undoing(state, path)}" for path in own[:20]]
        if own[20:]:
            lines.append(f"  and {len(own) - 20} more, which `phasegate status --json` lists")
    if not others:
        return "\n".join([*lines, "Or a human can keep them with `phasegate accept --all`."])
    lines.append(
        f"{listed(others, 20)} changed while the gate was shut. That may be someone else's work, or lost if undone:"
        " leave it alone, and ask the human. They can keep it with `phasegate accept --all`, or undo it."
    )
    return "\n".join(lines)


def copies(state: State, paths: list[str]) -> str | None:
    """Where the files that are about to be put back are kept."""
    leftovers = state["leftovers"]
    places = [kept for path in paths if path in state["copies"] and (kept := state["copies"][path]["kept"])]
    if leftovers and any(is_left_over(state, path) and leftovers["files"][path] for path in paths):
        places.append(f"{leftovers['kept']}/")
    return f"phasegate keeps a copy of what this undoes, in {listed(places)}" if places else None


def _undoing(state: State, path: str) -> str:
    breach, kept = state["breaches"][path], state["copies"][path]["kept"]
    word, folder = quoted(f"./{path}" if path.startswith("-") else path), path.rpartition("/")[0]
    mkdir = f"mkdir -p ./{quoted(folder)} && " if folder and not breach["after"] else ""
    command = f"{mkdir}cp .phasegate/blobs/{breach['before']} {word}" if breach["before"] else f"rm {word}"
    return f"{command}  # a copy is kept in {one_line(kept)}" if kept else command
