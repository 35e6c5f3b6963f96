"""The rules of a `run` gate, and their audit."""

import calendar
import time

import pytest

from phasegate.events.errors import InvalidEventError
from phasegate.statemachine.asks import rules
from phasegate.statemachine.audit import Audit
from phasegate.statemachine.gate import gate
from phasegate.statemachine.messages import refusal_text
from phasegate.statemachine.state import SYSTEM, ask_id, asks_humans, is_ask_id, waiting_asks
from tests.statemachine.rules.memory import BUILT, GATES, TIME, A, Log, checkpoint, human, is_signed_by

NOW = calendar.timegm(time.strptime(TIME[:19], "%Y-%m-%dT%H:%M:%S"))
RUNS = [
    {"run": ["deploy"], "ask": True},
    {"run": ["publish"], "needs": "build", "ask": True},
    {"run": ["lint"], "needs": "plan"},
]
ID = ask_id("a" * 64)


def run(entry="deploy", mark="m", exact="a" * 64, after=0):
    about = {"command": entry, "folder": ".", "commit": None, "branch": None, "uncommitted": 0}
    return about | {"entries": [entry], "mark": mark, "exact": exact, "now": NOW + after}


class Asks(Log):
    def __init__(self, history="", **keys):
        super().__init__(history, gates=[*GATES, *RUNS], **keys)

    def asks(self, needs=None, **given):
        more = {
            "tree": "t",
            "needs": needs,
            "unapproved": [],
            "gated": [],
            "scripts": {"a": "b"},
            "targets": [],
        }
        asked = run(**given) | more | {"hides_code": False, "action": "run"}
        return self.do(f"ask {ask_id(asked['exact'])}", facts={"asked": asked})

    def allows(self, name=ID, **given):
        return self.do(f"allow {name}", **{"actor": human()} | given)

    def why(self, facts=(), **given):
        decision = gate(self.state, "run", [], {"run": run(**given), "judged": {}, **dict(facts)})
        return decision and decision["why"]

    def runs(self, **given):
        return self.do("spend", facts={"run": run(**given)})

    def audit(self):
        audit = Audit(is_signed_by, refusal_text)
        for line in self.lines:
            audit.take(line)
        assert audit.state == self.state


def test_a_yes_is_spent_by_one_run_and_leaves_the_sessions_chain_alone():
    log = Asks("begin")
    chain = log.state["chain"]
    assert asks_humans(log.state["workflow"]["source"])
    assert (log.why(), log.why(entry="other"), log.asks().why()) == ("unasked", None, "waiting")
    assert rules.everything_waiting(log.state) == [ID] and is_ask_id(ID) and not is_ask_id("ask-me")
    assert log.answer("spend", facts={"run": run()}) == "shut" and log.answer(f"allow {ID}") == "human_only"
    assert (log.allows().why(), log.why(exact="b" * 64), log.why(after=601)) == (
        "approved",
        "unasked",
        "unasked",
    )
    assert log.runs().why() == "unasked" and log.state["chain"] == chain
    assert (
        log.answer(f"allow {ID}", actor=human()) == "no_ask" and rules.as_checkpoints(log.state) is log.state
    )
    log.add("run.ended", {}).do("start plan").audit()


def test_always_is_for_the_command_whatever_the_tree():
    log = Asks().asks().allows(always=True).runs().runs(exact="b" * 64, after=8 * 3600)
    assert (log.why(mark="other"), log.why(after=8 * 3600 + 1)) == ("unasked", "unasked")
    assert not log.do(f"retire {ID}", actor=SYSTEM).state["asks"]
    log.audit()


def test_only_a_human_asks_again_after_a_no():
    log = Asks().asks()
    approval = {"action": "approve", "actor": human(), "checkpoint": ID}
    assert [each["action"] for each in rules.steps_of(log.state, approval)] == ["allow"]
    assert log.do(f"deny {ID}", actor=human()).why() == "rejected" and log.answer(f"ask {ID}") == "unchanged"
    assert [each["action"] for each in rules.steps_of(log.state, approval)] == ["ask", "allow"]
    assert log.do(f"ask {ID}", actor=human()).allows().why() == "approved"
    log.audit()


def test_asks_are_few_and_do_not_outlast_their_workflow():
    log = Asks().asks().asks(exact="b" * 64)
    assert waiting_asks(log.state) == [ask_id("b" * 64)]
    for number in range(30):
        log.asks(entry=str(number), exact=f"{number:08}")
    assert len(log.state["asks"]) == rules.MOST_ASKS and not waiting_asks(log.do("adopt").state)


def test_the_approvers_of_the_checkpoint_that_it_needs_answer_and_always_takes_them_all():
    people = [{"name": name, "key": name} for name in ("rita", "sam")]
    checkpoints = {"plan": checkpoint(), "build": checkpoint("plan", quorum=2)}
    log = Asks(checkpoints=checkpoints, approvers=people, approvals=["signed", "terminal"])
    assert (rules.panel_for(log.state, ["plan", "build"]), rules.panel_for(log.state, [])) == ("build", None)
    assert log.asks("build", entry="publish").answer(f"allow {ID}", actor=human()) == "unproven"
    assert log.allows(actor=human("signed")).why(entry="publish") == "waiting"
    assert log.answer(f"allow {ID}", actor=human("signed")) == "endorsed_already"
    log.allows(actor=human("signed", "sam"), always=True).do(
        "spend", facts={"run": run("publish"), "judged": {}}
    )
    assert [each["name"] for each in log.events[-1]["data"]["by"]] == ["rita", "sam"] and not log.state[
        "asks"
    ]


def test_needs_goes_by_the_judge_or_else_by_the_checkpoint():
    log = Asks()
    assert log.why({"judged": {"build": {"a": ["missing"]}}}, entry="publish") == "not_in_manifest"
    assert log.why({"is_changed_first": True}, entry="publish") == "not_alone"
    assert (log.why(entry="publish"), log.why(entry="lint")) == ("unasked", "not_approved")
    judged = {
        "judged": {"build": {"src/app.py": ["approved", log.do(BUILT).ids[-1]]}},
        "carried": {"src/app.py": A},
    }
    log.do("spend", facts={"run": run("lint"), **judged}).audit()
    log.do("spend", facts={"run": run("lint"), **judged, "carried": {"src/app.py": "f" * 40}})
    with pytest.raises(InvalidEventError, match="another version"):
        log.audit()


def test_the_audit_finds_a_run_with_no_yes():
    log = Asks().asks().allows().runs()
    with pytest.raises(InvalidEventError, match="the rules refuse this `spend`"):
        log.add("run.started", {"run": run(), "facts": {}}).audit()
    log = Asks().asks().allows()
    answer = {"action": "run", "paths": [], "rule": "deploy", "needs": None, "why": "approved"}
    with pytest.raises(InvalidEventError, match="spends its yes"):
        log.add("gate.allowed", answer | {"facts": {"run": run()}}).audit()


def test_an_ask_cannot_take_anothers_name():
    log = Asks().asks()
    with pytest.raises(InvalidEventError, match="named after another"):
        log.add("ask.submitted", {**log.events[-1]["data"], "checkpoint": "plan"})
