"""A new host, reader or kind of request is one new file and one line. Each is tried in a copy of the source."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support import DATA, SOURCE, Repo, terminal

HOST = """
from phasegate.hooks.call import BEFORE, Call
from phasegate.hooks.changes import Change
from phasegate.hooks.hosts.host import Host, Setup

class PlainSetup(Setup):
    def with_hooks(self, root, needs, local):
        return {".plain/hooks.json": b"phasegate-hook --host plain"}

class Plain(Host):
    setup = PlainSetup()
    marks, folder, settings_files = ("PLAIN_AGENT",), ".plain", (".plain/hooks.json",)

    def parse(self, payload, text):
        call = Call(BEFORE, payload["in"], {"kind": "agent", "name": "plain", "channel": "hook"})
        call.changes = [Change(payload["writes"])]
        return call

    def render(self, event, reply):
        return reply.denial or "", 0

HOST = Plain()
"""
READER = """
from phasegate.hooks.readers.reading import Reading, part

def is_run(step): return step.name == "expr"
def scope(step, root): return part(step, [], [], root)
def read(ending): return Reading("pass" if ending.all_succeeded else "fail")
def read_bare(text): return None
"""
REQUEST = """
from phasegate.statemachine.state import need_reason, need_session

def decide(state, request, facts):
    need_session(state)
    need_reason(request)
    return [("rename", {"reason": request["reason"]})]

def fold(state, event):
    state["session"] = {**state["session"], "target": event["data"]["reason"]}
"""


@pytest.fixture
def extended(tmp_path):
    """Gives a function that runs an entry point of the copy."""

    def extend(new_file, text, listing, after, line):
        copy = Repo(tmp_path / "source")
        shutil.copytree(SOURCE / "phasegate", copy.path / "phasegate")  # through its links, as installed
        new_file, listing = f"phasegate/{new_file}", f"phasegate/{listing}"
        assert copy.read(listing).count(after) == 1
        copy.put({new_file: text, listing: copy.read(listing).replace(after, after + line)})

        def run(repo, entry, *words, **options):
            code = f"import sys; sys.path.insert(0, {str(copy.path)!r}); from phasegate._entry import *; {entry}()"
            command = [sys.executable, "-c", code, *words]
            done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True, **options)
            return done.stdout + done.stderr

        return run

    return extend


def test_a_host(extended, tmp_path):
    run = extended("hooks/hosts/plain.py", HOST, "hooks/hosts/__init__.py", 'NAMES = ("claude",', ' "plain",')
    repo = Repo(tmp_path / "project")
    repo.put({".plain/other": ""})
    assert ".plain/hooks.json" in run(repo, "command_line", "init")
    for path, said in {"a.py": "no session is open", ".plain/hooks.json": "only a human"}.items():
        payload = json.dumps({"in": str(repo.path), "writes": str(repo.path / path)})
        assert said in run(repo, "hook", "--host", "plain", input=payload)
    assert "Only a human" in run(repo, "command_line", "uninstall", env={"PLAIN_AGENT": "1"})
    assert "Verified" in run(repo, "command_line", "verify", str(DATA / "format-1/own-files.jsonl"))


def test_a_reader(extended, tmp_path):
    listing = "statemachine/evidence/rules.py"
    run = extended("hooks/readers/sums.py", READER, listing, "READERS = {", '"sums": "expr 1",\n')
    repo = Repo(tmp_path / "project")
    repo.put({"phasegate.yaml": "version: 1\ncheckpoints: {a: {evidence: {sums: {reader: sums}}}}"})
    run(repo, "command_line", "begin", "t")
    assert "Next: phasegate run -- expr 1" in run(repo, "command_line", "start", "a")
    run(repo, "command_line", "run", "--", "expr", "1")
    assert "Submitted a" in run(repo, "command_line", "submit", "a")


def test_a_kind_of_request(extended, repo):
    rules = "__import__('phasegate.statemachine.sessions.rename', fromlist=['decide'])"
    line = f'"rename": Kind("session.renamed", HUMAN, {rules}.decide, {rules}.fold, "reason", help="Rename.", takes_reason=True),\n'
    run = extended(
        "statemachine/sessions/rename.py", REQUEST, "statemachine/events.py", "REQUESTS = {\n", line
    )
    repo.do("begin old")
    payload = json.dumps(repo.payload("PreToolUse", "Bash", {"command": "phasegate rename -m new"}))
    assert "not the agent's to run" in run(repo, "hook", input=payload)
    assert "Only a human" in run(repo, "command_line", "rename", "-m", "new", stdin=subprocess.DEVNULL)
    with terminal():
        assert "Done" in run(repo, "command_line", "rename", "-m", "new")
    assert run(repo, "command_line", "status").startswith("new") and "Verified" in run(
        repo, "command_line", "verify"
    )
    assert "no event type 'session.renamed'" in repo.cli("verify").text


def test_old_logs_are_judged_with_no_pattern_library_and_no_loader():
    code = (
        "import sys; from phasegate import deferred; deferred.install(); sys.modules['phasegate.hooks'] = None;"
        "from phasegate.events.record import unsealed; from phasegate.statemachine.store.verify import verify;"
        "print([verify(unsealed(open(name, 'rb')))['error'] for name in sys.argv[1:]]);"
        "assert {type(sys.modules[name]).__name__ for name in ('pathspec', 'yaml')} == {'_StandIn'}"
    )
    logs = [DATA / f"format-1/{name}.jsonl" for name in ("patterns", "own-files", "grants")]
    done = subprocess.run([sys.executable, "-c", code, *logs], cwd=SOURCE, capture_output=True, text=True)
    assert done.stdout.strip() == "[None, None, None]" and not done.stderr, done.stderr
