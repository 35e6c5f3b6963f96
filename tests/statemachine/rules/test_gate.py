"""The gate: writes, commits and pushes."""

import pytest

from phasegate.statemachine.gate import gate, is_watched, matches, protection
from tests.statemachine.rules.memory import (
    APP,
    BUILDING,
    BUILT,
    GATES,
    PLAN_WAITS,
    PLANNED,
    A,
    B,
    Log,
    verdict,
)


def answer(log, action, path=APP, ends=(None, A), spent=False, **facts):
    """For a commit or a push, the judge is asked about a change with these `ends`."""
    workflow, judged = log.state["workflow"], {}
    for _, _, needs in matches(workflow, action, [path]) if action != "write" else ():
        taken = {(path, id) for id in log.ids if spent}
        found = verdict(log.ledger, workflow, ends, path, needs, spent=taken)
        judged[needs] = {path: [found.how, *(each["id"] for each in found.approvals)]}
    decision = gate(log.state, action, [path], {"carried": {path: ends[1]}, "judged": judged, **facts})
    return decision and (decision["allowed"], decision["why"])


# fmt: off
@pytest.mark.parametrize(("history", "facts", "expected"), [
    ("",                        {},                               (False, "no_session")),
    (f"{BUILT}, finish",        {},                               (False, "no_session")),
    ("quick",                   {},                               (False, "no_session")),
    ("begin",                   {},                               (False, "not_approved")),
    (PLAN_WAITS,                {},                               (False, "not_approved")),
    (f"{PLANNED}, reopen plan", {},                               (False, "not_approved")),
    (PLANNED,                   {},                               (True,  "approved")),
    ("begin, override plan",    {},                               (True,  "approved")),
    ("begin, skip plan",        {},                               (True,  "approved")),
    (f"{PLANNED}, edit plan",   {},                               (False, "stale")),
    (PLANNED,                   {"drift": {"plan": ["PLAN.md"]}}, (False, "stale")),
    (f"{PLANNED}, edit plan",   {"drift": {"plan": []}},          (True,  "approved")),
    (f"begin, breach {APP}",    {"restored": [APP]},              (False, "not_approved")),
    (f"begin, breach {APP}",    {},                               (False, "not_approved")),
    ("begin",                   {"restored": [APP]},              (False, "not_approved")),
    ("begin, abandon",          {"discarded": [APP]},             (False, "no_session")),
])
def test_a_write(history, facts, expected):
    assert answer(Log(history), "write", **facts) == expected


@pytest.mark.parametrize(("then", "path", "discarded", "expected"), [
    ("",              APP,     [APP],     (True,  "discarded")),
    ("",              APP,     [],        (False, "no_session")),
    ("",              "src/b", ["src/b"], (False, "no_session")),
    (f"breach {APP}", APP,     [APP],     (False, "no_session")),
    ("begin",         APP,     [APP],     (False, "not_approved")),
])
def test_only_under_earlier_rules_could_the_agent_discard_what_an_abandoned_session_left(then, path, discarded, expected):
    log = Log("begin, abandon").add("tree.observed", {"leftovers": {APP: A}, "kept": "kept"}).do(then)
    assert not answer(log, "write", path, discarded=discarded)[0]
    log.state = {**log.state, "rules": 2}
    assert answer(log, "write", path, discarded=discarded) == expected


@pytest.mark.parametrize(("history", "expected"), [(f"begin, breach {APP}", True), ("begin", False)])
def test_under_earlier_rules_the_agent_could_put_a_breach_back(history, expected):
    log = Log(history)
    log.state = {**log.state, "rules": 2}
    assert answer(log, "write", restored=[APP])[0] == expected


