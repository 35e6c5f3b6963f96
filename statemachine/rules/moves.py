"""The part of the fold that moves the workflow, the session and the checkpoints."""

from __future__ import annotations

import re
from collections.abc import Callable

from events.errors import InvalidEventError
from events.store import Event
from statemachine.model import lifecycle
from statemachine.model.shapes import Json, Manifest, State, Submission, Verdict
from statemachine.model.state import SYSTEM, approved_manifest, untouched
from statemachine.model.translate import translate
from statemachine.rules.evolve import amend

GRANTS_KEPT = 8
"""How many approved versions of one file the commit and push gates remember."""
RECORDS_KEPT = 4


def _workflow_adopted(state: State, event: Event) -> None:
    _adopt(state, event["data"])
    state["adopted_by"] = event["actor"]
    state["origin"] = state["origin"] or event["data"]["base"]


def _adopt(state: State, data: Json) -> None:
    old, new = state["workflow"]["checkpoints"], translate(data["workflow"])
    state["workflow"], state["drop_in"] = new, data["drop_in"]
    state["checkpoints"] = {
        name: state["checkpoints"].get(name) or untouched() for name in new["checkpoints"]
    }
    for name in old.keys() & new["checkpoints"].keys():
        was, now = old[name]["evidence"], new["checkpoints"][name]["evidence"]
        runs = state["checkpoints"][name]["runs"]
        amend(state, name, runs={key: runs[key] for key in runs if was[key] == now.get(key)})


def _session_begun(state: State, event: Event) -> None:
    data = event["data"]
    breaches = {breach["path"]: breach for breach in data["breaches"]}
    if state["log"] is None and event["seq"] > 1:  # a record, replayed alone
        _adopt(state, data)
        state["breaches"] = breaches
    known = state["workflow"]["source"], state["drop_in"], state["breaches"]
    if state["session"] or (data["workflow"], data["drop_in"], breaches) != known:
        raise InvalidEventError("the session that it begins disagrees with the log before it")
    if not event["session"] or not re.fullmatch(r"[\w-]{1,64}", event["session"], re.A):
        raise InvalidEventError("it names no valid session id")
    state["session"] = {
        "id": event["session"],
        "target": str(data["target"]),
        "base": data["base"],
        "seq": event["seq"],
        "time": event["time"],
    }
    state["origin"] = state["origin"] or data["base"]
    state["leftovers"] = None


def _session_ended(state: State, event: Event) -> None:
    session, outcome = state["session"], event["data"]["outcome"]
    if not session:
        raise InvalidEventError("no session is open")
    if outcome == "finished":
        for name in {gate["needs"] for gate in state["workflow"]["gates"] if gate["action"] != "write"}:
            _grant(state, name, approved_manifest(state, name), event["data"]["shared"])
        state["tainted"] = []
    elif session["id"] in state["records"]:
        _record(state, session["id"], session["seq"])
    overridden = [name for name, checkpoint in state["checkpoints"].items() if checkpoint["overrides"]]
    state["previous"] = {
        **session,
        "outcome": outcome,
        "overridden": overridden,
        "by_itself": event["actor"] == SYSTEM,
    }
    state["session"], state["baselines"] = None, {}
    state["checkpoints"] = {name: untouched() for name in state["checkpoints"]}


def _change_approved(state: State, event: Event) -> None:
    if state["log"] is None and event["seq"] > 1:  # a record, replayed alone
        _adopt(state, event["data"])
    _grant(state, "", event["data"]["manifest"], event["data"]["shared"])
    _record(state, f"quick-{state['head']['hash'][:16]}", event["seq"])


def _checkpoint_moved(state: State, event: Event) -> None:
    data, trigger, session = event["data"], lifecycle.TRIGGERS[event["type"]], state["session"]
    name = data["checkpoint"]
    old = state["checkpoints"][name]
    status = lifecycle.destination(trigger, old["status"], data["to"])
    if not session or not status or (trigger == "import" and not state["drop_in"]):
        raise InvalidEventError(f"{name} is {old['status']}, from where there is no `{trigger}`")
    if trigger == "approve" and data["submission"] != (old["submission"] and old["submission"]["hash"]):
        raise InvalidEventError("it approves another submission than the one that was waiting")

    submission = None
    if status in (lifecycle.PENDING, lifecycle.APPROVED):
        submission = old["submission"] if trigger == "approve" else _submission(state, event)
    verdict: Verdict = {
        "by": event["actor"],
        "time": event["time"],
        "reason": data["reason"],
        "comments": data.get("comments", []),
        "submission": None,
    }
    approval = verdict if status == lifecycle.APPROVED else None
    amend(state, name, status=status, submission=submission, approval=approval, drift=[])
    amend(state, name, reworking=trigger == "reject", wavered=False)
    if trigger == "reject":
        amend(state, name, rejections=[*old["rejections"], verdict])
    if trigger == "override":
        amend(state, name, overrides=[*old["overrides"], verdict])
    if lifecycle.WHO[trigger] == "human":
        others = [v for v in old["answered"] if v["by"]["name"] != event["actor"]["name"]]
        # If the files wavered, a reviewer who rejects may have seen other content than was submitted.
        seen = submission or (None if old["wavered"] else old["submission"])
        amend(state, name, answered=[*others, {**verdict, "submission": seen}])
    if lifecycle.APPROVED in (status, old["status"]):
        _record(state, session["id"], session["seq"])


def _submission(state: State, event: Event) -> Submission:
    data = event["data"]
    for blob in [*data["manifest"].values(), *data["before"].values()]:
        if blob is not None and not _BLOB(blob):
            raise InvalidEventError("its manifest holds something other than a blob id")
    return {
        "hash": state["head"]["hash"],
        "seq": event["seq"],
        "time": event["time"],
        "manifest": data["manifest"],
        "before": data["before"],
        "unticked": dict(data["unticked"]),
        "evidence": dict(data["evidence"]),
    }


def _grant(state: State, needs: str, manifest: Manifest, shared: str | None) -> None:
    granted = dict(state["granted"].get(needs, {}))
    for path, blob in manifest.items():
        granted[path] = [*(old for old in granted.get(path, []) if old[0] != blob), [blob, shared]][
            -GRANTS_KEPT:
        ]
    state["granted"] = {**state["granted"], needs: granted}


def _record(state: State, name: str, first: int) -> None:
    others = [item for item in state["records"].items() if item[0] != name]
    state["records"] = dict([*others, (name, [first, state["head"]["seq"]])][-RECORDS_KEPT:])


_BLOB = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?").fullmatch

MOVES: dict[str, Callable[[State, Event], None]] = {
    "workflow.adopted": _workflow_adopted,
    "session.begun": _session_begun,
    "session.ended": _session_ended,
    "change.approved": _change_approved,
    **dict.fromkeys(lifecycle.TRIGGERS, _checkpoint_moved),
}
