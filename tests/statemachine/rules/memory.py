"""A log in memory. No git, disk or clock stands behind it: the tests state the facts."""

import json

from phasegate.events.event import digest, encode
from phasegate.statemachine.approvals.judge import Change, judge
from phasegate.statemachine.approvals.ledger import Ledger
from phasegate.statemachine.approvals.revocations import lapsing
from phasegate.statemachine.approvals.terms import Terms
from phasegate.statemachine.audit import Audit
from phasegate.statemachine.decide import decide
from phasegate.statemachine.evolve import evolve
from phasegate.statemachine.legacy import rules_for
from phasegate.statemachine.state import RULES, STATELESS, SYSTEM, Refusal, initial, place_of
from phasegate.statemachine.workflow.rules import translate

A, B, C = "a" * 40, "b" * 40, "c" * 40
APP = "src/app.py"
TIME = "2026-01-25T14:30:00.000000Z"
AGENT = {"kind": "agent", "name": "claude", "channel": "hook"}
FILE = {"kind": "system", "name": "session file", "channel": "file"}
EVERYTHING = {"paths": [""], "filters": [], "size": 0}
GATES = [{"write": ["/src/"], "needs": "plan"}, {"commit": ["/src/"], "push": ["/src/"], "needs": "build"}]
TESTS = {"tests": {"reader": "pytest"}}

PLAN_WAITS = "begin, start plan, submit plan"
PLANNED = f"{PLAN_WAITS}, approve plan"
BUILDING = f"{PLANNED}, start build"
BUILT = f"{BUILDING}, submit build, approve build"


def human(channel="terminal", name="rita"):
    return {"kind": "human", "name": name, "channel": channel}


def checkpoint(*after, covers=(), evidence=(), **keys):
    return {"after": [*after], "covers": [*covers], "ignore_ticks": False, "evidence": dict(evidence), **keys}


def source(evidence=(), **keys):
    """`plan`, which opens the write gate, and then `build`, which opens commits and pushes."""
    checkpoints = {
        "plan": checkpoint(covers=["/PLAN.md"], skip="human"),
        "build": checkpoint("plan", evidence=evidence),
    }
    return {
        "version": 1,
        "checkpoints": checkpoints,
        "gates": GATES,
        "approvals": ["terminal", "chat"],
    } | keys


def workflow(**keys):
    return translate(source(**keys))


def is_signed_by(approver, text, signature):
    """A good signature is the key's name and the text, so that no key is needed."""
    return signature == approver["key"] + text


def ledger_of(*records):
    """Of records, each as its lines, which must verify. No log is its own, as in CI."""
    whole = Ledger()
    for lines in records:
        ledger, audit = Ledger(), Audit(is_signed_by, lambda state, request, refusal: refusal.why)
        for event in map(audit.take, lines):
            if event["type"] not in STATELESS:
                loan = event["data"].get("loan")
                ledger.take(event, audit.state, loan and ledger_of(loan["record"]))
        whole.add(ledger)
    return whole


def verdict(ledger, rules, ends=(None, A), path=APP, needs="build", changed=(), has_modes=False, **known):
    """The judge's, on one file, by the workflow `rules`. `known` is what git would tell of the change."""
    terms = Terms(
        rules,
        ledger,
        is_signed_by,
        [path, *changed],
        lambda each: each["answers"][-1]["statement"] in known.get("used", ()),
    )
    change = Change({path: ends}, has_modes)
    vars(change).update(known)
    return judge(change, terms, [(path, needs)])[path, needs]


