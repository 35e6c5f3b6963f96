"""An answer from the forge, decided on what the forge said."""

import pytest

from phasegate.statemachine.approvals.ledger import Ledger, as_if_reviewed, of_review
from phasegate.statemachine.approvals.terms import Terms
from phasegate.statemachine.gate import gate
from tests.statemachine.rules.memory import (
    APP,
    PLAN_WAITS,
    A,
    B,
    Log,
    checkpoint,
    human,
    is_signed_by,
    ledger_of,
)

SAID = {"state": "approved", "review": 1, "author": "agent", "may_write": True, "is_bot": False}


def by(login="rita", **said):
    return {"actor": human("forge", login), "facts": {"forge": SAID | said}}


def log(history=PLAN_WAITS, **keys):
    return Log(history, **{"approvals": ["forge"]} | keys)


@pytest.mark.parametrize(
    "given",
    [by(is_bot=True), by("Agent"), by(may_write=False), by(state="dismissed"), {"actor": human("forge")}],
)
def test_what_the_forge_said_must_bear_the_answer(given):
    assert log().answer("approve plan", **given) == "channel"


def test_only_the_forge_approves_and_it_does_nothing_else():
    assert log().answer("approve plan") == log().answer("skip plan", **by()) == "channel"
    assert log("begin").do("skip plan", actor=human("chat"))["plan"]["skipped"]
    assert log().do("reject plan", **by(state="changes_requested"))["plan"]["reworking"]


@pytest.mark.parametrize(
    "people", [{}, {"approvers": [{"name": each, "forge": each} for each in ("Rita", "sam")]}]
)
def test_a_quorum_counts_logins(people):
    given = log(checkpoints={"plan": checkpoint(covers=["/PLAN.md"], quorum=2)}, gates=[], **people)
    given.do("approve plan", **by())
    assert given.answer("approve plan", **by("RITA")) == "endorsed_already"
    assert (given.answer("approve plan", **by("lee")) == "channel") == bool(people)
    assert given.do("approve plan", **by("sam"))["plan"]["status"] == "approved" and ledger_of(given.lines)


def test_ci_takes_a_records_word_for_no_review():
    given = log(approvals=["terminal", "forge"]).do("approve plan", **by()).do("start build, submit build")
    ledger = ledger_of(given.do("approve build").lines)

    def objection(*reviews):
        terms = Terms(given.state["workflow"], ledger, is_signed_by, [APP], lambda _: False)
        terms.reviews = [
            of_review("r", login, {"PLAN.md": (None, blob)}, {}, None, False) for login, blob in reviews
        ]
        return terms.objection(ledger.approvals()[-1], "build")

    here = Terms(given.state["workflow"], ledger, is_signed_by, [APP], lambda _: False)
    assert not here.objection(ledger.approvals()[-1], "build")
    assert objection() and objection(("sam", A)) and objection(("rita", B)) and not objection(("rita", A))


def test_only_what_waits_for_the_forge_goes_there():
    given = log().do("approve plan", **by()).do("start build, submit build")
    judged = {"judged": {"build": {path: ["for_review"] for path in (APP, "src/more.py")}}}
    assert gate(given.state, "push", [APP, "src/more.py"], judged)["paths"] == ["src/more.py"]
    (hoped,) = (ledger := Ledger().supposing([as_if_reviewed(given.state, "build")])).approvals()
    assert not Terms(given.state["workflow"], ledger, is_signed_by, [APP], bool).objection(hoped, "build")
    assert not gate(given.do("reject build").state, "push", [APP], judged)["allowed"]
