"""The fold: what each event does to the state, and the events that cannot follow."""

import json

import pytest

from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import fingerprint
from phasegate.statemachine.evolve import evolve
from phasegate.statemachine.state import SYSTEM, is_as_withdrawn
from tests.statemachine.rules.memory import (
    AGENT,
    BUILDING,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    TESTS,
    TIME,
    A,
    B,
    C,
    Log,
    breach,
    checkpoint,
    human,
    result,
    source,
)

BEGUN = {"target": "t", "base": B, "breaches": [], "workflow": source(TESTS), "drop_in": False}
MOVE = {"checkpoint": "plan", "to": "approved", "reason": None}
FIXED = {**MOVE, "manifest": {}, "before": {}, "unticked": {}, "evidence": {}}


# fmt: off
@pytest.mark.parametrize(("history", "kind", "data", "envelope", "why"), [
    ("",             "tree.observed",         {}, {"rules": 0},         "no such event under rules 0"),
    ("begin",        "checkpoint.skipped",    FIXED, {"rules": 1},      "no such event under rules 1"),
    ("",             "gate.denied",           {}, {"log": "other"},     "another log"),
    ("",             "gate.denied",           {}, {"session": "s2"},    "the session that is open"),
    ("begin",        "gate.denied",           {}, {"session": None},    "the session that is open"),
    ("",             "no.such",               {}, {},                   "no event type"),
    ("begin",        "checkpoint.started",    {}, {},                   "malformed"),
    ("begin",        "tree.observed",         {"follows": "x"}, {},     "does not follow"),
    ("begin",        "tree.observed",         {"facts": {"drift": {"plan": [1]}}}, {},  "malformed"),
    ("begin",        "tree.observed",         {"facts": {"drift": {"other": []}}}, {},  "malformed"),
    ("begin",        "tree.observed",         {"leftovers": {}, "kept": "k"}, {},       "only an abandoned session"),
    ("begin",        "session.begun",         BEGUN, {},                                "disagrees"),
    ("breach src/x", "session.begun",         BEGUN, {},                                "disagrees"),
    ("",             "session.begun",         {**BEGUN, "workflow": source()}, {},      "disagrees"),
    ("",             "session.begun",         {**BEGUN, "drop_in": True}, {},           "disagrees"),
    ("",             "session.begun",         BEGUN, {"session": None},                 "no valid session id"),
    ("",             "session.begun",         BEGUN, {"session": "../up"},              "no valid session id"),
    ("",             "session.ended",         {"outcome": "abandoned"}, {},             "no session is open"),
    ("",             "session.named",         {"target": "t"}, {},                      "no session is open"),
    ("",             "checkpoint.started",    MOVE, {},                                 "there is no `start`"),
    ("begin",        "checkpoint.approved",   MOVE, {},                                 "there is no `approve`"),
    ("begin",        "checkpoint.imported",   FIXED, {},                                "there is no `import`"),
    (PLAN_WAITS,     "checkpoint.approved",   {**MOVE, "submission": "x"}, {},          "another submission"),
    ("begin",        "checkpoint.overridden", {**FIXED, "manifest": {"a": "-x"}}, {},   "other than a blob id"),
    ("begin",        "checkpoint.overridden", {**FIXED, "before": {"a": A + "a"}}, {},  "other than a blob id"),
    ("begin",        "checkpoint.overridden", {**FIXED, "manifest": {"a": f"100755:{A}"}}, {}, "other than a blob id"),
    ("",             "evidence.recorded",     result("pass"), {},                       "asks for this evidence"),
    ("begin",        "evidence.recorded",     result("pass", name="other"), {},         "asks for this evidence"),
    ("begin",        "evidence.recorded",     result("fine"), {},                       "does not fit"),
    ("begin",        "evidence.recorded",     result("pass", counts={"failed": 1, "errors": 0}), {}, "does not fit"),
    ("begin",        "evidence.recorded",     result("pass", counts={"failed": 0, "errors": 1}), {}, "does not fit"),
    ("breach src/x", "breach.detected",       breach(before=C), {"rules": 1},           "must be put back to"),
    ("breach src/x", "breach.cleared",        breach(after=C), {},                      "was not put back"),
    ("",             "breach.cleared",        breach(after=A), {},                      "malformed"),
])
def test_an_event_that_cannot_follow(history, kind, data, envelope, why):
    log = Log(history, evidence=TESTS)
    with pytest.raises(InvalidEventError, match=why):
        log.add(kind, data, **envelope)


REVIEW = {"by": human(), "time": TIME, "reason": "why", "comments": []}
REJECTED = f"{PLAN_WAITS}, reject plan"