class Log:
    """`history` is as for `do`, and `keys` change the workflow."""

    def __init__(self, history="", drop_in=False, **keys):
        self.state, self.lines = initial(), []
        self.do("adopt", workflow=source(**keys), actor=SYSTEM, facts={"drop_in": drop_in}).do(history)

    def __getitem__(self, name):
        return self.state["checkpoints"][name]

    @property
    def events(self):
        return [json.loads(line) for line in self.lines]

    @property
    def ledger(self):
        """As its own gates see it."""
        ledger = ledger_of(self.lines)
        ledger.own_log = self.state["log"]
        return ledger

    @property
    def ids(self):
        """Of its approvals, oldest first."""
        found = [each for work in self.ledger.works.values() for each in work["approvals"]]
        return [id for id in (digest(line)[:12] for line in self.lines) if any(id == a["id"] for a in found)]

    def revoke(self, id, **given):
        (place,) = (each["place"] for each in self.ledger.approvals() if each["id"] == id)
        return self.do("revoke", **{"actor": human(), "facts": {"approvals": {id: place}}} | given)

    def ask(self, step, facts=(), **given):
        """The events for a request such as "start plan", or its refusal. What is not given is in order."""
        action, _, name = step.partition(" ")
        by_human = action in ("approve", "reject", "override", "skip", "accept", "quick", "adopt", "resume")
        actor = FILE if action == "import" else human() if by_human else AGENT
        request = {"action": action, "actor": actor, "target": "task", "reason": "why", "paths": ["src/x"]}
        request |= {"workflow": self.state["workflow"]["source"]} | ({"checkpoint": name} if name else {})
        path = "PLAN.md" if name == "plan" else "src/app.py"
        usual = {"manifest": {path: A}, "before": {path: None}, "unticked": {}, "drift": {}, "content": "now"}
        usual |= {"base": B, "shared": C, "uncommitted": [], "drop_in": False}
        return decide(self.state, request | given, usual | dict(facts)), (request | given)["actor"]

    def answer(self, step, **given):
        """The refusal's code, or else the events."""
        decided, _ = self.ask(step, **given)
        return decided.why if isinstance(decided, Refusal) else decided

    def do(self, steps, **given):
        """Requests, or `edit CHECKPOINT`, `breach PATH`, `pass CHECKPOINT` and `fail CHECKPOINT`."""
        for step in filter(None, steps.split(", ")):
            action, _, subject = step.partition(" ")
            if action == "edit":
                self.add("tree.observed", {"facts": {"drift": {subject: ["edited"]}}})
            elif action == "breach":
                self.add("breach.detected", breach(subject) | given)
            elif action in ("pass", "fail"):
                self.add("evidence.recorded", result(action, checkpoint=subject) | given)
            else:
                drafts, actor = self.ask(step, **given)
                assert not isinstance(drafts, Refusal), (step, drafts.why)
                self.lapse({"action": action, "actor": actor, "reason": given.get("reason", "why")}, drafts)
                for kind, data in drafts:
                    self.add(kind, data, actor=SYSTEM if kind == "checkpoint.reset" else actor)
        return self

    def lapse(self, step, drafts):
        """Revoke what these events undo, as a live request does."""
        if lapsed := lapsing(self.state, step, drafts):
            self.add(*decide(self.state, *lapsed)[0], actor=SYSTEM)

    def rules_for(self, kind, data):
        return RULES

    def line(self, kind, data, **envelope):
        """The next line, whether or not the rules allow it."""
        head, (session, chain) = self.state["head"], place_of(self.state, kind, data)
        if chain and not kind.startswith(("gate.", "request.", "ask.", "run.")):
            data = {"follows": chain, **data}
        seq = head["seq"] + 1
        event = {"v": 1, "rules": self.rules_for(kind, data), "log": "log", "seq": seq, "prev": head["hash"]}
        event |= {"id": str(seq), "time": TIME, "type": kind, "actor": AGENT, "data": data}
        event["session"] = f"s{seq}" if kind == "session.begun" else session
        return encode(event | envelope)

    def add(self, kind, data, **envelope):
        line, old, before = self.line(kind, data, **envelope), self.state, encode(self.state)
        event = json.loads(line)
        self.state = evolve(old, event, {"seq": event["seq"], "hash": digest(line)})
        assert encode(old) == before, "the fold changed the state that it was given"
        self.lines.append(line)
        return self


class OldLog(Log):
    """As the releases with rules 1 and 2 wrote it."""

    def ask(self, step, facts=(), **given):
        """No submission said what it was measured from."""
        return super().ask(step, ({"shared": None} if " " in step else {}) | dict(facts), **given)

    def lapse(self, step, drafts):
        """There was no event for that."""

    def rules_for(self, kind, data):
        return rules_for(kind, data)


def breach(path="src/x", **changes):
    return {"path": path, "before": A, "after": B, "command": "make"} | changes


def result(verdict, **changes):
    data = {"checkpoint": "build", "name": "tests", "command": "pytest", "verdict": verdict, "counts": None}
    return data | {"error_type": None, "why": None, "scope": [EVERYTHING], "content": "now"} | changes
