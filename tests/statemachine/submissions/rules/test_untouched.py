"""`skip: untouched`."""

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.state import SYSTEM, holds, is_omitted, pushable, startable
from phasegate.statemachine.submissions.rules import (
    has_approved_work,
    in_the_way,
    last_omissible,
    omissible,
    skipped_by_a_human,
)
from tests.statemachine.rules.memory import AGENT, PLANNED, A, Log, checkpoint, human
from tests.statemachine.rules.test_audit import audited

PARTS = {
    "plan": checkpoint(covers=["/PLAN.md"], skip="human"),
    "api": checkpoint("plan", covers=["/api/"], skip="untouched"),
    "build": checkpoint("plan", skip="untouched"),
}
EMPTY = {"actor": SYSTEM, "facts": {"manifest": {}}}
BUILT = f"{PLANNED}, start build, submit build, approve build"


def parts(history, **keys):
    return Log(history, **{"checkpoints": PARTS, **keys})


def test_it_holds_until_a_file_changes_and_is_nobodys_approval():
    log = parts(BUILT).do("omit api", **EMPTY)
    assert holds(log.state, "api") and pushable(log.state, "api") == {} and is_omitted(log["api"])
    assert skipped_by_a_human(log.state) == [] and audited(log.lines).unsigned == 2
    assert not holds(log.do("edit api").state, "api")


@pytest.mark.parametrize(
    ("history", "step", "given", "why"),
    [
        (PLANNED, "omit api", {"facts": {"manifest": {"api/a": A}}}, "touched"),
        (PLANNED, "omit api", {"actor": AGENT}, "not_omissible"),
        (PLANNED, "omit api", {"actor": human()}, "not_omissible"),
        ("begin", "omit plan", {}, "not_omissible"),
        ("begin", "omit api", {}, "out_of_order"),
        (f"{PLANNED}, start api, submit api", "omit api", {}, "not_omissible"),
        (PLANNED, "skip api", {"actor": human()}, "not_skippable"),
        ("begin", "skip plan", {}, "human_only"),
    ],
)
def test_what_is_refused(history, step, given, why):
    assert parts(history).answer(step, **EMPTY | given) == why


@pytest.mark.parametrize(("name", "manifest"), [("api", {"api/a": A}), ("plan", {})])
def test_the_audit_refuses_a_forged_one(name, manifest):
    ((kind, data),) = parts(PLANNED).answer("omit api", **EMPTY)
    log = parts(PLANNED if name == "api" else "begin")
    log.add(kind, data | {"checkpoint": name, "manifest": manifest}, actor=SYSTEM)
    with pytest.raises(InvalidEventError, match="the rules refuse this `omit`"):
        audited(log.lines)


def test_a_record_takes_it_in_only_straight_after_an_approval():
    at_once, later = (
        parts(BUILT).do("omit api", **EMPTY),
        parts(f"{BUILT}, start api").do("omit api", **EMPTY),
    )
    ends = [log.state["head"]["seq"] - log.state["records"]["s2"][1] for log in (at_once, later)]
    assert ends == [0, 2]


@pytest.mark.parametrize(
    ("history", "last"), [("", []), (PLANNED, []), (BUILT, ["api"]), (f"{BUILT}, edit build", [])]
)
def test_the_rest_is_omitted_only_once_work_is_approved(history, last):
    assert last_omissible(parts(history).state) == last


@pytest.mark.parametrize(("touched", "first"), [([], "api"), (["build"], "build"), (["api", "build"], "api")])
def test_the_next_step_is_where_the_work_is(touched, first):
    assert in_the_way(parts(PLANNED).state, list(PARTS), touched) == first


def test_a_session_may_begin_behind_one():
    checkpoints = {
        "api": checkpoint(skip="untouched"),
        "plan": checkpoint("api"),
        "build": checkpoint("plan"),
    }
    assert startable(parts("", checkpoints=checkpoints).state) == ["api", "plan"]
    assert startable(parts("begin", checkpoints=checkpoints).state) == ["api"]


def test_an_amendment_is_not_omitted_but_a_submission_that_was_undone_is():
    checkpoints = PARTS | {"build": checkpoint("api", skip="untouched")}
    log = parts(f"{PLANNED}, start api, submit api", checkpoints=checkpoints, amendments="keep-later")
    assert "api" not in omissible(log.state)
    assert "api" in omissible(log.do("edit api").state)
    log.do("reopen api, submit api, approve api, start build, edit api, amend api")
    assert log.answer("omit api", **EMPTY) == "not_omissible"


def test_a_humans_skip_and_an_omission_are_told_apart_and_neither_is_work():
    log = parts("begin, skip plan").do("omit api", **EMPTY)
    assert skipped_by_a_human(log.state) == ["plan"] and not has_approved_work(log.state)
