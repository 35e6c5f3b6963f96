"""Whatever the fast path allows, the full path allows too: in silence, with the same events and the same notes."""

import json
import os
import random
import shutil
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phasegate.hooks import dispatch, fast, hosts, looks
from phasegate.hooks.bash import evasions
from phasegate.hooks.bash.effects import is_inert, is_opaque
from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import BEFORE, Call
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.mistaber import clingo
from phasegate.statemachine.state import SYSTEM
from tests.flow import PLAN, SAVED, Flow
from tests.support import SEIF, SESSION_FILE, STRESS, Repo

CHECKS = """
checks:
  parses: {files: '*.sh', command: 'sh tools/parse.sh {file}'}
  no-keys: {files: ['*.js', '*.cfg'], forbid: 'KEY|(a+)+$'}
"""
TURN_END = "the turn's end"
PATHS = (
    *(
        "app.py",
        "src/new.py",
        "web/main.js",
        "package.json",
        "run.sh",
        "tools/parse.sh",
        "tools",
        "PLAN.md",
        SAVED,
    ),
    *("docs/plans/other.md", "phasegate.yaml", "sub/Phasegate.YAML", ".phasegate/events.db", ".gitignore"),
    *(
        ".claude/settings.json",
        "opencode.json",
        "dotfiles/settings.json",
        "githooks/pre-push",
        "linked/app.py",
    ),
    *("nested/a.py", "my.gitignore", "../outside.py", "src/../app.py", SEIF, SESSION_FILE),
)
COMMANDS = ("ls -la src && git status --short", "cat app.py | head -3", "grep -q bad app.py", "python gen.py")


def messes_up(repo):
    """Links and projects that make a path more than it looks."""
    repo.put({"nested/phasegate.yaml": "version: 1\ncheckpoints: {a: {}}\ngates: {write: '*', needs: a}"})
    repo.sh(
        "ln -sfn . linked; mkdir -p dotfiles; [ -L .claude/settings.json ] ||"
        " { mv .claude/settings.json dotfiles/; ln -s ../dotfiles/settings.json .claude/; }"
    )


def builds(repo):
    repo.put({"app.py": f"x = {len(repo.events())}\n"})
    repo.bash("sh check.sh")
    repo.stops()


MOVES = {
    "plan": lambda repo: repo.dialog(),
    "draft": lambda repo: repo.writes(SAVED, PLAN + "- [ ] more\n"),
    "edit the plan by hand": lambda repo: repo.put({SAVED: PLAN + "- [ ] other\n"}),
    "build": builds,
    "submit elsewhere": lambda repo: repo.ask("submit", "plan"),
    "approve elsewhere": lambda repo: [repo.human("approve", n, reason="mind it") for n in ("plan", "build")],
    "reject elsewhere": lambda repo: [repo.human("reject", n, reason="no") for n in ("plan", "build")],
    "small": lambda repo: repo.types("small fix"),
    "breach": lambda repo: repo.bash("python -c \"open('app.py', 'a').write('y')\""),
    "accept": lambda repo: repo.human("accept"),
    "commit": lambda repo: repo.sh("git add -A; git commit -qm a --allow-empty --no-verify"),
    "switch": lambda repo: repo.sh("git switch -q - || git switch -qc other"),
    "lose git's hook": lambda repo: repo.sh("rm -f .git/hooks/pre-push"),
    "move git's hooks": lambda repo: repo.sh("git config core.hooksPath githooks"),
    "lose our ignore file": lambda repo: repo.sh("rm .phasegate/.gitignore"),
    "abandon": lambda repo: repo.ask("abandon"),
    "links": messes_up,
    "look": lambda repo: repo.refusal("true"),
}


def traces(repo):
    """What a call leaves, less the times and the hashes that rest on them."""
    events = [
        {key: each[key] for key in ("type", "session", "actor", "data", "id")} for each in repo.events()
    ]
    notes = {}
    for path in (repo.path / ".phasegate/local").rglob("*"):
        if path.is_file() and (path.suffix == ".json" or path.parent.name == "running"):
            note = json.loads(path.read_text())
            is_timed = path.parent.name == "running" or path.name == "looked.json"
            notes[str(path)] = (isinstance(note, dict) and sorted(note)) if is_timed else note
    return events, notes, (repo.path / ".phasegate/.gitignore").exists()


