"""What differs between systems. These pass on each of them, and run under Wine too."""

import os
import re
import sqlite3
import subprocess
import sys
import threading
import time
import unicodedata

import pytest

from phasegate.statemachine import disk, system
from phasegate.statemachine.submissions import look_first
from tests import programs
from tests.support import SOURCE, Repo

COMPOSED, APART = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
BOTH_WAYS = [(COMPOSED, APART), (APART, COMPOSED)]


def test_no_other_module_asks_which_system_it_is_on_or_uses_what_only_some_have():
    only_some = (
        r"sys\.platform|os\.name\b|os\.(uname|kill|killpg|fork|getuid|isatty|replace|relpath)\(|pass_fds| shell=True[,)]"
        r"|start_new_session|import (fcntl|pwd|termios|resource)\b|signal\.SIG(ALRM|KILL|HUP|VTALRM)"
    )
    folders = (SOURCE / name for name in ("phasegate", "hooks", "statemachine", "events"))
    found = {
        (path.name, use[0])
        for folder in folders
        for path in folder.rglob("*.py")
        if path.name != "system.py"
        for use in re.finditer(only_some, path.read_text("utf-8"))
    }
    assert found == {("disk.py", "os.replace(")}


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("/c/src/a.py", "C:/src/a.py"),
        ("/cygdrive/d/a", "D:/a"),
        ("/C:/a", "C:/a"),
        ("/c", "C:/"),
        ("\\\\?\\C:\\a", "C:/a"),
        ("/code/a", "/code/a"),
        ("c/a", "c/a"),
    ],
)
def test_git_bashs_paths_are_read_as_such_only_on_windows(monkeypatch, given, meant):
    monkeypatch.setattr(system, "NAME", "Windows")
    assert system.native(given) == meant
    monkeypatch.setattr(system, "NAME", "Linux")
    assert system.native(given) == given


def test_a_files_change_time_is_not_that_of_its_creation(tmp_path):
    (path := tmp_path / "a").write_text("one")
    before = system.status(str(path))
    time.sleep(0.05)
    path.write_text("two")
    assert system.status(str(path)).st_ctime_ns > before.st_ctime_ns


def test_a_file_is_replaced_while_a_reader_has_it_open(tmp_path):
    disk.write(path := str(tmp_path / "a"), b"old")
    with open(path) as reader:
        threading.Timer(0.1, reader.close).start()
        disk.write(path, b"new\n")
    assert disk.read(path) == b"new\n"


def test_asking_whether_a_process_runs_leaves_it_running():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        assert system.is_running(process.pid) and "input()" in system.command_line(process.pid)
        process.communicate(b"\n")
    assert process.returncode == 0 and not system.is_running(process.pid)


def test_the_null_device_is_no_terminal():
    with open(os.devnull) as nothing, programs.keyboard() as (terminal, _):
        assert system.is_a_terminal(terminal) and not system.is_a_terminal(nothing.fileno())


def test_the_log_is_flushed_in_full(repo, monkeypatch):
    said, connect = [], sqlite3.connect

    def traced(*given, **named):
        (connection := connect(*given, **named)).set_trace_callback(said.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    repo.do("begin task")
    assert said.index("PRAGMA fullfsync = ON") < next(n for n, each in enumerate(said) if "INSERT" in each)


@pytest.mark.parametrize(("in_pattern", "in_path"), BOTH_WAYS)
def test_a_pattern_takes_in_a_path_however_its_accents_are_written(tmp_path, in_pattern, in_path):
    workflow = (
        f"version: 2\ncheckpoints:\n  plan:\n    covers: [/{in_pattern}.md]\n"
        f"gates:\n- write: [/{in_pattern}/]\n  needs: plan\n"
    )
    repo = Repo(tmp_path).set_up(workflow=workflow)
    assert "BLOCKED" in repo.write(f"{in_path}/a.py")
    repo.do("begin task", "start plan").put({f"{in_path}.md": "plan\n"})
    assert not repo.do("submit plan", "approve plan").write(f"{in_path}/a.py")
    repo.put({f"{in_path}.md": "another plan\n"})
    assert "changed" in repo.write(f"{in_path}/a.py")


@pytest.mark.parametrize(("in_pattern", "in_path"), BOTH_WAYS)
def test_an_ignored_folder_that_a_gate_spells_out_is_watched_in_both_forms(tmp_path, in_pattern, in_path):
    workflow = f"version: 1\ncheckpoints: {{plan: {{}}}}\ngates:\n- write: [/{in_pattern}/]\n  needs: plan\n"
    repo = (
        Repo(tmp_path).set_up({".gitignore": f"{COMPOSED}/\n{APART}/\n"}, workflow=workflow).do("begin task")
    )
    repo.put({f"{in_path}/a": ""})
    assert repo.breaches() == [system.as_stored(f"{in_path}/a")]


@pytest.mark.parametrize(("in_plan", "in_path"), BOTH_WAYS)
def test_a_plan_names_a_file_in_either_form(in_plan, in_path):
    flags = look_first._against(
        {"PLAN.md": f"Change `src/{in_plan}.py`."}, [], [f"src/{in_path}.py", f"{in_path}.c"]
    )
    assert list(flags) == [{"kind": "outside_plan", "path": f"{in_path}.c"}]


def test_macos_has_one_name_for_a_file_however_its_accents_are_written(tmp_path, monkeypatch):
    repo = Repo(tmp_path).set_up()
    monkeypatch.setattr(system, "NAME", "macOS")
    assert f"BLOCKED: {COMPOSED}.py" in repo.write(f"{APART}.py")
