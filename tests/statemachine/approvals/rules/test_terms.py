"""What a workflow asks of an approval from another log, whatever workflow that log had."""

import pytest

from phasegate.statemachine.approvals.terms import Terms, consents
from phasegate.statemachine.patterns import WORKFLOW_FILE
from phasegate.statemachine.state import FILES_CHANGED
from tests.statemachine.checks.rules.test_checks import LINT, building, said
from tests.statemachine.reviewers.rules.test_quorum import BUILD_WAITS, PEOPLE, TWO, Team, keys
from tests.statemachine.rules.memory import (
    APP,
    BUILDING,
    BUILT,
    PLAN_WAITS,
    PLANNED,
    TESTS,
    A,
    B,
    Log,
    checkpoint,
    human,
    is_signed_by,
    ledger_of,
    source,
    verdict,
    workflow,
)
from tests.statemachine.sessions.rules.test_naming import named
from tests.statemachine.submissions.rules.test_amendments import AMENDED, keeping
from tests.statemachine.submissions.rules.test_untouched import EMPTY, PARTS

ALONE = {"build": checkpoint()}
OTHER_KEYS = [each | {"key": "new " + each["key"]} for each in PEOPLE if "key" in each]
ONLY_SAM = {"approvers": ["sam"]}
REQUIRED = {"tests": TESTS["tests"] | {"required": True}}


def objection(log, asked=(), **base):
    """To the log's approval of a file, by a base with these keys. None if it passes."""
    found = verdict(ledger_of(log.lines), workflow(**base), **dict(asked))
    assert found.passes == (not found.objection)
    return found.objection and found.objection[:2]


def terms(log, **base):
    return Terms(workflow(**base), ledger_of(log.lines), is_signed_by, [APP], lambda each: False)


def answered(log, *steps):
    """Each step is a person's, such as "rita approve plan", or else the agent's."""
    for step in steps:
        who, _, rest = step.partition(" ")
        if who in ("start", "submit"):
            log.do(step)
        else:
            assert log.by(who, rest) in ("approved", "endorsed", "overridden", "skipped")
    return log


@pytest.mark.parametrize(
    ("history", "step", "name"),
    [
        (f"{BUILDING}, submit build", "approve build", "build"),
        ("begin", "override build", "build"),
        ("", "quick", ""),
    ],
)
def test_the_channel_must_be_one_that_the_workflow_takes(history, step, name):
    log = Log(history).do(step, actor=human("chat"))
    assert objection(log) is None and objection(log, approvals=["terminal"]) == ("unmet", name)
    assert verdict(
        log.ledger, workflow(approvals=["terminal"])
    ).passes  # its own log judged it as it was given


@pytest.mark.parametrize("step", ["approve plan", "skip plan", "override plan"])
def test_so_must_the_channel_of_what_it_rests_on(step):
    log = Log(PLAN_WAITS).do(step, actor=human("chat")).do(f"{BUILD_WAITS}, approve build")
    assert objection(log) is None and objection(log, approvals=["terminal"]) == ("unmet", "plan")


@pytest.mark.parametrize(("step", "name"), [("override build", "build"), ("quick", "")])
def test_a_signature_must_be_by_a_key_of_the_workflow_and_not_of_the_record(step, name):
    log = answered(Team("begin", **keys()), f"rita {step}")
    assert objection(log, **keys()) is None
    assert objection(log, **keys(approvers=OTHER_KEYS)) == ("unmet", name)


def test_an_imported_approval_counts_only_in_its_own_log():
    log = Log("begin", drop_in=True).do("import build", to="approved")
    assert objection(log) == ("unmet", "build") and verdict(log.ledger, workflow()).passes


def test_a_checkpoint_that_the_record_left_out_holds_its_work_up():
    log = Log(f"begin, {BUILD_WAITS}, approve build", checkpoints=ALONE, gates=[])
    assert objection(log) == ("on_hold", "plan")
    assert verdict(log.ledger, workflow()).passes  # in its own log, that checkpoint was adopted later


def test_every_checkpoint_before_it_is_asked_for_however_far_back():
    chain = {"spec": checkpoint(), "plan": checkpoint("spec"), "build": checkpoint("plan")}
    assert objection(Log(BUILT), checkpoints=chain) == ("on_hold", "spec")


