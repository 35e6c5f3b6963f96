"""The workflow in force: its translation for the rules, and adopting another."""

from __future__ import annotations

import posixpath
import re

from phasegate.events.event import Event, fingerprint
from phasegate.statemachine.checks.scripts import scripts_in
from phasegate.statemachine.patterns import (
    ACTIONS,
    JUDGED,
    OWN_FOLDERS,
    filled,
    has_placeholder,
    is_glob,
    named_checkpoints,
    pattern,
    report_regex,
    rule,
)
from phasegate.statemachine.reviewers.rules import (
    answer_in,
    answer_of,
    need_approver,
    panels,
    signed_place,
    terms_of,
)
from phasegate.statemachine.shapes import (
    Checkpoint,
    Consent,
    Decided,
    Definition,
    EvidenceSpec,
    Facts,
    Gate,
    Json,
    Request,
    State,
    Workflow,
)
from phasegate.statemachine.state import Refusal, is_forge_only, name_of, untouched

_MARK = "\ue000"
"""Stands for `{name}` while a pattern becomes a regex."""


class CycleError(ValueError):
    """Its argument is the checkpoints that follow one another in a circle."""


def translate(source: Json, session_name: str | None = None) -> Workflow:
    """From a workflow as events hold it to the form that the rules use: ordered, with regexes.

    With no session's name, `{name}` stands for any.
    """
    gates: list[Gate] = [
        _gate(action, gate) for gate in source["gates"] for action in ACTIONS if action in gate
    ]
    checkpoints: dict[str, Definition] = {}
    for name in _ordered({name: each["after"] for name, each in source["checkpoints"].items()}):
        each = source["checkpoints"][name]
        before = {earlier for parent in each["after"] for earlier in [parent, *checkpoints[parent]["before"]]}
        of_gates = [gate["patterns"] for gate in gates if gate["needs"] == name and gate["action"] in JUDGED]
        own = [filled(text, session_name or "?*") for text in each["covers"]]
        own += [f"!{each['archive']}"] if "archive" in each else []
        checkpoints[name] = {
            "before": [earlier for earlier in checkpoints if earlier in before],
            "after": each["after"],
            "covers": [[pattern(text) for text in own], *of_gates],
            "ignore_ticks": each["ignore_ticks"],
            "evidence": {key: _from_the_root(spec) for key, spec in each["evidence"].items()},
        }
    paths = [spec.get("path") for each in checkpoints.values() for spec in each["evidence"].values()]
    workflow: Workflow = {
        "source": source,
        "checkpoints": checkpoints,
        "gates": gates,
        # No forge can be asked about a command or a breach, and CI believes none of what these channels then say.
        "approvals": [*source["approvals"], *["terminal", "chat"] * is_forge_only(source)],
        "own": [path.lower() for path in [source.get("session_file"), *paths] if path],
        "own_folders": list(OWN_FOLDERS),
    }
    if runs := [gate for gate in source["gates"] if "run" in gate]:
        workflow["runs"] = [
            {"entries": gate["run"], "needs": gate.get("needs"), "ask": gate.get("ask", False)}
            for gate in runs
        ]
    if source.get("checks"):
        workflow["checks"] = {
            name: {"files": list(map(pattern, each["files"])), "scripts": scripts_in(each.get("command", ""))}
            for name, each in source["checks"].items()
        }
    if globs := [report_regex(path.lower()) for path in paths if path and is_glob(path)]:
        workflow["reports"] = "|".join(globs)
    return workflow


def _gate(action: str, given: Json) -> Gate:
    gate: Gate = {"action": action, "patterns": list(map(pattern, given[action])), "needs": given["needs"]}
    return {**gate, "ask": True} if given.get("ask") else gate


def _from_the_root(spec: EvidenceSpec) -> EvidenceSpec:
    if "dir" in spec and "path" in spec:
        return {**spec, "path": posixpath.normpath(posixpath.join(spec["dir"], spec["path"]))}
    return spec


def _ordered(after: dict[str, list[str]]) -> list[str]:
    """The names in the file's order, but each after those that it follows."""
    order: list[str] = []

    def place(name: str, trail: list[str]) -> None:
        if name in trail:
            raise CycleError([*trail[trail.index(name) :], name])
        if name not in order:
            for parent in after[name]:
                place(parent, [*trail, name])
            order.append(name)

    for name in after:
        place(name, [])
    return order


