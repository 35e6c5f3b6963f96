"""How the corpus was written. It is kept for provenance, and runs only on the product of commit 47ec4dd.

    PYTHONPATH=. .venv/bin/python tests/data/format-1/write.py [STORY...]

A story drives the hook, the API and the command line in a scratch project, and its log is exported as it
stands. Ids, times and keys are new on every run, so to run a story again replaces what is frozen.
"""

import ast
import inspect
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import SimpleNamespace

from statemachine.edge import requests

import phasegate
from phasegate.review.desk import Desk, file_id
from statemachine import decide, lifecycle
from statemachine.evolve import STATELESS
from tests import corpus
from tests.support import BIN, SEIF, SESSION_FILE, SOURCE, Repo, terminal

OUT = corpus.FROZEN
RELEASE = "47ec4dd"
STORIES, LOGS, FORGERIES, GRANTED = {}, [], [], {}
AGENT = {"kind": "agent", "name": "agent", "channel": "shell"}
HUMAN = {"kind": "human", "name": "reviewer@example.org", "channel": "terminal"}
SYSTEM = {"kind": "system", "name": "phasegate", "channel": "system"}
FILE = {"kind": "system", "name": "session file", "channel": "file"}
BLOB = "1" * 40


def story(function):
    STORIES[function.__name__.replace("_", "-")] = function
    return function


class Stage(Repo):
    def refused(self, why, action, subject=None, human=False, **options):
        result = (self.human if human else self.ask)(action, subject, **options)
        assert result["why"] == why, result["message"]

    def denied(self, command):
        assert self.refusal(command), command

    def allowed(self, command):
        reply = self.bash(command)
        assert not reply.denial, reply.denial

    def shut(self, *paths):
        for path in paths:
            assert self.tool("Write", {"file_path": f"{self.path}/{path}", "content": "x"}).denial, path

    def wrote(self, path, text="x\n"):
        assert not (denial := self.write(path, text)), denial

    def typed(self, name, words):
        command = {"command_name": f"phasegate:{name}", "command_args": words, "command_source": "project"}
        more = {"expansion_type": "slash_command", "prompt": f"/phasegate:{name} {words}"}
        payload = self.payload("UserPromptExpansion", **command, **more)
        self.hook(payload, {"CLAUDE_CODE_SESSION_ATTENDED": "1"})

    def adopt(self, workflow):
        self.put({"phasegate.yaml": workflow})
        self.do("adopt")

    def key(self, name):
        self.sh(f"ssh-keygen -q -t ed25519 -N '' -C {name} -f ../{name}")
        return str(self.path.parent / name), (self.path.parent / f"{name}.pub").read_text().strip()

    def export(self, name):
        (OUT / f"{name}.jsonl").write_text(self.cli("export").stdout)
        return Log(f"{name}.jsonl")

    def record(self, name, of):
        shutil.copyfile(self.path / f".phasegate/records/{of}.jsonl", OUT / f"{name}.jsonl")
        return Log(f"{name}.jsonl")

    def last_quick(self):
        return f"quick-{corpus.digest(corpus.encode(self.events('change.approved')[-1]))[:16]}"


class Log:
    """An exported log, and the forging of it. In an edit, `a__b` is a path, and `drop` deletes one."""

    def __init__(self, name):
        self.name, self.events = name, {event["seq"]: event for event in corpus.events(name)}
        assert phasegate.verify(OUT / name)["verified"], name
        LOGS.append(self)

    def find(self, kind, nth=0, **data):
        found = (e for e in self.events.values() if e["type"] == kind and data.items() <= e["data"].items())
        return list(found)[nth]["seq"]

    def data(self, seq):
        return self.events[seq]["data"]

    def forge(self, what, keep, *then, only_if_caught=False):
        then = [[each, {}] if isinstance(each, int) else list(each) for each in then]
        FORGERIES.append(({"log": self.name, "what": what, "keep": keep, "then": then}, only_if_caught))

    def edit(self, what, seq, /, *then, drop=None, only_if_caught=False, **edits):
        edits = {key.replace("__", "."): value for key, value in edits.items()}
        edits |= {f"-{drop}": None} if drop else {}
        self.forge(what, seq - 1, (seq, edits), *then, only_if_caught=only_if_caught)

    def new(self, after, kind, actor, data):
        """An event that the log does not have, in the session that is open after that seq."""
        near = self.events[after]
        session = None if near["type"] == "session.ended" else near["session"]
        edits = {"type": kind, "session": "forged" if kind == "session.begun" else session, "actor": actor}
        return after, {**{key: value for key, value in edits.items() if near[key] != value}, "data": data}

    def add(self, what, after, kind, actor, data):
        self.forge(what, after, self.new(after, kind, actor, data))


def move(name, was, to, **more):
    fixed = {"manifest": {}, "before": {}, "unticked": {}, "evidence": {}}
    data = {"checkpoint": name, "from": was, "to": to, "reason": None}
    fixed = fixed if to in ("pending_review", "approved") else {}
    return {**data, **fixed, "facts": {"drift": {}, "content": None}, **more}


# The stories.