@pytest.mark.parametrize("action", ["commit", "push"])
@pytest.mark.parametrize(("history", "facts", "expected"), [
    ("",                          {},                  (False, "not_in_manifest")),
    (f"{BUILDING}, submit build", {},                  (False, "not_in_manifest")),
    (BUILT,                       {},                  (True,  "approved")),
    (BUILT,                       {"ends": (None, B)}, (False, "not_in_manifest")),
    (BUILT,                       {"ends": (A, None)}, (False, "not_in_manifest")),
    (f"{BUILT}, abandon",         {},                  (False, "revoked")),
    (f"{BUILT}, reopen build",    {},                  (False, "revoked")),
    (f"{BUILT}, finish",          {},                  (True,  "approved")),
    (f"{BUILT}, finish",          {"ends": (None, B)}, (False, "not_in_manifest")),
    (f"{BUILT}, finish",          {"spent": True},     (False, "not_in_manifest")),
    ("quick",                     {},                  (True,  "approved")),
    ("quick",                     {"spent": True},     (False, "not_in_manifest")),
])
def test_a_commit_or_push(action, history, facts, expected):
    assert answer(Log(history), action, **facts) == expected
# fmt: on


def test_a_skip_makes_no_file_pushable():
    log = Log("begin, skip plan", gates=[{"push": ["**"], "needs": "plan"}])
    assert answer(log, "push", "PLAN.md") == (False, "not_in_manifest")


def test_no_commit_carries_a_breach():
    log = Log(f"{BUILT}, breach {APP}, breach ungated")
    assert answer(log, "commit") == answer(log, "commit", "ungated") == (False, "breach")
    assert answer(log, "push") == (True, "approved")


def test_every_approved_version_of_a_file_stays_good():
    log, blobs = Log(), [f"{number:040}" for number in range(12)]
    for blob in blobs:
        log.do("quick", facts={"manifest": {APP: blob}})
    assert all(answer(log, "push", ends=(None, blob))[0] for blob in blobs) and not answer(log, "push")[0]


@pytest.mark.parametrize("path", ["PLAN.md", "phasegate.yaml", ".git/config", ".phasegate/a"])
def test_what_no_pattern_takes_in_has_no_answer(path):
    assert answer(Log(gates=[{"write": ["**", "!/PLAN.md"], "needs": "plan"}]), "write", path) is None


def test_every_gate_must_be_open_and_a_denial_lists_only_what_is_stopped():
    log = Log(PLANNED, gates=[*GATES, {"write": ["*.sql"], "needs": "build"}])
    assert gate(log.state, "write", [APP, "src/a.sql", "README.md"], {}) == {
        **{"allowed": False, "action": "write", "paths": ["src/a.sql"]},
        **{"rule": "*.sql", "needs": "build", "why": "not_approved"},
    }


def test_a_denial_lists_at_most_100_paths():
    paths = [f"src/{number}" for number in range(101)]
    assert gate(Log(PLANNED).state, "write", paths, {})["paths"] == paths
    assert gate(Log().state, "write", paths, {})["paths"] == paths[:100]
    assert protection("own_file", paths) == {
        **{"allowed": False, "action": "tamper", "paths": paths[:100]},
        **{"rule": None, "needs": None, "why": "own_file"},
    }


def test_watch_mode_lets_through_every_denial_but_of_tampering():
    watching = Log(mode="watch").state
    denial = gate(watching, "write", [APP], {})
    assert is_watched(watching, denial) and not is_watched(Log().state, denial)
    assert not is_watched(watching, protection("protected", [])) and not is_watched(
        watching, {**denial, "allowed": True}
    )


def test_a_decision_names_the_pattern_of_its_first_path():
    state = Log(gates=[{"write": ["/a", "/b"], "needs": "plan"}]).state
    assert gate(state, "write", ["a", "b"], {})["rule"] == "/a"


def test_a_failed_check_stops_a_write_and_no_push():
    state = Log(checks={"c": {"files": ["*.md"], "forbid": "x", "required": True}}).state
    facts = {"checks": {"c": {"a.md": "fail"}}}
    assert gate(state, "write", ["a.md"], facts)["why"] == "check" and not gate(
        state, "push", ["a.md"], facts
    )
