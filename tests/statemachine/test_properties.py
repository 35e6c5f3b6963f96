"""Random requests against the real rules and the real store."""

import copy
import shutil
import tempfile

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import phasegate
from phasegate.statemachine import gating, machine, requests
from phasegate.statemachine.audit import Replay
from phasegate.statemachine.decide import decide
from phasegate.statemachine.events import ASKABLE, REQUESTS
from phasegate.statemachine.gate import gate
from phasegate.statemachine.projects import open_project
from phasegate.statemachine.state import STATES, SYSTEM
from phasegate.statemachine.store import verify
from tests.support import STRESS, Repo

WORKFLOW = """
version: 1
checkpoints: {a: {covers: /a.md}, b: {covers: /b.md}, c: {covers: /c.md, after: a}, d: {after: [b, c]}}
gates: [{write: /a.out, needs: a}, {write: /b.out, needs: b}, {write: /d.out, needs: d}]
"""
BEFORE = {"a": "", "b": "a", "c": "a", "d": "abc"}
HUMAN = {"kind": "human", "name": "h", "channel": "terminal"}
AGENT = {"kind": "agent", "name": "a", "channel": "shell"}
FILE = {"kind": "system", "name": "session file", "channel": "file"}
OTHERS = [AGENT, SYSTEM, FILE, {**AGENT, "channel": "terminal"}, {**HUMAN, "channel": "file"}]
ACTORS = st.sampled_from([HUMAN, *OTHERS])
APPROVING = ("approve", "endorse", "override")  # the quorum decides which of the first two an answer is
NAMES = st.sampled_from("abcd")


class Gatekeeping(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.repo = Repo(tempfile.mkdtemp())
        self.repo.put({"phasegate.yaml": WORKFLOW})
        self.project = open_project(str(self.repo.path))
        self.content = {}  # of each covered file now
        self.approved = {}  # and when a human last approved its checkpoint
        self.make({"action": "begin", "actor": AGENT, "target": "t"})

    def teardown(self):
        assert verify.verify(self.project.journal.store.read())["verified"]
        shutil.rmtree(self.repo.path)

    def make(self, request):
        before = self.project.state()
        self.project.transact(lambda tx, checkout: requests.execute(tx, checkout, request))
        for name, checkpoint in self.project.state()["checkpoints"].items():
            if (
                checkpoint["status"] == "approved"
                and before["checkpoints"].get(name, {}).get("status") != "approved"
            ):
                assert request["actor"] == HUMAN and request["action"] in APPROVING
                assert name == request["checkpoint"]
                self.approved[name] = self.content.get(name)

    @rule(
        action=st.sampled_from(list(machine.TABLE)),
        name=NAMES,
        actor=ACTORS,
        to=st.sampled_from(STATES),
    )
    def any_transition(self, action, name, actor, to):
        details = {"reason": "r", "to": to} | ({"leave_out": [f"{name}.md"]} if action == "narrow" else {})
        self.make({"action": action, "actor": actor, "checkpoint": name, **details})

    @rule(name=NAMES, actor=ACTORS)
    def head_for_approval(self, name, actor):
        for each in BEFORE[name] + name:
            for action in ("start", "submit", "approve"):
                self.make({"action": action, "actor": actor if each == name else HUMAN, "checkpoint": each})

    @rule(action=st.sampled_from(["finish", "abandon"]))
    def next_session(self, action):
        self.make({"action": action, "actor": AGENT})
        self.make({"action": "begin", "actor": AGENT, "target": "t"})

    @rule(name=st.sampled_from("abc"), text=st.sampled_from("xy"))
    def edit(self, name, text):
        self.repo.put({f"{name}.md": text})
        self.content[name] = text

    @invariant()
    def a_gate_is_open_exactly_when_its_approvals_stand(self):
        for name in "abd":
            answer, _ = self.project.transact(
                lambda tx, checkout, name=name: gating.of_write(tx, checkout, [f"{name}.out"])
            )
            checkpoints = self.project.state()["checkpoints"]
            assert answer["allowed"] == all(
                checkpoints[each]["status"] == "approved" and self.approved[each] == self.content.get(each)
                for each in BEFORE[name] + name
            )

    @invariant()
    def the_snapshot_is_the_fold_and_the_rules_are_pure(self):
        replay = Replay()
        for line in self.project.journal.store.read():
            replay.take(line)
        _, snapshot = self.project.journal.stored()
        assert snapshot == replay.state
        untouched = copy.deepcopy(snapshot)
        decide(snapshot, {"action": "reopen", "actor": AGENT, "checkpoint": "a"}, {"drift": {"a": ["x"]}})
        gate(snapshot, "write", ["a.out"], {})
        assert snapshot == untouched


TestGatekeeping = Gatekeeping.TestCase
TestGatekeeping.settings = settings(
    max_examples=300 if STRESS else 25, stateful_step_count=20, derandomize=True, deadline=None, database=None
)


@pytest.mark.parametrize("steps", range(4))
@pytest.mark.parametrize("action", machine.TABLE)
def test_only_a_human_approves_by_any_transition_from_any_status(action, steps):
    walk = Gatekeeping()
    walk.begin()
    walk.edit("a", "x")
    for step in ("start", "submit", "approve")[:steps]:
        walk.make({"action": step, "actor": HUMAN, "checkpoint": "a"})
    assert walk.project.state()["checkpoints"]["a"]["status"] == STATES[steps]
    for actor in (*OTHERS, HUMAN):
        walk.any_transition(action, "a", actor, "approved")
    walk.a_gate_is_open_exactly_when_its_approvals_stand()
    walk.teardown()


def test_nobody_can_ask_for_a_step_that_another_request_leads_to(tmp_path):
    repo = Repo(tmp_path / "project").set_up()
    repo.put({"PLAN.md": "# Plan\n"})
    before = repo.do("begin t", "start plan", "submit plan").events()
    for action in REQUESTS.keys() - ASKABLE.keys():
        with pytest.raises(phasegate.Error):
            phasegate.request(action, "plan", root=repo.path)
        assert repo.cli(action, "plan").returncode == 2
    assert repo.events() == before