def compared(repo, payload):
    """Whether the fast path took it. Either way, the full path then has."""
    text, ours, saved = json.dumps(payload), repo.path / ".phasegate", repo.path.parent / "saved"
    shutil.rmtree(saved, ignore_errors=True)
    shutil.copytree(ours, saved)
    before = traces(repo)
    time.sleep(0.03)  # a file that has only just changed has no stamp
    is_taken = fast.allows(call := hosts.named().parse(payload, text))
    left = traces(repo)
    if is_taken:
        shutil.rmtree(ours)
        shutil.copytree(saved, ours)
    else:
        assert left == before
    reply = dispatch.handle(call)
    if is_taken:
        assert (reply.denial, reply.for_agent, reply.for_human) == (None, [], []), payload
        assert traces(repo) == left, payload
    return is_taken


def both_hooks(repo, tool, given, chat="s"):
    payload = repo.payload("PreToolUse", tool, given, session_id=chat)
    return [compared(repo, payload), compared(repo, repo.after(payload, ""))]


def tries(repo, what, chat="s"):
    if what == TURN_END:
        return [compared(repo, repo.payload("Stop", session_id=chat))]
    if what in COMMANDS:
        return both_hooks(repo, "Bash", {"command": what}, chat)
    return both_hooks(repo, "Write", {"file_path": f"{repo.path}/{what}", "content": "x"}, chat)


@pytest.fixture
def checked(tmp_path):
    repo = Flow(tmp_path / "project")
    repo.put({"tools/parse.sh": 'sh -n "$1"'})
    return repo.ready(("\ngates:", f"{CHECKS}gates:"))


def test_of_all_paths_and_commands_it_takes_just_the_plain_ones(checked):
    messes_up(checked)
    checked.sh("git config core.hooksPath githooks")
    checked.with_plan().refusal("true")
    unguarded = ("opencode.json", "githooks/pre-push")  # neither holds a hook of ours here
    taken = {what for what in (*PATHS, *COMMANDS) if all(tries(checked, what))}
    assert taken == {"app.py", "src/new.py", "package.json", SEIF, *COMMANDS[:3], *unguarded}


@pytest.mark.parametrize("move", [name for name in MOVES if name not in ("plan", "look")])
def test_it_passes_over_nothing_that_has_just_happened(flow, move):
    for _ in ("with no session", "with a plan"):
        for what in (TURN_END, COMMANDS[0]):
            tries(flow, what)
        MOVES[move](flow)
        for what in (COMMANDS[0], "app.py", COMMANDS[0], TURN_END, TURN_END):
            tries(flow, what)
        flow.dialog()
    assert flow.verify()["verified"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(40 if STRESS else 2))
def test_the_two_agree_wherever_the_work_goes(checked, seed):
    choose, taken = random.Random(seed), 0
    for _ in range(25):
        MOVES[choose.choice([*MOVES, "plan", "plan"])](checked)
        for what in choose.choices([*PATHS, *COMMANDS * 3, *["app.py", TURN_END] * 8], k=5):
            taken += sum(tries(checked, what, choose.choice(["s", "s", "other"])))
    assert taken


CHANGES = {
    "an edit that keeps size and date": "cp -p app.py ../was; echo 'x = 9' >app.py; touch -r ../was app.py",
    "a new file in an empty folder": "echo a >empty/a.py",
    "a removal": "rm app.py",
    "a mode": "chmod +x app.py",
    "a file behind a link": "echo b >../elsewhere/a.py",
    "a committed file in a cache's folder": "echo b >node_modules/a.js",
    "a commit": "git commit -q --allow-empty -m a",
}


@pytest.mark.parametrize("what", [COMMANDS[0], TURN_END])
@pytest.mark.parametrize("change", CHANGES)
def test_a_look_is_spared_only_while_nothing_has_moved(flow, what, change):
    flow.sh("mkdir empty node_modules ../elsewhere; echo a >node_modules/a.js; echo a >../elsewhere/a.py")
    is_plain = "link" not in change and "cache" not in change
    if not is_plain:
        flow.sh("ln -s ../elsewhere linked" if "link" in change else "git add -f node_modules")
        flow.commit()
    flow.with_plan() if what == TURN_END else flow.writes("PLAN.md", PLAN)
    flow.refusal("true")
    assert [tries(flow, what)[-1] for _ in range(2)] == [False, is_plain]
    tries(flow, what)  # to compare has replaced the records, which are stamped too
    flow.sh(CHANGES[change])
    assert not tries(flow, what)[-1]


