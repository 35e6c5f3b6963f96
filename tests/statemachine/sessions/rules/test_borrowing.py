"""Approvals that one log borrows from another's session."""

import json

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.gate import gate
from phasegate.statemachine.patterns import is_work
from phasegate.statemachine.sessions import rules as session_rules
from phasegate.statemachine.sessions.rules import asks_alike, is_loan_due, lapses, loan_terms
from phasegate.statemachine.state import OVER, PARKED, STALE, SYSTEM, approved_files, holds, lapse_in, on_loan
from tests.statemachine.rules.memory import (
    APP,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    Log,
    checkpoint,
    human,
    ledger_of,
    source,
    verdict,
    workflow,
)
from tests.statemachine.rules.test_audit import KEYED, SIGNER, audited, fault, signed
from tests.statemachine.rules.test_gate import answer
from tests.statemachine.sessions.rules.test_shelving import FINISHED, ON_IT, on_feature, resolving


def loan(lender, name="plan"):
    return {**loan_terms(lender.state, name, {}), "record": lender.lines[1:]}


def borrower(lender, **keys):
    return on_feature("begin", **keys).do("borrow plan", facts={"loan": loan(lender)})


def test_it_opens_the_write_gate_and_no_other():
    log = borrower(on_feature(BUILT))
    assert answer(log, "write") == (True, "approved") and not answer(log, "push")[0]
    assert not log.state["records"] and fault(log.lines) == fault(log.lines[1:]) == "verified"


def test_only_what_a_write_gate_rests_on_is_borrowed_and_only_on_a_branch():
    lender = on_feature(BUILT)
    assert borrower(lender).answer("borrow build", facts={"loan": loan(lender, "build")}) == "system_only"
    assert Log("begin").answer("borrow plan", facts={"loan": loan(lender)}) == "system_only"


def test_a_skip_and_an_override_are_borrowed_as_what_they_are():
    assert borrower(on_feature("begin, skip plan"))["plan"]["skipped"]
    log = borrower(on_feature("begin, override plan"))
    assert log["plan"]["overrides"] and audited(log.lines).overrides == 1


@pytest.mark.parametrize("lender", [on_feature(PLAN_WAITS), on_feature(f"{PLANNED}, edit plan"), resolving()])
def test_a_shut_gate_lends_nothing(lender):
    forged = loan(on_feature(PLANNED)) | {"record": lender.lines[1:]}
    assert "does not hold" in fault(on_feature("begin").do("borrow plan", facts={"loan": forged}).lines)
    assert not is_loan_due(on_feature("begin").state, lender.state, "plan")
    with pytest.raises(InvalidEventError):
        loan(lender)


def test_the_loan_must_be_what_its_record_shows():
    good = loan(lender := on_feature(PLANNED))
    by_agent = json.dumps(lender.events[-1] | {"actor": lender.events[1]["actor"]}, separators=(",", ":"))
    for change, why in [
        ({"submission": "other"}, "another approval"),
        ({"record": [*good["record"][:-1], by_agent]}, "in the record that it borrows from"),
    ]:
        assert why in fault(on_feature("begin").do("borrow plan", facts={"loan": good | change}).lines)


@pytest.mark.parametrize(
    "keys",
    [KEYED, {"checkpoints": source()["checkpoints"] | {"plan": checkpoint(covers=["/SPEC.md"])}}],
)
def test_nothing_is_borrowed_from_a_workflow_that_asks_less(keys):
    lender = on_feature(PLANNED)
    assert "other terms" in fault(borrower(lender, **keys).lines)
    assert not is_loan_due(on_feature("begin", **keys).state, lender.state, "plan")


@pytest.mark.parametrize(
    ("then", "lapse"),
    [
        ("start build", None),
        ("edit plan", STALE),
        ("reopen plan", STALE),
        ("reopen plan, submit plan, approve plan", STALE),
        ("park", PARKED),
        ("abandon", OVER),
    ],
)
def test_it_lapses_with_the_lenders_approval(then, lapse):
    log = borrower(lender := on_feature(PLANNED))
    assert lapses(log.state, lender.do(then).state).get("plan") == lapse
    assert lapses(log.state, None) == {"plan": OVER}
    assert lapse_in([lapse or "PLAN.md"]) == lapse


