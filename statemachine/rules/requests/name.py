"""`begin`, where a session has begun by itself: it gets its name."""

from __future__ import annotations

from events.errors import InvalidEventError
from events.store import Event
from statemachine.model.shapes import Draft, Facts, Request, State
from statemachine.model.state import SYSTEM
from statemachine.rules.refusal import Refusal


def decide(state: State, request: Request, facts: Facts) -> list[Draft]:
    if not (state["session"] and state["session"].get("implied")):
        raise Refusal("session_open" if state["session"] else "no_session")
    return [("session.named", {"target": request["target"]})]


def evolve(state: State, event: Event) -> None:
    if not state["session"]:
        raise InvalidEventError("no session is open")
    is_implied = event["actor"] == SYSTEM  # it follows a new plan's title, and anyone may still name it
    state["session"] = {**state["session"], "target": str(event["data"]["target"]), "implied": is_implied}
