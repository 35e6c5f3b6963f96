"""The ledger that logs and records fold into."""

import pytest

from phasegate.events.event import digest
from phasegate.statemachine.approvals.ledger import Ledger, Page, shown_by
from phasegate.statemachine.state import FILES_CHANGED, SYSTEM
from tests.statemachine.rules.memory import (
    APP,
    BUILDING,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    TIME,
    A,
    B,
    C,
    Log,
    human,
    ledger_of,
    verdict,
    workflow,
)
from tests.statemachine.submissions.rules.test_untouched import EMPTY, parts

HISTORY = {APP: {B: "mark"}}


def test_an_approval_says_who_said_yes_to_which_change():
    log = Log(BUILDING).do(
        "submit build", facts={"before": {APP: B}, "history": HISTORY, "unticked": {APP: "t"}}
    )
    approval = log.do("approve build", reason="fine").ledger.approvals()[-1]
    assert (
        approval.items()
        >= {
            **{"id": digest(log.lines[-1])[:12], "kind": "approval", "checkpoint": "build", "record": "s2"},
            **{"by": human(), "time": TIME, "reason": "fine", "files": {APP: [B, A]}, "has_modes": False},
            **{"history": HISTORY, "unticked": {APP: "t"}, "since": C, "submitted": 7},
        }.items()
    )


@pytest.mark.parametrize(
    ("history", "kinds"),
    [
        (PLAN_WAITS, []),
        (f"{PLAN_WAITS}, reject plan", []),
        (BUILT, [("approval", "plan"), ("approval", "build")]),
        ("begin, skip plan, override build", [("skip", "plan"), ("override", "build")]),
        ("quick", [("quick", None)]),
    ],
)
def test_every_yes_is_listed_with_its_kind(history, kinds):
    assert [(each["kind"], each["checkpoint"]) for each in Log(history).ledger.approvals()] == kinds


@pytest.mark.parametrize(("to", "kinds"), [("approved", ["imported"]), ("pending_review", [])])
def test_an_import_is_listed_only_if_it_approves(to, kinds):
    log = Log("begin", drop_in=True).do("import build", to=to)
    assert [each["kind"] for each in log.ledger.approvals()] == kinds


def test_a_checkpoint_that_is_skipped_as_untouched_is_nobodys_approval():
    assert [each["checkpoint"] for each in parts(PLANNED).do("omit api", **EMPTY).ledger.approvals()] == [
        "plan"
    ]


def test_approvals_are_listed_oldest_first_whichever_record_came_first():
    log = Log("quick")
    log.add(*log.answer("quick", reason="earlier")[0], actor=human(), time="2020-01-01T00:00:00.000000Z")
    assert [each["reason"] for each in log.ledger.approvals()] == ["earlier", "why"]


def test_a_quick_is_of_its_own_record_though_a_session_is_open():
    log = Log("begin").do("quick", facts={"history": HISTORY})
    (approval,) = log.ledger.approvals()
    assert [approval["record"]] == list(log.state["records"]) and shown_by(approval) == ({APP: A}, HISTORY)
    assert not log.ledger.works["s2"]["approvals"]


@pytest.mark.parametrize(("step", "since"), [("override build", B), ("quick", None)])
def test_with_no_remote_only_a_sessions_approval_is_measured_from_its_base(step, since):
    assert Log("begin").do(step, facts={"shared": None}).ledger.approvals()[0]["since"] == since


def test_a_work_follows_its_sessions_branch_and_outlasts_it():
    log = Log(sessions="per-branch").do(BUILT, facts={"branch": "one"}).do("move", facts={"branch": "two"})
    work = log.do("finish").ledger.works["s2"]
    assert (work["branch"], work["holding"]) == ("two", dict(zip(("plan", "build"), log.ids, strict=True)))


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_copies_of_a_record_the_longer_has_the_last_word(order):
    copies = [Log(PLANNED).lines[1:], Log(BUILT).lines[1:]][::order]
    assert len(ledger_of(*copies).approvals()) == 2


def test_a_record_that_may_grant_nothing_still_revokes():
    ledger = ledger_of(Log(BUILT).lines)
    ledger.add_revocations(ledger_of(Log(f"{BUILT}, abandon, quick").lines))
    assert [bool(ledger.revocation(each)) for each in ledger.approvals()] == [True, True]


def test_the_first_revocation_is_the_one_that_is_told():
    log = Log("quick")
    ledger = log.revoke(*log.ids, reason="first").revoke(*log.ids, reason="second").ledger
    ledger.add(ledger_of(log.lines[-1:]))
    assert ledger.revocation(*ledger.approvals())["reason"] == "first"


def test_works_that_are_kept_as_text_are_found_by_what_they_name():
    whole = Log(BUILT).ledger
    approvals, texts = whole.approvals(), {name: page.text() for name, page in whole.works.pages.items()}
    assert whole.works.pages["s2"].text() == texts["s2"]
    kept = Ledger({name: Page(text) for name, text in texts.items()})
    assert not kept.about(["elsewhere.py"]).works and not kept.about([]).works
    assert (
        kept.about([APP]).approvals() == kept.about([*"abcdefghijklmnopqrstuvwxyz"]).approvals() == approvals
    )


def test_a_narrower_ledger_keeps_every_revocation_and_knows_its_own_log():
    log = Log(f"{BUILT}, quick")
    narrower = log.revoke(log.ids[1]).ledger.only(["s2", "unknown"])
    assert list(narrower.works) == ["s2"] and narrower.own_log == "log"
    assert verdict(narrower, workflow()).how == "revoked"


@pytest.mark.parametrize(("name", "passing"), [("build", [B, C]), (None, [C])])
def test_a_submission_can_stand_in_for_its_sessions_approvals(name, passing):
    log = Log(BUILT).do("quick", facts={"manifest": {APP: C}}).do("reopen build", reason=FILES_CHANGED)
    ledger = log.do("submit build", facts={"manifest": {APP: B}}).ledger
    supposed = ledger.with_submission(log.state, name)
    assert [blob for blob in (A, B, C) if verdict(supposed, workflow(), (None, blob)).passes] == passing
    assert [blob for blob in (A, B, C) if verdict(ledger, workflow(), (None, blob)).passes] == [A, C]


@pytest.mark.parametrize(("shared", "since"), [(C, C), (None, B)])
def test_a_submission_that_stands_in_is_no_humans_and_is_measured_as_its_approval_would_be(shared, since):
    log = Log(BUILDING).do("submit build", facts={"shared": shared})
    (supposed,) = log.ledger.with_submission(log.state, "build").approvals()
    assert (supposed["by"], supposed["since"]) == (SYSTEM, since)


def test_with_no_session_nothing_is_taken_out():
    log = Log(f"{BUILT}, finish")
    assert log.ledger.with_submission(log.state, "build").works == log.ledger.works
