import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from phasegate.statemachine.git.hooks import is_live, line_for
from tests.phasegate.git_hooks.pushing import LOGGING, WORKFLOW, Pusher
from tests.support import SESSION_FILE

slow = pytest.mark.slow
PYTHON_HOOK = f"#!{sys.executable}\nimport sys\nopen('../heard', 'a').write(sys.stdin.read())\n"


def gits_files(repo):
    """All but the notes of where a log began."""
    found = [
        repo.path / ".git/config",
        *repo.path.glob(".git/hooks/*"),
        *repo.path.glob(".git/phasegate/[!o]*"),
    ]
    return {path.name: (path.is_symlink(), path.stat().st_mode, path.read_bytes()) for path in found}


def finding(repo):
    return json.loads(repo.cli("doctor", "--json").stdout)["findings"][-1]


def cloned(repo):
    repo.sh("git clone -q ../origin ../clone")
    return Pusher(repo.path.parent / "clone")


@pytest.mark.parametrize("kind", ["shell", *(pytest.param(k, marks=slow) for k in ("python", "link", "off"))])
def test_a_users_hook_goes_on_as_before_and_gets_its_bytes_back(either_git, bare, kind):
    if kind == "link":
        bare.own_hook(name="tools/hook")
        bare.sh("ln -s ../../tools/hook .git/hooks/pre-push")
    else:
        bare.own_hook(PYTHON_HOOK if kind == "python" else LOGGING)
    bare.sh("chmod -x .git/hooks/pre-push" * (kind == "off"))
    before = gits_files(bare)
    assert bare.gate().work().is_stopped()
    bare.do("quick").commit()
    assert bare.agent("git push").returncode == 0 and bare.heard() == (kind != "off")
    assert "no longer asks" in bare.cli("uninstall").stdout and gits_files(bare) == before
    assert kind != "link" or bare.read("tools/hook") == LOGGING


@slow
@pytest.mark.parametrize("text", ["#!/bin/sh\nexit 1\n", "#!/usr/bin/env python\nraise SystemExit(1)\n"])
def test_a_users_hook_can_still_refuse(either_git, bare, text):
    bare.own_hook(text)
    bare.gate().sh("git commit -q --allow-empty -m harmless; ! git push")
    assert bare.agent("git push").returncode and not bare.arrived()


@slow
@pytest.mark.parametrize("folder", [".githooks", "../everyones"])
def test_a_shared_hook_is_left_alone_and_doctor_gives_the_line(old_git, bare, folder):
    bare.own_hook(name=f"{folder}/pre-push")
    bare.publish().sh(f"git config core.hooksPath {folder}")
    bare.put({"phasegate.yaml": WORKFLOW})
    assert "`phasegate doctor` has the cure" in bare.cli("init").stdout
    assert bare.read(f"{folder}/pre-push") == LOGGING and not is_live(str(bare.path), "pre-push")
    line = finding(bare)["cure"].splitlines()[-1].strip()
    bare.own_hook(f"{LOGGING}{line}\n", f"{folder}/pre-push")
    assert finding(bare)["level"] == "warning"  # standard input is used up by then
    bare.own_hook(LOGGING.replace("-eu\n", f"-eu\n{line}\n"), f"{folder}/pre-push")
    assert finding(bare)["level"] == "ok" and bare.publish().work().is_stopped()
    bare.cli("uninstall")
    assert bare.agent("git push").returncode == 0 and bare.heard() and line in bare.read(f"{folder}/pre-push")


@slow
def test_a_new_git_needs_no_hook_file(new_git, bare):
    bare.own_hook(name=".githooks/pre-push")
    bare.sh("git config core.hooksPath .githooks")
    assert bare.gate().work().is_stopped() and bare.read(".githooks/pre-push") == LOGGING
    assert ".git/config" in finding(bare)["finding"]
    bare.sh("git config hook.phasegate-pre-push.enabled false")
    assert "put back" in bare.next_call() and bare.is_stopped()


@slow
def test_a_hook_that_goes_by_its_name_is_not_moved(old_git, bare):
    bare.own_hook(text := PYTHON_HOOK + "print(sys.argv[0])\n")
    assert line_for("pre-push") in finding(bare.gate())["cure"] and bare.read(".git/hooks/pre-push") == text


