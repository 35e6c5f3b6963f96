"""`finish`: a session ends, and its approvals stay good for committing and pushing."""

from __future__ import annotations

from events.store import Event
from statemachine.model.shapes import Draft, Facts, Request, State
from statemachine.model.state import approved_manifest, obstacle
from statemachine.rules.lasting import (
    end_session,
    grant,
)
from statemachine.rules.refusal import Refusal, need_session


def decide(state: State, request: Request, facts: Facts) -> list[Draft]:
    need_session(state)
    if obstacle(state, list(state["checkpoints"])):
        raise Refusal("unfinished")
    if facts["uncommitted"]:
        raise Refusal("uncommitted", facts["uncommitted"])
    data = {"outcome": "finished", "reason": request.get("reason"), "shared": facts["shared"]}
    return [("session.ended", {**data, "facts": {"drift": facts["drift"], "uncommitted": []}})]


def evolve(state: State, event: Event) -> None:
    for name in {gate["needs"] for gate in state["workflow"]["gates"] if gate["action"] != "write"}:
        grant(state, name, approved_manifest(state, name), event["data"]["shared"])
    state["reverted_breaches"] = []
    end_session(state, event)
