"""Requests: who may ask, when each is refused, and the events that it leads to."""

import pytest

from phasegate.statemachine.decide import as_seen
from phasegate.statemachine.state import SYSTEM
from tests.statemachine.rules.memory import (
    AGENT,
    BUILDING,
    BUILT,
    FILE,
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
    source,
)

OK = None
BUILD_WAITS = f"{BUILDING}, submit build"


def refusal(log, step, **given):
    answer = log.answer(step, **given)
    return answer if isinstance(answer, str) else OK


# fmt: off
@pytest.mark.parametrize(("history", "step", "given", "expected"), [
    *(("", step, {}, "no_session") for step in ("finish", "abandon", "name")),
    *(("", f"{each} plan", {}, "no_session") for each in ("start", "submit", "approve", "reject", "reopen", "override", "skip")),
    ("begin",                            "begin",          {}, "session_open"),
    ("begin",                            "name",           {}, "session_open"),
    ("begin",                            "submit plan",    {}, "wrong_status"),
    (PLANNED,                            "approve plan",   {}, "wrong_status"),
    # earlier_hold
    ("begin",                            "start build",    {}, "out_of_order"),
    (PLAN_WAITS,                         "start build",    {}, "out_of_order"),
    (f"{PLANNED}, edit plan",            "start build",    {}, "out_of_order"),
    (f"{BUILDING}, edit plan",           "submit build",   {}, "out_of_order"),
    (f"{BUILD_WAITS}, edit plan",        "approve build",  {}, "out_of_order"),
    (PLANNED,                            "start build",    {"facts": {"drift": {"plan": ["PLAN.md"]}}}, "out_of_order"),
    (f"{PLANNED}, edit plan",            "start build",    {"facts": {"drift": {"plan": []}}}, OK),
    (f"{BUILD_WAITS}, edit plan",        "reject build",   {}, OK),
    ("begin, breach src/x",              "override build", {}, OK),
    # has_reason
    *((PLAN_WAITS, step, {"reason": reason}, "no_reason")
      for step in ("reject plan", "override plan", "skip plan", "quick") for reason in (None, " \n")),
    *((PLAN_WAITS, step, {"reason": None}, OK) for step in ("approve plan", "reopen plan", "abandon")),
    # same_submission, as_submitted
    (PLAN_WAITS,                         "approve plan",   {"submission": "another"}, "resubmitted"),
    (PLAN_WAITS,                         "reject plan",    {"submission": "another"}, "resubmitted"),
    (f"{PLAN_WAITS}, edit plan",         "approve plan",   {}, "changed"),
    (f"{PLAN_WAITS}, edit plan",         "reject plan",    {}, OK),
    # no_breach
    ("begin, breach src/x",              "start plan",     {}, OK),
    ("begin, breach src/x",              "skip plan",      {}, "breach"),
    ("begin, start plan, breach src/x",  "submit plan",    {}, "breach"),
    (f"{PLAN_WAITS}, breach src/x",      "approve plan",   {}, "breach"),
    # may_be_skipped, in_drop_in_mode
    (PLANNED,                            "skip build",     {}, "not_skippable"),
    ("begin",                            "import plan",    {"to": "approved"}, "system_only"),
    # The requests that move no checkpoint.
    (BUILD_WAITS,                        "finish",         {}, "unfinished"),
    (f"{BUILT}, edit build",             "finish",         {}, "unfinished"),
    (BUILT,                              "finish",         {"facts": {"uncommitted": ["a"]}}, "uncommitted"),
    ("breach src/y",                     "accept",         {}, "no_breach"),
    ("",                                 "quick",          {"facts": {"manifest": {}}}, "no_change"),
    ("",                                 "adopt",          {"facts": {"drop_in": True}}, "system_only"),
])
def test_a_request_is_refused_unless_its_conditions_hold(history, step, given, expected):
    assert refusal(Log(history), step, **given) == expected