def test_a_lender_that_is_back_only_for_a_conflict_opens_nothing():
    log = borrower(lender := on_feature(FINISHED.removesuffix(", finish")))
    lender.do("finish").do("unpark", facts={**ON_IT, "resolving": [APP]})
    assert lapses(log.state, lender.state) == {"plan": STALE}


def test_a_newer_approval_is_due_and_resets_what_came_after():
    log = borrower(lender := on_feature(PLANNED)).do("start build, submit build, approve build")
    assert not is_loan_due(log.state, lender.state, "plan")
    lender.do("reopen plan, submit plan, approve plan")
    assert is_loan_due(log.state, lender.state, "plan")
    log.do("borrow plan", facts={"loan": loan(lender)})
    assert holds(log.state, "plan") and log["build"]["status"] == "not_started"
    assert fault(log.lines) == "verified"


def test_a_checkpoint_that_was_taken_over_is_not_borrowed_again():
    log = borrower(lender := on_feature(PLANNED)).do("reopen plan")
    assert not on_loan(log.state) and not is_loan_due(log.state, lender.state, "plan")


def test_a_borrowed_approval_is_not_amended_as_it_could_then_be_restored():
    keys = {"amendments": "keep-later"}
    log = borrower(on_feature(PLANNED, **keys), **keys).do("start build, edit plan")
    assert log.answer("amend plan") == "nothing_to_keep"


def test_a_chain_is_borrowed_in_order_and_again_after_a_reset():
    chain = {"spec": checkpoint(), "plan": checkpoint("spec"), "build": checkpoint("plan")}
    lender = on_feature("begin, start spec, submit spec, approve spec", checkpoints=chain)
    lender.do("start plan, submit plan, approve plan")
    log = on_feature("begin", checkpoints=chain)
    for name in ("spec", "plan", "spec"):
        assert is_loan_due(log.state, lender.state, "plan") == (name == "plan")
        log.do(f"borrow {name}", facts={"loan": loan(lender, name)})
    assert is_loan_due(log.state, lender.state, "plan") and not answer(log, "write")[0]


def test_finished_work_no_longer_depends_on_the_lender():
    log = borrower(on_feature(PLANNED)).do("start build, submit build, approve build, finish")
    assert not lapses(log.state, None) and answer(log, "push") == (True, "approved")


def test_delegating_ends_a_session_and_neither_grants_nor_revokes():
    log = on_feature(f"{PLANNED}, start build, submit build, delegate")
    assert log.state["previous"]["outcome"] == "delegated" and fault(log.lines) == "verified"
    assert not answer(log, "push")[0] and Log("begin").answer("delegate") == "system_only"
    assert not log.ledger.revoked


def test_a_borrowers_approval_passes_the_lenders_push_gate_until_what_it_borrowed_is_revoked():
    log = borrower(lender := on_feature(PLANNED)).do("start build, submit build, approve build")
    assert verdict(ledger_of(log.lines), lender.state["workflow"]).passes and not answer(lender, "push")[0]
    both = ledger_of(log.lines, lender.revoke(*lender.ids).lines[-1:])
    assert verdict(both, lender.state["workflow"]).objection[:2] == ("on_hold", "plan")


def test_a_borrowed_approval_must_meet_the_terms_too():
    lender = on_feature(PLAN_WAITS).do("approve plan", actor=human("chat"))
    log = borrower(lender).do("start build, submit build, approve build")
    assert verdict(ledger_of(log.lines), workflow(approvals=["terminal"])).objection[:2] == ("unmet", "plan")


def test_work_rests_on_its_own_plan_once_that_has_replaced_the_borrowed_one():
    log = borrower(lender := on_feature(PLANNED)).do("reopen plan, submit plan, approve plan")
    log.do("start build, submit build, approve build")
    assert verdict(ledger_of(log.lines, lender.revoke(*lender.ids).lines[-1:]), workflow()).passes


@pytest.mark.parametrize(
    ("steps", "undermined"),
    [("abandon", ["build"]), ("reopen plan", ["build"]), ("edit plan", []), ("finish", []), ("", [])],
)
def test_a_withdrawal_in_the_lender_undermines_what_rests_on_it(steps, undermined):
    log = borrower(lender := on_feature(BUILT)).do("start build, submit build, approve build")
    assert session_rules.undermined(log.state, lender.do(steps).state) == undermined


