"""A state as `status --json` and `replay --json` show it."""

from __future__ import annotations

from statemachine.model.shapes import Json, State, Verdict
from statemachine.model.state import holds, is_stale
from statemachine.rules import evidence
from statemachine.wording import advice


def view(state: State) -> Json:
    gates = [
        {
            "action": gate["action"],
            "patterns": [pattern["text"] for pattern in gate["patterns"]],
            "needs": gate["needs"],
            "open": holds(state, gate["needs"]),
        }
        for gate in state["workflow"]["gates"]
    ]
    return {
        "log": state["log"],
        "session": state["session"],
        "previous": state["previous"],
        "checkpoints": {name: _checkpoint(state, name) for name in state["checkpoints"]},
        "gates": gates,
        "breaches": [
            {**each, "kept": None, "undoable": False, **state["copies"].get(path, {})}
            for path, each in state["breaches"].items()
        ],
        "next": advice.next_step(state),
        "head": state["head"],
    }


def _checkpoint(state: State, name: str) -> Json:
    checkpoint = state["checkpoints"][name]
    submission, runs = checkpoint["submission"], checkpoint["runs"]
    return {
        "status": checkpoint["status"],
        "stale": is_stale(state, name),
        "changed": checkpoint["drift"],
        "evidence": {key: evidence.summary(runs[key], checkpoint["content"]) for key in runs},
        "submission": submission and submission["hash"],
        "manifest": submission and submission["manifest"],
        "approval": _verdict(checkpoint["approval"]),
        "rejection": _verdict(advice.open_rejection(state, name)),
        "overridden": bool(checkpoint["overrides"]),
    }


def _verdict(verdict: Verdict | None) -> Json | None:
    if not verdict:
        return None
    by = {"by": verdict["by"]["name"], "channel": verdict["by"]["channel"]}
    return {**by, "time": verdict["time"], "reason": verdict["reason"], "comments": verdict["comments"]}
