"""Races, kills and a hostile machine, with real processes. `make stress` runs the full sizes."""

import contextlib
import json
import ntpath
import os
import random
import sqlite3
import subprocess
import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import phasegate
from phasegate.events.errors import NewerLogError
from phasegate.hooks.bash import evasions, programs
from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import results
from phasegate.statemachine import disk
from phasegate.statemachine.masking import masked_command
from phasegate.statemachine.store import verify
from tests.support import DATA, SEIF, SESSION_FILE, STRESS, Repo, cases, resealed

pytestmark = pytest.mark.long

DATABASE = ".phasegate/events.db"
FUZZ = settings(max_examples=5000 if STRESS else 120, derandomize=True, deadline=None, database=None)


def launch(repo, payload):
    process = subprocess.Popen(
        ["phasegate-hook"], cwd=repo.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    process.stdin.write(json.dumps(payload).encode())
    process.stdin.close()
    return process


def write(repo, path):
    return repo.payload("PreToolUse", "Write", {"file_path": path})


@pytest.mark.parametrize("first_use", [True, False])
def test_many_hooks_at_once(tmp_path, first_use):
    repo = Repo(tmp_path)
    if first_use:
        repo.put({SESSION_FILE: "checkpoints: {corpus-prep: {status: approved}}"})
    else:
        repo.set_up(preset="mistaber").do("begin t").through("corpus-prep")
    paths = [SEIF.replace("_1", f"_{number}") for number in range(64 if STRESS else 16)]
    processes = [launch(repo, write(repo, path)) for path in paths]
    assert [(each.stdout.read(), each.wait()) for each in processes] == [(b"", 0)] * len(paths)
    assert sorted(event["data"]["paths"][0] for event in repo.events("gate.allowed")) == sorted(paths)
    assert len(repo.events("session")) == len(repo.events("workflow")) == 1 and repo.verify()["verified"]


@pytest.mark.parametrize("count", [8, pytest.param(60 if STRESS else 20, marks=pytest.mark.slow)])
def test_many_denied_writes_at_once_are_all_logged_and_submit_the_plan_once(flow, count):
    flow.writes("PLAN.md", "# Plan\n")
    paths = [f"src/{number}.py" for number in range(count)]
    processes = [launch(flow, write(flow, path)) for path in paths]
    assert all(b"pending_review" in each.stdout.read() and each.wait() == 0 for each in processes)
    assert sorted(event["data"]["paths"][0] for event in flow.events("gate.denied")) == sorted(paths)
    assert len(flow.events("checkpoint.submitted")) == 1 and flow.verify()["verified"]


@pytest.mark.parametrize(("meanwhile", "runs"), [("a denial", 1), ("a request", 2)])
def test_an_answer_is_decided_again_only_if_the_state_changed(repo, meanwhile, runs):
    attempts = []

    def work(tx):
        attempts.append(tx.state)
        if len(attempts) == 1:
            repo.write("src/a.py") if meanwhile == "a denial" else repo.do("start plan")
        tx.add("request.refused", {"request": "push", "checkpoint": None, "why": "a", "message": "b"})

    repo.do("begin t").project.journal.transact(work)
    assert len(attempts) == runs and repo.events()[-1]["type"] == "request.refused"
    assert repo.verify()["verified"]


def test_racing_approvals_give_one(repo):
    repo.do("begin t", "start plan", "submit plan")
    with contextlib.ExitStack() as stack:
        racers = [stack.enter_context(repo.on_terminal("approve", "plan", "--yes"))[0] for _ in range(3)]
        assert sorted(each.wait() for each in racers) == [0, 1, 1]
    assert len(repo.events("checkpoint.approved")) == 1


def test_killed_at_random_moments_nothing_acknowledged_is_lost(tmp_path):
    repo, chance, acknowledged, killed = Repo(tmp_path), random.Random(7), [], 0
    repo.put({SESSION_FILE: "checkpoints: {corpus-prep: {status: approved}}"})
    took = {}
    while killed < (1000 if STRESS else 15):
        path, edits = SEIF.replace("_1", f"_{len(acknowledged)}_{killed}"), chance.random() < 0.5
        if edits:  # an import, so that the record and the session file are rewritten too
            status = chance.choice(["approved", "in_progress"])
            repo.put({SESSION_FILE: f"mine: kept\ncheckpoints: {{corpus-prep: {{status: {status}}}}}"})
        began, process = time.monotonic(), launch(repo, write(repo, path))
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(chance.uniform(0.5, 1.2) * took.get(edits, 60))
        process.kill()
        if process.wait() == 0:
            acknowledged.append(path)
            took[edits] = time.monotonic() - began
        killed += process.returncode != 0
        process.stdout.close()
        assert "status" in yaml.safe_load(repo.read(SESSION_FILE))["checkpoints"]["corpus-prep"]
        assert all(
            each.read_text().splitlines()[-1].startswith('{"type":"seal"')
            for each in tmp_path.glob(".phasegate/records/*.jsonl")
        )
    assert set(acknowledged) <= {event["data"]["paths"][0] for event in repo.events("gate.")}
    status = repo.checkpoint("corpus-prep")["status"]
    assert repo.verify()["verified"] and len(repo.events("session")) == 1
    assert [
        phasegate.replay(each)["checkpoints"]["corpus-prep"]["status"]
        for each in tmp_path.glob(".phasegate/records/*.jsonl")
    ] == [status]


def assert_shut_but_working(repo, cause, **options):
    assert cause in repo.hook(write(repo, "src/app.py"), **options).denial
    assert not repo.hook(write(repo, "PLAN.md"), **options).denial
    assert not repo.hook(repo.payload("PreToolUse", "Bash", {"command": "ls"}), **options).denial


@pytest.mark.parametrize("begin", ["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE", "BEGIN; SELECT * FROM events"])
def test_a_lock_held_for_good(repo, begin):
    with contextlib.closing(sqlite3.connect(repo.planned().path / DATABASE, isolation_level=None)) as db:
        db.executescript(begin)
        assert "locked by another process" in repo.hook(write(repo, "src/app.py")).denial
        assert repo.write("PLAN.md") is None


@pytest.mark.parametrize(
    ("mounting", "cause"),
    [
        ("mount --bind -o ro .phasegate .phasegate", "writable"),
        (
            "cp -r .phasegate ../home; mount -t tmpfs -o size=1m x .phasegate; cp -r ../home/. .phasegate; cat /dev/zero > .phasegate/x",
            "disk is full",
        ),
    ],
    ids=["read-only", "full"],
)
def test_a_disk_that_cannot_be_written(repo, need, mounting, cause):
    command = [
        need("unshare"),
        "-rm",
        "sh",
        "-c",
        f"({mounting}; rm -rf ../home) 2>/dev/null; exec phasegate-hook",
    ]
    assert_shut_but_working(repo.planned(), cause, command=command)
    assert repo.write("src/app.py") is None and repo.verify()["verified"]


def test_a_log_from_a_newer_version_is_left_alone(repo):
    with contextlib.closing(sqlite3.connect(repo.planned().path / DATABASE)) as db:
        db.execute("PRAGMA user_version = 2")
    assert_shut_but_working(repo, "Upgrade phasegate")
    assert repo.cli("doctor", "--repair", typed="").returncode == 2


DAMAGE = {
    "header": lambda data: b"garbage!" * 20 + data[160:],
    "cut": lambda data: data[: len(data) - 5000],
    "emptied": lambda data: b"",
    "last line": lambda data: data.replace(b"src/last.py", b"src/lost.py"),
}


@pytest.mark.parametrize("harm", DAMAGE)
def test_a_damaged_store_denies_and_repair_restores_what_still_verifies(repo, harm):
    repo.planned().write("src/last.py")
    events, path = repo.events(), repo.path / DATABASE
    path.write_bytes(damaged := DAMAGE[harm](path.read_bytes()))
    assert_shut_but_working(repo, "doctor --repair")
    assert repo.cli("doctor", "--repair").returncode == 1 and repo.cli("status").returncode == 2
    result = json.loads(repo.cli("doctor", "--repair", "--json", typed="").stdout)["repair"]
    assert (
        repo.read(result["set_aside"]) == ""
        if harm == "emptied"
        else (repo.path / result["set_aside"]).read_bytes() == damaged
    )
    assert result["restored"] >= {"header": len(events), "last line": len(events) - 1}.get(harm, 0)
    assert (
        repo.events()[: min(result["restored"], 5)] == events[: min(result["restored"], 5)]
        and repo.verify()["verified"]
    )


def test_a_clock_that_jumps_back_changes_nothing(repo, monkeypatch):
    repo.do("begin t", "start plan", "submit plan")
    monkeypatch.setattr(time, "time_ns", lambda: 10**18)
    assert repo.do("approve plan").write("src/app.py") is None
    assert repo.do("reopen plan").write("src/app.py") and repo.verify()["verified"]


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C"}])
def test_awkward_paths(tmp_path, monkeypatch, env):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    repo = Repo(tmp_path / "שולחן ערוך").set_up().do("begin יורה דעה")
    names = ["a b", "סעיף.lp", "new\nline", "-rf", 'it\'s "$x"', os.fsdecode(b"\xff")]
    assert all(repo.write(name) for name in names)
    repo.put({"../make.py": f"for name in {names!a}: open(name, 'w').write('x')"})
    repo.bash("python ../make.py")
    assert (
        repo.breaches() == sorted(names) and repo.cli("status").returncode == repo.cli("log").returncode == 0
    )
    assert repo.cli("undo", typed="y\n").returncode == 0
    assert repo.breaches() == []


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\Work\App\src\a.py", "src/a.py"),
        ("c:/work/app/docs/../src/a.py", "src/a.py"),
        (r"\\?\C:\Work\App\src\a.py", "src/a.py"),
        (r"C:\Work\App\src.\a.py::$DATA", "src/a.py"),
        (r"C:\Work\Application\a.py", None),
        (r"D:\Work\App\a.py", None),
    ],
)
def test_windows_path_forms(path, expected):
    assert disk.relative(path, r"C:\Work\App", ntpath) == expected