@pytest.mark.parametrize(
    "keys", [{"approvals": ["terminal"]}, {"approvers": KEYED["approvers"]}, {"plan_mode": "plan"}]
)
def test_each_term_of_approving_must_be_alike(keys):
    assert not asks_alike(on_feature("begin", **keys).state, on_feature(PLANNED).state, "plan")


def test_the_lenders_next_session_is_not_the_one_that_lent():
    log = borrower(lender := on_feature(PLANNED)).do("start build, submit build")
    lender.do(f"abandon, {PLANNED}", facts={"branch": "feature"})
    assert lapses(log.state, lender.state) == {"plan": OVER}
    assert session_rules.undermined(log.state, lender.state) == ["build"]


def test_an_amendment_in_the_lender_undermines_nothing():
    keys = {"amendments": "keep-later"}
    log = borrower(lender := on_feature(BUILT, **keys), **keys).do("start build, submit build")
    assert session_rules.undermined(log.state, lender.do("edit plan, amend plan").state) == []


@pytest.mark.parametrize(
    ("own", "is_due"),
    [
        ("start plan", True),
        ("start plan, submit plan", False),
        ("start plan, submit plan, reject plan", False),
    ],
)
def test_a_loan_does_not_replace_what_is_under_review_or_was_rejected(own, is_due):
    assert is_loan_due(on_feature(f"begin, {own}").state, on_feature(PLANNED).state, "plan") is is_due


def test_the_audit_counts_the_lenders_approvals_with_its_own():
    log = borrower(on_feature(PLANNED)).do("start build, submit build, approve build")
    audit = audited(log.lines)
    assert (audit.unsigned, audit.signed) == (2, 0)


def test_the_audit_adds_what_it_counted_in_the_lenders_record_to_its_own():
    def busy():
        log = on_feature("begin, adopt", **KEYED)
        event = json.loads(signed(log, "override build")())
        return log.add(event["type"], event["data"], actor=SIGNER).do("quick")

    audit = audited(busy().do("borrow plan", facts={"loan": loan(busy().do("skip plan"))}).lines)
    assert (audit.signed, audit.unsigned, audit.overrides, audit.adoptions) == (2, 3, 4, 2)


def test_a_lenders_record_that_ends_in_the_middle_of_a_request_lends_nothing():
    lender = on_feature(f"{PLANNED}, start build")
    lent = loan(lender)
    lent["record"] = lender.do("reopen plan").lines[1:-1]
    assert "lacks the reset" in fault(on_feature("begin").do("borrow plan", facts={"loan": lent}).lines)


def test_a_session_that_has_only_borrowed_is_finished_by_phasegate_alone_and_opens_nothing_then():
    log = borrower(on_feature(PLANNED))
    assert log.answer("finish") == "unfinished"
    assert on_feature("begin").answer("finish", actor=SYSTEM) == "unfinished"
    assert (
        borrower(on_feature(PLANNED)).do("start build, submit build").answer("finish", actor=SYSTEM)
        == "unfinished"
    )
    log.do("finish", actor=SYSTEM)
    assert not answer(log, "write")[0] and fault(log.lines) == "verified"


def test_a_borrowed_checkpoint_stands_on_its_lenders_approvals_and_files():
    lender = on_feature(PLANNED)
    log = on_feature("begin").do("borrow plan", facts={"loan": loan(lender) | {"files": {"PLAN.md": "x"}}})
    assert log.ledger.rounds_of(log.state["session"]["id"], "plan") == lender.ids
    assert approved_files(log.state, "plan") == approved_files(lender.state, "plan") == ["PLAN.md"]


def test_a_second_chats_draft_is_left_out_and_that_chat_may_not_write():
    log = on_feature(PLANNED).add("tree.observed", {"left_out": {"other.md": None}})
    assert list(log.state["left_out"]) == ["other.md"] and answer(log, "write") == (True, "approved")
    assert gate(log.state, "write", [APP], {"is_drafting": True})["why"] == "drafting"
    assert is_work(log.state["workflow"], ["PLAN.md"]) and not is_work(log.state["workflow"], ["other.md"])