def test_work_that_rests_on_a_revoked_plan_is_held_until_the_plan_is_approved_again():
    log = Log(BUILT)
    log.revoke(log.ids[0])
    for step in ("", "reopen plan", "submit plan"):
        log.do(step, facts={"revocation": {"by": "rita", "reason": "why"}})
        assert objection(log) == verdict(log.ledger, workflow()).objection[:2] == ("on_hold", "plan")
    assert objection(log.do("approve plan")) is None


def test_an_override_answers_for_the_checkpoints_before_it():
    assert objection(Log("begin, override build")) is None


def test_a_skip_must_be_allowed_and_is_told():
    log = Log(f"begin, skip plan, {BUILD_WAITS}, approve build")
    strict = source()["checkpoints"] | {"plan": checkpoint(covers=["/PLAN.md"])}
    assert objection(log) is None and objection(log, checkpoints=strict) == ("unmet", "plan")
    assert terms(log).skipped(log.ledger.approvals()[-1]) == ["plan"]


@pytest.mark.parametrize("history", [BUILT, "quick", "begin, override build"])
def test_other_approvals_tell_of_no_skip(history):
    log = Log(history)
    assert terms(log).skipped(log.ledger.approvals()[-1]) == []


def test_an_approval_serves_no_other_checkpoints_gate():
    log = Log(BUILT)
    assert terms(log).objection(log.ledger.approvals()[-1], "plan").why == "unmet"


@pytest.mark.parametrize(
    ("own", "run", "base", "passes"),
    [
        (REQUIRED, "pass build", REQUIRED, True),
        ({}, "", REQUIRED, False),
        ({}, "", {"tests": REQUIRED["tests"] | {"required": False}}, True),
        ({"tests": REQUIRED["tests"] | {"reader": "junit"}}, "pass build", REQUIRED, False),
    ],
)
def test_the_evidence_must_be_what_the_workflow_asks_for(own, run, base, passes):
    log = Log(BUILDING, evidence=own).do(run).do("submit build, approve build")
    assert objection(log, evidence=base) == (None if passes else ("unmet", "build"))


@pytest.mark.parametrize("history", ["begin, override build", "quick"])
def test_an_override_and_a_quick_pass_over_evidence_and_checks(history):
    assert objection(Log(history), evidence=REQUIRED, checks={"lint": LINT}) is None


@pytest.mark.parametrize(
    ("own", "result", "passes"),
    [
        ({}, "pass", True),
        ({"timeout": 1}, "pass", True),
        ({"command": "true"}, "pass", False),
        ({"when": "after"}, "pass", False),
        ({"required": False}, "missing", False),
    ],
)
def test_a_check_must_have_passed_as_the_workflow_has_it(own, result, passes):
    log = building(**own).do("submit build", facts=said(result)).do("approve build")
    assert objection(log, checks={"lint": LINT}) == (None if passes else ("checks", "build"))


def test_a_check_that_never_ran_is_named_with_its_files_but_for_those_that_are_deleted():
    log = Log(BUILDING).do("submit build, approve build", facts={"manifest": {APP: A, "src/gone.py": None}})
    checks = {"lint": LINT, "secrets": {"files": ["*.py"], "forbid": "key"}}
    assert verdict(ledger_of(log.lines), workflow(checks=checks)).objection.unchecked == {"lint": [APP]}


def test_the_dialog_approves_only_the_plan_and_only_its_own_files():
    dialog = {"approvals": ["terminal", "dialog"], "plan_mode": "plan"}
    gates = [{"push": ["**"], "needs": "plan"}]
    log = Log("begin, start plan", gates=gates, **dialog)
    log.do("submit plan", facts={"manifest": {"PLAN.md": A, APP: A}}).do(
        "approve plan", actor=human("dialog")
    )
    plan = {"path": "PLAN.md", "needs": "plan"}
    assert objection(log, plan, gates=gates, **dialog) is None
    assert objection(log, plan, gates=gates, **dialog | {"plan_mode": "build"}) == ("unmet", "plan")
    assert not verdict(log.ledger, log.state["workflow"], needs="plan").passes


