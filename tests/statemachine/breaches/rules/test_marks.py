"""Outside changes, and the files that a reviewer leaves out."""

import json

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.state import awaited, breached, marked
from tests.statemachine.rules.memory import AGENT, APP, BUILDING, PLAN_WAITS, TESTS, A, B, C, Log, human
from tests.statemachine.rules.test_audit import fault
from tests.statemachine.rules.test_gate import answer

KEYS = {"outside_changes": "review", "sessions": "per-branch"}
NOTES = "src/notes/a.md"
BOTH = {"manifest": {APP: A, NOTES: B}, "before": {APP: None, NOTES: None}, "unticked": {NOTES: "text"}}


def started(history=PLAN_WAITS, **keys):
    return Log(**KEYS | keys).do(history, facts={"branch": "feature"})


def edits(log, path=APP, **more):
    return log.add("outside.detected", {"path": path, "before": C, "after": A, "background": False} | more)


def submitted(**keys):
    return started(BUILDING, **keys).do("submit build", facts=BOTH)


def narrowed():
    return submitted().do("narrow build", actor=human(), leave_out=["src/notes"])


def own(log, session):
    return [line for line in log.lines if json.loads(line)["session"] == session]


def test_a_mark_blocks_nothing_and_ends_with_the_approval_that_lists_it():
    log = edits(started()).do("approve plan, start build, submit build")
    assert list(marked(log.state)) == [APP] and not breached(log.state) and not answer(log, "push")[0]
    assert not log.do("approve build").state["outside"] and log.events[-1]["data"]["outside"] == [APP]
    assert fault(log.lines) == "verified"


@pytest.mark.parametrize(
    ("step", "stays"), [("override build", False), ("quick", False), ("skip plan", True)]
)
def test_a_skip_is_no_approval_of_it(step, stays):
    facts = {"manifest": {APP: A}, "before": {APP: C}}
    assert bool(edits(started()).do(step, facts=facts).state["outside"]) == stays


@pytest.mark.parametrize(("after", "stays"), [(A, False), (B, True)])
def test_nor_is_that_of_a_submission_from_before_the_change(after, stays):
    assert bool(edits(submitted(), after=after).do("approve build").state["outside"]) == stays


def test_a_second_edit_hides_neither_the_first_version_nor_the_job():
    log = edits(edits(started(), background=True), before=A, after=B)
    assert log.state["outside"][APP] == {"before": C, "after": B, "background": True, "seq": 6}


def test_only_a_gated_file_that_is_no_breach_is_marked_and_only_where_the_workflow_says_so():
    undone = started().do(f"breach {APP}")
    undone.add("breach.cleared", {"path": APP, "before": A, "after": A, "command": None})
    for log, path in [
        (started(outside_changes="breach"), APP),
        (started(), "README.md"),
        (started().do(f"breach {APP}"), APP),
        (undone, APP),
    ]:
        with pytest.raises(InvalidEventError, match=r"marks a file|takes a breach"):
            edits(log, path, after=B)


def test_only_a_mark_is_cleared():
    log = edits(started()).add("outside.cleared", {"path": APP})
    with pytest.raises(InvalidEventError, match="not marked"):
        log.add("outside.cleared", {"path": APP})


def test_an_approval_that_keeps_quiet_about_a_mark_does_not_verify():
    log = edits(submitted())
    [(kind, data)] = log.answer("approve build")
    del data["outside"]
    assert "`outside` is not what the rules give" in fault(log.add(kind, data, actor=human()).lines)


def test_both_come_back_with_a_parked_session_and_are_in_the_next_record():
    log = edits(narrowed()).do("park").add("outside.cleared", {"path": APP})
    log.add("tree.observed", {"taken_in": [NOTES]})
    edits(log, "src/other").do("unpark", facts={"id": "s2", "branch": "feature"})
    assert list(marked(log.state)) == [APP, "src/other"] and log.state["left_out"] == {NOTES: B}
    later = log.do("abandon, begin").state["session"]["id"]
    assert {fault(log.lines), fault(own(log, "s2")), fault(own(log, later))} == {"verified"}


