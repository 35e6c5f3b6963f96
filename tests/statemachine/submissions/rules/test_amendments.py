"""`amendments: keep-later`, in the rules alone."""

import json

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.audit import Audit
from phasegate.statemachine.events import statement
from phasegate.statemachine.state import (
    FILES_CHANGED,
    awaited,
    can_end_by_itself,
    from_before,
    holds,
    waiting,
)
from phasegate.statemachine.submissions.rules import kept_for
from tests.statemachine.rules.memory import BUILDING, BUILT, PLANNED, A, B, Log, checkpoint, human, source
from tests.statemachine.rules.test_gate import answer

CHANGE = "edit plan, amend plan, submit plan"
AMENDED = f"{BUILT}, {CHANGE}"
UNDONE = {"amended": []}


def keeping(history, **keys):
    return Log(history, amendments="keep-later", **keys)


def passes(log, action="push"):
    return answer(log, action)[0]


def audit(lines):
    checking = Audit(lambda *_: True, lambda state, request, refusal: refusal.why)
    for line in lines:
        checking.take(line)
    checking.close()
    return checking.state


def test_later_approvals_open_no_gate_until_the_amendment_is_approved():
    log = keeping(AMENDED)
    assert log["build"]["status"] == "approved" and kept_for(log.state, "plan") == ["build"]
    assert not (holds(log.state, "build") or passes(log) or passes(log, "commit") or passes(log, "write"))
    assert log.answer("finish") == "unfinished"
    assert not passes(log.do("reject plan")) and not passes(log.do("submit plan"))
    log.do("approve plan")
    assert holds(log.state, "build") and passes(log) and audit(log.lines) == log.state


@pytest.mark.parametrize("way", ["override", "skip"])
def test_any_decision_of_a_humans_ends_an_amendment(way):
    assert passes(keeping(f"{AMENDED}, {way} plan"))


def test_a_kept_submission_has_its_turn_afterwards():
    log = keeping(f"{BUILDING}, submit build, {CHANGE}")
    assert waiting(log.state) == ["plan"] and log.answer("approve build") == "out_of_order"
    assert waiting(log.do("approve plan").state) == ["build"] and passes(log.do("approve build"))


def test_an_override_answers_only_for_the_amendments_before_it():
    log = keeping(f"{BUILDING}, {CHANGE}, override build")
    assert passes(log) and not passes(log.do(CHANGE))


def test_the_record_holds_an_amendment_of_what_was_only_submitted():
    log = keeping("begin, start plan, submit plan, override build, edit plan, amend plan")
    assert not passes(log) and log.state["records"]["s2"][1] == len(log.lines)


def test_each_amended_checkpoint_before_it_must_be_approved():
    both = {"plan": checkpoint(), "api": checkpoint(), "build": checkpoint("plan", "api")}
    log = keeping(f"{PLANNED}, start api, submit api, approve api, override build", checkpoints=both)
    log.do(f"{CHANGE}, edit api, amend api, submit api")
    assert sorted(awaited(log.state, "build")) == ["api", "plan"]
    assert not passes(log.do("approve api")) and passes(log.do("approve plan"))


def test_a_workflow_without_the_amended_checkpoint_awaits_nothing():
    alone = source(checkpoints={"build": checkpoint()}, gates=[{"push": ["/src/"], "needs": "build"}])
    assert passes(keeping(AMENDED).do("adopt", workflow=alone))


@pytest.mark.parametrize(
    ("log", "step", "why"),
    [
        (lambda: Log(f"{BUILT}, edit plan"), "amend plan", "nothing_to_keep"),
        (lambda: keeping(f"{PLANNED}, edit plan"), "amend plan", "nothing_to_keep"),
        (lambda: keeping(BUILT), "amend plan", "unchanged"),
        (lambda: keeping(BUILDING), "withdraw build", "not_amended"),
        (lambda: keeping(BUILDING), "restore build", "not_amended"),
        (lambda: keeping(AMENDED), "restore plan", "not_as_approved"),
    ],
)
def test_refusals(log, step, why):
    assert log().answer(step, facts={"amended": ["PLAN.md"]}) == why


@pytest.mark.parametrize("since", ["", "reject plan", CHANGE, "reject plan, submit plan"])
def test_undoing_brings_back_the_very_approval(since):
    log = keeping(BUILT)
    approved = log["plan"]
    log.do(CHANGE).do(since).do("restore plan", facts=UNDONE)
    assert all(log["plan"][key] == approved[key] for key in ("status", "submission", "approval", "reworking"))
    assert passes(log) and log.state["records"]["s2"][1] == len(log.lines) and audit(log.lines) == log.state


def test_what_was_never_approved_is_not_restored():
    log = keeping(f"begin, start plan, submit plan, override build, {CHANGE}")
    assert log.answer("restore plan", facts=UNDONE) == "not_as_approved"
    with pytest.raises(InvalidEventError, match="no approval to go back to"):
        log.add("checkpoint.restored", {"checkpoint": "plan", "to": "approved"})