@story
def drop_in(repo):
    """Imports from the session file, bare text, clingo, and then `init`."""

    def says(target="yd 87", **statuses):
        rows = "".join(f"  {n.replace('_', '-')}: {{status: {s}}}\n" for n, s in statuses.items())
        repo.put({SESSION_FILE: f"target: {target}\ncheckpoints:\n{rows}"})
        repo.status()

    repo.put({".gitignore": f"/{SESSION_FILE}\n", "good.lp": "a.\n", "bad.lp": "a. :- a.\n"})
    repo.sh("git init -q")
    repo.commit()
    says(corpus_prep="in_progress")
    repo.shut(SEIF)
    repo.put({".mistaber-artifacts/corpus-1": "sources\n"})
    says(corpus_prep="pending_review")
    says(corpus_prep="approved")
    repo.wrote(SEIF, "a.\n")
    repo.denied("git add -A && git commit -m early")
    handler = [sys.executable, "-S", SOURCE / "hooks/scripts/validation-handler.py"]
    repo.hook("10 passed, 2 failed in 1.23s\n", command=handler)
    repo.hook("10 passed, 2 skipped in 1.23s\n", command=handler)
    repo.bash("python -m clingo bad.lp")
    says(corpus_prep="approved", hll_encode="approved", validate="approved", review="approved")
    repo.allowed("git add -A && git commit -qm seif")
    repo.status()
    repo.sh(f"rm {SESSION_FILE}")
    repo.status()
    says("yd 88", corpus_prep="approved", review="approved")
    says("yd 88", corpus_prep="not_started")
    says("yd 89", corpus_prep="approved", hll_encode="approved", validate="in_progress")
    assert repo.cli("init").returncode == 0
    repo.wrote("good.lp", "b.\n")
    repo.hook("3 passed in 0.10s\n", command=handler)
    repo.refused("evidence", "submit", "validate")
    says("yd 89", corpus_prep="approved", hll_encode="approved", validate="approved")
    repo.bash("python -m clingo good.lp")
    repo.do("abandon")
    log = repo.export("drop-in")
    repo.record("drop-in-record", log.events[2]["session"])

    first, left = log.find("checkpoint.imported"), log.find("workflow.adopted", 1)
    log.edit("an import by an agent", first, actor=AGENT)
    log.edit("an import by a human", first, actor=HUMAN)
    log.edit("an import to no status", first, data__to="done")
    log.add(
        "an import after init", left, "checkpoint.imported", FILE, move("review", "not_started", "approved")
    )
    log.edit("drop-in mode adopted again", left, data__drop_in=True)
    log.edit("drop-in mode left by an agent", left, actor=AGENT)
    log.forge("drop-in mode left twice", left, left)
    log.forge("a return to drop-in mode", left, (left, {"actor": HUMAN, "data.drop_in": True}))
    log.edit("a session that denies drop-in mode", 2, data__drop_in=False)
    log.add(
        "an override by the session file",
        2,
        "checkpoint.overridden",
        FILE,
        move("review", "not_started", "approved", reason="x"),
    )
    for was in lifecycle.STATES:
        at = log.find("checkpoint.imported", checkpoint="corpus-prep", to=was)
        for to in lifecycle.STATES:
            log.add(
                f"an import from {was} to {to}", at, "checkpoint.imported", FILE, move("corpus-prep", was, to)
            )


PLAIN = """version: 1
checkpoints:
  plan: {covers: [/PLAN.md], ignore_ticks: true}
  build: {}
gates:
  - {write: [/src/], needs: plan}
  - {commit: [/src/], push: [/src/], needs: build}
"""


@story
def refusals(repo):
    """Each request in each status, and each other reason to refuse one."""

    def each_wrong(*actions):
        for action in actions:
            repo.refused("wrong_status", action, "plan", human=True, reason="because")

    repo.set_up({"src/a.py": "0\n"}, workflow=PLAIN)
    repo.shut("src/a.py")
    for action in ("finish", "abandon"):
        repo.refused("no_session", action)
    repo.refused("no_session", "start", "plan")
    repo.refused("no_change", "quick", human=True, reason="because")
    repo.refused("no_breach", "accept", human=True, paths=["src/a.py"])
    repo.do("begin a greeting")
    repo.refused("session_open", "begin", "another")
    each_wrong("submit", "approve", "reject", "reopen")
    repo.refused("out_of_order", "start", "build")
    repo.refused("human_only", "override", "plan", reason="because")
    repo.refused("no_reason", "override", "plan", human=True, reason=" ")
    repo.do("start plan").put({"PLAN.md": "- [ ] one\n"})
    each_wrong("start", "approve", "reject", "reopen")
    repo.do("submit plan")
    each_wrong("start", "submit")
    repo.shut("src/a.py")
    repo.refused("human_only", "approve", "plan")
    repo.refused("human_only", "reject", "plan", reason="because")
    repo.refused("no_reason", "reject", "plan", human=True)
    repo.denied("phasegate approve plan")
    repo.put({"PLAN.md": "- [ ] two\n"})
    repo.refused("changed", "approve", "plan", human=True)
    repo.do("submit plan")
    with repo.on_terminal("approve", "plan") as (process, type_in):
        shown = b""
        while b"[y/" not in shown:
            shown += os.read(process.stdout.fileno(), 4096) or sys.exit(shown)
        repo.do("reopen plan", "submit plan")
        type_in("y\n")
        process.wait()
    with terminal():
        desk = Desk(str(repo.path), None, None, {})
        comment = {f"comment:{file_id('PLAN.md')}:new:1": "which two?"}
        assert desk.answer({"action": "reject", "mark": desk.sheet().mark, **comment})["ok"]
    repo.do("submit plan").typed("reject", "plan still unclear")
    repo.do("submit plan").typed("approve", "plan")
    each_wrong("start", "submit", "approve", "reject", "override")
    repo.wrote("src/a.py", "1\n")
    repo.refused("unfinished", "finish")
    repo.refused("no_reason", "quick", human=True)
    repo.refused("human_only", "quick", reason="because")
    repo.through("build")
    repo.refused("uncommitted", "finish")
    repo.commit()
    repo.do("finish", "begin another", "start plan").put({"PLAN.md": "- [ ] three\n"})
    repo.do("submit plan").put({"PLAN.md": "- [ ] four\n"})
    repo.do("reject plan", "abandon")
    # The finished session granted nothing under `plan`, as no commit or push gate needed it then.
    repo.adopt(PLAIN + "  - {commit: [/PLAN.md], needs: plan}\n")
    repo.sh("git checkout -q PLAN.md; git reset -q --soft HEAD^")
    repo.denied("git commit -m plan PLAN.md")
    log = repo.export("refusals")

    begun, started = log.find("session.begun"), log.find("checkpoint.started")
    submitted, approved = log.find("checkpoint.submitted"), log.find("checkpoint.approved")
    log.edit("rules 0", 1, rules=0)
    log.edit("rules from the far future", 1, rules=10**6)
    log.edit("facts that are text", started, data__facts="other")
    log.edit("an answer whose facts are text", 2, data__facts="other")
    log.edit("an answer whose paths are a number", 2, data__paths=1)
    log.edit("an event of another log", 2, log="0" * 32)
    log.edit("an unknown type", started, type="checkpoint.skipped")
    log.edit("a first adoption by an agent", 1, actor=AGENT)
    log.forge("no adoption first", 0, (2, {"prev": "0" * 64}))
    log.forge("a session first", 0, begun)
    log.forge("a record that starts with a start", 0, (started, {"seq": started}))
    log.forge("a record that starts with an adoption", 0, (1, {"seq": 2}))
    log.forge("a record that starts at 2", 0, (begun, {"seq": 2, "prev": "1" * 64}))
    log.forge("a record that starts at 0", 0, (begun, {"seq": 0}))
    log.edit("a first event with a past", 1, prev="1" * 64)
    log.edit("a session begun out of sequence", begun, seq=begun + 1)
    log.edit("an event of another session", started, session="other")
    log.edit("an event of no session", started, session=None)
    log.edit("a session that is not open", 2, session="other")
    for name in (None, "", "../x", "a" * 64, "a" * 65, "é", "a"):
        log.edit(f"the session id {name!r:.12}", begun, session=name)
    log.edit("a session with its own workflow", begun, data__workflow__gates=[])
    for blob in ("1" * 39, "1" * 41, "1" * 64, "g" * 40, None):
        log.edit(f"a manifest with {blob!r}", submitted, data__manifest={"PLAN.md": blob})
    log.edit("earlier content that is no blob", submitted, data__before={"PLAN.md": "../x"})
    log.edit(
        "an approval of an earlier submission",
        approved,
        data__submission=corpus.digest(corpus.lines(log.name)[submitted]),
    )
    log.edit("an approval by the system", approved, actor=SYSTEM)
    log.edit("an approval by an agent at a terminal", approved, actor={**AGENT, "channel": "terminal"})
    log.edit("an approval through the shell", approved, actor={**HUMAN, "channel": "shell"})
    log.edit("an approval with a key too many", approved, data__more=1)
    log.edit("a start that claims a key", started, actor__channel="signed")
    log.edit("a start with a signature", started, data__signature="x")
    log.edit(
        "an approval that hides drift",
        log.find("request.refused", why="changed"),
        type="checkpoint.approved",
        data={**log.data(approved), "submission": corpus.digest(corpus.lines(log.name)[submitted])},
    )
    log.edit("drift that is no path", log.find("tree.observed"), data__facts={"drift": {"plan": ["a", 1]}})
    log.edit(
        "a finish with uncommitted files", log.find("session.ended"), data__facts__uncommitted=["src/a.py"]
    )
    tamper = log.find("gate.denied", action="tamper")
    log.edit("tampering that needs a checkpoint", tamper, data__needs="plan")
    log.add(
        "a reset that nothing caused",
        started,
        "checkpoint.reset",
        SYSTEM,
        {"checkpoint": "plan", "from": "in_progress", "to": "not_started", "reason": None},
    )
    log.add(
        "a reset of what has not started",
        begun,
        "checkpoint.reset",
        SYSTEM,
        {"checkpoint": "plan", "from": "not_started", "to": "not_started", "reason": None},
    )