@pytest.mark.parametrize(("history", "expected"), [
    ("begin, start plan",            {"status": "in_progress", "submission": None, "answered": {}, "content": "now"}),
    (PLAN_WAITS,                     {"status": "pending_review", "approval": None, "skipped": False}),
    (PLANNED,                        {"status": "approved", "approval": REVIEW, "overrides": [], "rejections": [], "answered": {"rita": TIME}}),
    (REJECTED,                       {"status": "in_progress", "submission": None, "reworking": True, "rejected": fingerprint({"PLAN.md": A})}),
    (f"{REJECTED}, submit plan",     {"reworking": False, "rejections": [REVIEW]}),
    (f"{REJECTED}, submit plan, reject plan", {"rejections": [REVIEW, REVIEW]}),
    ("begin, skip plan",             {"status": "approved", "skipped": True, "overrides": []}),
    ("begin, skip plan, reopen plan", {"skipped": False}),
    ("begin, override plan, reopen plan, override plan", {"overrides": [REVIEW, REVIEW], "skipped": False}),
    (f"{PLANNED}, edit plan",        {"status": "approved", "drift": ["edited"]}),
    (f"{PLANNED}, edit plan, reopen plan", {"status": "in_progress", "drift": [], "approval": None}),
    (f"{PLANNED}, abandon",          {"status": "not_started", "approval": None, "reworking": False, "skipped": False}),
])
def test_what_becomes_of_a_checkpoint(history, expected):
    plan = Log(history)["plan"]
    assert {key: plan[key] for key in expected} == expected


@pytest.mark.parametrize(("history", "records"), [
    (PLAN_WAITS,                 {}),
    (f"{PLAN_WAITS}, abandon",   {}),
    (BUILDING,                   {"s2": [2, 5]}),
    (f"{PLANNED}, reopen plan",  {"s2": [2, 7]}),
    (f"{PLANNED}, abandon",      {"s2": [2, 7]}),
    (f"{BUILT}, finish",         {"s2": [2, 8]}),  # finishing leaves the committed record as it is
])
def test_a_record_reaches_to_the_last_approval_or_its_withdrawal(history, records):
    assert Log(history).state["records"] == records
# fmt: on


def test_an_event_of_newer_rules_asks_for_an_upgrade():
    with pytest.raises(NewerLogError, match="Upgrade phasegate"):
        Log().add("tree.observed", {}, rules=4)


@pytest.mark.parametrize("kind", ["gate.allowed", "gate.denied", "request.refused"])
def test_an_answer_moves_only_the_head(kind):
    log = Log(PLANNED, version=2)
    before = log.state
    after = log.add(kind, {"facts": {"drift": {"plan": ["a"]}}}).state
    assert [key for key in after if after[key] != before[key]] == ["head"]


@pytest.mark.parametrize(("step", "actor"), [("finish", SYSTEM), ("finish", AGENT), ("abandon", AGENT)])
def test_the_last_session_is_remembered(step, actor):
    log = Log(steps="auto").do("begin", actor=SYSTEM).do("skip plan, override build").do(step, actor=actor)
    assert log.state["session"] is None
    assert log.state["previous"] == {
        **{"id": "s2", "target": "task", "base": B, "seq": 2, "time": TIME, "overridden": ["build"]},
        **{"outcome": f"{step}ed", "by_itself": actor is SYSTEM},
    }


def test_each_quick_is_a_record_and_the_last_four_are_listed():
    log = Log(", ".join(["quick"] * 5))
    records = log.state["records"]
    assert f"quick-{log.state['head']['hash'][:16]}" in records
    assert list(records.values()) == [[seq, seq] for seq in (3, 4, 5, 6)]


@pytest.mark.parametrize(
    ("spec", "keeps"), [(TESTS, True), ({"tests": {"command": "make"}}, False), ({}, False)]
)
def test_an_adoption_keeps_statuses_and_the_runs_of_unchanged_evidence(spec, keeps):
    log, new = Log(f"{BUILDING}, pass build", evidence=TESTS), source(spec)
    new["checkpoints"]["ship"] = checkpoint("build")
    log.do("adopt", workflow=new, facts={"base": C})
    statuses = [each["status"] for each in log.state["checkpoints"].values()]
    assert statuses == ["approved", "in_progress", "not_started"] and bool(log["build"]["runs"]) == keeps
    assert (log.state["adopted_by"], log.state["origin"]) == (human(), B)


def test_bare_text_is_tied_to_no_content():
    log = Log("begin", evidence=TESTS).do("pass build", command=None)
    assert log["build"]["runs"]["tests"][0]["content"] is None


@pytest.mark.parametrize(
    ("kind", "blob", "reverted"), [("breach.cleared", A, [["src/x", B]]), ("breach.accepted", B, [])]
)
def test_closing_a_breach_moves_the_baseline(kind, blob, reverted):
    log = Log("begin").add("tree.observed", {"baselines": {"plan": {"commit": C, "files": {"y": A}}}})
    log.do("breach src/x", kept="copy", undoable=True, commit=C)
    assert log.state["copies"] == {
        "src/x": {"kept": "copy", "returnable": True, "declined": False, "commit": C, "reflog": None}
        | {"since": 4}
    }
    state = log.add(kind, breach(after=blob)).state
    assert state["breaches"] == state["copies"] == {} and state["reverted_breaches"] == reverted
    assert state["baselines"] == {"plan": {"commit": C, "files": {"y": A, "src/x": blob}}}


