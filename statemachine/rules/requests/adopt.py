"""`adopt`: a workflow comes into force."""

from __future__ import annotations

from events.store import Event
from statemachine.model.shapes import Draft, Facts, Request, State
from statemachine.rules.lasting import (
    put_in_force,
)
from statemachine.rules.refusal import Refusal


def decide(state: State, request: Request, facts: Facts) -> list[Draft]:
    if facts["drop_in"] and state["log"] is not None:
        raise Refusal("system_only")
    data = {"workflow": request["workflow"], "drop_in": facts["drop_in"], "base": facts["base"]}
    return [("workflow.adopted", data)]


def evolve(state: State, event: Event) -> None:
    put_in_force(state, event["data"])
    state["adopted_by"] = event["actor"]
    state["origin"] = state["origin"] or event["data"]["base"]
