"""What a transition stores and changes besides its checkpoint's status."""

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.state import SYSTEM, mark_of, noted_approvals
from tests.statemachine.breaches.rules.test_marks import BOTH, NOTES, edits, started
from tests.statemachine.reviewers.rules.test_quorum import TWO, Team, keys
from tests.statemachine.rules.memory import APP, BUILDING, BUILT, PLAN_WAITS, PLANNED, A, B, C, Log, human
from tests.statemachine.sessions.rules.test_borrowing import borrower, loan
from tests.statemachine.sessions.rules.test_shelving import on_feature
from tests.statemachine.submissions.rules.test_untouched import EMPTY, parts

HISTORY = {APP: {C: "mark"}}


def data_of(log, step, **given):
    return log.answer(step, **given)[0][1]


def test_an_endorsement_needs_all_that_an_approval_does():
    team = Team(PLAN_WAITS, **keys(TWO))
    assert team.by("rita", "approve plan", submission="another") == "resubmitted"
    assert team.do("breach src/x").by("rita", "approve plan") == "breach"


def test_an_approval_needs_its_approver_even_where_it_would_settle_the_matter():
    team = Team(PLAN_WAITS, **keys(TWO))
    team.by("rita", "approve plan")
    again = {key: value for key, value in team.events[-1]["data"].items() if key != "follows"}
    team.add("checkpoint.endorsed", again, actor=human("signed", "sam"))
    assert team.by("guest", "approve plan") == "not_an_approver"


def test_a_checkpoint_that_has_started_may_still_borrow_and_resets_nothing_then():
    lent = {"loan": loan(on_feature(PLANNED))}
    log = on_feature("begin, start plan, override build")
    assert [kind for kind, _ in log.answer("borrow plan", facts=lent)] == ["checkpoint.borrowed"]


def test_a_borrowed_approval_has_no_id_here_and_its_note_is_not_passed_on():
    lender = on_feature(PLANNED)
    log = borrower(lender)
    assert log["plan"]["approvals"] == [] and noted_approvals(log.state) == {} != noted_approvals(
        lender.state
    )


def test_an_omission_says_what_it_is_and_is_no_approval():
    log = parts(PLANNED).do("omit api", **EMPTY)
    assert log.events[-1]["data"]["outcome"] == "untouched" and log["api"]["approvals"] == []


def test_an_omission_does_not_let_a_resumed_session_end():
    log = parts(PLANNED)
    log.state["session"]["reopened"] = True
    assert "reopened" in log.do("omit api", **EMPTY).state["session"]


def test_a_first_plan_from_the_dialog_announces_no_further_work():
    log = Log(PLAN_WAITS, approvals=["dialog"], plan_mode="plan")
    log.state["session"]["reopened"] = True
    assert "reopened" not in log.do("approve plan", actor=human("dialog")).state["session"]


def test_to_skip_or_to_narrow_is_an_answer():
    assert list(Log("begin, skip plan")["plan"]["answered"]) == ["rita"]
    log = (
        started(BUILDING).do("submit build", facts=BOTH).do("narrow build", actor=human(), leave_out=[NOTES])
    )
    assert list(log["build"]["answered"]) == ["rita"]


def test_a_transition_stores_only_what_is_its_own():
    facts = {"checks": {"a": {}}, "revocation": {"by": "rita", "reason": "no"}}
    data = data_of(Log(f"{PLAN_WAITS}, override build"), "override plan", facts=facts, reset_later=True)
    assert data.keys().isdisjoint({"checks", "revocation", "reset_later"})
    amended = Log(f"{BUILDING}, edit plan, amend plan", amendments="keep-later")
    assert "manifest" not in data_of(amended, "restore plan", facts={"amended": []})


def test_a_rejection_approves_no_outside_change():
    log = edits(started(BUILDING)).do("submit build")
    assert "outside" not in data_of(log, "reject build") and APP in log.do("reject build").state["outside"]


def test_a_narrower_submission_keeps_the_history_and_the_base_of_the_wider():
    log = started(BUILDING).do("submit build", facts=BOTH | {"history": HISTORY})
    fixed = log.do("narrow build", actor=human(), leave_out=[NOTES])["build"]["submission"]
    assert (fixed["history"], fixed["shared"]) == (HISTORY, C)


def test_an_override_of_what_waits_keeps_nothing_of_that():
    log = (
        Log(BUILDING).do("submit build", facts={"history": HISTORY}).do("override build", facts={"shared": B})
    )
    assert (log["build"]["submission"]["history"], log["build"]["submission"]["shared"]) == ({}, B)


@pytest.mark.parametrize(
    "facts", [{"history": {APP: {"--all": ""}}}, {"unchanged": {"files": {APP: "--all"}, "count": 1}}]
)
def test_every_version_that_a_submission_names_is_a_blob_id(facts):
    with pytest.raises(InvalidEventError, match="other than a blob id"):
        Log(BUILDING).do("submit build", facts=facts)


def test_the_mark_of_a_submission_is_of_its_files_and_of_its_history():
    manifests, histories = ({APP: A}, {APP: B}), ({}, HISTORY, {APP: {C: "other"}})
    assert len({mark_of({"manifest": m, "history": h}) for m in manifests for h in histories}) == 6


def test_only_a_reopening_is_noted_as_taken_back():
    log = Log(f"{BUILDING}, edit plan", amendments="keep-later").do("amend plan", actor=human())
    assert "taken_back" not in log["plan"] and "taken_back" not in Log(BUILT)["build"]


def test_a_reset_that_does_not_follow_a_recorded_event_leaves_the_record_as_it_is():
    log = Log(f"{BUILDING}, edit plan")
    records = log.state["records"]
    data = {"checkpoint": "build", "from": "in_progress", "to": "not_started", "reason": "why"}
    assert log.add("checkpoint.reset", data, actor=SYSTEM).state["records"] == records