def under_name(workflow: Workflow, name: str | None) -> Workflow:
    """The workflow under one session's name. With no name, `{name}` stands for any."""
    if not named_checkpoints(workflow["source"]):
        return workflow
    return translate(workflow["source"], name)


def name_match(workflow: Workflow, checkpoint: str, path: str) -> re.Match[str] | None:
    """Where a pattern with `{name}` takes in this path. Its group `name` may be no valid one."""
    if not rule(workflow["checkpoints"][checkpoint]["covers"][0], path):
        return None
    for text in workflow["source"]["checkpoints"][checkpoint]["covers"]:
        if has_placeholder(text) and not text.startswith("!"):
            regex = pattern(filled(text, _MARK))["regex"]
            regex = regex.replace(_MARK, "(?P<name>[^/]+)", 1).replace(_MARK, "(?P=name)")
            if found := re.search(regex, path, re.S | re.I):
                return found
    return None


def name_in(workflow: Workflow, path: str) -> str | None:
    """What stands for `{name}` in this path."""
    places = (name_match(workflow, each, path) for each in named_checkpoints(workflow["source"]))
    return next((found["name"] for found in places if found), None)


def evidence_asked_by(workflow: Workflow) -> dict[str, dict[str, object]]:
    return {name: dict(each["evidence"]) for name, each in workflow["checkpoints"].items()}


def fitted(
    checkpoints: dict[str, Checkpoint], asked: dict[str, dict[str, object]], workflow: Workflow
) -> dict[str, Checkpoint]:
    """Checkpoints under another workflow. A run counts only while its evidence is as it was `asked` for."""
    found = {}
    for name, definition in workflow["checkpoints"].items():
        each = checkpoints.get(name) or untouched()
        runs = {k: run for k, run in each["runs"].items() if asked[name][k] == definition["evidence"].get(k)}
        found[name] = each.copy()
        found[name]["runs"] = runs
    return found


def in_force(state: State) -> Json:
    """What an event holds so that a record which starts with it replays alone."""
    return {"workflow": state["workflow"]["source"], "drop_in": state["drop_in"]}


def put_in_force(state: State, data: Json) -> None:
    new = translate(data["workflow"], name_of(state))
    terms_of(new)  # raises if they are malformed, before any view meets them
    state["checkpoints"] = fitted(state["checkpoints"], evidence_asked_by(state["workflow"]), new)
    state["workflow"], state["drop_in"] = new, data["drop_in"]
    if not state["session"]:
        state["file_modes"] = new["source"].get("file_modes") is True


# `adopt`: a workflow comes into force. To replace one that has `approvers` or a `quorum` takes all of those.


def decide_adopt(state: State, request: Request, facts: Facts) -> Decided:
    if facts["drop_in"] and state["log"] is not None:
        raise Refusal("system_only")
    data = {"workflow": request["workflow"], "drop_in": facts["drop_in"], "base": facts["base"]}
    if "upstream" in facts:  # its quorum was asked for as it was merged
        return [("adopt", data | {"upstream": facts["upstream"]})]
    asked, answer = panels(state["workflow"]), answer_of(request, facts)
    given = _given(state, request["workflow"])
    need_approver(asked, answer, given)
    is_short = any(each.missing([*given, answer]) for each in asked)
    return [("propose" if is_short else "adopt", data)]


def fold_adopt(state: State, event: Event) -> None:
    if panels(state["workflow"]) and "upstream" not in event["data"]:
        state["consent"] = _answers_with(state, event)
    else:
        state.pop("consent", None)
    state.pop("proposal", None)
    state.pop("asks", None)  # who may answer them was the old workflow's to say
    put_in_force(state, event["data"])
    state["adopted_by"] = event["actor"]
    state["origin"] = state["origin"] or event["data"]["base"]


def _answers_with(state: State, event: Event) -> list[Consent]:
    """All the answers for this event's workflow, with what it takes to check each away from the log."""
    data = event["data"]
    own: Consent = {
        **answer_in(event),
        "type": event["type"],
        "place": signed_place(event),
        "signature": data.get("signature"),
    }
    return [*_given(state, data["workflow"]), own]


def _given(state: State, workflow: Json) -> list[Consent]:
    proposal = state.get("proposal")
    return proposal["answers"] if proposal and proposal["workflow"] == fingerprint(workflow) else []


def fold_propose(state: State, event: Event) -> None:
    """An `adopt` fell short of the quorums in force: the workflow waits for the other approvers."""
    state["proposal"] = {
        "workflow": fingerprint(event["data"]["workflow"]),
        "answers": _answers_with(state, event),
    }
