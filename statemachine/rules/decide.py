"""Requests: the events that each one leads to, or the reason why it is refused."""

from __future__ import annotations

from collections.abc import Callable

from events.store import Actor
from statemachine.model import lifecycle
from statemachine.model.shapes import Draft, Facts, Json, Request, State, Workflow
from statemachine.model.state import drift_of, obstacle
from statemachine.rules import evidence
from statemachine.wording import advice
from statemachine.wording.text import listed

HUMAN_ACTIONS = ("approve", "reject", "override", "accept", "quick", "adopt")
REFUSED = "request.refused"


class _RefusedError(Exception):
    """Its arguments are a short code, and a sentence that says what to do next."""


def decide(state: State, request: Request, facts: Facts) -> list[Draft]:
    """The events for a request. A refusal is an event too."""
    action = request["action"]
    try:
        _check_actor(state, request)
        return _OTHERS.get(action, _transition)(_as_seen(state, request, facts), request, facts)
    except _RefusedError as refusal:
        why, message = refusal.args
        data = {"request": action, "checkpoint": request.get("checkpoint"), "why": why, "message": message}
        return [(REFUSED, data)]


def accepts(workflow: Workflow, action: str, actor: Actor) -> bool:
    """Whether the workflow takes this actor for a human.

    A rejection grants nothing, and `adopt` must work after a key is lost, so a terminal always serves
    for those two.
    """
    channels = workflow["approvals"] + (["terminal"] if action in ("reject", "adopt") else [])
    return actor["kind"] == "human" and actor["channel"] in channels


def _check_actor(state: State, request: Request) -> None:
    action, actor = request["action"], request["actor"]
    if action == "adopt" and (state["log"] is None or state["drop_in"]):
        return
    if action in HUMAN_ACTIONS and not accepts(state["workflow"], action, actor):
        command = f"phasegate {action} {request.get('checkpoint', '')}".rstrip()
        if actor["kind"] == "human":
            accepted = " or ".join(state["workflow"]["approvals"])
            hint = f" Run `{command} --key FILE`." if "signed" in accepted else ""
            message = f"This workflow accepts {action} through {accepted}, not {actor['channel']}.{hint}"
            raise _RefusedError("channel", message)
        message = f"Only a human can {action}. Ask them to run `{command}` in a terminal of their own."
        name = request.get("checkpoint")
        if name and action == "approve" and advice.next_step(state, name)["command"] != command:
            message = f"Only a human can approve. {advice.next_sentence(state, name)}"
        raise _RefusedError("human_only", message)
    if lifecycle.WHO.get(action) == "system" and not (
        action == "import" and state["drop_in"] and actor["channel"] == "file"
    ):
        raise _RefusedError("system_only", f"`{action}` cannot be requested.")


def _as_seen(state: State, request: Request, facts: Facts) -> State:
    """The state with what was just observed in place of what was last observed."""
    checkpoints = {name: each.copy() for name, each in state["checkpoints"].items()}
    for name, each in checkpoints.items():
        each["drift"] = drift_of(state, name, facts.get("drift"))
        if name == request.get("checkpoint"):
            each["content"] = facts.get("content")
    return {**state, "checkpoints": checkpoints, "to_commit": facts.get("to_commit", {})}


def _transition(state: State, request: Request, facts: Facts) -> list[Draft]:
    action, name = request["action"], request["checkpoint"]
    _need_session(state)
    checkpoint, definition = state["checkpoints"][name], state["workflow"]["checkpoints"][name]
    status = checkpoint["status"]
    to = lifecycle.destination(action, status, request.get("to"))
    if not to:
        step = advice.next_sentence(state, name if obstacle(state, [name]) else None)
        raise _RefusedError("wrong_status", f"Cannot {action} {name}: it is {status}. {step}")
    if action in ("reject", "override"):
        _need_reason(request)
    if action in ("start", "submit", "approve") and (unmet := advice.unmet(state, definition["before"])):
        raise _RefusedError(
            "out_of_order", f"Cannot {action} {name}: {unmet} {advice.next_sentence(state, name)}"
        )

    data: Json = {"checkpoint": name, "from": status, "to": to, "reason": request.get("reason")}
    if action in ("approve", "reject"):
        data["submission"] = _submission_answered(state, request)
    if action in ("submit", "approve"):
        _check_ready(state, action, name)
    if action == "reject":
        data["comments"] = request.get("comments", [])
    if to in (lifecycle.PENDING, lifecycle.APPROVED) and action != "approve":
        runs = checkpoint["runs"]
        data |= {"manifest": facts["manifest"], "before": facts["before"], "unticked": facts["unticked"]}
        data["evidence"] = {key: evidence.summary(runs[key], checkpoint["content"]) for key in runs}
    data["facts"] = {"drift": facts.get("drift", {}), "content": facts.get("content")}
    return [(lifecycle.EVENTS[action], data), *(_resets(state, name) if action == "reopen" else [])]