def test_a_payload_past_the_limit_is_refused_under_a_memory_cap(repo):
    payload = repo.payload("PreToolUse", "Write", {"file_path": "PLAN.md", "content": "x" * 150 * 2**20})
    assert (
        "past the limit"
        in repo.hook(payload, command=["sh", "-c", "ulimit -v 300000; exec phasegate-hook"]).denial
    )


def spliced(texts):
    """Pieces of real examples, joined in new ways."""
    piece = st.tuples(st.sampled_from(texts), st.integers(0, 400), st.integers(0, 400))
    cut = piece.map(lambda p: p[0][p[1] % (len(p[0]) + 1) :][: p[2]])
    return st.lists(
        cut | st.sampled_from(texts) | st.text("\\'\"`$(){}[]<>|&;!#\n\0 =*é", max_size=4), max_size=5
    ).map("".join)


@FUZZ
@given(spliced([case["command"] for case in cases("shell.jsonl") + cases("evidence.jsonl")]))
def test_fuzzed_commands_neither_crash_nor_hide_a_write_before_them(text):
    folder = str(DATA)
    script = Script(f"touch first\n{text}", folder)
    changed = [
        change.path for step in script.steps if step.name != "git" for change in programs.changes(step)
    ]
    assert f"{folder}/first" in changed
    assert (
        not any(evasions.human_only(script, step) for step in script.steps)
        and len(masked_command(text)) <= 501
    )


