"""Looking at the files around a shell call. Best effort: `submit`, `approve` and commits look again."""

from __future__ import annotations

import time

from hooks.redact import redacted
from statemachine.edge import baselines, breaches
from statemachine.edge.git import OutOfTimeError
from statemachine.state import shut

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call
    from hooks.shell.script import Script
    from statemachine.edge.turn import Turn
    from statemachine.shapes import Json

SECONDS = 2.5
_HOOK_DELAY = 2.0
"""How long after a command's end its hook may start."""


def look_before(turn: Turn, script: Script, moves_tree: bool) -> Json:
    note: Json = {}
    turn.tree.git.deadline = time.monotonic() + SECONDS
    try:
        if not turn.state["session"]:  # with no logged baseline, the call is compared with this moment
            note["baselines"] = {
                needs: baselines.take(turn, needs, thorough=False) for needs in shut(turn.state)
            }
        else:
            from hooks.recording import starting_point  # noqa: PLC0415 - the other hook needs no parser

            note["start"] = starting_point(turn, script)
            if moves_tree:  # so that nothing already there passes for something that git brought
                breaches.scan(turn, thorough=False)
    except OutOfTimeError:
        return {**note, "only_git": False}
    return note


def look_after(turn: Turn, call: Call, note: Json) -> None:
    seconds = call.outcome.seconds if call.outcome else None
    began = time.time() - seconds - _HOOK_DELAY if seconds is not None else 0.0
    suspect = breaches.Suspect(
        lambda: redacted(call.command or "", strict=True), began, note.get("only_git", False)
    )
    turn.tree.git.deadline = time.monotonic() + SECONDS
    try:
        breaches.scan(turn, False, suspect, None if turn.state["session"] else note.get("baselines"))
    except OutOfTimeError:
        turn.notices.append(
            "phasegate ran out of time comparing the gated files. `submit` will compare them."
        )
