"""Approving a change outside the checkpoints, and taking approvals back."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine.gate import matches
from phasegate.statemachine.patterns import JUDGED, REVOCATION
from phasegate.statemachine.reviewers.rules import answer_of, need_sole_approver, panels_up_to
from phasegate.statemachine.shapes import Decided, Facts, Json, Request, State, Workflow
from phasegate.statemachine.state import (
    Refusal,
    extend_record,
    need_reason,
    starts_a_record,
    take_in,
    unmark,
    update_checkpoint,
)
from phasegate.statemachine.workflow.rules import in_force, put_in_force


def needed(workflow: Workflow, actions: Iterable[str], paths: Collection[str]) -> list[tuple[str, str]]:
    """Each path under a gate on these actions, with the checkpoint that the gate needs."""
    return [(path, needs) for action in actions for path, _, needs in matches(workflow, action, paths)]


def decide_quick(state: State, request: Request, facts: Facts) -> Decided:
    """A human approves a change outside the checkpoints."""
    need_reason(request)
    workflow, manifest = state["workflow"], facts["manifest"]
    if not manifest:
        raise Refusal("no_change")
    gated = needed(workflow, JUDGED, manifest)
    panels = {needs: panels_up_to(workflow, [needs]) for needs in {needs for _, needs in gated}}
    joint = dict.fromkeys(path for path, needs in gated if any(each.needed > 1 for each in panels[needs]))
    need_sole_approver(panels_up_to(workflow, panels), answer_of(request, facts), list(joint))
    if facts.get("unadopted"):
        raise Refusal("unadopted")
    data: Json = {"reason": request["reason"], "override": True, "manifest": manifest}
    data |= {"before": facts["before"], "shared": facts["shared"], **in_force(state)}
    data |= {"history": facts["history"]} if "history" in facts else {}
    data |= {"consent": facts["consent"]} if "consent" in facts else {}
    return [("quick", data)]


def fold_quick(state: State, event: Event) -> None:
    if starts_a_record(state, event):
        put_in_force(state, event["data"])
    if "shared" not in event["data"]:
        raise InvalidEventError("it does not say what its change is measured from")
    unmark(state, list(event["data"]["manifest"]))
    take_in(state, event["data"]["manifest"])
    extend_record(state, quick_record(state), event["seq"])


def quick_record(state: State) -> str:
    """The name of the record of the `quick` that led to this state."""
    return f"quick-{state['head']['hash'][:16]}"


def decide_revoke(state: State, request: Request, facts: Facts) -> Decided:
    """A human takes an approval back, whichever log holds it. The event is a record of its own."""
    need_reason(request)
    if not facts["approvals"]:
        raise Refusal("nothing_to_revoke")
    named = {str(id): str(place) for id, place in facts["approvals"].items()}
    return [("revoke", {"approvals": named, "reason": request["reason"], **in_force(state)})]


def fold_revoke(state: State, event: Event) -> None:
    if starts_a_record(state, event):
        put_in_force(state, event["data"])
    extend_record(state, REVOCATION + state["head"]["hash"][:16], event["seq"])


def decide_lapse(state: State, request: Request, facts: Facts) -> Decided:
    """A reopening, a reset or an abandonment revokes the open session's approvals. Anyone may cause that."""
    own = {id for each in state["checkpoints"].values() for id in each["approvals"]}
    if not (facts["approvals"] and own.issuperset(facts["approvals"])):
        raise Refusal("human_only")
    data = {"outcome": "lapsed", "approvals": dict.fromkeys(facts["approvals"]), "reason": request["reason"]}
    return [("lapse", data)]


def fold_lapse(state: State, event: Event) -> None:
    if not (session := state["session"]):
        raise InvalidEventError("no session is open")
    for name, each in state["checkpoints"].items():
        update_checkpoint(
            state, name, approvals=[id for id in each["approvals"] if id not in event["data"]["approvals"]]
        )
    extend_record(state, session["id"], session["seq"])
