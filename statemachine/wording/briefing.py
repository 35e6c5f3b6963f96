"""What an agent is told as its conversation starts."""

from __future__ import annotations

from statemachine.model.state import holds, is_stale, open_rejection
from statemachine.wording.breaches import put_back
from statemachine.wording.reviews import rejection_text
from statemachine.wording.steps import next_sentence
from statemachine.wording.text import listed, one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from statemachine.model.shapes import State


def briefing(state: State, difference: str | None) -> str:
    session = state["session"]
    lines = ["phasegate gates this project: work goes through checkpoints that only a human can approve."]
    lines.append(f"Target: {one_line(session['target'])}" if session else "No session is open.")
    for name, checkpoint in state["checkpoints"].items():
        marks = " (stale)" * is_stale(state, name) + " (overridden)" * bool(checkpoint["overrides"])
        covers = state["workflow"]["source"]["checkpoints"][name]["covers"]
        lines.append(
            f"- {name}: {checkpoint['status']}{marks}" + (f"; covers {listed(covers)}" if covers else "")
        )
        if rejected := open_rejection(state, name):
            lines.append(rejection_text(name, rejected))
    for gate in state["workflow"]["gates"]:
        if not holds(state, gate["needs"]):
            patterns = listed([pattern["text"] for pattern in gate["patterns"]])
            lines.append(f"Shut until {gate['needs']} is approved: {gate['action']} {patterns}")
    lines += filter(None, [put_back(state) if state["breaches"] else None, difference, next_sentence(state)])
    return "\n".join(lines)