BRANCHING = """version: 1
checkpoints:
  ship: {after: [build, docs]}
  plan: {after: [], covers: [/PLAN.md], ignore_ticks: true}
  api: {after: [], covers: [/api.yaml]}
  build: {after: [api, plan]}
  docs: {after: plan, covers: [/docs/]}
gates:
  - {write: [/src/], needs: plan}
  - {write: [/src/api/], needs: api}
  - {write: [/dist/], needs: ship}
  - {commit: [/src/], needs: build}
"""


@story
def branching(repo):
    """Staleness, reopening with resets, overrides, later adoptions and an abandon."""
    repo.set_up({"src/a.py": "0\n"}, workflow=BRANCHING).do("begin branches")
    repo.put({"PLAN.md": "- [ ] one\n", "api.yaml": "a\n"})
    repo.do("start plan", "start api", "submit plan", "submit api", "approve plan")
    repo.wrote("src/a.py", "1\n")
    repo.shut("src/api/b.py")
    repo.denied("touch src/a.py src/api/b.py")
    repo.refused("out_of_order", "start", "build")
    repo.do("approve api").wrote("src/api/b.py")
    repo.put({"PLAN.md": "- [x] one\n"})
    repo.wrote("src/a.py", "1\n")
    repo.do("start build", "submit build", "start docs")
    repo.put({"PLAN.md": "- [ ] two\n"})
    repo.shut("src/a.py")
    repo.refused("out_of_order", "approve", "build", human=True)
    repo.refused("out_of_order", "submit", "docs")
    repo.put({"PLAN.md": "- [ ] one\n"})
    repo.wrote("src/a.py", "1\n")
    repo.do("approve build", "override docs", "override ship").wrote("dist/x")
    repo.put({"api.yaml": "b\n"})
    repo.shut("dist/x")
    repo.refused("unfinished", "finish")
    repo.do("reopen api").shut("dist/x")
    repo.do("submit api", "override api", "start build", "submit build", "reopen docs", "reopen plan")
    repo.denied("git add -A && git commit -m work")
    repo.put({"phasegate.yaml": BRANCHING.replace("docs", "notes")})
    repo.refused("human_only", "adopt")
    repo.adopt(BRANCHING.replace("docs", "notes") + "approvals: chat\n")
    repo.do("submit plan")
    repo.refused("channel", "approve", "plan", human=True)
    repo.do("reject plan", "submit plan").typed("approve", "plan")
    repo.adopt(BRANCHING)
    repo.wrote("src/a.py", "2\n")
    repo.through("build")
    assert repo.ask("abandon", reason="wrong idea")["ok"]
    repo.denied("git add -A && git commit -m work")
    repo.shut("src/a.py")
    log = repo.export("branching")

    reopened = log.find("checkpoint.reopened")
    one, two = reopened + 1, reopened + 2
    log.forge("a reopening with no resets", reopened)
    log.forge("a reopening that lacks its last reset", one)
    log.forge("resets in another order", reopened, two, one)
    log.forge("an answer before the resets", reopened, two + 1, one, two)
    log.forge("a refusal before the resets", reopened, log.find("request.refused"), one, two)
    log.edit("a reset by an agent", one, two, actor=AGENT)
    log.forge("a reset of another branch", two, (two, {"data.checkpoint": "docs"}))
    stale = log.find("gate.denied", why="stale")
    opened = {"type": "gate.allowed", "data.why": "approved"}
    log.forge(
        "a write that hides drift", stale - 1, (stale, {**opened, "data.facts": {"drift": {"plan": []}}})
    )
    log.forge("a write that is silent on drift", stale - 1, (stale, {**opened, "data.facts": {}}))
    log.forge(
        "a write that names only other drift",
        stale - 1,
        (stale, {**opened, "data.facts": {"drift": {"api": []}}}),
    )
    log.forge("drift that was never observed", stale - 2, stale)
    late = log.find("request.refused", request="submit")
    log.add(
        "a submission that hides drift",
        late,
        "checkpoint.submitted",
        AGENT,
        move("docs", "in_progress", "pending_review", facts={"drift": {"plan": []}, "content": None}),
    )
    log.add(
        "a submission that is silent on drift",
        late,
        "checkpoint.submitted",
        AGENT,
        move("docs", "in_progress", "pending_review"),
    )
    allowed = log.find("gate.allowed")
    log.forge(
        "an answer given again with other facts", allowed, (allowed, {"data.facts.drift": {"plan": ["x"]}})
    )
    log.forge("an answer given again for another path", allowed, (allowed, {"data.paths": ["src/api/b.py"]}))
    log.forge("an answer given again for a commit", allowed, (allowed, {"data.action": "commit"}))
    log.forge("an answer given again after drift", stale - 1, log.find("gate.allowed", 2))
    log.edit("a write that takes a shut path along", allowed, data__paths=["src/a.py", "src/api/b.py"])
    log.edit("a cycle", 1, data__workflow__checkpoints__plan__after=["ship"])


