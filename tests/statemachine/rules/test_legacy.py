"""Events of earlier releases are decided under the rules that they name."""

import re

import pytest

from phasegate.statemachine.state import FILES_CHANGED
from tests.statemachine.rules.memory import (
    APP,
    BUILDING,
    BUILT,
    PLANNED,
    A,
    B,
    C,
    Log,
    OldLog,
    checkpoint,
    human,
    ledger_of,
    source,
    verdict,
    workflow,
)
from tests.statemachine.rules.test_audit import answered, audited, fault

EVERYTHING = [{"write": ["**"], "push": ["**"], "needs": "plan"}]
DENIED = {"action": "write", "rule": "**", "needs": "plan", "why": "no_session", "facts": {}}
KEYS = {"sessions": "per-branch", "clean_merges": "carry"}
ON_IT = {"id": "s2", "branch": "feature"}
FINISHED = f"{BUILT}, finish"
NO = "not_in_manifest"


def on_feature(history, **keys):
    return OldLog(**KEYS, **keys).do(history, facts={"branch": "feature"})


def pushed(why, action="push", blob=A, **facts):
    return answered(action, why, "build", facts={"carried": {APP: blob}, "spent": [], **facts})


def ruled(log, action="push", **facts):
    """The reason that the audit wants an old gate to have given. With it, and no other, the log verifies."""
    wrong = fault([*log.lines, log.line("gate.denied", pushed("no reason", action, **facts))])
    how, why = re.fullmatch(rf"by the rules, this {action} is (\w+) \((\w+)\)", wrong).groups()
    assert (how == "denied") == (why == NO)
    assert fault([*log.lines, log.line(f"gate.{how}", pushed(why, action, **facts))]) == "verified"
    return why


@pytest.mark.parametrize("path", [".claude/settings.json", ".claude/commands/phasegate/approve.md"])
def test_claude_codes_files_are_gated_only_from_rules_3_on(path):
    log, denied = Log(gates=EVERYTHING), DENIED | {"paths": [path]}
    assert fault(log.add("gate.denied", denied).lines) == "verified"
    assert "is not gated" in fault(log.add("gate.denied", denied, rules=1).lines)


def test_an_old_event_leaves_the_present_rules_in_force():
    log = Log(gates=EVERYTHING)
    workflow = log.state["workflow"]
    log.add("tree.observed", {}, rules=1).add("gate.denied", DENIED | {"paths": ["a"]}, rules=1)
    assert (log.state["rules"], log.state["workflow"]) == (3, workflow) and fault(log.lines) == "verified"


def test_the_history_of_an_old_submission_is_read_from_its_pseudo_paths():
    before = {"src/app.py": None, "/history 000000 src/a b": B, "/history 000001 src/a b": None}
    log = OldLog(BUILDING).do("submit build", facts={"before": before})
    assert log["build"]["submission"]["history"] == {"src/a b": {B: ""}} and fault(log.lines) == "verified"


def test_an_old_event_holds_no_key_of_rules_3():
    log = OldLog(BUILDING)
    ((kind, data),) = log.answer("submit build")
    assert "no such event" in fault([*log.lines, log.line(kind, data | {"history": {}})])


@pytest.mark.parametrize("rules", [1, 2])
def test_no_revocation_is_of_earlier_rules(rules):
    log = OldLog()
    ((kind, data),) = log.answer("revoke", actor=human(), facts={"approvals": {"id": "place"}})
    assert "no such event" in fault([*log.lines, log.line(kind, data, actor=human(), rules=rules)])


@pytest.mark.parametrize(("keys", "is_chained"), [({}, False), ({"version": 2}, True), (KEYS, True)])
def test_only_some_old_sessions_have_a_chain_of_their_own(keys, is_chained):
    assert bool(OldLog("begin", **keys).state["chain"]) is is_chained


# fmt: off
@pytest.mark.parametrize("action", ["commit", "push"])
@pytest.mark.parametrize(("history", "facts", "why"), [
    ("",                          {},                   NO),
    (f"{BUILDING}, submit build", {},                   NO),
    (BUILT,                       {},                   "approved"),
    (BUILT,                       {"spent": [APP]},     "approved"),
    (BUILT,                       {"blob": B},          NO),
    (BUILT,                       {"blob": None},       NO),
    (BUILT,                       {"overtaken": [APP]}, NO),
    (f"{BUILT}, abandon",         {},                   NO),
    (FINISHED,                    {},                   "approved_earlier"),
    (FINISHED,                    {"blob": B},          NO),
    (FINISHED,                    {"spent": [APP]},     NO),
    ("quick",                     {},                   "quick"),
    ("quick",                     {"spent": [APP]},     NO),
])
def test_an_old_commit_or_push(action, history, facts, why):
    assert ruled(OldLog(history), action, **facts) == why