def _submission_answered(state: State, request: Request) -> str | None:
    name = request["checkpoint"]
    checkpoint = state["checkpoints"][name]
    waiting = checkpoint["submission"] and checkpoint["submission"]["hash"]
    if request.get("submission") not in (None, waiting):
        raise _RefusedError("resubmitted", f"{name} was submitted again while you looked. Review it again.")
    if request["action"] == "approve" and checkpoint["drift"]:
        raise _RefusedError(
            "changed",
            f"Cannot approve {name}: {listed(checkpoint['drift'])} changed since it was submitted."
            f" Run `phasegate approve {name}` in a terminal to review it as it now stands, or"
            f" `phasegate submit {name}` again.",
        )
    return waiting


def _check_ready(state: State, action: str, name: str) -> None:
    if state["breaches"]:
        raise _RefusedError("breach", f"Cannot {action} {name} with a breach open. {advice.put_back(state)}")
    if objections := advice.objections(state, name):
        raise _RefusedError("evidence", f"Cannot {action} {name}: {' '.join(objections)}")


def _resets(state: State, reopened: str) -> list[Draft]:
    drafts = []
    for name, definition in state["workflow"]["checkpoints"].items():
        status = state["checkpoints"][name]["status"]
        if reopened in definition["before"] and (to := lifecycle.destination("reset", status)):
            data = {"checkpoint": name, "from": status, "to": to, "reason": f"{reopened} was reopened"}
            drafts.append((lifecycle.EVENTS["reset"], data))
    return drafts


def _begin(state: State, request: Request, facts: Facts) -> list[Draft]:
    if state["session"]:
        raise _RefusedError(
            "session_open",
            f"The session {listed([state['session']['target']])} is still open. Close it with"
            " `phasegate finish` or `phasegate abandon`.",
        )
    data = {"target": request["target"], "base": facts["base"], "breaches": list(state["breaches"].values())}
    return [("session.begun", {**data, **_in_force(state)})]


def _finish(state: State, request: Request, facts: Facts) -> list[Draft]:
    _need_session(state)
    if unmet := advice.unmet(state, list(state["checkpoints"])):
        raise _RefusedError("unfinished", f"Cannot finish: {unmet} {advice.next_sentence(state)}")
    if facts["uncommitted"]:
        raise _RefusedError(
            "uncommitted",
            f"Cannot finish: approved changes to {listed(facts['uncommitted'])} are uncommitted."
            f" {advice.next_sentence(state)}",
        )
    seen = {"drift": facts["drift"], "uncommitted": []}
    return [
        (
            "session.ended",
            {
                "outcome": "finished",
                "reason": request.get("reason"),
                "shared": facts["shared"],
                "facts": seen,
            },
        )
    ]


def _abandon(state: State, request: Request, facts: Facts) -> list[Draft]:
    _need_session(state)
    return [("session.ended", {"outcome": "abandoned", "reason": request.get("reason")})]


def _adopt(state: State, request: Request, facts: Facts) -> list[Draft]:
    if facts["drop_in"] and state["log"] is not None:
        raise _RefusedError("system_only", "A project never returns to drop-in mode.")
    data = {"workflow": request["workflow"], "drop_in": facts["drop_in"], "base": facts["base"]}
    return [("workflow.adopted", data)]


def _accept(state: State, request: Request, facts: Facts) -> list[Draft]:
    if unknown := [path for path in request["paths"] if path not in state["breaches"]]:
        raise _RefusedError(
            "no_breach", f"No open breach at {listed(unknown)}. `phasegate status` lists them."
        )
    return [("breach.accepted", dict(state["breaches"][path])) for path in request["paths"]]


def _quick(state: State, request: Request, facts: Facts) -> list[Draft]:
    _need_reason(request)
    if not facts["manifest"]:
        raise _RefusedError("no_change", "Nothing to approve: no gated file has changed.")
    data = {"reason": request["reason"], "override": True, "manifest": facts["manifest"]}
    return [
        (
            "change.approved",
            {**data, "before": facts["before"], "shared": facts["shared"], **_in_force(state)},
        )
    ]


def _in_force(state: State) -> Json:
    """What a record needs in order to replay alone."""
    return {"workflow": state["workflow"]["source"], "drop_in": state["drop_in"]}


def _need_session(state: State) -> None:
    if not state["session"]:
        raise _RefusedError("no_session", "No session is open. Run `phasegate begin TARGET`.")


def _need_reason(request: Request) -> None:
    if not (request.get("reason") or "").strip():
        raise _RefusedError("no_reason", f"`{request['action']}` needs a reason. Give one with `-m WHY`.")


_OTHERS: dict[str, Callable[[State, Request, Facts], list[Draft]]] = {
    "begin": _begin,
    "finish": _finish,
    "abandon": _abandon,
    "adopt": _adopt,
    "accept": _accept,
    "quick": _quick,
}