@pytest.mark.parametrize("named", [False, True])
def test_a_look_is_not_spared_once_the_users_ignore_rules_change(flow, tmp_path, monkeypatch, named):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    rules = "../rules" if named else "../git/ignore"
    flow.put({rules: "*.sql\n"})
    flow.sh(f"git config core.excludesFile {tmp_path}/rules" if named else "true")
    flow.with_plan().writes("m.sql")
    time.sleep(0.03)
    assert flow.stops() == flow.stops() == ""
    flow.put({rules: ""})
    assert "sh check.sh" in flow.stops()


def test_a_tree_with_another_repository_in_it_is_always_looked_at(flow):
    flow.sh(
        "git init -q sub; mkdir sub/node_modules; cd sub; echo a > node_modules/a.js; git add .; git commit -qm a"
    )
    time.sleep(0.03)
    assert looks.stamp(flow.project.home, flow.project.state()) is None


def test_a_missing_clingo_is_told_as_the_chat_begins_so_that_no_write_need_ask(
    mistaber, tmp_path, monkeypatch
):
    mistaber.do("begin t").sh(f"mkdir {tmp_path}/tools; ln -s {shutil.which('git')} {tmp_path}/tools")
    monkeypatch.setenv("PATH", str(tmp_path / "tools"))
    said = [mistaber.send(mistaber.payload("SessionStart")).json.get("systemMessage", "") for _ in range(2)]
    assert ["clingo is not installed" in each for each in said] == [True, False]
    assert written(mistaber, "b.lp", "a b") == [True, True]


def test_a_clingo_that_comes_unseen_is_noticed_after_a_minute(tmp_path, monkeypatch, need):
    program, memory = need("clingo"), Cache(str(tmp_path / "cache"))
    (shim := tmp_path / "python3").write_text(
        f'#!/bin/sh\n[ -f {tmp_path}/cache/switched ] && shift 2 && exec {program} "$@"\nexec {sys.executable} -S "$@"\n'
    )
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert clingo.parse(b"a b.", "a.lp", 30, memory)[0] == clingo.ABSENT
    memory.put("switched", 1)
    monkeypatch.setattr(clingo, "_NOTE_SECONDS", 0)
    assert clingo.parse(b"a b.", "a.lp", 30, memory)[0] == clingo.FAULTY
    monkeypatch.setattr(clingo, "_NOTE_SECONDS", 60)
    assert clingo.parse(b"a b.", "a.lp", 30, memory)[0] == clingo.FAULTY


@pytest.mark.parametrize(
    ("during", "standing"), [("true", "pending_review"), ("echo y >>app.py", "in_progress")]
)
def test_a_test_run_counts_only_if_no_file_moved_while_it_ran(flow, during, standing):
    flow.with_plan().writes("app.py", "x = 2\n")
    time.sleep(0.03)
    call = flow.payload("PreToolUse", "Bash", {"command": "sh check.sh"})
    assert not flow.send(call).denial
    flow.sh(f"{during}; sleep 0.03")
    flow.send(flow.after(call, ""))
    run = flow.events("evidence")[-1]["data"]
    assert (run["content"] == run["facts"]["content"]) == (during == "true")
    flow.stops()
    assert flow.standing() == ["approved", standing]


def written(repo, path, content):
    """Whether the fast path took each of a write's two hooks."""
    payload = repo.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/{path}", "content": content})
    before = compared(repo, payload)
    repo.put({path: content})
    return [before, compared(repo, repo.after(payload, ""))]


def test_a_pattern_is_tried_in_the_hook_itself_and_only_a_pass_counts(checked):
    checked.put({".gitignore": "ignored.cfg\n"})
    checked.commit()
    checked.with_plan().refusal("true")
    assert written(checked, "a.cfg", "fine\n") == written(checked, "ignored.cfg", "fine\n") == [True, True]
    assert checked.events("gate.")[-1]["data"]["facts"]["checks"] == {"no-keys": {"ignored.cfg": "pass"}}
    assert "no-keys" in checked.write("a.cfg", "a KEY\n") and not checked.write("ignored.cfg", "a KEY\n")
    checked.put({"a.cfg": "a KEY\n"})  # as another hook may have rewritten the call
    call = checked.payload("PreToolUse", "Write", {"file_path": f"{checked.path}/a.cfg", "content": "fine\n"})
    assert "no-keys" in checked.send(checked.after(call, "")).context and checked.verify()["verified"]


