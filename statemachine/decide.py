"""Requests: the events that each one leads to, or the reason why it is refused."""

from __future__ import annotations

from phasegate.events.event import Actor
from phasegate.statemachine import events
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.forge.rules import check_answer
from phasegate.statemachine.shapes import Draft, Facts, Request, State, Workflow
from phasegate.statemachine.state import FORGE, Refusal, drift_of

_REVIEWING = ("approve", "endorse", "narrow")


def decide(state: State, request: Request, facts: Facts) -> list[Draft] | Refusal:
    try:
        _check_actor(state, request)
        if request["actor"]["channel"] == FORGE:
            check_answer(state["workflow"], request, facts)
        decided = REQUESTS[request["action"]].decide(as_seen(state, request, facts), request, facts)
    except Refusal as refusal:
        return refusal
    for _, data in decided[:1] if "login" in facts else ():
        data["login"] = facts["login"]
    return [(REQUESTS[name].event, data) for name, data in decided]


def accepts(workflow: Workflow, action: str, actor: Actor) -> bool:
    """Whether the workflow takes this actor for a human."""
    listed = workflow["source"] if action in _REVIEWING else workflow
    channels = listed["approvals"] + ["terminal"] * REQUESTS[action].any_terminal
    return actor["kind"] == "human" and actor["channel"] in channels


def as_seen(state: State, request: Request, facts: Facts) -> State:
    """The state with what was just observed in place of what was last observed."""
    checkpoints = {name: each.copy() for name, each in state["checkpoints"].items()}
    for name, each in checkpoints.items():
        each["drift"] = drift_of(state, name, facts.get("drift"))
        if name == request.get("checkpoint"):
            each["content"] = facts.get("content")
    return {**state, "checkpoints": checkpoints}


def _check_actor(state: State, request: Request) -> None:
    action, actor, workflow = request["action"], request["actor"], state["workflow"]
    who = REQUESTS[action].who
    if action == "adopt" and (state["log"] is None or state["drop_in"]):
        return  # no workflow has said yet who is a human
    if who == events.SYSTEM or (who == events.SESSION_FILE and actor["channel"] != "file"):
        raise Refusal("system_only")
    if who != events.HUMAN:
        return
    if not accepts(workflow, action, actor):
        raise Refusal("channel" if actor["kind"] == "human" else "human_only")
    is_the_plan = action == "approve" and request["checkpoint"] == workflow["source"].get("plan_mode")
    if actor["channel"] == "dialog" and not is_the_plan:
        raise Refusal("channel")
