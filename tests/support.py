"""A scratch project, and the agent, the client and the human around it."""

import contextlib
import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import phasegate
from phasegate.events import record
from phasegate.events.errors import Error
from phasegate.events.event import digest, encode
from phasegate.hooks.main import Exchange
from phasegate.setup import install
from phasegate.statemachine import system
from phasegate.statemachine.events import ADDED_LATER, OBSERVATIONS, REQUESTS, request_of
from phasegate.statemachine.projects import open_project
from tests import programs

BIN = Path(sys.executable).parent
SOURCE = Path(__file__).parent.parent
DATA = SOURCE / "tests" / "data"
STRESS = bool(os.environ.get("PHASEGATE_STRESS"))
SEIF = "mistaber/ontology/corpus/yd_87/seif_1.lp"
SESSION_FILE = ".mistaber-session.yaml"
AGENT = {"CLAUDECODE": "1", "CLAUDE_CODE_CHILD_SESSION": "1"}
"""What Claude Code sets for its agent's commands."""


def check_declared(kind, data):
    """An event holds all the keys that `statemachine/events.py` says it must, and none that it does not name."""
    name = request_of(kind, data)
    keys = (REQUESTS[name] if name else OBSERVATIONS[kind]).holds.split()
    required, known = {key for key in keys if key[-1] != "?"}, {key.rstrip("?") for key in keys}
    assert required <= data.keys() <= {*known, *ADDED_LATER, "login"}, (kind, sorted(data.keys() ^ required))


def cases(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]


@contextlib.contextmanager
def terminal():
    """Standard input is a real terminal meanwhile."""
    with programs.keyboard() as (theirs, _):
        saved = os.dup(0)
        os.dup2(theirs, 0)
        try:
            yield
        finally:
            os.dup2(saved, 0)
            os.close(saved)


def resealed(events):
    """What a forger would make of these events: a file with every seq and hash rebuilt."""
    lines, chains, ids = [], {}, {}
    for number, event in enumerate(events):
        ids[event["prev"][:12]] = digest(lines[-1])[:12] if lines else None
        if event["type"] == "approval.revoked":
            named = {ids.get(id) or id: place for id, place in event["data"]["approvals"].items()}
            event = {**event, "data": {**event["data"], "approvals": named}}
        if "follows" in event["data"] and event["session"] in chains:
            event = {**event, "data": {**event["data"], "follows": chains[event["session"]]}}
        place = {"seq": events[0]["seq"] + number, "prev": digest(lines[-1]) if lines else event["prev"]}
        if event["data"].get("submission"):
            last = max(at for at, line in enumerate(lines) if '"manifest"' in line)
            event = {**event, "data": {**event["data"], "submission": digest(lines[last])}}
        lines.append(encode({**event, **place}))
        if "follows" in event["data"] or event["type"] == "session.begun":
            chains[event["session"]] = digest(lines[-1])
    return b"".join(record.sealed(lines)).decode()


class Reply:
    def __init__(self, done):
        assert "Traceback" not in done.stdout + done.stderr
        self.code, self.stderr = done.returncode, done.stderr
        self.json = json.loads(done.stdout or "{}")
        specific = self.json.get("hookSpecificOutput", {})
        assert specific.get("permissionDecision") in (None, "deny")
        self.denial = specific.get("permissionDecisionReason")
        self.refused = self.denial  # or, of a shell call, what git's own hook said in refusing
        self.context = specific.get("additionalContext", "")
        assert "fault of its own" not in done.stdout + done.stderr


