"""What `import-linter` cannot hold: whose words stand where, and what each kind of call loads."""

import json
import re
import subprocess
import sys
import time
from graphlib import TopologicalSorter
from importlib.util import find_spec

import grimp
import pytest

from phasegate import deferred
from tests.dialects import Hosted
from tests.flow import Flow
from tests.support import SOURCE, Repo

FOLDERS = ["phasegate", "hooks", "statemachine", "events"]
SLOW = {"yaml", "transitions", "click", "rich", "structlog", "pathspec", "psycopg", "dataclasses", "tempfile"}
NOT_FAST = {
    *SLOW,
    "typing",
    "_hashlib",
    "datetime",
    "pathlib",
    "subprocess",
    "tree_sitter",
    "phasegate.hooks.dispatch",
    "phasegate.statemachine.messages",
    "phasegate.statemachine.shapes",
}


def sources(folder):
    return (SOURCE / folder).rglob("*.py")


def test_no_host_is_named_outside_its_room():
    """But for the paths that logs are judged by, the plugin's shims, and the list of deferred modules."""
    naming = r"(?i)tool_input|tool_response|hook_event_name|hookSpecificOutput|claude|codex|gemini|copilot"
    files = [path for folder in FOLDERS for path in sources(folder) if re.search(naming, path.read_text())]
    assert {path.name for path in files if not {"hosts", "scripts"} & set(path.parts)} <= {
        "legacy.py",
        "limits.py",
        "deferred.py",
    }


def test_no_other_room_acts_on_the_mistaber_mode():
    """The rules hold its stored keys, and the loader reads `session_file`."""
    files = [path for path in sources("statemachine") if path.parent.name not in ("statemachine", "mistaber")]
    acting = [path for path in files if re.search(r'\["drop_in"\]|session_file|istaber', path.read_text())]
    assert {path.parent.name for path in acting if path.name != "rules.py"} <= {"workflow", "approvals"}


def test_no_module_imports_itself_by_way_of_others():
    """The spine and the rooms use each other, so `import-linter` cannot hold this by folder."""
    graph = grimp.build_graph("phasegate", exclude_type_checking_imports=True, cache_dir=None)
    TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()
    assert "phasegate.statemachine.machine" in graph.modules


def test_every_deferred_module_exists():
    assert [name for name in deferred.NAMES if not find_spec(name)] == []


def loaded_by(repo, entry, *words, feed=""):
    """The modules that a run of this entry point really loads."""
    code = (
        "import atexit, os, sys; leave = os._exit\n"
        "def tell(): print(*(n for n, m in sys.modules.items() if type(m).__name__ != '_StandIn'), file=sys.stderr)\n"
        "os._exit = lambda code: (tell(), leave(code)); atexit.register(tell)\n"
        f"from phasegate._entry import {entry}; {entry}()"
    )
    command = [sys.executable, "-S", "-c", f"import sys; sys.path[:] = {[str(SOURCE), *sys.path]!r}\n{code}"]
    done = subprocess.run([*command, *words], input=feed, capture_output=True, text=True, cwd=repo.path)
    assert done.returncode == 0 and "phasegate._entry" in done.stderr.split(), done.stderr
    return set(done.stderr.split())


def imported(repo, payload):
    return loaded_by(repo, "hook", feed=json.dumps(payload))


def writing(repo, path):
    return repo.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/{path}"})


@pytest.mark.parametrize("preset", ["repo", "mistaber"])
def test_the_usual_calls_take_the_fast_path(request, preset):
    repo = request.getfixturevalue(preset).do("begin t")
    shell = repo.payload("PreToolUse", "Bash", {"command": "ls src | head; git status"})
    assert not NOT_FAST & imported(repo, shell)
    repo.put({"PLAN.md": "x", **({".mistaber-artifacts/corpus-1": "x"} if preset == "mistaber" else {})})
    repo.through(next(iter(repo.status()["checkpoints"]))).refusal("true")
    assert not NOT_FAST & imported(repo, repo.after(shell, ""))
    for path in ("ontology/corpus/base.txt", "PLAN.md"):
        assert not NOT_FAST & imported(repo, writing(repo, path))