@pytest.mark.parametrize("key", ["outside", "left_out"])
@pytest.mark.parametrize(("leaving", "step"), [("abandon", "begin"), ("park", "unpark")])
def test_a_session_cannot_shed_them(key, leaving, step):
    log = edits(narrowed()).do(leaving)
    [(kind, data)] = log.answer(step, facts={"id": "s2", "branch": "feature"})
    del data[key]
    with pytest.raises(InvalidEventError, match="disagrees"):
        log.add(kind, data)


def test_a_mark_that_no_manifest_could_list_ends_with_its_session():
    log = edits(started(gates=[{"write": ["/src/"], "needs": "plan"}]), "src/other")
    assert not log.do("approve plan, start build, submit build, approve build, finish").state["outside"]


def test_a_file_that_is_left_out_is_neither_committed_nor_pushed_until_a_manifest_lists_it():
    log = edits(narrowed().do("approve build"), NOTES)
    assert (log["build"]["submission"]["manifest"], log["build"]["submission"]["unticked"]) == ({APP: A}, {})
    assert answer(log, "push")[0] and not answer(log, "push", NOTES, ends=(None, B))[0]
    assert answer(log, "commit", NOTES) == (False, "left_out") and not marked(log.state)
    assert not log.do("reopen build").do("submit build", facts=BOTH).state["left_out"] and marked(log.state)
    assert fault(log.lines) == "verified"


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"actor": AGENT}, "human_only"),
        ({"submission": "another"}, "resubmitted"),
        ({"facts": {"drift": {"build": [APP]}}}, "changed"),
        ({"leave_out": [NOTES, "src/no"]}, "not_listed"),
        ({"leave_out": []}, "not_listed"),
        ({"leave_out": ["src"]}, "nothing_left"),
        ({"facts": {"committed": [NOTES]}}, "committed"),
    ],
)
def test_what_keeps_a_file_from_being_left_out(given, why):
    assert submitted().answer("narrow build", **{"actor": human(), "leave_out": [NOTES]} | given) == why


def test_nothing_is_left_out_under_breach():
    log = submitted(outside_changes="breach")
    assert log.answer("narrow build", actor=human(), leave_out=[NOTES]) == "no_leaving_out"


def test_a_narrowing_that_brings_other_content_does_not_verify():
    log = submitted()
    [(kind, data)] = log.answer("narrow build", actor=human(), leave_out=[NOTES])
    log.add(kind, data | {"manifest": {APP: C}}, actor=human())
    assert "`manifest` is not what the rules give" in fault(log.lines)


def test_a_narrower_amendment_is_still_one_and_what_it_keeps_cannot_be_narrowed():
    log = submitted(amendments="keep-later").do("edit plan, amend plan")
    log.do("submit plan", facts={"manifest": {"PLAN.md": B, "draft.md": B}})
    log.do("narrow plan", actor=human(), leave_out=["draft.md"])
    assert awaited(log.state, "build") == ["plan"]
    assert log.answer("narrow build", actor=human(), leave_out=[NOTES]) == "out_of_order"


def test_marks_add_up_and_an_override_ends_only_those_that_it_lists():
    log = edits(edits(started()), NOTES).do("override build")
    assert log.events[-1]["data"]["outside"] == [APP] and list(marked(log.state)) == [NOTES]


def test_a_mark_outlasts_its_session_until_it_is_shown():
    log = edits(started(), NOTES).do("approve plan, start build, submit build, approve build, finish")
    assert list(log.state["outside"]) == [NOTES]


def test_files_that_are_left_out_add_up_until_a_quick_approval_lists_them():
    log = started(BUILDING).do("submit build", facts={"manifest": {APP: A, NOTES: B, "src/b": C}})
    for path in (NOTES, "src/b"):
        log.do("narrow build", actor=human(), leave_out=[path])
    assert log.state["left_out"] == {NOTES: B, "src/b": C}
    assert log.do("quick", facts={"manifest": {NOTES: B}}).state["left_out"] == {"src/b": C}


@pytest.mark.parametrize(("then", "why"), [("breach src/x", "breach"), ("fail build", "evidence")])
def test_nothing_is_left_out_of_what_cannot_be_approved(then, why):
    log = started(BUILDING, evidence=TESTS).do("pass build").do("submit build", facts=BOTH).do(then)
    assert log.answer("narrow build", actor=human(), leave_out=[NOTES]) == why