@pytest.mark.parametrize(("keys", "step", "actor", "expected"), [
    *(({}, step, actor, "human_only") for actor in (AGENT, SYSTEM, {**AGENT, "channel": "terminal"})
      for step in ("approve plan", "reject plan", "override plan", "skip plan", "accept", "quick", "adopt")),
    ({},                        "approve plan",  human("chat"),   OK),
    ({},                        "approve plan",  human("signed"), "channel"),
    ({"approvals": ["signed"]}, "approve plan",  human("signed"), OK),
    ({"approvals": ["signed"]}, "approve plan",  human(),         "channel"),
    ({"approvals": ["signed"]}, "reject plan",   human(),         OK),
    ({"approvals": ["signed"]}, "reject plan",   human("chat"),   "channel"),
    ({"approvals": ["signed"]}, "adopt",         human(),         OK),
    # The client's dialog approves the plan, and does nothing else.
    ({"approvals": ["dialog"], "plan_mode": "plan"},  "approve plan",  human("dialog"), OK),
    ({"approvals": ["dialog"], "plan_mode": "plan"},  "override plan", human("dialog"), "channel"),
    ({"approvals": ["dialog"], "plan_mode": "build"}, "approve plan",  human("dialog"), "channel"),
    ({"approvals": ["dialog"], "plan_mode": "plan"},  "reopen plan",   human("dialog"), OK),
    ({"approvals": ["dialog"]},                       "approve plan",  human("dialog"), "channel"),
    ({"plan_mode": "plan"},                           "approve plan",  human("dialog"), "channel"),
    ({},                        "reset plan",    human(),         "system_only"),
    ({},                        "reset plan",    SYSTEM,          "system_only"),
    ({"drop_in": True},         "import plan",   FILE,            OK),
    ({"drop_in": True},         "import plan",   human(),         "system_only"),
    ({"drop_in": True},         "adopt",         AGENT,           OK),
])
def test_who_may_ask(keys, step, actor, expected):
    assert refusal(Log(PLAN_WAITS, **keys), step, actor=actor, to="approved") == expected


@pytest.mark.parametrize(("runs", "step", "content", "expected"), [
    ("",                                     "submit build",   "now",   "evidence"),
    ("fail build",                           "submit build",   "now",   "evidence"),
    ("pass build",                           "submit build",   "now",   OK),
    ("pass build",                           "submit build",   "later", "evidence"),
    ("pass build, submit build",             "approve build",  "now",   OK),
    ("pass build, submit build, fail build", "approve build",  "now",   "evidence"),
    ("fail build",                           "override build", "now",   OK),
])
def test_evidence_guards_submitting_and_approving(runs, step, content, expected):
    assert refusal(Log(BUILDING, evidence=TESTS).do(runs), step, facts={"content": content}) == expected


@pytest.mark.parametrize(("steps", "name", "manifest", "before", "expected"), [
    ("auto",   "plan",  {},                {"/unchanged: 0": None},               "no_file"),
    ("auto",   "plan",  {"other": A},      {"/unchanged: 0": None},               "no_file"),
    ("auto",   "plan",  {},                {"PLAN.md": A, "/unchanged: 1": None}, OK),
    ("auto",   "plan",  {"PLAN.md": None}, {"PLAN.md": A, "/unchanged: 0": None}, OK),
    ("auto",   "plan",  {"PLAN.md": B},    {"PLAN.md": A, "/unchanged: 0": None}, OK),
    ("auto",   "build", {},                {"/unchanged: 0": None},               OK),  # it has no `covers`
    ("manual", "plan",  {},                {"/unchanged: 0": None},               OK),
])
def test_under_auto_steps_covers_must_match_a_file(steps, name, manifest, before, expected):
    log = Log(BUILDING if name == "build" else "begin, start plan", steps=steps)
    assert refusal(log, f"submit {name}", facts={"manifest": manifest, "before": before}) == expected


def move(old, new, **more):
    return {"checkpoint": "plan", "from": old, "to": new, "reason": "why", "facts": {"drift": {}, "content": "now"}} | more


FIXED = {"manifest": {"PLAN.md": A}, "before": {"PLAN.md": None}, "unticked": {}, "evidence": {}, "shared": C}
IN_FORCE = {"workflow": source(), "drop_in": False}


@pytest.mark.parametrize(("history", "step", "kind", "data"), [
    ("",                  "adopt",         "workflow.adopted",      {**IN_FORCE, "base": B}),
    ("breach src/x",      "begin",         "session.begun",         {**IN_FORCE, "target": "task", "base": B, "breaches": [breach()]}),
    ("begin",             "start plan",    "checkpoint.started",    move("not_started", "in_progress")),
    ("begin, start plan", "submit plan",   "checkpoint.submitted",  move("in_progress", "pending_review", **FIXED)),
    ("begin",             "override plan", "checkpoint.overridden", move("not_started", "approved", **FIXED)),
    ("begin",             "skip plan",     "checkpoint.skipped",    move("not_started", "approved", **FIXED)),
    (PLANNED,             "reopen plan",   "checkpoint.reopened",   move("approved", "in_progress")),
    ("begin",             "abandon",       "session.ended",         {"outcome": "abandoned", "reason": "why"}),
    (BUILT,               "finish",        "session.ended",         {"outcome": "finished", "reason": "why", "shared": C,
                                                                     "facts": {"drift": {}, "uncommitted": []}}),
    ("breach src/x",      "accept",        "breach.accepted",       breach()),
    ("",                  "quick",         "change.approved",       {**IN_FORCE, "reason": "why", "override": True, "shared": C,
                                                                     "manifest": {"src/app.py": A}, "before": {"src/app.py": None}}),
])
def test_the_event_of_each_request(history, step, kind, data):
    assert Log(history).answer(step) == [(kind, data)]


