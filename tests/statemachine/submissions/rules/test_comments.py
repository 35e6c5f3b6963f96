"""Words that go with an answer."""

import pytest

from phasegate.statemachine.events import statement
from phasegate.statemachine.state import declined, noted_approvals, open_rejections
from phasegate.statemachine.submissions.rules import last_line
from tests.statemachine.reviewers.rules.test_quorum import TWO, Team, keys
from tests.statemachine.rules.memory import BUILT, PLAN_WAITS, C, Log, human
from tests.statemachine.rules.test_audit import audited

COMMENTS = [{"path": "PLAN.md", "line": 1, "side": "new", "text": "so"}]


@pytest.mark.parametrize("comments", [COMMENTS, []])
def test_an_approval_holds_comments_only_if_it_has_some(comments):
    log = Log(PLAN_WAITS).do("approve plan", comments=comments, reason=None)
    event = log.events[-1]
    assert ("comments" in event["data"]) == bool(comments)
    assert list(noted_approvals(log.state)) == ["plan"] * len(comments)


def test_a_rejection_holds_its_comments():
    log = Log(PLAN_WAITS).do("reject plan", comments=COMMENTS)
    assert open_rejections(log.state)["plan"]["comments"] == COMMENTS


def test_a_signature_is_over_the_comments():
    log, data = Log(PLAN_WAITS), {"checkpoint": "plan", "reason": None, "submission": "s"}
    forms = [data, {**data, "comments": COMMENTS}, {**data, "comments": COMMENTS * 2}]
    assert len({statement(log.state, "checkpoint.approved", each) for each in forms}) == 3


@pytest.mark.parametrize("step", ["override plan", "skip plan"])
def test_the_reason_for_passing_a_checkpoint_is_no_note(step):
    assert noted_approvals(Log(f"begin, {step}").state) == {}


def test_notes_outlast_a_finished_session_until_the_next():
    log = Log(f"{BUILT}, finish")
    assert list(noted_approvals(log.state)) == ["plan", "build"]
    assert noted_approvals(log.do("begin").state) == {} == noted_approvals(log.do("abandon").state)
    assert noted_approvals(Log(f"{BUILT}, abandon").state) == {}


def test_a_comment_ends_where_it_begins_unless_it_says_otherwise():
    assert (last_line({"line": 2}), last_line({"line": 2, "end_line": 5})) == (2, 5)


@pytest.mark.parametrize("safety", [{"returnable": True}, {"undoable": True}, {}])
def test_a_declined_breach_is_to_be_undone_if_that_loses_nothing_and_until_it_changes(safety):
    log = Log("begin").do("breach src/x", **safety).do("undo", actor=human())
    assert bool(declined(log.state)) == bool(safety)
    assert not declined(log.do("breach src/x", after=C).state)


def test_only_a_human_declines_and_only_a_breach():
    assert Log("begin, breach src/x").answer("undo") == "human_only"
    assert Log("begin").answer("undo", actor=human()) == "no_breach"


def test_all_that_a_quorum_said_goes_with_its_approval():
    team = Team(PLAN_WAITS, **keys(plan=TWO))
    assert team.by("rita", "approve plan", reason="one", comments=COMMENTS) == "endorsed"
    assert noted_approvals(team.state) == {}
    assert team.by("sam", "approve plan", reason="two") == "approved"
    said = noted_approvals(team.state)["plan"]
    assert (said["reason"], said["comments"]) == ("one\ntwo", COMMENTS) and audited(team.lines)