@pytest.mark.parametrize(
    ("base", "expected"),
    [
        (keys(build=TWO), None),
        (keys(build=TWO | {"quorum": 3}), ("quorum", "build")),
        (keys(build=TWO | {"approvers": ["sam", "lee"]}), ("quorum", "build")),
        (keys(build=TWO, approvers=[{"name": "rita", "key": "new"}, *PEOPLE[1:3]]), ("quorum", "build")),
        (keys(TWO, TWO), ("quorum", "plan")),
    ],
)
def test_answers_are_counted_by_the_workflows_quorum(base, expected):
    log = Team(f"{BUILDING}, submit build", **keys(build=TWO))
    assert objection(answered(log, "rita approve build", "sam approve build"), **base) == expected


def test_an_endorsement_of_an_earlier_submission_is_not_counted():
    log = answered(Team(f"{BUILDING}, submit build", **keys(build=TWO)), "lee_db approve build")
    answered(log.do("reject build"), "submit build", "rita approve build", "sam approve build")
    found = verdict(ledger_of(log.lines), workflow(**keys(build=TWO | {"quorum": 3}))).objection
    assert found.panel.counted(found.answers) == ["rita", "sam"]


# fmt: off
@pytest.mark.parametrize(("step", "base", "expected"), [
    ("sam quick",           keys(ONLY_SAM),  None),
    ("rita quick",          keys(ONLY_SAM),  ("unmet", "")),
    ("rita quick",          keys(build=TWO), ("unmet", "")),
    ("sam override build",  keys(ONLY_SAM),  None),
    ("rita override build", keys(ONLY_SAM),  ("on_hold", "plan")),
    ("rita override build", keys(TWO),       ("on_hold", "plan")),
    ("rita override build", keys(build=TWO), ("quorum", "build")),
])
def test_one_human_decides_only_where_that_one_may_answer_for_every_checkpoint(step, base, expected):
    assert objection(answered(Team("begin", **keys()), step), **base) == expected
# fmt: on


def test_an_override_may_follow_a_plan_that_had_its_quorum():
    log = answered(
        Team(PLAN_WAITS, **keys(TWO)), "rita approve plan", "sam approve plan", "rita override build"
    )
    assert objection(log, **keys(TWO)) is None


def test_work_is_kept_through_an_amendment_only_where_the_workflow_keeps_it():
    log = keeping(AMENDED)
    assert objection(log, amendments="keep-later") == ("on_hold", "plan")
    log.do("approve plan")
    assert objection(log, amendments="keep-later") is None and objection(log) == ("unmet", "build")
    log.do("reopen build", reason=FILES_CHANGED).do("submit build, approve build")
    assert objection(log) is None


def test_what_a_panel_answers_for_is_never_kept_through_an_amendment():
    log = answered(Team(f"{BUILDING}, submit build", **keys(amendments="keep-later")), "sam approve build")
    base = keys(build=ONLY_SAM, amendments="keep-later")
    assert objection(log, **base) is None
    assert objection(log.do("edit plan, amend plan, submit plan, approve plan"), **base) == ("unmet", "build")


IN_A_ROW = PARTS | {"build": checkpoint("api")}
TOUCHED = {"changed": ["api/a"]}


def omitting():
    return Log(PLANNED, checkpoints=IN_A_ROW).do("omit api", **EMPTY).do(f"{BUILD_WAITS}, approve build")


def test_a_skip_as_untouched_is_judged_by_the_change_itself():
    log = omitting()
    assert objection(log, checkpoints=IN_A_ROW) is None
    assert terms(log, checkpoints=IN_A_ROW).skipped(log.ledger.approvals()[-1]) == ["api"]
    found = verdict(ledger_of(log.lines), log.state["workflow"], **TOUCHED).objection
    assert found[:3] == ("touched", "api", ["api/a"])
    assert verdict(log.ledger, log.state["workflow"], **TOUCHED).objection == found
    assert objection(log, checkpoints=IN_A_ROW | {"api": checkpoint("plan")}) == ("unmet", "api")


def test_a_touched_file_may_have_an_approval_of_its_own_or_a_gate_to_judge_it():
    log = omitting()
    assert objection(log, TOUCHED, checkpoints=IN_A_ROW, gates=[{"push": ["/api/"], "needs": "api"}]) is None
    log.do("quick", facts={"manifest": {"api/a": A}})
    assert objection(log, TOUCHED, checkpoints=IN_A_ROW) is None
    assert objection(log.revoke(log.ids[-1]), TOUCHED, checkpoints=IN_A_ROW) == ("touched", "api")