@pytest.mark.parametrize(("history", "step", "given", "paths"), [
    (f"{PLAN_WAITS}, edit plan", "approve plan", {},                                ["edited"]),
    (BUILT,                      "finish",       {"facts": {"uncommitted": ["a"]}}, ["a"]),
    ("breach src/x",             "accept",       {"paths": ["src/x", "src/y"]},     ["src/y"]),
    ("",                         "finish",       {},                                []),
])
def test_a_refusal_names_the_files_that_it_is_about(history, step, given, paths):
    assert Log(history).ask(step, **given)[0].paths == paths
# fmt: on


def test_an_answer_names_the_submission():
    log, comments = Log(PLAN_WAITS), [{"path": "PLAN.md", "line": 1, "text": "no"}]
    waiting = log.state["head"]["hash"]
    assert log.answer("approve plan", submission=waiting) == [
        ("checkpoint.approved", move("pending_review", "approved", submission=waiting))
    ]
    assert log.answer("reject plan", comments=comments) == [
        ("checkpoint.rejected", move("pending_review", "in_progress", submission=waiting, comments=comments))
    ]


def test_a_reopening_resets_the_later_checkpoints_that_have_moved():
    names = {"a": [], "b": ["a"], "c": ["b"], "unmoved": ["c"], "beside": []}
    checkpoints = {name: checkpoint(*after) for name, after in names.items()}
    log = Log("begin, override a, override b, start c, start beside", checkpoints=checkpoints, gates=[])
    assert log.answer("reopen a")[1:] == [
        (
            "checkpoint.reset",
            {"checkpoint": name, "from": old, "to": "not_started", "reason": "a was reopened"},
        )
        for name, old in (("b", "approved"), ("c", "in_progress"))
    ]


def test_a_skip_waits_for_earlier_checkpoints_and_holds_no_evidence():
    checkpoints = {"plan": checkpoint(), "build": checkpoint("plan", skip="human", evidence=TESTS)}
    log = Log("begin, fail build", checkpoints=checkpoints)
    assert log.answer("skip build") == "out_of_order"
    assert log.do("override plan, skip build")["build"]["submission"]["evidence"] == {}


def test_a_submission_holds_its_evidence():
    log = Log(f"{BUILDING}, pass build, submit build", evidence=TESTS)
    shown = {"verdict": "pass", "fresh": True, "counts": None, "error_type": None, "command": "pytest"}
    assert log["build"]["submission"]["evidence"] == {"tests": {**shown, "time": TIME}}


@pytest.mark.parametrize(
    ("steps", "actor", "may"), [("auto", SYSTEM, True), ("auto", AGENT, False), ("manual", SYSTEM, False)]
)
def test_only_a_session_that_began_by_itself_can_be_named(steps, actor, may):
    log = Log(steps=steps).do("begin", actor=actor)
    assert log.answer("name") == ([("session.named", {"target": "task"})] if may else "session_open")


def test_a_session_is_named_once():
    log = Log(steps="auto").do("begin", actor=SYSTEM).do("name", target="new")
    assert {("id", "s2"), ("target", "new")} <= log.state["session"].items()
    assert log.answer("name") == "session_open"


def test_deciding_leaves_the_state_as_it_is():
    log = Log(PLANNED)
    assert log.answer("start build", facts={"drift": {"plan": ["a"]}}) == "out_of_order"
    assert log.state == Log(PLANNED).state


def test_the_login_is_stored_with_the_answer_and_not_with_what_follows_from_it():
    drafts = Log(f"{BUILDING}, reopen plan, submit plan, override build").answer(
        "approve plan", facts={"login": "rita"}, reset_later=True
    )
    assert [data.get("login") for _, data in drafts] == ["rita", None]


def test_what_was_just_seen_of_one_checkpoints_content_says_nothing_of_anothers():
    seen = as_seen(Log(BUILDING).state, {"checkpoint": "build"}, {"content": "new"})["checkpoints"]
    assert (seen["plan"]["content"], seen["build"]["content"]) == ("now", "new")
