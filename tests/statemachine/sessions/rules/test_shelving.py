"""Sessions that are parked or finished, and their return."""

import json

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine import shelf
from phasegate.statemachine.patterns import record_path
from phasegate.statemachine.state import FILES_CHANGED, all_records, is_being_resolved
from tests.statemachine.rules.memory import (
    APP,
    BUILT,
    PLANNED,
    TESTS,
    A,
    B,
    C,
    Log,
    breach,
    checkpoint,
    human,
    source,
)
from tests.statemachine.rules.test_audit import fault
from tests.statemachine.rules.test_gate import answer

KEYS = {"sessions": "per-branch", "clean_merges": "carry"}
ON_IT = {"id": "s2", "branch": "feature"}
FINISHED = f"{BUILT}, finish"


def on_feature(history, **keys):
    return Log(**KEYS, **keys).do(history, facts={"branch": "feature"})


def resolving():
    return on_feature(FINISHED).do("unpark", facts={**ON_IT, "resolving": [APP]})


def test_a_parked_session_opens_no_write_gate_until_it_is_back():
    log = on_feature(f"{PLANNED}, park")
    assert answer(log, "write") == (False, "no_session") and list(shelf.parked(log.state)) == ["s2"]
    assert all_records(log.state) == {"s2": [2, 5]} and not log.state["records"]
    assert answer(log.do("unpark", facts=ON_IT), "write") == (True, "approved")
    assert (
        log.state["records"] == {"s2": [2, 5]} and not log.state["shelf"] and fault(log.lines) == "verified"
    )


def test_its_approvals_stay_good_for_a_push_unless_they_are_spent():
    log = on_feature(f"{BUILT}, park")
    assert answer(log, "push") == (True, "approved")
    assert not answer(log, "push", spent=True)[0] and not answer(log, "push", ends=(None, B))[0]


def test_its_record_verifies_alone_though_a_workflow_and_a_breach_came_meanwhile():
    log = on_feature(f"{PLANNED}, park").do("adopt", workflow=source(**KEYS, notify="true"))
    log.do("breach src/x").do("unpark", facts=ON_IT)
    own = [line for line in log.lines if json.loads(line)["session"] == "s2"]
    assert fault(own) == "verified" and record_path("s2") == ".phasegate/records/s2.jsonl"
    assert "does not follow" in fault(own[:3] + own[4:])


@pytest.mark.parametrize("change", [{"breaches": [breach()]}, {"workflow": source()}, {"drop_in": True}])
def test_a_return_cannot_bring_its_own_workflow_or_breaches_into_a_log(change):
    log = on_feature("begin, park")
    [(kind, data)] = log.answer("unpark", facts=ON_IT)
    with pytest.raises(InvalidEventError, match="disagrees"):
        log.add(kind, data | change)


def test_only_what_is_on_the_shelf_returns():
    log = on_feature("begin, park").do("unpark", facts=ON_IT)
    with pytest.raises(InvalidEventError, match="neither parked nor finished"):
        log.do("unpark", facts=ON_IT)


def test_a_run_is_forgotten_if_other_evidence_is_asked_for_meanwhile():
    log = on_feature(f"{PLANNED}, pass build, park", evidence=TESTS)
    log.do("adopt", workflow=source({"tests": {"command": "make"}}, **KEYS)).do("unpark", facts=ON_IT)
    assert log["build"]["runs"] == {}


@pytest.mark.parametrize("step", ["park", "move"])
def test_a_session_of_no_branch_is_neither_parked_nor_moved(step):
    with pytest.raises(InvalidEventError, match="no session of a branch"):
        Log("begin").do(step, facts=ON_IT)


def test_a_session_follows_its_branch_whether_open_or_parked():
    log = on_feature("begin").do("move", facts={"branch": "second"}).do("park")
    assert shelf.of_branch(log.state, "second", finished=False) == "s2"
    log.add("tree.observed", {"branches": {"s2": "third", "unknown": None}})
    assert [shelf.of_branch(log.state, name, finished=False) for name in ("second", "third")] == [None, "s2"]


@pytest.mark.parametrize(("history", "allowed"), [(BUILT, True), (f"{BUILT}, reopen build", False)])
def test_a_dead_branchs_session_is_forgotten_but_its_approvals_stand(history, allowed):
    log = on_feature(f"{history}, park").add("tree.observed", {"branches": {"s2": None}})
    assert not log.state["shelf"] and answer(log, "push")[0] is allowed


def test_any_number_of_finished_sessions_is_kept_but_only_one_for_a_branch():
    log = on_feature(f"{FINISHED}, {FINISHED}")
    assert len(log.state["shelf"]) == 1
    for number in range(10):
        log.do(FINISHED, facts={"branch": str(number)})
    assert [each["session"]["branch"] for each in log.state["shelf"].values()] == ["feature", *"0123456789"]


def test_only_a_human_resumes_a_finished_session():
    log = on_feature(FINISHED)
    with pytest.raises(InvalidEventError, match="finished session"):
        log.do("unpark", facts=ON_IT)
    assert log.answer("resume", facts=ON_IT, actor=log.events[1]["actor"]) == "human_only"
    assert log.answer("resume", facts={"unfit": "not_resumable"}) == "not_resumable"
    assert answer(log.do("resume", facts=ON_IT), "write") == (True, "approved")
    assert log.answer("resume", facts=ON_IT) == "session_open" and fault(log.lines) == "verified"