# fmt: off
@pytest.mark.parametrize(("name", "plan", "steps", "passes"), [
    ("a",  {"manifest": {"specs/a/x.md": A}}, "auto",   True),
    ("a",  {"manifest": {"specs/b/x.md": A}}, "manual", False),
    (None, {"manifest": {"specs/b/x.md": A}}, "auto",   True),
    (None, {"manifest": {"PLAN.md": A}},      "auto",   False),
    ("a",  {"manifest": {}},                  "manual", True),
    ("a",  {"manifest": {}},                  "auto",   False),
    ("a",  {"manifest": {}, "unchanged": {"files": {"specs/a/x.md": A}, "count": 1}}, "auto", True),
])
def test_a_named_plan_must_be_of_the_sessions_name(name, plan, steps, passes):
    log = Log(checkpoints=named()).do("begin", name=name) if name else Log("begin")
    log.do("start plan").do("submit plan", facts=plan).do(f"approve plan, {BUILD_WAITS}, approve build")
    assert objection(log, checkpoints=named(), steps=steps) == (None if passes else ("unmet", "plan"))
# fmt: on


NEW = source(**keys())
OF_THE_FILE = {"path": WORKFLOW_FILE, "needs": None, "workflow": NEW}


def adopting(change=list):
    """Two adopt a workflow with no quorum, and a `quick` of its file brings their answers, after `change`."""
    log = Team(**keys(TWO))
    assert [log.by(who, "adopt", workflow=NEW) for who in ("rita", "sam")] == ["endorsed", "adopted"]
    return log.do("quick", facts={"manifest": {WORKFLOW_FILE: A}, "consent": change(log.state["consent"])})


def test_a_new_workflow_needs_the_answers_of_the_old_ones_quorum():
    log = adopting()
    assert objection(log, OF_THE_FILE, **keys(TWO)) is None
    assert objection(log, OF_THE_FILE, **keys(TWO | {"quorum": 3})) == ("quorum", "")
    assert objection(log, OF_THE_FILE, **keys(TWO, approvers=OTHER_KEYS)) == ("quorum", "")


@pytest.mark.parametrize("other", [source(), None])
def test_those_answers_are_for_that_very_workflow(other):
    assert objection(adopting(), OF_THE_FILE | {"workflow": other}, **keys(TWO)) == ("quorum", "")


def test_those_answers_serve_only_once():
    log = adopting()
    used = {consents(*log.ledger.approvals())[0]["statement"]}
    assert objection(log, OF_THE_FILE | {"used": used}, **keys(TWO)) == ("quorum", "")


@pytest.mark.parametrize(
    "change",
    [
        lambda given: 7,
        lambda given: given[:1] * 2,
        lambda given: [given[0], None],
        lambda given: [given[0], given[1] | {"type": "change.approved"}],
        lambda given: [given[0], given[1] | {"place": "elsewhere"}],
        lambda given: [given[0], given[1] | {"by": given[1]["by"] | {"kind": "agent"}}],
    ],
)
def test_an_answer_that_is_malformed_altered_or_repeated_counts_for_nothing(change):
    assert objection(adopting(change), OF_THE_FILE, **keys(TWO)) == ("quorum", "")


def test_a_change_to_the_file_that_leaves_the_workflow_as_it_was_needs_no_quorum():
    log = Log().do("quick", facts={"manifest": {WORKFLOW_FILE: B}})
    asked = OF_THE_FILE | {"ends": (None, B)}
    assert objection(log, asked | {"workflow": source(**keys(TWO))}, **keys(TWO)) is None
    assert objection(log, asked, **keys(TWO)) == ("quorum", "")
    assert verdict(log.ledger, workflow(**keys(TWO)), **asked).passes  # its own log asked as it adopted


def test_a_spent_approval_does_not_excuse_a_touched_file():
    log = omitting().do("quick", facts={"manifest": {"api/a": A}})
    used = {log.ledger.approvals()[-1]["answers"][0]["statement"]}
    known = TOUCHED | {"spent": {("api/a", log.ids[-1])}, "used": used}
    assert objection(log, known, checkpoints=IN_A_ROW) == ("touched", "api")