@pytest.mark.parametrize(("first", "then", "count"), [(1, 1, 2), (499, 2, 500), (1, 600, 600)])
def test_hidden_content_is_remembered_until_a_session_finishes(first, then, count):
    log = Log(BUILT)
    for size in (first, then):
        log.add("tree.observed", {"hidden": [[str(number), A] for number in range(size)]})
    assert len(log.state["reverted_breaches"]) == count
    assert log.do("finish").state["reverted_breaches"] == []


def test_resting_files_are_forgotten_when_the_next_session_ends():
    log = Log().add("tree.observed", {"resting": {"PLAN.md": A}})
    assert log.do("begin").state["resting"] == {"PLAN.md": A} and log.do("abandon").state["resting"] == {}


@pytest.mark.parametrize("blob", [A, "a" * 64, f"100755:{A}", f"120000:{A}", None])
def test_under_file_modes_a_blob_id_may_carry_one(blob):
    log = Log("begin", file_modes=True).do("override plan", facts={"manifest": {"a": blob}})
    assert log["plan"]["submission"]["manifest"] == {"a": blob}


def test_an_open_session_keeps_the_file_modes_that_it_began_with():
    log = Log("begin").do("adopt", workflow=source(file_modes=True))
    assert log.state["file_modes"] is False and log.do("abandon").state["file_modes"] is True


@pytest.mark.parametrize(("history", "step"), [(BUILT, "finish"), ("", "quick")])
def test_a_finish_and_a_quick_say_which_commit_the_remote_has(history, step):
    log = Log(history)
    ((kind, data),) = log.answer(step)
    with pytest.raises(InvalidEventError, match="it does not say"):
        log.add(kind, {key: value for key, value in data.items() if key != "shared"})


def test_a_submission_is_measured_from_a_commit():
    with pytest.raises(InvalidEventError, match="other than a commit"):
        Log(BUILDING).do("submit build", facts={"shared": "main"})


def test_every_session_chains_its_changes():
    log = Log("begin")
    begun = log.state["head"]["hash"]
    log.add("gate.denied", {}).do("start plan")
    assert log.events[-1]["data"]["follows"] == begun and log.state["chain"] == log.state["head"]["hash"]
    with pytest.raises(InvalidEventError, match="dropped or altered"):
        log.add("tree.observed", {"follows": begun})
    assert log.do("abandon").state["chain"] is None


def test_a_record_that_grows_takes_no_other_ones_place():
    assert len(Log(f"quick, quick, quick, {BUILT}, quick").state["records"]) == 4
    assert list(Log(f"{PLANNED}, quick, override build").state["records"])[-1] == "s2"


@pytest.mark.parametrize(("adopted_at", "origin"), [(A, A), (None, B)])
def test_the_origin_is_the_first_commit_seen(adopted_at, origin):
    log = Log()
    log.state["origin"] = None
    assert log.do("adopt", facts={"base": adopted_at}).do("begin").state["origin"] == origin


def test_what_is_known_of_others_stays():
    log = Log(f"{PLAN_WAITS}, reject plan, breach a, breach b").do("override plan", actor=human(name="sam"))
    for name in ("plan", "build"):
        log.add("tree.observed", {"baselines": {name: {"files": {}}}, "hidden": [[name, A]]})
    state = log.add("tree.observed", {"hidden": [["a", B]]}).do("accept", paths=["a"]).state
    assert state["reverted_breaches"] == [["plan", A], ["build", A]] and state["copies"].keys() == {"b"}
    assert state["baselines"].keys() == {"plan", "build"} and log["plan"]["answered"].keys() == {
        "rita",
        "sam",
    }


def test_what_phasegate_does_by_itself_has_the_actor_that_released_logs_hold():
    assert Log().events[0]["actor"] == {"kind": "system", "name": "phasegate", "channel": "system"}


@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_a_humans_withdrawal_is_known_until_the_next_answer(answer):
    assert not is_as_withdrawn(Log(f"{BUILT}, reopen build").state, "build", {"src/app.py": A})
    log = Log(BUILT).do("reopen build", actor=human()).do("submit build")
    assert is_as_withdrawn(log.state, "build", {"src/app.py": A})
    assert not is_as_withdrawn(log.state, "build", {"src/app.py": B})
    assert not is_as_withdrawn(log.do(f"{answer} build").state, "build", {"src/app.py": A})


def test_data_that_is_too_large_or_too_deep_is_malformed():
    with pytest.raises(InvalidEventError, match="OverflowError"):
        Log().add("log.set_aside", {"events": [{"seq": float("inf")}]})
    deep = []
    for _ in range(200_000):
        deep = [deep]
    log = Log()
    event = json.loads(log.line("breach.detected", {})) | {"data": {"path": deep}}
    with pytest.raises(InvalidEventError, match="RecursionError"):
        evolve(log.state, event, log.state["head"])
