"""The steps that one request stands for, as a `submit` may for `begin`, `start` and `submit`."""

from __future__ import annotations

from phasegate.statemachine.asks import rules as asks
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.facts import gather
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.sessions import beginning, naming, plans
from phasegate.statemachine.shapes import Manifest, Request, State
from phasegate.statemachine.state import (
    APPROVED,
    FILES_CHANGED,
    IN_PROGRESS,
    NOT_STARTED,
    PENDING,
    SYSTEM,
    asks_of,
    awaited,
    holds,
    is_auto,
    resolving,
    startable,
)
from phasegate.statemachine.submissions.rules import can_be_amended, files_under


def steps_of(
    checkout: Checkout | None, state: State, request: Request, as_shown: Manifest | None
) -> list[Request]:
    """No step at all means that it has been done already."""
    action, actor = request["action"], request["actor"]
    if request.get("checkpoint") in asks_of(state):
        return asks.steps_of(state, request)
    if state["session"] and action in ("begin", "name") and "name" in request:
        return naming.renaming(state, state["session"], request)
    if action == "approve" and request.get("leave_out"):
        *first, last = steps_of(checkout, state, {**request, "leave_out": []}, as_shown)
        return [*first, *_leaving_out(state, last, request["leave_out"])]
    if action == "accept":
        return _accepting(state, request)
    if action == "resume" and resolving(state):
        return [{"action": "park", "actor": SYSTEM}, request]
    checkpoint = state["checkpoints"].get(request.get("checkpoint", ""))
    if action == "reopen" and checkpoint and checkpoint["amendment"] and checkpoint["status"] == IN_PROGRESS:
        return [{**request, "action": "withdraw"}]
    if not checkout:
        return [request]
    if action == "quick" and state["breaches"]:  # to approve a change as it stands is to accept it
        approved = gather(checkout, state, request)["manifest"]
        paths = [path for path in state["breaches"] if path in approved]
        return [request, *_accepting(state, {"action": "accept", "actor": actor, "paths": paths})]
    if checkpoint and checkpoint["drift"]:
        if action in ("submit", "skip") or (action == "override" and checkpoint["status"] == APPROVED):
            return [_reopening(state, request), request]
        if action == "approve" and as_shown is not None and checkpoint["status"] == PENDING:
            return _approving_as_edited(state, request)
    is_implying = is_auto(state) or action == "skip"
    steps = _with_implied(checkout.tree, state, request) if is_implying else [request]
    return [
        naming.with_name(checkout.tree, state, step, request.get("paths"))
        if step["action"] == "begin"
        else step
        for step in steps
    ]


def successors(state: State) -> list[Request]:
    """Under `steps: auto`, the starts that an approval has made possible."""
    names = startable(state) if is_auto(state) and state["session"] else []
    return [
        {"action": "start", "actor": SYSTEM, "checkpoint": name}
        for name in names
        if state["workflow"]["checkpoints"][name]["before"]
    ]


def _with_implied(tree: Tree, state: State, request: Request) -> list[Request]:
    """The request, after the `begin` and the `start` that it takes for granted."""
    action, session = request["action"], state["session"]
    if action == "begin" and session and session.get("implied"):
        return [{**request, "action": "name"}]
    if action == "begin" and session and session["target"] == request["target"]:
        return []
    if action not in ("start", "submit", "skip", "override"):
        return [request]
    name = request["checkpoint"]
    status = state["checkpoints"][name]["status"]
    is_done = status == PENDING or (status == APPROVED and (holds(state, name) or awaited(state, name)))
    if (action == "start" and status == IN_PROGRESS) or (action in ("start", "submit") and is_done):
        return []
    implied: list[Request] = []
    if not session:
        target = request.get("target") or _target(tree, state, request)
        implied.append({"action": "begin", "actor": SYSTEM, "target": target})
    elif action == "skip" and session.get("implied"):  # it may be named for a plan that came to nothing
        target = _target(tree, state, request)
        if target != session["target"]:
            implied.append({"action": "name", "actor": SYSTEM, "target": target})
    if action == "submit" and status == NOT_STARTED:
        implied.append({"action": "start", "actor": SYSTEM, "checkpoint": name})
    return [*implied, request]


def _target(tree: Tree, state: State, request: Request) -> str:
    reason = " ".join((request.get("reason") or "").split())[: plans.MOST_TITLE]
    if reason and request["action"] == "skip":
        return reason
    return beginning.target_for(tree, beginning.new_work(tree, state, request["checkpoint"]))


def _reopening(state: State, request: Request) -> Request:
    """A checkpoint whose files have changed goes back into work first."""
    name = request["checkpoint"]
    action = "amend" if can_be_amended(state, name) else "reopen"
    return {"action": action, "actor": request["actor"], "checkpoint": name, "reason": FILES_CHANGED}


def _approving_as_edited(state: State, approval: Request) -> list[Request]:
    """The human was shown the files as they now are, so those are submitted in place of what waits."""
    submit: Request = {"action": "submit", "actor": approval["actor"], "checkpoint": approval["checkpoint"]}
    if "history" in approval:
        submit["history"] = approval["history"]
    return [_reopening(state, approval), submit, {**approval, "submission": None}]


def _leaving_out(state: State, approval: Request, words: list[str]) -> list[Request]:
    """The approval is of the narrower submission. What is left out already need not be again."""
    submission = state["checkpoints"][approval["checkpoint"]]["submission"]
    listed = submission["manifest"] if submission else {}
    new = [
        word for word in words if files_under(listed, [word]) or not files_under(state["left_out"], [word])
    ]
    if not new:
        return [approval]
    narrow: Request = {**approval, "action": "narrow", "leave_out": new, "reason": None}
    return [narrow, {**approval, "submission": None}]


def _accepting(state: State, request: Request) -> list[Request]:
    """A signature is over the files as they are now."""
    known, paths = state["breaches"], request["paths"]
    if request["actor"]["channel"] != "signed" or not set(paths) <= known.keys():
        return [request]
    return [{**request, "blobs": {path: known[path]["after"] for path in paths}}] if paths else []