# fmt: on


def test_the_old_gates_remembered_the_last_eight_versions_of_a_file():
    log, blobs = OldLog(), [str(number) * 40 for number in range(9)]
    for blob in [*blobs, blobs[-1]]:
        log.do("quick", facts={"manifest": {APP: blob}})
    assert [ruled(log, blob=blob) for blob in blobs] == [NO] + ["quick"] * 8


def test_an_old_record_leaves_a_push_on_an_earlier_approval_unjudged():
    log = OldLog("quick, begin").add("gate.allowed", pushed("quick"))
    assert (audited(log.lines).unjudged, audited(log.lines[2:]).unjudged) == (0, 1)


def test_a_parked_sessions_approvals_were_good_unless_spent():
    log = on_feature(f"{BUILT}, park")
    assert (ruled(log), ruled(log, spent=[APP]), ruled(log, blob=B)) == ("parked", NO, NO)


@pytest.mark.parametrize(
    ("history", "more", "why"),
    [
        (BUILT, {}, "approved_earlier"),
        (f"{BUILT}, reopen build", {}, NO),
        (BUILT, {"ship": checkpoint("build")}, NO),
    ],
)
def test_a_dead_branch_left_only_complete_approvals(history, more, why):
    log = on_feature(f"{history}, park", checkpoints=source()["checkpoints"] | more)
    assert ruled(log.add("tree.observed", {"branches": {"s2": None}})) == why


@pytest.mark.parametrize(
    ("keys", "merged", "elsewhere"), [(KEYS, "carried", "approved_in_worktree"), ({}, NO, NO)]
)
def test_merges_and_other_worktrees_counted_only_where_the_workflow_had_them(keys, merged, elsewhere):
    log = OldLog(FINISHED, **keys)
    assert (ruled(log, merged={APP: B}), ruled(log, merged={APP: A}, blob=B)) == (merged, NO)
    assert ruled(OldLog(**keys), elsewhere=[APP]) == elsewhere


@pytest.mark.parametrize("withdrawal", ["abandon", "reopen build", "reopen plan", "edit plan, amend plan"])
def test_a_withdrawal_after_a_return_took_back_the_version_of_every_finish_and_no_quick(withdrawal):
    log = on_feature(FINISHED, amendments="keep-later").do("quick", facts={"manifest": {APP: C}})
    log.do("resume", facts=ON_IT).do(
        "reopen build, submit build, approve build, finish", facts={"manifest": {APP: B}}
    )
    assert ruled(log, blob=B) == "approved_earlier"
    log.do("resume", facts=ON_IT).do(withdrawal)
    assert [ruled(log, blob=blob) for blob in (A, B, C)] == [NO, NO, "quick"]


@pytest.mark.parametrize(
    ("then", "revoked"),
    [
        ("finish", []),
        ("reopen build", ["build"]),
        ("reopen plan", ["plan", "build"]),
        ("abandon", ["plan", "build"]),
        ("edit plan, amend plan", []),
        ("edit plan, amend plan, withdraw plan", ["plan", "build"]),
    ],
)
def test_an_old_reopening_or_abandonment_revokes_by_itself(then, revoked):
    ledger = ledger_of(OldLog(f"{BUILT}, {then}", amendments="keep-later").lines)
    assert [each["checkpoint"] for each in ledger.approvals() if ledger.revocation(each)] == revoked


@pytest.mark.parametrize(("reason", "is_superseded"), [(FILES_CHANGED, True), ("it is wrong", False)])
def test_to_submit_anew_superseded_an_old_approval(reason, is_superseded):
    ledger = ledger_of(OldLog(BUILT).do("reopen build", reason=reason).lines)
    assert [ledger.was_only_superseded(each) for each in ledger.approvals()] == [False, is_superseded]
    assert verdict(ledger, workflow()).how == "revoked"


def test_an_old_session_goes_on_under_the_present_rules():
    old, log = OldLog(PLANNED), Log()
    log.state, log.lines = old.state, old.lines
    assert verdict(ledger_of(log.do("start build, submit build, approve build").lines[1:]), workflow()).passes
    assert len(log.do("abandon").events[-2]["data"]["approvals"]) == 2 and fault(log.lines) == "verified"


@pytest.mark.parametrize(("history", "has_modes"), [("", True), ("begin", False)])
def test_a_quick_in_a_session_of_version_1_has_no_modes_even_as_a_record(history, has_modes):
    log = OldLog(history).do("adopt", workflow=source(version=2, file_modes=True)).do("quick")
    assert ledger_of(log.lines[-1:]).approvals()[0]["has_modes"] is has_modes


def test_to_delegate_after_a_return_took_back_what_had_finished():
    assert ruled(on_feature(FINISHED).do("resume", facts=ON_IT).do("delegate")) == NO