@pytest.mark.parametrize("steps", ["reopen plan", "reject plan, withdraw plan"])
def test_a_reopening_resets_and_leaves_nothing_to_restore(steps):
    log = keeping(f"{AMENDED}, {steps}")
    assert log["build"]["status"] == "not_started" and audit(log.lines) == log.state
    assert log.answer("restore plan", facts=UNDONE) == "not_amended"


def test_reset_later_is_signed_for_and_owes_its_resets():
    log = keeping(AMENDED)
    plain, (both, _) = log.answer("approve plan")[0], log.answer("approve plan", reset_later=True)
    assert statement(log.state, *plain) != statement(log.state, *both)
    log.do("approve plan", reset_later=True)
    assert log["build"]["status"] == "not_started" and not passes(log) and audit(log.lines) == log.state
    with pytest.raises(InvalidEventError, match="lacks the reset"):
        audit(log.lines[:-1])


def test_reset_later_with_nothing_to_reset_is_a_plain_approval():
    log = Log("begin, start plan, submit plan")
    assert log.answer("approve plan", reset_later=True) == log.answer("approve plan")
    kind, data = log.answer("approve plan")[0]
    with pytest.raises(InvalidEventError, match="`reset_later` is not what the rules give"):
        audit([*log.lines, log.line(kind, data | {"reset_later": True}, actor=human())])


def test_an_amendment_that_the_workflow_does_not_allow_fails_the_audit():
    drafts = keeping(f"{BUILT}, edit plan").answer("amend plan")
    log = Log(f"{BUILT}, edit plan")
    with pytest.raises(InvalidEventError, match="nothing_to_keep"):
        audit([*log.lines, log.line(*drafts[0])])


def test_a_record_does_not_end_between_a_reopening_and_its_resets():
    log = Log(f"{BUILDING}, reopen plan")
    assert json.loads(log.lines[log.state["records"]["s2"][1] - 1])["type"] == "checkpoint.reset"


@pytest.mark.parametrize("steps", [CHANGE, "reopen plan"])
def test_what_was_approved_before_an_earlier_finish_is_held_up_too(steps):
    log = keeping("", sessions="per-branch").do(f"{BUILT}, finish", facts={"branch": "feature"})
    log.do("quick", facts={"manifest": {"src/app.py": B}}).do(
        "resume", facts={"id": "s2", "branch": "feature"}
    )
    assert passes(log) and not passes(log.do(steps))
    assert answer(log, "push", ends=(None, B)) == (True, "approved")


def test_work_done_before_the_gate_shut_again_is_not_taken_for_the_humans():
    log = keeping("begin").add("tree.observed", {"baselines": {"plan": {"files": {"src/notes": B}}}})
    log.do("start plan, submit plan, approve plan, start build")
    for step in (CHANGE, "approve plan"):
        log.add("tree.observed", {"baselines": {"plan": {"files": {"src/notes": B, "src/app.py": A}}}}).do(
            step
        )
    log.do("submit build", facts={"manifest": {"src/notes": B, "src/app.py": A}})
    assert from_before(log.state, "build") == ["src/notes"]


@pytest.mark.parametrize(("channel", "ends"), [("terminal", True), ("dialog", False)])
def test_a_new_plan_from_the_dialog_keeps_a_resumed_session_open(channel, ends):
    keys = {"sessions": "per-branch", "approvals": ["terminal", "dialog"], "plan_mode": "plan"}
    log = keeping("", **keys).do(f"{BUILT}, finish", facts={"branch": "feature"})
    log.do("resume", facts={"id": "s2", "branch": "feature"}).do(CHANGE)
    assert can_end_by_itself(log.do("approve plan", actor=human() | {"channel": channel}).state) is ends


@pytest.mark.parametrize(
    ("name", "reason", "then", "comes_back"),
    [
        ("build", FILES_CHANGED, "submit build, reject build", True),
        ("build", FILES_CHANGED, "submit build, reopen build", False),
        ("build", "another", "", False),
        ("plan", FILES_CHANGED, "", False),
    ],
)
def test_approved_work_comes_back_only_if_nothing_but_more_work_took_it_away(name, reason, then, comes_back):
    log = Log(BUILT if name == "build" else PLANNED)
    approved = log[name]["submission"]
    log.do(f"reopen {name}", reason=reason).do(then)
    assert log.answer(f"restore {name}", facts={"amended": ["a"]}) in ("not_amended", "not_as_approved")
    assert (log.answer(f"restore {name}", facts={"amended": []}) != "not_amended") == comes_back
    if comes_back:
        assert log.do(f"restore {name}", facts={"amended": []})[name]["submission"] == approved