@story
def breaches(repo):
    """Breaches that are changed, restored, cleared and accepted, and one that outlasts its session."""
    repo.set_up({"src/a.py": "0\n", "src/b.py": "0\n"}, workflow=PLAIN).do("begin breaches", "start plan")
    repo.bash("""python -c "[open(f'src/{n}.py', 'w').write('1') for n in 'abc']" """)
    repo.refused("breach", "submit", "plan")
    repo.denied("git add -A && git commit -m work")
    repo.bash("""python -c "open('src/a.py', 'w').write('2')" """)
    repo.shut("src/a.py")
    repo.wrote("src/a.py", "0\n")
    repo.allowed("rm src/c.py")
    repo.refused("human_only", "accept")
    repo.do("accept", "submit plan").sh("rm src/a.py")
    repo.refused("breach", "approve", "plan", human=True)
    repo.do("abandon", "begin again", "override plan", "override build")
    repo.denied("git add -A && git commit -m work")
    repo.do("quick")
    log = repo.export("breaches")
    again = log.find("session.begun", 1)
    record = repo.record("breaches-record", log.events[again]["session"])

    detected, changed = log.find("breach.detected"), log.find("breach.detected", 1, path="src/a.py")
    cleared, accepted = log.find("breach.cleared"), log.find("breach.accepted")
    log.edit("a breach whose earlier content changes", changed, data__before=BLOB)
    log.edit("a breach cleared with other content", cleared, data__after=BLOB)
    log.edit("a breach cleared with its own idea of before", cleared, data__after=BLOB, data__before=BLOB)
    log.edit("a breach cleared, not accepted", accepted, type="breach.cleared", actor=SYSTEM)
    log.edit("other content accepted", accepted, data__after=BLOB)
    log.forge("a breach cleared twice", cleared, cleared)
    log.edit("a session that forgets a breach", again, data__breaches=[])
    restored = log.find("gate.allowed", why="restored")
    log.edit("a restoring write that is not listed", restored, data__facts__restored=[])
    log.edit("a restoring write with no list", restored, drop="data.facts.restored")
    log.forge("a restoring write with no breach", detected - 1, restored)
    blob = log.data(detected)["after"]
    log.add(
        "a push of a breach",
        detected,
        "gate.denied",
        AGENT,
        {
            **log.data(restored),
            "action": "push",
            "why": "not_in_manifest",
            "needs": "build",
            "facts": {"carried": {"src/a.py": blob}, "spent": []},
        },
    )
    record.edit("a record with a breach that has no path", again, data__breaches=[{}])


@story
def grants(repo):
    """Commits and pushes by the open session, by a finished one and by `quick`; a spent grant."""
    repo.set_up({"src/a.py": "0\n", "src/gone.py": "0\n"}, workflow=PLAIN)
    theirs = repo.add_remote()
    repo.planned().wrote("src/a.py", "1\n")
    repo.allowed("rm src/gone.py")
    repo.do("start build", "submit build").denied("git add -A && git commit -m early")
    repo.do("approve build").wrote("src/a.py", "2\n")
    repo.denied("git add -A && git commit -m other")
    repo.wrote("src/a.py", "1\n")
    repo.allowed("git add -A && git commit -qm one && git push -q origin HEAD:topic")
    repo.status()
    repo.sh("git reset -q --soft HEAD^")
    repo.allowed("git commit -qm again")
    repo.allowed("git push -q")
    theirs.sh("git pull -q; echo 3 > src/a.py; git commit -qam three; git push -q")
    repo.allowed("git pull -q")
    repo.do("begin back", "override plan").wrote("src/a.py", "1\n")
    repo.denied("git commit -am back")
    repo.sh("git commit -qam back")
    repo.denied("git push")
    repo.put({"src/b.py": "1\n"})
    repo.do("quick").allowed("git add -A && git commit -qm quick")
    repo.allowed("git push -q")
    quick = repo.last_quick()
    repo.do("abandon").put({"src/c.py": "1\n"})
    repo.do("quick", "begin later").allowed("git add -A && git commit -qm later")
    repo.allowed("git push -q origin HEAD:later")
    repo.do("override plan")
    log = repo.export("grants")
    quick = repo.record("grants-quick", quick)
    record = repo.record("grants-record", log.events[log.find("session.begun", -1)]["session"])

    for action in ("commit", "push"):
        for why in ("approved", "approved_earlier", "quick"):
            seq = log.find("gate.allowed", action=action, why=why)
            paths = log.data(seq)["paths"]
            log.edit(
                f"a {action} ({why}) of other content", seq, data__facts__carried=dict.fromkeys(paths, BLOB)
            )
            log.edit(f"a {action} ({why}) of what is spent", seq, data__facts__spent=paths)
            for name, blob in (("another file", BLOB), ("another deletion", None)):
                log.edit(
                    f"a {action} ({why}) of {name}",
                    seq,
                    data__paths=["src/z.py"],
                    data__facts__carried={"src/z.py": blob},
                )
    seq = record.find("gate.allowed", action="commit")
    for why in ("approved", "approved_earlier", "restored"):
        record.edit(f"a commit ({why}) that a record cannot judge", seq, data__why=why)
    record.edit("a commit in a record of what is not gated", seq, data__paths=["other"])
    record.edit("a write that a record can judge", seq, data__action="write", data__why="approved")
    quick.edit("a quick record by an agent", min(quick.events), actor=AGENT)
    for seq in (1, 2):
        quick.edit(f"a quick record at {seq}", min(quick.events), seq=seq, prev="0" * 64)


@story
def nine_grants(repo):
    """The gates remember eight versions of a file, for finished sessions and for `quick` each."""
    workflow = "version: 1\ncheckpoints: {build: {}}\ngates: [{commit: [/a, /b], needs: build}]\n"
    repo.set_up({"a": "0", "b": "0"}, workflow=workflow)

    def tries(name, *versions):
        for version in versions:
            repo.put({name: str(version)})
            repo.refusal(f"git commit -m again {name}")
        repo.sh(f"git checkout -q {name}")

    for version in (1, 2, 3, 4, 5, 6, 7, 8, 8, 9):
        repo.put({"a": str(version)})
        repo.do("quick")
    tries("a", 1, 2, 9)
    for version in range(1, 10):
        repo.do(f"begin version {version}").put({"b": str(version)})
        repo.do("override build").commit()
        repo.do("finish")
    tries("b", 1, 2, 8)
    repo.export("nine-grants")


