"""The questions that are asked of a state."""

import pytest

from phasegate.statemachine import state as statemachine_state
from phasegate.statemachine.patterns import has_judged_gate
from phasegate.statemachine.state import (
    LAPSES,
    Refusal,
    all_approved,
    all_records,
    approved_manifest,
    asks_for_evidence,
    awaited,
    behind_write_gates,
    breached,
    can_end_by_itself,
    copy_in,
    covers_files,
    from_before,
    guarded,
    initial,
    is_being_resolved,
    is_open,
    is_returnable,
    is_settled,
    just_abandoned,
    lapse_in,
    may_begin_with,
    noted_approvals,
    on_loan,
    open_rejection,
    pins_command_in,
    resolving,
    shut,
    startable,
    starts_a_record,
    tells_all_in_chat,
    waiting,
)
from tests.statemachine.rules.memory import BUILDING, BUILT, PLAN_WAITS, PLANNED, TESTS, A, Log

LAST_OPENS_WRITES = {"gates": [{"write": ["**"], "needs": "build"}]}
REJECTED = f"{PLAN_WAITS}, reject plan"


# fmt: off
@pytest.mark.parametrize(("question", "history", "keys", "expected"), [
    (waiting,            PLAN_WAITS,                {},                  ["plan"]),
    (waiting,            BUILDING,                  {},                  []),
    (startable,          "begin",                   {},                  ["plan"]),
    (startable,          PLAN_WAITS,                {},                  []),
    (startable,          PLANNED,                   {},                  ["build"]),
    (startable,          f"{PLANNED}, edit plan",   {},                  []),
    (shut,               "",                        {},                  ["plan"]),
    (shut,               PLANNED,                   {},                  []),
    (shut,               f"{PLANNED}, edit plan",   {},                  ["plan"]),
    (guarded,            "",                        {},                  ["plan"]),
    (guarded,            "",                        {"mode": "watch"},   []),
    (behind_write_gates, PLAN_WAITS,                {},                  []),
    (behind_write_gates, f"{BUILT}, edit plan",     {},                  ["plan"]),
    (behind_write_gates, PLANNED,                   LAST_OPENS_WRITES,   []),
    (behind_write_gates, BUILT,                     LAST_OPENS_WRITES,   ["plan", "build"]),
    (asks_for_evidence,  "",                        {},                  False),
    (asks_for_evidence,  "",                        {"evidence": TESTS}, True),
    (can_end_by_itself,  BUILDING,                  {},                  False),
    (can_end_by_itself,  BUILT,                     {},                  True),
    (can_end_by_itself,  BUILT,                     LAST_OPENS_WRITES,   False),
    (just_abandoned,     "",                        {},                  None),
    (just_abandoned,     "begin, abandon",          {},                  "s2"),
    (just_abandoned,     "begin, abandon, begin",   {},                  None),
    (just_abandoned,     f"{BUILT}, finish",        {},                  None),
])
def test_about_the_whole_state(question, history, keys, expected):
    assert question(Log(history, **keys).state) == expected


@pytest.mark.parametrize(("history", "holds", "is_stale"), [
    (BUILDING,                 False, False),
    (BUILT,                    True,  False),
    (f"{BUILT}, edit build",   False, True),
    (f"{BUILT}, edit plan",    False, True),
    ("begin, override build",  False, True),
])
def test_a_checkpoint_holds_only_with_all_before_it(history, holds, is_stale):
    state = Log(history).state
    assert (statemachine_state.holds(state, "build"), statemachine_state.is_stale(state, "build")) == (holds, is_stale)
# fmt: on


def test_only_the_gates_that_are_asked_about_count():
    assert behind_write_gates(Log(BUILT).state, []) == []


def test_the_last_rejection_is_open_until_the_next_move():
    log = Log(f"{REJECTED}, submit plan")
    assert open_rejection(log.state, "plan") is None
    assert open_rejection(log.do("reject plan", reason="again").state, "plan")["reason"] == "again"


def test_a_copy_has_a_name_that_no_test_runner_collects():
    assert copy_in("folder", "tests/test_a.py") == "folder/tests/test_a.py.kept"


def test_what_undo_can_put_back():
    state = Log("begin").do("breach copied", kept="there", returnable=True).do("breach bare").state
    assert [path for path in ("copied", "bare", "other") if is_returnable(state, path)] == ["copied"]


@pytest.mark.parametrize(
    ("keys", "expected"), [({}, False), ({"steps": "auto"}, True), ({"version": 2}, True)]
)
def test_the_chat_tells_all_with_implied_steps_or_version_2(keys, expected):
    assert tells_all_in_chat(Log(**keys).state["workflow"]) is expected


def test_a_checkpoint_covers_what_its_gates_carry():
    assert covers_files(Log().state["workflow"], "build")
    assert not covers_files(Log(gates=[]).state["workflow"], "build")


