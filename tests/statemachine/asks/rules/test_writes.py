"""The rules of `ask` on a write gate."""

from phasegate.statemachine.asks import rules
from phasegate.statemachine.gate import gate
from phasegate.statemachine.state import ask_id
from tests.statemachine.rules.memory import GATES, PLANNED, Log, human

ASKING = [*GATES, {"write": ["/src/auth/", "/ci/"], "needs": "plan", "ask": True}]


def decision(log, *paths):
    return gate(log.state, "write", paths or ["src/auth/a"], {})


def asks(log):
    asked = rules.to_write(log.state, decision(log))
    log.do(f"ask {ask_id(asked['exact'])}", facts={"asked": asked})
    return ask_id(asked["exact"])


def test_nobody_is_asked_while_the_gate_is_shut():
    assert decision(Log("begin", gates=ASKING))["why"] == "not_approved"


def test_a_yes_is_for_one_pattern_in_one_session():
    log = Log(PLANNED, gates=ASKING)
    assert decision(log, "src/auth/a", "ci/b", "src/c")["paths"] == ["src/auth/a"]
    name = asks(log)
    assert decision(log)["why"] == "waiting" and not rules.standing_yeses(log.state, 0)
    log.do(f"allow {name}", actor=human())
    assert decision(log, "src/auth/b")["allowed"] and decision(log, "ci/b")["why"] == "unasked"
    assert rules.standing_yeses(log.state, 10**12) == [name]
    log.do(f"abandon, {PLANNED}")
    assert decision(log)["why"] == "unasked" and not rules.standing_yeses(log.state, 0)


def test_a_no_to_what_was_allowed_takes_the_yes_back():
    log = Log(PLANNED, gates=ASKING)
    log.do(f"allow {(name := asks(log))}", actor=human())
    (step,) = rules.steps_of(log.state, {"action": "reject", "actor": human(), "checkpoint": name})
    assert not decision(log.do(f"{step['action']} {name}", actor=human()))["allowed"]