EVIDENCE = """version: 1
checkpoints:
  build:
    covers: [/src/, /tests/]
    evidence:
      tests: {reader: pytest}
      lint: {command: sh lint.sh, required: false}
"""
TESTS = {
    "tests/unit/test_a.py": "import os\ndef test_a(): assert not os.path.exists('broken')\ndef test_b(): pass\n",
    "tests/unit_more/test_c.py": "def test_c(): pass\n",
    "lint.sh": "test ! -e untidy\n",
    "src/a.py": "0\n",
}


@story
def pytest_runs(repo):
    """Failures, narrower and wider passes, inconclusive and stale runs, and optional evidence."""

    def fails(command):
        repo.put({"broken": ""})
        repo.bash(command)
        repo.sh("rm broken")

    def held():
        repo.refused("evidence", "submit", "build")

    repo.set_up(TESTS, workflow=EVIDENCE).do("begin evidence", "start build")
    held()
    repo.bash("pytest -k nothing")
    held()
    fails("pytest tests/unit")
    held()
    for narrower in ("tests/unit -k test_b", "tests/unit/test_a.py", "tests/unit_more", "-k nothing"):
        repo.bash(f"pytest {narrower}")
    held()
    repo.bash("pytest tests")
    repo.put({"untidy": ""})
    repo.bash("sh lint.sh")
    held()
    repo.put({"src/a.py": "1\n"})
    held()
    repo.cli("run", "--", "pytest")
    repo.bash("pytest -k nothing")
    repo.do("submit build")
    fails("pytest tests/unit tests/unit_more -k test_")
    repo.refused("evidence", "approve", "build", human=True)
    repo.bash("pytest tests/unit")
    repo.bash("pytest")
    repo.do("approve build", "reopen build").put({"src/a.py": "0\n"})
    repo.status()
    repo.adopt(EVIDENCE.replace("sh lint.sh", "sh ./lint.sh"))
    repo.do("submit build", "approve build")
    repo.adopt(EVIDENCE.replace("      tests: {reader: pytest}\n", ""))
    log = repo.export("pytest-runs")

    failed, passed = (
        log.find("evidence.recorded", verdict="fail"),
        log.find("evidence.recorded", verdict="pass"),
    )
    unsure, submitted = (
        log.find("evidence.recorded", verdict="inconclusive"),
        log.find("checkpoint.submitted"),
    )
    log.edit("a pass with failures", failed, data__verdict="pass")
    log.edit("a pass with errors", passed, data__counts__errors=1)
    log.edit("an unknown verdict", passed, data__verdict="fine")
    log.edit("evidence that nothing asks for", passed, data__name="other")
    log.forge("evidence with no session", 1, (passed, {"session": None}))
    log.edit("a submission that hides a run", submitted, drop="data.evidence.lint")
    log.edit("a submission of other content", submitted, data__facts__content="0" * 64)
    log.edit("a submission of unknown content", submitted, data__facts__content=None)

    def part(*paths, filters=(), size=0):
        return {"paths": list(paths), "filters": list(filters), "size": size}

    def runs(what, *each):
        """Runs on one content, straight after the start. The replay shows which of them stands."""
        log.forge(
            what, 3, *((seq, {f"data.{key}": value for key, value in data.items()}) for seq, data in each)
        )

    def fail(*scope, **more):
        return failed, {"scope": list(scope), **more}

    def ok(*scope, **more):
        return passed, {"scope": list(scope), **more}

    a, b, other, bare = part("a"), part("b"), {"content": "0" * 64}, {"command": None}
    runs(
        "a pass of the same file with fewer filters",
        fail(part("a", filters="xy")),
        ok(part("a", filters="x")),
    )
    runs("a pass with the same filter", fail(part("a", filters="x")), ok(part("a", "b", filters="x")))
    runs("a pass of a folder with a shorter name", fail(part("ab")), ok(a))
    runs("a pass of one part of two", fail(a, b), ok(a))
    runs("a pass of each part in turn", fail(a, b), ok(a), ok(b))
    runs("a pass in two parts", fail(a), ok(b, a))
    runs("a pass of each path in turn", fail(part("a", "b")), ok(a), ok(b))
    runs("a pass of the same scope, which is empty", fail(), ok())
    runs("two failures, and a pass of the first", fail(a), fail(b, command="b"), ok(a))
    runs("two failures, and a pass of the second", fail(a), fail(b, command="b"), ok(b))
    runs("two failures", fail(a), fail(b, command="b"))
    runs("a wider failure", fail(a), fail(part("a", "b"), command="b"), ok(part("a", "b", size=-1)))
    runs("a failure, and a pass on other content", fail(a), ok(a, **other))
    runs("a pass, and a failure on other content", ok(a), fail(a, **other))
    runs("a failure, and a pass as bare text", fail(a), ok(a, **bare))
    runs("a pass, and a failure as bare text", ok(a), fail(a, **bare))
    runs("a stale pass, and an inconclusive run", ok(a, **other), (unsure, {}))
    runs("a stale pass, and bare text", ok(a, **other), ok(a, **bare))
    runs(
        "counts and a command that are not of their type",
        ok(a, command=1, counts=dict.fromkeys(log.data(passed)["counts"], "0")),
    )
    runs("a pass as bare text", ok(a, **bare))
    runs("a pass on unknown content", ok(a, content=None, facts={}))
    summary = {key: log.data(passed)[key] for key in ("verdict", "counts", "error_type", "command")}
    summary |= {"fresh": True, "time": log.events[passed]["time"]}
    submission = move("build", "in_progress", "pending_review", evidence={"tests": summary})
    log.forge(
        "a submission after a pass, both on unknown content",
        3,
        (passed, {"data.content": None}),
        log.new(3, "checkpoint.submitted", AGENT, submission),
    )
    submission = {**submission, "facts": {"drift": {}, "content": log.data(passed)["content"]}}
    for required in (True, False):
        spec = {
            "data.workflow.checkpoints.build.evidence.tests": {"reader": "pytest"}
            | ({} if required else {"required": False})
        }
        log.forge(
            f"no run of evidence that is {'required by default' if required else 'optional'}",
            0,
            (1, spec),
            (2, spec),
            3,
            log.new(3, "checkpoint.submitted", AGENT, {**submission, "evidence": {}}),
        )


JUNIT = """version: 1
checkpoints:
  build:
    covers: [/a]
    evidence:
      go: {reader: junit, path: out/Report.xml}
"""
RUNNER = """mkdir -p out
for case; do case $case in
  !*) echo "<testcase name='${case#!}'><failure/></testcase>";;
  *) echo "<testcase name='$case'/>";;
esac; done | { echo '<testsuite>'; cat; echo '</testsuite>'; } > out/Report.xml
"""