class Repo:
    shell = (system.unix_program("bash"), "-c")  # the agent's

    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def set_up(self, files=(), preset=None, test=None, workflow=None, git=True, commit=True):
        self.put({**dict(files), **({"phasegate.yaml": workflow} if workflow else {})})
        if git:
            self.sh("git init -q")
        is_drop_in = (self.path / SESSION_FILE).exists()
        install.init(
            str(self.path), preset or (None if is_drop_in else "plan-build"), test, False, no_test=True
        )
        if git and commit:
            self.commit()
        return self

    @property
    def project(self):
        return open_project(str(self.path))

    def put(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def sh(self, command):
        done = subprocess.run(
            [Repo.shell[0], "-ec", command],
            cwd=self.path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self):
        self.sh("git add -A; git commit -q --allow-empty -m work")

    def add_remote(self):
        """Gives the project an origin, and returns a teammate's clone of it."""
        self.sh("git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main")
        self.sh("git clone -q ../origin ../theirs")
        return Repo(self.path.parent / "theirs")

    # The API, as the agent and as a human.

    def ask(self, action, subject=None, **options):
        return phasegate.request(action, subject, root=self.path, **options)

    def human(self, action, subject=None, **options):
        with terminal():
            return self.ask(action, subject, **options)

    def do(self, *steps, **options):
        """Requests that must succeed, such as "start plan"."""
        for step in steps:
            action, *subject = step.split(" ", 1)
            by_human = action in ("approve", "reject", "override", "adopt", "accept", "quick")
            reason = {"reason": "because"} if action in ("reject", "override", "quick") else {}
            result = (self.human if by_human else self.ask)(
                action, *subject, **reason, **(options if by_human else {})
            )
            assert result["ok"], result["message"]
        return self

    def through(self, *names, **options):
        return self.do(
            *(f"{verb} {name}" for name in names for verb in ("start", "submit", "approve")), **options
        )

    def planned(self, **options):
        self.do("begin task")
        self.put({"PLAN.md": "# Plan\n\n- [ ] one\n- [ ] two\n"})
        return self.through("plan", **options)

    def status(self):
        return phasegate.status(root=self.path)

    def checkpoint(self, name):
        return self.status()["checkpoints"][name]

    def breaches(self):
        return sorted(each["path"] for each in self.status()["breaches"])

    def events(self, kind=""):
        return [e for e in map(json.loads, self.project.journal.store.read()) if e["type"].startswith(kind)]

    def verify(self, **options):
        return phasegate.verify(root=self.path, **options)

    # The command line.

    def cli(self, *words, typed=None, env=None, cwd=""):
        """With `typed`, it runs on a terminal, where that is typed."""
        with programs.keyboard() as (theirs, press):
            press(typed or "")
            done = programs.run(
                ["phasegate", *words], self.path / cwd, None if typed is None else theirs, env or {}, 60
            )
        done.text = done.stdout + done.stderr
        assert "Traceback" not in done.text and "fault of its own" not in done.text, done.text
        return done

    @contextlib.contextmanager
    def on_terminal(self, *words):
        """A running command, and a way to type at it."""
        with (
            programs.keyboard() as (theirs, press),
            subprocess.Popen(
                ["phasegate", *words], cwd=self.path, stdin=theirs, stdout=subprocess.PIPE
            ) as process,
        ):
            try:
                yield process, press
            finally:
                process.kill()

    # The client.

    def payload(self, event, tool=None, given=None, **more):
        used = {"tool_name": tool, "tool_input": given, "tool_use_id": uuid.uuid4().hex} if tool else {}
        return {"session_id": "s", "cwd": str(self.path), "hook_event_name": event, **used, **more}

    def hook(self, payload, env=None, command=("phasegate-hook",)):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        return Reply(programs.run(list(command), self.path, text, env or {}, 20))

    def send(self, payload):
        """As `hook`, but in this process, which takes a fraction of the time."""
        exchange = Exchange(None)
        try:
            reply = exchange.answer(json.dumps(payload).encode())
        except (Error, OSError):
            return self.hook(payload)
        return Reply(subprocess.CompletedProcess([], 0, exchange.host.render(exchange.event, reply)[0], ""))

    def tool(self, name, given, **more):
        return self.send(self.payload("PreToolUse", name, given, **more))

    def write(self, name, text="x\n"):
        """The Write tool. Returns the denial, if there is one."""
        denial = self.tool("Write", {"file_path": f"{self.path}/{name}", "content": text}).denial
        if not denial:
            self.put({name: text})
        return denial

    def refusal(self, command):
        return self.tool("Bash", {"command": command}).denial

    def bash(self, command):
        """The Bash tool with both its hooks. Returns the last hook's reply."""
        payload = self.payload("PreToolUse", "Bash", {"command": command})
        if (before := self.send(payload)).denial:
            return before
        began = time.monotonic()
        merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
        env = {**os.environ, **AGENT, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run([*self.shell, command], cwd=self.path, env=env, timeout=60, **merged)
        payload["duration_ms"] = (time.monotonic() - began) * 1000
        reply = self.send(
            self.after(payload, output := done.stdout.decode(errors="replace"), done.returncode)
        )
        reply.refused = output if "BLOCKED" in output else None
        return reply

    @staticmethod
    def after(payload, output, code=0, **response):
        if code:
            return {
                **payload,
                "hook_event_name": "PostToolUseFailure",
                "error": f"Exit code {code}\n{output}",
            }
        return {**payload, "hook_event_name": "PostToolUse", "tool_response": {"stdout": output, **response}}
