"""An ask goes through a checkpoint's machine, and a yes to it is spent by the run that it lets through.

Asks belong to no session and to no record. To the machine, a quorum and every door, each is shown as a checkpoint
with no files, whose approvers are those of the checkpoint that its gate needs.
"""

from __future__ import annotations

import calendar
import re
from typing import Any

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Event
from phasegate.statemachine import checkpoints, machine
from phasegate.statemachine.gate import gate, run_gates, write_mark, yes_to
from phasegate.statemachine.reviewers.rules import lacks_quorum
from phasegate.statemachine.shapes import (
    Ask,
    Asked,
    Decided,
    Facts,
    GateDecision,
    Json,
    Request,
    Session,
    State,
)
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    PENDING,
    Refusal,
    ask_id,
    asks_of,
    untouched,
    waiting,
    waiting_asks,
)

ONCE_SECONDS, ALWAYS_SECONDS = 10 * 60, 8 * 3600
MOST_ASKS = 20
TRIGGERS = {"ask": "submit", "allow": "approve", "second": "endorse", "deny": "reject", "retire": "reset"}
"""The machine's, for each of an ask's requests."""
_REQUESTS = {trigger: name for name, trigger in TRIGGERS.items()}
_NO_FILES: Json = {"manifest": {}, "before": {}, "unticked": {}, "evidence": {}}
_NO_SESSION: Session = {"id": "", "target": "no session", "base": None, "seq": 0, "time": ""}


def as_checkpoints(state: State, asks: dict[str, Ask] | None = None) -> State:
    """The state with its asks, or these, among its checkpoints."""
    if not (asks := asks_of(state) if asks is None else asks):
        return state
    workflow, source = state["workflow"], state["workflow"]["source"]
    definition: Any = {"before": [], "after": [], "covers": [[]], "ignore_ticks": False, "evidence": {}}
    keys: Json = {}
    for name, each in asks.items():
        own = source["checkpoints"][each["asked"]["needs"]] if each["asked"]["needs"] else {}
        keys[name] = {"covers": []} | {key: own[key] for key in ("approvers", "quorum") if key in own}
    return {
        **state,
        "session": state["session"] or _NO_SESSION,
        "checkpoints": state["checkpoints"] | {name: each["checkpoint"] for name, each in asks.items()},
        "workflow": {
            **workflow,
            "source": source | {"checkpoints": source["checkpoints"] | keys},
            "checkpoints": workflow["checkpoints"] | dict.fromkeys(asks, definition),
        },
    }


def everything_waiting(state: State) -> list[str]:
    return [*waiting(state), *waiting_asks(state)]


def steps_of(state: State, request: Request) -> list[Request]:
    """For a human's `approve` or `reject`. They may change their mind either way."""
    answer: Request = {**request, "action": _REQUESTS[request["action"]]}
    if request["action"] == "reject" and asks_of(state)[request["checkpoint"]]["checkpoint"]["approval"]:
        return [{**request, "action": "retire"}]
    if request["action"] == "approve" and asks_of(state)[request["checkpoint"]]["checkpoint"]["reworking"]:
        again: Request = {"action": "ask", "actor": request["actor"], "checkpoint": request["checkpoint"]}
        return [again, {**answer, "submission": None}]
    return [answer]


def to_write(state: State, decision: GateDecision) -> Asked:
    """What is asked of a write that its gate refuses for lack of a yes."""
    session = state["session"]["id"] if state["session"] else ""
    exact = write_mark(session, decision["rule"] or "")
    return {
        "action": "write",
        "command": decision["rule"] or "",
        "folder": ".",
        "commit": None,
        "branch": None,
        "uncommitted": 0,
        "entries": [],
        "mark": exact,
        "exact": exact,
        "tree": session,
        "needs": decision["needs"],
        "unapproved": [],
        "gated": decision["paths"],
        "scripts": {},
        "targets": [],
        "hides_code": False,
    }


def standing_yeses(state: State, now: float) -> list[str]:
    """The asks that are approved, and have yet to be spent or to run out."""
    session = state["session"] and state["session"]["id"]
    return [
        name
        for name, each in asks_of(state).items()
        if each["checkpoint"]["approval"]
        and (each["asked"]["tree"] == session if each["asked"]["action"] == "write" else now <= each["until"])
    ]


def panel_for(state: State, needs: list[str]) -> str | None:
    """Of the checkpoints that a command's gates need, the one that is hardest to approve."""
    keys = state["workflow"]["source"]["checkpoints"]
    return max(needs, key=lambda name: (keys[name].get("quorum", 1), "approvers" in keys[name]), default=None)