@story
def junit_runs(repo):
    """JUnit reports of several sizes, and so many runs that the oldest are forgotten."""

    def run(content, cases):
        repo.put({"a": str(content)})
        repo.bash(f"sh cases.sh {cases}")

    def look_at(content):
        repo.put({"a": str(content)})
        repo.status()

    repo.set_up({"cases.sh": RUNNER, ".gitignore": "out/\n"}, workflow=JUNIT).do("begin junit", "start build")
    for cases in ("'!x' y", "x", "y z"):
        run("first", cases)
    repo.refused("evidence", "submit", "build")
    run("first", "x y")
    run("second", "'!x' y")
    run("third", "'!x' y")
    for content in range(22):
        run(content, "x")
    look_at("first")
    run(22, "x")
    look_at("first")
    repo.refused("evidence", "submit", "build")
    run("second", "y")
    repo.refused("evidence", "submit", "build")
    run("second", "x y z")
    repo.do("submit build")
    run(23, "x")
    look_at("third")
    log = repo.export("junit-runs")

    # With room for one more run, the first pass is remembered after two only if one displaces the other.
    look = log.find("tree.observed")
    last = look - 1

    def scope(*paths):
        return {"data.scope": [{"paths": list(paths), "filters": [], "size": 1}]}

    kinds = {
        "a pass": scope("x"),
        "another pass": scope("y"),
        "a failure": {"data.verdict": "fail", **scope("x")},
        "a wider failure": {"data.verdict": "fail", **scope("x", "y")},
        "an inconclusive run": {"data.verdict": "inconclusive"},
        "bare text": {"data.command": None},
    }
    pairs = [("a pass", "another pass"), ("a failure", "a failure"), ("a failure", "a wider failure")]
    unsure = ("an inconclusive run", "bare text")
    pairs += [(one, two) for one in unsure for two in (*unsure, "a pass")]
    for one, two in pairs:
        log.forge(f"{one} and {two} at the limit", last - 1, (last, kinds[one]), (last, kinds[two]), look)
    first = log.data(look)["facts"]["content"]
    edits = {**kinds["an inconclusive run"], "data.content": first, "data.facts.content": first}
    log.forge("a pass on the present content past the limit", last, (last, edits))


SIGNED = (
    PLAIN
    + "approvals: [signed]\napprovers:\n  - {name: ada@example.org, key: %s}\n  - {name: bo@example.org, key: %s}\n"
)


@story
def signed(repo):
    """Each of the four kinds of signed event, by two keys."""
    (ada, ada_public), (bo, bo_public), (unlisted, _) = (repo.key(name) for name in ("ada", "bo", "cy"))
    repo.set_up({"src/a.py": "0\n"}, workflow=SIGNED % (ada_public, bo_public))
    repo.do("begin signatures", "start plan").put({"PLAN.md": "- [ ] één\n"})
    repo.do("submit plan", "reject plan", "submit plan")
    repo.refused("channel", "approve", "plan", human=True)
    repo.refused("channel", "approve", "plan", human=True, key=unlisted)
    assert repo.human("approve", "plan", key=ada, reason="très bien")["ok"]
    repo.do("reopen plan").put({"src/a.py": "1\n"})
    repo.do("accept", key=bo).do("override plan", key=ada).do("quick", key=bo)
    repo.adopt(SIGNED % (bo_public, ada_public))
    repo.do("override build", key=ada)
    log = repo.export("signed")
    repo.record("signed-record", log.events[2]["session"])
    repo.record("signed-quick", repo.last_quick())

    approved, overridden = log.find("checkpoint.approved"), log.find("checkpoint.overridden")
    accepted, quick = log.find("breach.accepted"), log.find("change.approved")
    for seq in (approved, accepted, overridden, quick):
        kind = log.events[seq]["type"]
        log.edit(f"{kind} with no signature", seq, drop="data.signature")
        log.edit(f"{kind} at a terminal", seq, drop="data.signature", actor=HUMAN)
        log.forge(f"{kind} after an added event", seq - 1, log.find("request.refused"), seq)
    for seq in (approved, overridden, quick):
        log.edit(f"{log.events[seq]['type']} with another reason", seq, data__reason="other")
    for seq in (overridden, quick):
        log.edit(f"{log.events[seq]['type']} with another manifest", seq, data__manifest={"src/a.py": BLOB})
    log.edit("an override with other ticks", overridden, data__unticked={})
    log.edit("a signature under another approver's name", approved, actor__name="bo@example.org")
    log.edit("a signature under an unlisted name", approved, actor__name="cy@example.org")
    log.edit("a signature from another event", approved, data__signature=log.data(overridden)["signature"])
    submitted = log.find("checkpoint.submitted", 1)
    log.edit(
        "a signed approval of an edited submission", submitted, approved, data__manifest={"PLAN.md": BLOB}
    )
    log.edit(
        "a rejection that claims a key", log.find("checkpoint.rejected"), actor={**HUMAN, "channel": "signed"}
    )
    log.edit("a rejection in the chat", log.find("checkpoint.rejected"), actor__channel="chat")
    log.edit(
        "an adoption that claims a key", log.find("workflow.adopted", 1), actor=log.events[approved]["actor"]
    )


@story
def two_keys(repo):
    """One approver with two keys, in a workflow that takes unsigned approvals too."""
    (old, old_public), (new, new_public) = repo.key("old"), repo.key("new")
    workflow = (
        (SIGNED % (old_public, new_public)).replace("bo@", "ada@").replace("[signed]", "[signed, terminal]")
    )
    repo.set_up(workflow=workflow).do("begin keys").do("override plan", key=new).do("reopen plan")
    repo.do("override plan", key=old).do("override build")
    log = repo.export("two-keys")
    log.edit("a bad signature at a terminal", 3, actor__channel="terminal", data__reason="other")