def test_a_version_2_clone_gets_it_on_first_use_and_says_so_once(bare):
    clone = cloned(bare.gate(WORKFLOW.replace("version: 1", "version: 2"))).work()
    assert "pre-push hook now asks" in clone.next_call() and not clone.next_call()
    assert clone.is_stopped()


@slow
def test_a_version_1_clone_waits_for_init(bare):
    clone = cloned(bare.gate())
    before = gits_files(clone)
    assert not clone.next_call() and not clone.next_call()
    assert clone.cli("doctor").returncode == 0 and gits_files(clone) == before
    assert finding(clone)["cure"] == "Run `phasegate init`."
    assert "pre-push hook now asks" in clone.cli("init").stdout and clone.work().is_stopped()


@slow
def test_taking_the_hooks_out_forgets_where_the_log_began_only_on_uninstall(gated):
    gated.put({"phasegate.yaml": WORKFLOW.replace("push:", "write:")})
    gated.cli("adopt", typed="y\n")
    assert gated.sh("ls .git/phasegate").startswith("origin-") and not gated.sh("ls .git/phasegate | sed 1d")
    gated.cli("uninstall")
    assert not (gated.path / ".git/phasegate").exists()


@slow
def test_drop_in_mode_leaves_git_alone(bare):
    bare.put({SESSION_FILE: "current_phase: corpus-prep\n"})
    before = gits_files(bare)
    bare.send(bare.payload("SessionStart"))
    bare.bash("make ship")
    assert bare.events() and gits_files(bare) == before


@slow
def test_adopt_follows_the_gates(either_git, gated):
    gated.status()
    gated.put({"phasegate.yaml": WORKFLOW.replace("push:", "commit:")})
    said = gated.cli("adopt", typed="").text
    assert "pre-commit hook now asks" in said and "pre-push hook no longer" in said
    assert [is_live(str(gated.path), hook) for hook in ("pre-commit", "pre-push")] == [True, False]


@slow
@pytest.mark.parametrize(
    "harm",
    [
        "rm .git/hooks/pre-push",
        "chmod -x .git/hooks/pre-push",
        "printf '#!/bin/sh\\ntrue\\n' > .git/hooks/pre-push",
        "rm -r .git/phasegate .git/hooks",
        "git config core.hooksPath .git/other",
    ],
)
def test_it_is_put_back_when_it_is_gone(old_git, gated, harm):
    gated.sh(harm)
    assert finding(gated)["level"] == "fault"
    assert "put back" in gated.next_call() and gated.is_stopped()


@slow
def test_an_edited_script_is_written_again(gated):
    gated.sh("sed -i s/CLAUDECODE/NOBODY/ .git/phasegate/pre-push")
    gated.next_call()
    assert gated.is_stopped()


def test_a_call_starts_no_git_while_nothing_has_changed(gated, monkeypatch):
    gated.next_call()
    monkeypatch.setattr(subprocess, "Popen", None)
    assert not gated.next_call()


@slow
def test_many_first_calls_at_once_lose_no_hook(old_git, bare):
    clone = cloned(bare.gate(WORKFLOW.replace("version: 1", "version: 2")))
    clone.own_hook(PYTHON_HOOK)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(clone.hook, [clone.payload("SessionStart")] * 4))
    assert clone.work().is_stopped()
    clone.sh("git push")
    assert clone.heard()


@slow
def test_it_stays_until_the_last_project_is_uninstalled(bare):
    before, inner = gits_files(bare), Pusher(bare.path / "inner")
    bare.gate()
    inner.set_up({"src/a.py": "0\n"}, workflow=WORKFLOW, git=False).publish()
    assert "hook stays" in bare.cli("uninstall").stdout
    inner.work()
    assert bare.is_stopped()
    inner.cli("uninstall")
    assert gits_files(bare) == before


@slow
def test_a_copy_of_the_project_looks_after_its_own(old_git, gated):
    gated.sh("cp -a . ../copy; rm ../copy/.git/hooks/pre-push")
    copy = Pusher(gated.path.parent / "copy")
    assert "put back" in copy.next_call() and copy.is_stopped() and copy.refusal("rm .git/hooks/pre-push")


@slow
def test_a_path_with_spaces_and_quotes_is_no_obstacle(either_git, tmp_path):
    repo = Pusher(tmp_path / "it's a $place").start()
    repo.own_hook(PYTHON_HOOK)
    assert repo.gate().work().is_stopped()
    repo.do("quick").commit()
    assert repo.agent("git push").returncode == 0 and repo.heard()