@pytest.mark.parametrize(
    "withdrawal",
    [
        "abandon",
        "reopen build",
        "reopen plan",
        "reopen build, submit build, reject build",
        "reopen build, park",
    ],
)
@pytest.mark.parametrize("step", ["resume", "unpark"])
def test_an_approval_that_is_withdrawn_after_a_return_passes_no_gate(step, withdrawal):
    log = on_feature(FINISHED).do("resume", facts=ON_IT)
    log.do("reopen build, submit build, approve build, finish", facts={"manifest": {APP: B}})
    log.do(step, facts={**ON_IT, "resolving": [APP]})
    assert answer(log, "push", ends=(None, B))[0]
    log.do(withdrawal, facts={"resting": {}, "tip": None})
    for action in ("commit", "push"):
        assert not any(answer(log, action, ends=(None, blob))[0] for blob in (A, B))
    assert fault(log.lines) == "verified"


def test_what_is_approved_again_after_a_return_lasts_again():
    log = (
        on_feature(FINISHED).do("resume", facts=ON_IT).do("reopen build, submit build, approve build, finish")
    )
    assert answer(log, "push") == (True, "approved")


def test_a_session_that_is_back_for_a_resolution_opens_no_write_gate():
    log = resolving()
    assert answer(log, "write") == (False, "resolving")
    assert answer(log.do("reopen build, submit build, approve build"), "write") == (False, "resolving")
    assert answer(log.do("reopen plan, submit plan, approve plan"), "write") == (True, "approved")


def test_a_file_is_being_resolved_until_that_version_is_submitted():
    state = resolving().state
    submitted = state["checkpoints"]["build"]["submission"]["manifest"][APP]
    assert is_being_resolved(state, APP, "other") and not is_being_resolved(state, APP, submitted)
    assert not is_being_resolved(state, "src/other.py", "other")


def test_a_rejected_resolution_may_be_mended_and_nothing_else():
    log = resolving().do("reopen build, submit build, reject build")
    assert answer(log, "write") == (True, "conflict") and not answer(log, "write", "src/other.py")[0]


@pytest.mark.parametrize(("keys", "allowed"), [(KEYS, True), ({}, False)])
def test_conflicts_are_writable_only_where_merges_are_carried(keys, allowed):
    assert answer(Log(FINISHED, **keys), "write", unmerged=[APP])[0] is allowed


def test_an_approved_file_that_would_undo_upstreams_change_does_not_pass():
    assert answer(on_feature(BUILT), "push", ends=(B, A)) == (False, "not_in_manifest")


def test_a_withdrawal_leaves_what_else_was_approved():
    log = on_feature("quick").do(FINISHED, facts={"branch": "feature", "manifest": {APP: B}})
    (name,) = log.state["shelf"]
    log.do("resume, reopen build", facts={"id": name, "branch": "feature"})
    assert answer(log, "push") == (True, "approved") and not answer(log, "push", ends=(None, B))[0]


def test_a_withdrawal_takes_back_the_version_of_every_finish():
    log = on_feature(FINISHED)
    for blob in (B, C):
        log.do("resume", facts=ON_IT)
        log.do("edit build").do("reopen build", reason=FILES_CHANGED)
        log.do("submit build, approve build, finish", facts={"manifest": {APP: blob}})
    log.do("resume", facts=ON_IT).do("abandon")
    assert not any(answer(log, "push", ends=(None, blob))[0] for blob in (A, B, C))


@pytest.mark.parametrize(
    ("history", "given", "is_noted"),
    [
        (BUILT, {"actor": human()}, True),
        (BUILT, {}, False),
        (BUILT, {"actor": human(), "reason": FILES_CHANGED}, False),
        (BUILT.removesuffix(", approve build"), {"actor": human()}, False),
    ],
)
def test_only_a_humans_withdrawal_of_an_approval_is_noted(history, given, is_noted):
    assert bool(on_feature(history).do("reopen build", **given)["build"].get("taken_back")) is is_noted


def test_an_approval_stands_though_its_branch_died_before_its_session_finished():
    log = on_feature(f"{BUILT}, park", checkpoints=source()["checkpoints"] | {"ship": checkpoint("build")})
    assert answer(log.add("tree.observed", {"branches": {"s2": None}}), "push") == (True, "approved")


def test_no_parked_session_is_pushed_off_the_shelf_by_others():
    log = on_feature(f"{PLANNED}, park")
    for number in range(10):
        log.do(FINISHED, facts={"branch": str(number)})
    finished = list(log.state["shelf"])[1:]
    log.do("begin, park", facts={"branch": "other"}).do("unpark", facts=ON_IT)
    assert answer(log, "write") == (True, "approved") and len(finished) == 10
    assert list(log.state["shelf"])[:-1] == finished and len(shelf.parked(log.state)) == 1


def test_no_session_returns_over_an_open_one():
    log = on_feature("begin, park")
    [(kind, data)] = log.answer("unpark", facts=ON_IT)
    with pytest.raises(InvalidEventError):
        log.do("begin", facts={"branch": "other"}).add(kind, data)