# Each pattern, the paths that it takes in, and near misses.
PATTERNS = [
    ("/top.txt", ["top.txt", "TOP.TXT"], ["x/top.txt", "top.txt2", "topxtxt"]),
    ("anywhere.txt", ["anywhere.txt", "x/y/anywhere.txt", "x/anywhere.txt/in"], ["xanywhere.txt"]),
    ("./dotted", ["dotted"], ["x/dotted"]),
    ("mid/slash", ["mid/slash"], ["x/mid/slash"]),
    ("folder/", ["folder/a", "x/folder/a/b", "folder/new\nline"], ["folder", "folders/a"]),
    ("/Mixed/*.PY", ["mixed/a.py", "Mixed/.py"], ["Mixed/x/a.py", "Mixed/a.pyc"]),
    ("**/deep/*.c", ["deep/a.c", "x/y/deep/a.c", "new\nline/deep/a.c"], ["xdeep/a.c"]),
    ("/a/**/z", ["a/z", "a/b/c/z"], ["a/bz"]),
    ("/all/**", ["all/x", "all/x/y"], ["all"]),
    ("/two**stars", ["two-stars"], ["two/stars"]),
    ("/one?.md", ["one1.md"], ["one.md", "one12.md", "one/.md"]),
    ("/r[a-c][!0-9]", ["rbx", "rBx"], ["rdx", "rb1"]),
    ("/n[^x]", ["ny"], ["nx"]),
    ("/br[]]", ["br]"], ["br"]),
    (r"\#hash", ["#hash"], ["hash"]),
    (r"\!bang", ["!bang"], ["bang"]),
    (r"/star\*", ["star*"], ["stars"]),
    (r"/\[id\]/\{a\}", ["[id]/{a}"], ["i/a"]),
    ("/with space ", ["with space"], ["with space "]),
    (r"/kept\ ", ["kept "], ["kept"]),
    ("/a+b(c)$", ["a+b(c)$"], ["aabc"]),
    ("/café", ["café", "CAFÉ"], ["cafe", "cafe\u0301"]),
    ("/w*1*2*3*4*5*6*7*8", ["w12345678"], ["w1234567"]),
    ("/lib/", ["lib/a"], []),
    ("!/lib/vendor/", [], ["lib/vendor/a", "LIB/Vendor/a"]),
    ("/lib/vendor/ours*", ["lib/vendor/ours.c"], []),
    ("!*.gen", [], ["lib/a.gen", "lib/vendor/ours.gen"]),
    ("!./lib/free", ["lib/x/free"], ["lib/free"]),
]
BAD_PATTERNS = [
    *("", " ", "/", "//", "!", "“a”", "a”", " a", "a\t", "a\u200bb", "#a", "[[:alpha:]]", "{a,b}", "../a"),
    *("a/./b", "a\\b", "a\\", "a[b", "[z-a]", "*1*2*3*4*5*6*7*8*9", "a\\ b\\c", "a/[b/c]"),
    *("\\!", "\\!#a", "a[b\\]"),
]


def not_gated(log, paths, action="write"):
    """The hook logs nothing for a path that no gate takes in, so a denial of it is forged."""
    seq = log.find("gate.denied", action="write")
    for path in paths:
        edits = {"data.paths": [path]}
        if action != "write":
            edits |= {"data.action": action, "data.why": "not_in_manifest"}
            edits["data.facts"] = {"carried": {path: BLOB}, "spent": []}
        log.forge(f"a denied {action} of {path}", 1, (seq, edits))


@story
def patterns(repo):
    """One denied write for each form of pattern, and one of more paths than a denial lists."""
    texts = json.dumps([text for text, _, _ in PATTERNS], ensure_ascii=False)
    repo.set_up(
        workflow=f"version: 1\ncheckpoints: {{plan: {{}}}}\ngates: [{{write: {texts}, needs: plan}}]\n"
    )
    repo.shut(*(path for _, paths, _ in PATTERNS for path in paths))
    missed = [path for _, _, paths in PATTERNS for path in paths]
    for path in missed:
        assert not repo.tool("Write", {"file_path": f"{repo.path}/{path}", "content": ""}).denial, path
    repo.denied("touch " + " ".join(f"lib/{number}" for number in range(101)))
    log = repo.export("patterns")
    not_gated(log, missed)
    for text in BAD_PATTERNS:
        log.edit(f"the pattern {text!r}", 1, data__workflow__gates=[{"write": [text], "needs": "plan"}])
    log.edit("a bad pattern under covers", 1, data__workflow__checkpoints__plan__covers=["{a,b}"])


EVERY_KEY = """version: 1
checkpoints:
  plan:
    after: []
    covers: [/PLAN.md]
    ignore_ticks: true
    evidence:
      go: {reader: junit, path: out/Report.xml, command: make test, required: false}
gates:
  - {write: "**", commit: "**", push: "**", needs: plan}
approvals: [terminal, chat, signed]
approvers: [{name: ada@example.org, key: %s}]
session_file: State/Session.yaml
messages: {allowed: "go: {file_path}", no_session: "begin first", not_approved: "{checkpoint} is {status}"}
tools: {mcp__site__*: [page, jobs.out]}
notify: "true"
store: sqlite
"""
ORDINARY = [
    *(".codex/hooks.json", ".codex/config.toml", ".gemini/settings.json", ".github/hooks/x.json"),
    *(".github/copilot/settings.json", ".agents/skills/phasegate/SKILL.md", ".claude/plans/x.md"),
    *(".cursor/hooks.json", ".opencode/plugins/phasegate.js", ".vscode/settings.json", ".mcp.json"),
    *(".gemini/commands/phasegate/approve.toml", ".claude/skills/other/SKILL.md", ".claude/agents/x.md"),
    *(".claude/skills/phasegate-more/SKILL.md", ".claude/commands/phasegate.md", ".claude/hooks/x.sh"),
    *(".claude/settings.json.old", ".claude/worktrees/x/a", ".phasegate-old/x", "phasegate.yml"),
    *("phasegate.yaml.old", ".gitignore", ".gitattributes", ".githooks/pre-commit", "AGENTS.md", "CLAUDE.md"),
    *(".pre-commit-config.yaml", ".mistaber-session.yaml", "out/other.xml", "x/State/Session.yaml"),
]
PROTECTED = [
    *("phasegate.yaml", "PhaseGate.YAML", ".phasegate/events.db", ".phasegate/records/x.jsonl"),
    *(".claude/skills/phasegate/SKILL.md", ".claude/commands/phasegate/approve.md", ".claude/settings.json"),
    *(".claude/settings.local.json", "x/phasegate.yaml", "x/.phasegate/events.db"),
]
LEFT_OUT = [".git/config", ".git", ".phasegate", "State/Session.yaml", "state/session.YAML", "out/report.xml"]


@story
def own_files(repo):
    """A workflow with every key that gates everything, and the paths in and around phasegate's own."""
    repo.set_up(workflow=EVERY_KEY % repo.key("ada")[1])
    repo.shut(*ORDINARY, *PROTECTED)
    assert repo.tool("mcp__site__publish", {"page": "index.html"}).denial
    repo.put({".codex/hooks.json": "{}", ".claude/plans/x.md": "x"})
    repo.denied("git add -A && git commit -m work")
    repo.do("begin own files", "override plan")
    for path in (".codex/hooks.json", ".claude/plans/x.md"):
        repo.wrote(path, repo.read(path))
    repo.allowed("git add -A && git commit -qm work")
    log = repo.export("own-files")
    not_gated(log, [*PROTECTED, *LEFT_OUT, "x/.claude/settings.json", "x/.git/config"])
    for action in ("commit", "push"):
        not_gated(log, ["phasegate.yaml", ".phasegate/records/x.jsonl", ".codex/hooks.json"], action)


