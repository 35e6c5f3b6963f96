"""The fold: the state after an event. It never changes the state that it is given."""

from __future__ import annotations

from events.errors import InvalidEventError, NewerLogError
from statemachine.model.state import just_abandoned, rules_for
from statemachine.rules import evidence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from events.store import Event, Head
    from statemachine.model.shapes import Copy, Json, Run, State

STATELESS = ("gate.allowed", "gate.denied", "request.refused")
"""Events that move nothing but the head."""
TAINTED_KEPT = 500


def evolve(state: State, event: Event, head: Head) -> State:
    """The state after `event`, whose own seq and hash are `head`."""
    if event["rules"] != (rules := rules_for(event["type"], event["data"])):
        if event["rules"] > rules:
            raise NewerLogError(
                f"Event {event['seq']} was decided under rules {event['rules']}, from a newer version of"
                " phasegate. Upgrade phasegate."
            )
        raise InvalidEventError(f"there is no such event under rules {event['rules']}")
    if state["log"] not in (None, event["log"]):
        raise InvalidEventError("it belongs to another log")
    begins = state["log"] is None or event["type"] == "session.begun"
    if not begins and event["session"] != (state["session"] and state["session"]["id"]):
        raise InvalidEventError("it does not name the session that is open")
    state = state.copy()
    state["head"] = head
    if event["type"] in STATELESS:
        return state
    try:
        _observe(state, event["data"])
        (_OBSERVATIONS.get(event["type"]) or _moves(event["type"]))(state, event)
        if "baselines" in event["data"]:
            state["baselines"] = {**state["baselines"], **event["data"]["baselines"]}
    except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
        raise InvalidEventError(f"its data is malformed ({type(error).__name__}: {error})") from error
    state["log"] = event["log"]
    return state


def amend(state: State, name: str, **changes: Any) -> None:
    """Change a checkpoint in a state that `evolve` has already copied."""
    checkpoint: Any = {**state["checkpoints"][name], **changes}
    state["checkpoints"] = {**state["checkpoints"], name: checkpoint}


def _moves(kind: str) -> Callable[[State, Event], None]:
    from statemachine.rules.moves import MOVES  # noqa: PLC0415 - loads `transitions` and `pathspec`

    if kind not in MOVES:
        raise InvalidEventError(f"there is no event type {kind!r}")
    return MOVES[kind]


def _observe(state: State, data: Json) -> None:
    facts = data.get("facts", {})
    for name, paths in facts.get("drift", {}).items():
        if not all(isinstance(path, str) for path in paths):
            raise TypeError("a path is not text")
        amend(state, name, drift=list(paths), wavered=bool(paths) or state["checkpoints"][name]["wavered"])
    if facts.get("content"):
        amend(state, data["checkpoint"], content=facts["content"])


def _evidence_recorded(state: State, event: Event) -> None:
    data = event["data"]
    name, checkpoint = data["name"], data["checkpoint"]
    if not state["session"] or name not in state["workflow"]["checkpoints"][checkpoint]["evidence"]:
        raise InvalidEventError("no open session asks for this evidence")
    counts = data["counts"] and {key: int(count) for key, count in data["counts"].items()}
    contradicted = data["verdict"] == "pass" and counts and (counts["failed"] or counts["errors"])
    if data["verdict"] not in ("pass", "fail", "inconclusive") or contradicted:
        raise InvalidEventError("its verdict does not fit its counts")
    run: Run = {
        "verdict": data["verdict"],
        "command": data["command"] and str(data["command"]),
        "counts": counts,
        "error_type": data["error_type"],
        "why": data["why"],
        "content": data["content"] if data["command"] else None,
        "scope": data["scope"],
        "time": event["time"],
        "seq": event["seq"],
    }
    runs = state["checkpoints"][checkpoint]["runs"]
    amend(state, checkpoint, runs={**runs, name: evidence.add(runs.get(name, []), run)})


def _breach_detected(state: State, event: Event) -> None:
    data = event["data"]
    path = str(data["path"])
    known = state["breaches"].get(path)
    if known and known["before"] != data["before"]:
        raise InvalidEventError("it changes what an open breach must be put back to")
    state["breaches"] = {
        **state["breaches"],
        path: {"path": path, "before": data["before"], "after": data["after"], "command": data["command"]},
    }
    copy: Copy = {"kept": data.get("kept") and str(data["kept"]), "undoable": data.get("undoable") is True}
    state["copies"] = {**state["copies"], path: copy}


def _breach_closed(state: State, event: Event) -> None:
    path, blob = event["data"]["path"], event["data"]["after"]
    state["breaches"] = dict(state["breaches"])
    breach = state["breaches"].pop(path)
    state["copies"] = {other: copy for other, copy in state["copies"].items() if other != path}
    state["baselines"] = {
        needs: {**baseline, "files": {**baseline["files"], path: blob}}
        for needs, baseline in state["baselines"].items()
    }
    # Content that was put back by `git stash` must not return as something that git brought.
    tainted = [entry for entry in state["tainted"] if entry != [path, breach["after"]]]
    if event["type"] == "breach.cleared":
        if blob != breach["before"]:
            raise InvalidEventError("it clears a breach whose file was not put back")
        tainted.append([path, breach["after"]])
    state["tainted"] = tainted[-TAINTED_KEPT:]


def _tree_observed(state: State, event: Event) -> None:
    data = event["data"]
    if "hidden" in data:
        hidden = [[str(path), blob] for path, blob in data["hidden"]]
        state["tainted"] = [*state["tainted"], *hidden][-max(TAINTED_KEPT, len(hidden)) :]
    if "leftovers" in data:
        if not just_abandoned(state):
            raise InvalidEventError("only an abandoned session leaves files over")
        state["leftovers"] = {"files": dict(data["leftovers"]), "kept": str(data["kept"])}


_OBSERVATIONS: dict[str, Callable[[State, Event], None]] = {
    "evidence.recorded": _evidence_recorded,
    "breach.detected": _breach_detected,
    "breach.cleared": _breach_closed,
    "breach.accepted": _breach_closed,
    "tree.observed": _tree_observed,
}
