"""The rules of `approve_if`."""

import pytest

from phasegate.statemachine.approvals.ledger import RULE
from phasegate.statemachine.approvals.terms import PAST_THE_RULE, Terms
from phasegate.statemachine.state import SYSTEM, is_by_rule
from tests.statemachine.rules.memory import AGENT, BUILDING, GATES, Log, checkpoint, human, is_signed_by

RULES = [{"only": ["/src/"], "max_lines": 5}, {"max_files": 1, "max_lines": 1}]


def waiting(**keys):
    checkpoints = {
        "plan": checkpoint(covers=["/PLAN.md"]),
        "build": checkpoint("plan", approve_if=RULES, **keys),
    }
    gates = [*GATES, {"write": ["/src/auth/"], "needs": "plan", "ask": True}]
    return Log(f"{BUILDING}, submit build", checkpoints=checkpoints, gates=gates)


def answer(log, lines, actor=SYSTEM):
    return log.answer("pass build", actor=actor, facts={"lines": lines})


@pytest.mark.parametrize(
    ("lines", "passes"),
    [
        ({"src/a": 2, "src/b": 3}, True),
        ({"src/a": 3, "src/b": 3}, False),
        ({"other": 1}, True),
        ({"other": 1, "src/a": 1}, False),
        ({}, False),
        ({"src/auth/a": 1}, False),
        ({"phasegate.yaml": 1}, False),
        ({"src/CLAUDE.md": 1}, False),
        ({".cursor/rules/a.mdc": 1}, False),
    ],
)
def test_one_rule_must_hold_for_all_of_it(lines, passes):
    assert (answer(waiting(), lines) != "no_rule") == passes


def test_it_is_not_for_the_asking_nor_past_a_rejection():
    assert answer(waiting(), {"src/a": 1}, AGENT) == answer(waiting(), {"src/a": 1}, human()) == "no_rule"
    assert answer(waiting().do("reject build, submit build"), {"src/a": 1}) == "no_rule"


def test_a_submission_keeps_its_look_first_list():
    flags = [
        {"kind": "tests", "path": "src/app.py", "detail": "skipped", "line": 3},
        {"kind": "a", "path": "b"},
    ]
    assert (
        Log(BUILDING).do("submit build", facts={"look_first": flags})["build"]["submission"]["look_first"]
        == flags
    )


def test_it_meets_no_quorum():
    assert answer(waiting(quorum=2), {"src/a": 1}) == "no_rule"


def test_its_approval_counts_only_while_the_whole_change_meets_it():
    log = waiting()
    log.add(*answer(log, {"src/app.py": 1})[0], actor=SYSTEM)
    (given,) = (each for each in log.ledger.approvals() if each["kind"] == RULE)
    assert is_by_rule(log["build"]) and not is_by_rule(log["plan"])
    for met, why in (([], PAST_THE_RULE), (["build"], None)):
        terms = Terms(log.state["workflow"], log.ledger, is_signed_by, ["src/app.py"], lambda _: False)
        terms.rules_met = met
        found = terms.objection(given, "build")
        assert (found and found.why) == why
