"""`revoke`, by a human, and the lapse of the open session's approvals."""

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.state import FILES_CHANGED, REVOKED, SYSTEM, has_just_revoked, is_as_withdrawn
from tests.statemachine.rules.memory import (
    AGENT,
    APP,
    BUILT,
    TIME,
    A,
    B,
    Log,
    human,
    ledger_of,
    source,
    verdict,
    workflow,
)
from tests.statemachine.rules.test_audit import KEYED, fault
from tests.statemachine.rules.test_gate import answer

NAMED = {"actor": human(), "facts": {"approvals": {"id": "place"}}}


def test_a_revocation_names_the_approval_and_holds_the_workflow():
    data = {"approvals": {"id": "place"}, "reason": "why", "workflow": source(), "drop_in": False}
    assert Log().answer("revoke", **NAMED) == [(REVOKED, data)]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"actor": AGENT}, "human_only"),
        ({"actor": SYSTEM}, "human_only"),
        ({"actor": human("browser")}, "channel"),
        ({"reason": ""}, "no_reason"),
        ({"facts": {"approvals": {}}}, "nothing_to_revoke"),
    ],
)
def test_a_revocation_takes_a_human_a_reason_and_an_approval(given, why):
    assert Log().answer("revoke", **NAMED | given) == why


def test_a_revocation_needs_no_key_where_every_approval_does():
    assert fault(Log(**KEYED | {"approvals": ["signed"]}).do("revoke", **NAMED).lines) == "verified"


@pytest.mark.parametrize("history", ["quick", BUILT, f"{BUILT}, finish", "begin, override build"])
def test_a_revocation_is_a_record_by_itself_that_stops_the_push(history):
    log = Log(history)
    approving = list(log.lines)
    log.revoke(log.ids[-1], reason="it leaks")
    assert log.state["records"][f"revoked-{log.state['head']['hash'][:16]}"] == [len(log.lines)] * 2
    assert answer(log, "push") == (False, "revoked")
    ledger = ledger_of(approving, log.lines[-1:])
    (approval,) = verdict(ledger, workflow()).approvals
    assert ledger.revocation(approval) == {
        "by": human(),
        "time": TIME,
        "reason": "it leaks",
        "is_supersession": False,
    }


def test_another_approval_of_the_same_bytes_is_not_touched():
    log = Log(f"{BUILT}, quick")
    _, build, quick = log.ids
    assert [each["id"] for each in verdict(log.revoke(build).ledger, workflow()).approvals] == [quick]
    assert answer(log, "push")[0] and not answer(log.revoke(quick), "push")[0]


@pytest.mark.parametrize("by_a_human", [True, False])
def test_a_revoked_approval_does_not_come_back_under_another_id(by_a_human):
    log, twin = Log(BUILT), Log(BUILT.removesuffix(", approve build"))
    twin.add(*twin.answer("approve build")[0], actor=human(), id="another")
    assert twin.ids[-1] != log.ids[-1]
    ledger = ledger_of(twin.lines)
    ledger.add_revocations(ledger_of((log.revoke(log.ids[-1]) if by_a_human else log.do("abandon")).lines))
    assert verdict(ledger, workflow()).how == "revoked"


def test_a_checkpoint_that_is_reopened_for_a_revocation_says_whose_it_was():
    said = {"by": "sam", "reason": "it leaks"}
    log = Log(BUILT).do("reopen build", actor=SYSTEM, facts={"revocation": said})
    assert log["build"]["taken_back"].items() >= said.items() and fault(log.lines) == "verified"
    assert is_as_withdrawn(log.state, "build", {APP: A})


def test_a_lapse_takes_the_approvals_that_it_names_and_extends_the_record():
    log = Log(BUILT)
    plan, build = log.ids
    log.do("lapse", actor=SYSTEM, facts={"approvals": {build: None}})
    assert (log["plan"]["approvals"], log["build"]["approvals"]) == ([plan], [])
    assert log.state["records"] == {"s2": [2, len(log.lines)]} and fault(log.lines[1:]) == "verified"
    assert answer(log, "push") == (False, "revoked")


@pytest.mark.parametrize(
    ("history", "named"),
    [(BUILT, []), ("quick, begin", [0]), (f"{BUILT}, finish, begin", [1]), (f"quick, {BUILT}", [0, 2])],
)
def test_only_the_open_sessions_approvals_lapse(history, named):
    log = Log(history)
    assert log.answer("lapse", facts={"approvals": {log.ids[at]: None for at in named}}) == "human_only"


def test_a_lapse_cannot_name_a_place_and_so_revoke_another_approval():
    log = Log(f"quick, {BUILT}")
    data = {"outcome": "lapsed", "approvals": {log.ids[-1]: log.ids[0]}, "reason": "why"}
    assert "its `approvals` is not" in fault(log.add(REVOKED, data).lines)


def test_nothing_lapses_outside_a_session():
    with pytest.raises(InvalidEventError, match="no session is open"):
        Log().add(REVOKED, {"outcome": "lapsed", "approvals": {}, "reason": "why"})


@pytest.mark.parametrize("approvals", [7, None, ["id"], "id", {"id": 7}, {"id": []}])
def test_a_malformed_revocation_is_invalid(approvals):
    log = Log()
    ((kind, data),) = log.answer("revoke", **NAMED)
    with pytest.raises(InvalidEventError):
        ledger_of([log.line(kind, data | {"approvals": approvals}, actor=human())])


def test_a_new_version_revokes_nothing_but_a_reopening_revokes_every_version():
    log = Log(BUILT).do("reopen build", reason=FILES_CHANGED)
    assert answer(log.do("submit build, reject build", facts={"manifest": {APP: B}}), "push")[0]
    log.do("submit build, approve build, reopen build", facts={"manifest": {APP: B}})
    assert {answer(log, "push", ends=(None, blob)) for blob in (A, B)} == {(False, "revoked")}


@pytest.mark.parametrize("gone", [1, 2])
def test_a_quick_just_after_a_submission_is_revoked_apart_from_that_submissions_approval(gone):
    log = Log(BUILT.replace("approve build", "quick, approve build"))
    ledger = log.revoke(log.ids[gone]).ledger
    assert [each["id"] for each in ledger.approvals() if ledger.revocation(each)] == [log.ids[gone]]


def test_a_later_round_stands_only_while_those_that_its_review_left_out_do():
    log = Log(BUILT).do("reopen build", actor=SYSTEM, reason=FILES_CHANGED).do("submit build, approve build")
    assert verdict(log.ledger, workflow()).passes
    log.revoke(log.ids[1])
    assert verdict(log.ledger, workflow()).objection[:2] == ("undermined", "build")
    said = {"revocation": {"by": "rita", "reason": "why"}}
    log.do("reopen build", actor=SYSTEM, reason=FILES_CHANGED).do("submit build", facts=said)
    assert verdict(log.do("approve build").ledger, workflow()).passes


def test_a_round_that_merely_lapsed_holds_no_later_one_back():
    assert verdict(Log(f"{BUILT}, reopen build, submit build, approve build").ledger, workflow()).passes


def test_a_revocation_is_the_latest_news_until_other_work_begins():
    log = Log(f"{BUILT}, finish")
    assert not has_just_revoked(log.state) and has_just_revoked(log.revoke(log.ids[-1]).state)
    assert not has_just_revoked(log.do("begin").state)