HALF_DONE = PLAIN.replace("build: {}", "build: {evidence: {tests: {command: sh test.sh}}}")


@story
def half_done(repo):
    """A working tree as the release left it: the plan approved, the work begun, and its test failing."""
    repo.set_up({"src/a.py": "0\n", "test.sh": "grep -q done src/a.py\n"}, workflow=HALF_DONE)
    repo.add_remote()
    repo.put({"src/b.py": "quick\n"})
    repo.do("quick").planned().do("start build").wrote("src/a.py", "begun\n")
    repo.bash("sh test.sh")
    repo.status()
    repo.export("half-done")

    def nobody(member):
        member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", int(member.mtime)
        return None if member.name.endswith("/cache/calls") else member  # these name the scratch folder

    with tarfile.open(OUT / "half-done.tar.gz", "w:gz") as archive:
        for name in ("project", "origin"):
            archive.add(repo.path.parent / name, name, filter=nobody)


# The forgeries that every log gets.


def watch_refusals():
    """Notes what each refused request would have logged had nothing refused it. The product is not affected."""

    class Lenient(ast.NodeTransformer):
        def visit_Raise(self, node):
            return ast.copy_location(ast.Pass(), node)

    def from_anywhere(trigger, status, wanted):
        return next(to for each, _, to, _, _ in lifecycle.TABLE if each == trigger)

    lenient = {}
    exec(compile(Lenient().visit(ast.parse(inspect.getsource(decide))), "lenient", "exec"), lenient)
    lenient["lifecycle"] = SimpleNamespace(**{**vars(lifecycle), "destination": from_anywhere})
    lenient["_resets"] = decide._resets

    def watching(state, request, facts):
        drafts = decide.decide(state, request, facts)
        if drafts and drafts[0][0] == decide.REFUSED:
            if drafts[0][1]["why"] == "no_breach":
                breach = {"path": request["paths"][0], "before": None, "after": BLOB, "command": None}
                GRANTED[state["head"]["hash"]] = [("breach.accepted", breach)]
            else:
                empty = {"manifest": {}, "before": {}, "unticked": {}}
                GRANTED[state["head"]["hash"]] = lenient["decide"](state, request, empty | facts)
        return drafts

    requests.decide = watching


def overturn(log):
    """Each refusal granted, and each kind of answer of a gate reversed."""
    seen = set()
    for seq, event in log.events.items():
        kind, data = event["type"], event["data"]
        if kind == "request.refused" and event["prev"] in GRANTED:
            then = [
                log.new(seq, kind, SYSTEM if kind == "checkpoint.reset" else event["actor"], draft)
                for kind, draft in GRANTED[event["prev"]]
            ]
            log.forge(f"{data['request']} granted in spite of {data['why']}", seq - 1, *then)
        elif kind.startswith("gate."):
            answer = (kind, data["action"], data["why"])
            if answer in seen and (
                kind == "gate.allowed" or log.name in ("patterns.jsonl", "own-files.jsonl")
            ):
                continue
            seen.add(answer)
            writes = data["action"] in ("write", "tamper")
            if kind == "gate.allowed":
                other, whys = "gate.denied", ["not_approved" if writes else "not_in_manifest"]
            else:
                other, whys = "gate.allowed", ["approved", *([] if writes else ["approved_earlier", "quick"])]
                whys = [data["why"]] if data["action"] == "tamper" else whys
            for why in whys:
                what = f"a {data['action']} ({data['why']}) turned into {other} ({why})"
                log.edit(what, seq, type=other, data__why=why)


def garble(log, seen):
    """The first event of each kind with each key of its data left out, and changed."""
    for seq, event in log.events.items():
        kind = (event["type"], event["data"].get("outcome"), event["data"].get("action") == "write")
        if kind not in seen and event["type"] != "checkpoint.reset":
            seen.add(kind)
            for key, value in event["data"].items():
                log.edit(f"{kind[0]} without {key}", seq, drop=f"data.{key}", only_if_caught=True)
                other = {"other": 1} if isinstance(value, dict) else "other"
                edits = {f"data__{key}": other}
                log.edit(f"{kind[0]} with another {key}", seq, only_if_caught=True, **edits)


def freeze(scratch):
    seen, verdicts, forgeries = set(), [], []
    for log in LOGS:
        if min(log.events) == 1:
            overturn(log)
            if log.name in ("refusals.jsonl", "breaches.jsonl", "pytest-runs.jsonl", "drop-in.jsonl"):
                garble(log, seen)
    for log in [*LOGS[:], *map(Log, ("log.jsonl", "record.jsonl", "quick.jsonl"))]:
        moments = [seq for seq, event in log.events.items() if event["type"] not in STATELESS]
        states = {seq: corpus.replayed(OUT / log.name, seq) for seq in [*moments, max(log.events)]}
        verdicts.append({"log": log.name, "verify": corpus.verified(OUT / log.name), "replay": states})
    for forgery, only_if_caught in FORGERIES:
        (file := scratch / "forged.jsonl").write_text(corpus.forged(forgery))
        try:
            verdict = corpus.verdict(file)
        except Exception as error:  # a crash is no verdict
            print(f"left out: {forgery['log']}: {forgery['what']}: {error!r}")
            continue
        if verdict[0] is not None or not only_if_caught:
            forgeries.append({**forgery, "verdict": verdict})
    for name, cases in (("verdicts.jsonl", verdicts), ("forgeries.jsonl", forgeries)):
        logs = {each["log"] for each in verdicts}
        kept = (
            [each for each in corpus.cases(name) if each["log"] not in logs] if (OUT / name).exists() else []
        )
        ordered = sorted([*kept, *cases], key=lambda each: each["log"])
        (OUT / name).write_text("".join(f"{corpus.encode(each)}\n" for each in ordered))


def main(names):
    product = ["events", "hooks", "phasegate", "statemachine"]
    if subprocess.run(["git", "diff", "--quiet", RELEASE, "--", *product], cwd=SOURCE).returncode:
        sys.exit(f"The product here is not that of commit {RELEASE}.")
    with tempfile.TemporaryDirectory() as folder:
        scratch, path = Path(folder), f"{BIN}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(HOME=str(scratch / "home"), PATH=path, PAGER="cat", LANG="C.UTF-8")
        os.environ.update(GIT_TEMPLATE_DIR="", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        settings = "[user]\nname = Reviewer\nemail = reviewer@example.org\n[init]\ndefaultBranch = main\n"
        Repo(scratch / "home").put({".gitconfig": settings})
        watch_refusals()
        for name in names or STORIES:
            STORIES[name](Stage(scratch / name / "project"))
        freeze(scratch)


if __name__ == "__main__":
    main(sys.argv[1:])