def test_so_do_vs_codes(tmp_path):
    agent = Hosted(tmp_path / "p").gated_for("vscode").with_plan()
    agent.saves("app.py", "y")
    for tool in (agent.dialect.shell("ls"), agent.dialect.write((agent.path / "app.py").as_uri(), "x")):
        assert not NOT_FAST & imported(agent, agent.event(0, tool))


def test_so_do_a_checked_write_and_a_turn_that_leaves_nothing(tmp_path):
    flow = Flow(tmp_path / "p").ready(("\ngates:", "\nchecks: {keys: {files: '*', forbid: KEY}}\ngates:"))
    write = flow.with_plan().payload("PreToolUse", "Write", {"file_path": "app.py", "content": "x"})
    for call in (write, flow.payload("Stop")):
        time.sleep(0.03)
        imported(flow, call)
        assert not NOT_FAST & imported(flow, call)


def test_the_hooks_stand_ins_give_what_the_real_modules_do():
    code = (
        "from phasegate import deferred; deferred.install_for_the_hook()\n"
        "import hashlib, locale, sqlite3; from typing import TYPE_CHECKING, Any\n"
        "print([hashlib.sha256(b'a' * n).hexdigest() for n in (0, 1, 10**5)], TYPE_CHECKING, Any,"
        " hashlib.sha1(b'').name, sqlite3.Date, sqlite3.SQLITE_BUSY, locale.LC_ALL)"
    )
    ours, real = (
        subprocess.check_output([sys.executable, "-c", each]) for each in (code, code.split("\n", 1)[1])
    )
    assert ours == real


def test_so_they_do_where_the_last_checkpoint_opens_a_write_gate(tmp_path):
    workflow = "version: 1\ncheckpoints: {plan: {covers: /PLAN.md}}\ngates: {write: /src/, needs: plan}"
    repo = Repo(tmp_path).set_up(workflow=workflow).planned()
    assert not repo.write("src/a.py") and not NOT_FAST & imported(repo, writing(repo, "src/a.py"))


def test_and_where_covers_hold_a_name(tmp_path):
    repo = Repo(tmp_path).set_up({"openspec/changes/a/proposal.md": "x"}, preset="openspec")
    repo.do("begin a", "submit proposal", "approve proposal").write("src/a.py")
    assert not NOT_FAST & imported(repo, writing(repo, "src/a.py"))


def test_any_other_command_loads_no_slow_library(flow):
    assert not flow.with_plan().write("app.py")
    for command in ("python gen.py", "sh check.sh"):
        call = flow.payload("PreToolUse", "Bash", {"command": command})
        assert not SLOW & (imported(flow, call) | imported(flow, flow.after(call, "")))
    assert len(flow.events("evidence")) == 1


def test_the_look_after_a_reading_command_needs_no_parser(repo):
    call = repo.do("begin t").payload("PreToolUse", "Bash", {"command": "ls"})
    imported(repo, call)
    loaded = imported(repo, repo.after(call, ""))
    assert "phasegate.statemachine.breaches.scan" in loaded and "tree_sitter" not in loaded


def test_status_loads_only_what_it_needs(repo):
    repo.planned().status()
    assert "psycopg" not in loaded_by(repo, "command_line", "status")
    unwanted = {"yaml", "transitions", "rich", "pathspec", "tree_sitter"}
    assert not unwanted & loaded_by(repo, "command_line", "status", "--json")


def test_the_api_leaves_its_callers_modules_alone_and_needs_no_psycopg(repo):
    code = (
        "import sys; sys.modules['psycopg'] = None; import phasegate; phasegate.status()\n"
        "print([name for name, each in sys.modules.items() if type(each).__name__ == '_StandIn'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=repo.path, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_the_snapshot_does_not_grow_with_finished_sessions(repo):
    sizes = []
    for number in range(3):
        repo.put({f"src/{number}/{each}.py": "" for each in range(50)})
        repo.do("begin t", "override plan", "override build").commit()
        assert repo.status()["session"] is None
        sizes.append(len(repo.project.journal.store.load()[1]))
    assert sizes[-1] - sizes[0] < 200
    for lost in ("", ".phasegate/local/grants.json"):
        repo.sh(f"rm -f {lost}")
        assert not repo.refusal("git push origin main")
    assert repo.events()[-1]["data"]["why"] == "approved" and repo.verify()["verified"]