def decide_ask(state: State, request: Request, facts: Facts) -> Decided:
    name, known = request["checkpoint"], asks_of(state).get(request["checkpoint"])
    if known and known["checkpoint"]["reworking"] and request["actor"]["kind"] != "human":
        raise Refusal("unchanged")
    ask = known or _new(facts["asked"])
    machine.fire("submit", _alone(state, name, ask), request, {"manifest": {}, "before": {}})
    return [("ask", {"checkpoint": name, "asked": ask["asked"]})]


def decide_answer(state: State, request: Request, facts: Facts) -> Decided:
    name, trigger = request["checkpoint"], TRIGGERS[request["action"]]
    if not (ask := asks_of(state).get(name)):
        raise Refusal("no_ask")
    seen = _alone(state, name, ask)
    if trigger in ("approve", "endorse"):
        trigger = "endorse" if lacks_quorum(seen, request, facts) else "approve"
    machine.fire(trigger, seen, request, facts)
    fixed = ask["checkpoint"]["submission"]
    data = {"checkpoint": name, "reason": request.get("reason"), "submission": fixed and fixed["hash"]}
    return [(_REQUESTS[trigger], data | ({"always": True} if request.get("always") else {}))]


def fold(trigger: str, state: State, event: Event) -> None:
    data, asks = event["data"], asks_of(state)
    name = data["checkpoint"]
    ask = asks.get(name) or _new(data["asked"])
    if name != ask_id(ask["asked"]["exact"]):
        raise InvalidEventError("it is named after another ask")
    seen = _alone(state, name, ask)
    checkpoints.fold(trigger, seen, {**event, "data": {"to": None, "reason": None, **_NO_FILES, **data}})
    ask = {**ask, "checkpoint": seen["checkpoints"][name]}
    ask["always"] = trigger == "submit" or (ask["always"] and "always" in data)  # so all must say it
    if ask["checkpoint"]["status"] == APPROVED:
        lasts = ALWAYS_SECONDS if ask["always"] else ONCE_SECONDS
        ask["until"] = calendar.timegm(tuple(map(int, re.findall(r"\d+", event["time"])[:6]))) + lasts
    # The same command is asked about once at a time, with the files as they last were.
    others = [
        (other, each)
        for other, each in asks.items()
        if other != name
        and not (_is_alike(each["asked"], ask["asked"]) and each["checkpoint"]["status"] == PENDING)
    ]
    state["asks"] = dict(others if trigger == "reset" else [*others, (name, ask)][-MOST_ASKS:])


def decide_run(state: State, request: Request, facts: Facts) -> Decided:
    run, decision = facts["run"], gate(state, "run", [], facts)
    if not (decision and decision["allowed"]):
        raise Refusal("shut")
    data: Json = {"run": run, "facts": {key: facts.get(key, {}) for key in ("judged", "carried")}}
    if any(each["ask"] for each in run_gates(state["workflow"], run)) and (name := yes_to(state, run)):
        approval: Any = state["asks"][name]["checkpoint"]["approval"]
        data |= {"ask": name, "by": [each["by"] for each in (*approval.get("endorsements", ()), approval)]}
    return [("spend", data)]


def fold_run(state: State, event: Event) -> None:
    if (name := event["data"].get("ask")) and not state["asks"][name]["always"]:
        state["asks"] = {other: each for other, each in state["asks"].items() if other != name}


def _new(given: Any) -> Ask:
    """On a server an agent can append any data, so each value is made what a reader takes it for."""
    asked: Asked = {
        "action": str(given["action"]),
        "command": str(given["command"]),
        "folder": str(given["folder"]),
        "commit": given["commit"] and str(given["commit"]),
        "branch": given["branch"] and str(given["branch"]),
        "entries": list(map(str, given["entries"])),
        "mark": str(given["mark"]),
        "tree": str(given["tree"]),
        "exact": str(given["exact"]),
        "needs": given["needs"],
        "uncommitted": int(given["uncommitted"]),
        "unapproved": list(map(str, given["unapproved"])),
        "gated": list(map(str, given["gated"])),
        "scripts": {str(name): str(text) for name, text in given["scripts"].items()},
        "targets": list(map(str, given["targets"])),
        "hides_code": bool(given["hides_code"]),
    }
    return {"asked": asked, "checkpoint": {**untouched(), "status": IN_PROGRESS}, "always": True, "until": 0}


def _is_alike(one: Asked, other: Asked) -> bool:
    return (one["command"], one["folder"]) == (other["command"], other["folder"])


def _alone(state: State, name: str, ask: Ask) -> State:
    """A breach holds up the work, which an ask is no part of."""
    return {**as_checkpoints(state, {name: ask}), "breaches": {}}