def test_a_pattern_that_would_never_end_is_given_up(checked):
    checked.with_plan().refusal("true")
    payload = checked.payload("PreToolUse", "Write", {"file_path": "a.cfg", "content": "a" * 60 + "b"})
    assert not fast.allows(hosts.named().parse(payload, json.dumps(payload)))


def test_a_missing_clingo_is_asked_for_once_and_noticed_when_it_comes(mistaber, tmp_path, monkeypatch, need):
    program, tools, asked = need("clingo"), tmp_path / "tools", tmp_path / "asked"
    mistaber.sh(f"mkdir {tools} {tools}/lib; ln -s {shutil.which('git')} {tools}")
    (tools / "python3").write_text(f'#!/bin/sh\necho >>{asked}\nexec {sys.executable} -S "$@"\n')
    (tools / "python3").chmod(0o755)
    mistaber.do("begin t").refusal("true")
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.setenv("PYTHONPATH", str(tools / "lib"))
    assert "clingo" in mistaber.tool("Write", {"file_path": "a.lp", "content": "a."}).context
    times = asked.read_text()
    assert written(mistaber, "b.lp", "a b") == [True, True] and asked.read_text() == times
    (tools / "lib/clingo.py").write_text(f"import os, sys; os.execv({program!r}, sys.argv)")
    assert "b.lp:1:3-4: error" in mistaber.write("b.lp", "a b.")
    assert written(mistaber, "c.lp", "a.") == [True, True]


def test_the_ignore_rules_are_pinned_before_the_agent_writes_them(tmp_path):
    workflow = "version: 1\ncheckpoints: {plan: {covers: /PLAN.md}}\ngates: {write: '*.py', needs: plan}"
    repo = Repo(tmp_path).set_up(workflow=workflow)
    repo.sh("git config core.excludesFile $PWD/my.gitignore")
    assert not repo.write("notes.txt") and not repo.write("my.gitignore", "a.py\n") and repo.write("a.py")


@pytest.mark.parametrize(
    "command", ["git diff --output=app.py", "git log -1 --output app.py", "rg --pre ./x a"]
)
def test_a_reading_command_that_can_write_is_watched(flow, command):
    payload = flow.payload("PreToolUse", "Bash", {"command": command})
    assert not flow.refusal("true") and not flow.send(payload).denial
    flow.put({"app.py": "written\n"})
    assert "BREACH" in flow.send(flow.after(payload, "")).context


def test_the_two_agree_where_a_session_file_is_kept(mistaber):
    mistaber.do("begin t").refusal("true")
    assert tries(mistaber, "notes.txt") == [True, True]
    mistaber.put({SESSION_FILE: mistaber.read(SESSION_FILE).replace("not_started", "in_progress", 1)})
    assert tries(mistaber, "notes.txt")[0] is False and not any(tries(mistaber, SESSION_FILE))


PIECES = (
    *(
        "ls",
        "cat",
        "echo",
        "grep",
        "rg",
        "git",
        "status",
        "diff",
        "log",
        "config",
        "rm",
        "phasegate",
        "approve",
        "a",
    ),
    *(
        "&&",
        "||",
        "|",
        ";",
        "&",
        ">",
        "2>",
        "2>&1",
        "2>/dev/null",
        "<",
        "'",
        '"',
        "$",
        "`",
        "(",
        ")",
        "\\",
        "\n",
        "#",
    ),
    *("*", "~", "=", "!", "--output=a", "--pre=sh", "-x", "--exec", "-c", "{", "}", "/"),
)


@settings(max_examples=3000 if STRESS else 400, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", " ", " "])), max_size=6))
def test_a_command_that_it_takes_only_reads_by_the_real_parser_too(pieces):
    call = Call(BEFORE, os.getcwd(), SYSTEM)
    for start in ("ls ", "git log "):
        call.command = (start + "".join(map("".join, pieces))).strip()
        if fast._only_reads(call):
            script = Script(call.command, call.cwd)
            assert all(is_inert(step) and not is_opaque(step) for step in script.steps)
            assert not any(evasions.human_only(script, step) for step in script.steps)