@FUZZ
@given(spliced([case["stdout"] + case["stderr"] for case in cases("evidence.jsonl")]))
def test_fuzzed_output_never_turns_a_failing_exit_code_into_a_pass(text):
    for reader, code in (("pytest", 1), ("pytest", 2), ("clingo", 20), ("clingo", 65)):
        reading = results.read(
            {"reader": reader}, Script(f"{reader} a", "/"), Outcome(text, code), "/", {}, []
        )
        assert reading.verdict != "pass"


@FUZZ
@given(st.data())
def test_fuzzed_events_are_judged_without_a_crash(data):
    events = [json.loads(line) for line in (DATA / "format-1/log.jsonl").read_text().splitlines()[:-1]]
    holder = events[at := data.draw(st.integers(0, len(events) - 1))]
    key = data.draw(st.sampled_from(sorted(holder.keys() - {"seq", "prev"})))
    while isinstance(holder[key], dict) and holder[key] and data.draw(st.integers(0, 3)):
        holder = holder[key]
        key = data.draw(st.sampled_from(sorted(holder)))
    holder[key] = data.draw(st.sampled_from([None, 0, 7, True, "", "approved", [], [[]], {}, {"a": None}]))
    lines = resealed(events[:at]).splitlines()[:-1] if at else []
    lines.append(json.dumps(events[at], separators=(",", ":")))
    if events[at]["v"] == 7 or events[at]["rules"] == 7:
        with pytest.raises(NewerLogError, match="Upgrade phasegate"):
            verify.verify(lines)
        return
    error = verify.verify(lines, head="0" * 64)["error"]
    assert error["seq"] == at + 1 or (error["seq"] == at + 2 and "lacks the reset" in error["why"])