@pytest.mark.parametrize(
    ("files", "expected"), [({"src/app.py": A}, ["src/app.py"]), ({"src/app.py": None}, []), ({}, [])]
)
def test_a_file_is_from_before_if_it_was_so_as_its_gate_opened(files, expected):
    state = {**Log(BUILT).state, "baselines": {"plan": {"files": files}}}
    assert from_before(state, "build") == expected and from_before(state, "plan") == []


def test_only_a_first_checkpoints_files_begin_a_session_and_only_under_auto():
    automatic = Log(steps="auto").state["workflow"]
    assert may_begin_with(automatic, ["PLAN.md"]) and not may_begin_with(automatic, ["src/a.py"])
    assert not may_begin_with(Log().state["workflow"], ["PLAN.md"])


def test_a_pinned_command_is_found_inside_a_longer_one():
    state = Log().state
    state["workflow"]["checkpoints"]["build"]["evidence"] = {
        "a": {"reader": "pytest"},
        "b": {"command": "ls a"},
    }
    assert pins_command_in(state, "cd x && ls a") and not pins_command_in(state, "ls b")


def test_one_path_or_one_command_among_others_is_enough():
    assert may_begin_with(Log(steps="auto").state["workflow"], ["src/a.py", "PLAN.md"])
    assert pins_command_in(Log(evidence={"a": {"command": "ls a"}, "b": {"command": "ls b"}}).state, "ls a")


def test_before_any_event_no_mode_is_on():
    assert (initial()["drop_in"], initial()["file_modes"]) == (False, False)


def test_a_refusal_names_its_checkpoints_or_none():
    assert (Refusal("a").checkpoints, Refusal("a", [], ["plan"]).checkpoints) == ([], ["plan"])


def test_the_marks_of_a_lapsed_loan_are_as_logs_hold_them_and_stand_first():
    assert [lapse_in([mark, "a"]) for mark in ("/stale", "/parked", "/over", "b")] == [*LAPSES, None]


def test_a_loan_counts_only_while_its_session_borrows():
    state = Log(PLANNED).state
    state["checkpoints"]["plan"]["borrowed"] = {"log": "theirs"}
    assert on_loan(state) == {} == on_loan(Log().state)
    state["session"]["borrows"] = True
    assert list(on_loan(state)) == ["plan"]


def test_what_is_approved_after_an_amendment_began_does_not_wait_for_it():
    log = Log(f"{BUILDING}, edit plan, amend plan", amendments="keep-later")
    assert awaited(log.state, "build") == [] == awaited(log.do("override build").state, "build")


def test_with_no_session_nothing_is_approved_resolved_or_about_to_end():
    state = Log(BUILT).state | {"session": None}
    assert not (all_approved(state) or can_end_by_itself(state) or resolving(state))


def test_a_skip_approves_no_file():
    assert approved_manifest(Log("begin, skip plan").state, "plan") == {}


def test_a_name_is_settled_by_any_approval_or_amendment():
    amended = Log(f"{BUILDING}, edit plan, amend plan", amendments="keep-later")
    assert [is_settled(each.state) for each in (Log(PLAN_WAITS), Log(PLANNED), amended)] == [
        False,
        True,
        True,
    ]


def test_only_the_baseline_of_an_earlier_gate_tells_what_was_there_before():
    state = Log(f"{BUILDING}, submit build").state
    state["baselines"] = {"build": {"files": {"src/app.py": A}}}
    assert from_before(state, "build") == [] == from_before(Log(BUILDING).state, "build")


def test_a_conflicts_file_is_being_resolved_while_a_checkpoint_has_no_submission():
    state = Log(BUILDING).state
    state["session"]["resolving"] = ["src/app.py"]
    assert is_being_resolved(state, "src/app.py", A)


def test_an_approval_with_comments_alone_has_no_reason_and_an_import_has_no_words():
    log = Log(PLAN_WAITS).do("approve plan", reason=None, comments=[{"text": "a"}])
    assert noted_approvals(log.state)["plan"]["reason"] is None
    assert noted_approvals(Log("begin", drop_in=True).do("import plan", to="approved").state) == {}


def test_the_breached_files_are_as_they_now_stand():
    assert breached(Log("breach src/x").state) == {"src/x": "b" * 40}


def test_all_records_are_the_latest_and_those_of_the_shelf():
    state = initial() | {"shelf": {"a": {"record": [1, 2]}, "b": {"record": None}}, "records": {"c": [3, 4]}}
    assert all_records(state) == {"a": [1, 2], "c": [3, 4]}


def test_a_logs_first_event_starts_no_record():
    assert [starts_a_record(initial(), {"seq": seq}) for seq in (1, 2)] == [False, True]


def test_a_write_gate_stays_shut_for_a_resolution_and_a_push_gate_does_not():
    state = Log(BUILT).state
    state["session"]["resolving"] = ["src/app.py"]
    assert [is_open(state, gate) for gate in state["workflow"]["gates"]] == [False, True, True]
    assert [has_judged_gate(state["workflow"], name) for name in ("plan", "build")] == [False, True]
