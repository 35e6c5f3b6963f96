import shutil
import sys

import pytest

from phasegate.hooks import hosts
from tests.phasegate.git_hooks.pushing import WORKFLOW, Pusher

slow = pytest.mark.slow
COMMITS = WORKFLOW.replace("push:", "commit:")


def test_a_makefile_pushes_only_what_is_approved(either_git, gated):
    assert not gated.bash("make ship").denial and not gated.arrived()
    gated.do("quick").commit()
    gated.bash("make ship")
    assert gated.arrived() and gated.gates() == [("gate.denied", "push"), ("gate.allowed", "push")]
    assert gated.verify()["verified"]


@slow
@pytest.mark.parametrize(
    "command",
    [
        "sh ship.sh",
        "python -c \"import subprocess; subprocess.run(['git', 'push'])\"",
        "git push ../origin main",
        "git push file://$PWD/../origin HEAD:refs/heads/new",
        "git tag -am v1 v1; git push origin v1",
        "git branch wip; git reset -q --hard origin/main; git push --all",
        "git push origin 'HEAD@{0 seconds ago}:refs/heads/new'",
        "git push --mirror",
        "cd src; git push",
        "cd .git; git push $PWD/../../origin main",
        "p=$PWD; cd /; git --git-dir=$p/.git push $p/../origin main",
        "git worktree add -q -b other ../other; cd ../other; git push origin other",
        "git worktree add -q -b old ../old main~3; cd ../old; git push origin main",
        "git push . main:refs/remotes/origin/main",
        "git reset -q --hard origin/main; git push origin :main",
    ],
)
def test_git_asks_whoever_starts_it_and_however(either_git, gated, command):
    gated.put({"ship.sh": "git push\n"})
    assert gated.is_stopped(command)


@slow
@pytest.mark.parametrize(
    "command",
    [
        "git push . main:copy && git fetch . main:another",
        "git push origin origin/main:refs/heads/new && git push origin :new",
        "git tag v0 origin/main && git push --tags",
        "git push origin origin/main:main",
        "git switch -qc notes origin/main && echo x > notes && git add notes && git commit -m n && git push origin notes",
    ],
)
def test_what_carries_no_gated_work_passes(either_git, gated, command):
    done = gated.agent(command)
    assert done.returncode == 0, done.stderr
    assert gated.sh("git rev-parse main") not in gated.remote()


def test_a_humans_push_starts_no_python_and_is_not_logged(either_git, gated):
    assert "import time" not in gated.sh("PYTHONPROFILEIMPORTTIME=1 git push 2>&1")
    assert gated.arrived() and not gated.gates()


@slow
@pytest.mark.parametrize("mark", hosts.agent_marks())
def test_any_agent_is_asked_about(gated, mark):
    assert gated.is_stopped(**{"CLAUDECODE": "", mark: "1"})


def test_a_push_that_was_judged_beforehand_is_logged_once(gated):
    gated.do("quick").commit()
    gated.bash("git push")
    assert gated.arrived() and gated.gates() == [("gate.allowed", "push")]


@slow
def test_a_commit_gate_stops_a_script_and_no_human(either_git, bare):
    bare.gate(COMMITS).put({"src/a.py": "1\n", "notes": ""})
    for command in ("git commit -am x", "git commit -m x src/a.py"):
        assert "BLOCKED" in bare.agent(command).stderr
    assert bare.agent("git add notes; git commit -m x").returncode == 0
    bare.do("quick").bash("git commit -am x")
    assert bare.sh("git show HEAD:src/a.py") == "1" and bare.gates()[2:] == [("gate.allowed", "commit")]
    assert bare.sh("echo 2 > src/a.py; git commit -qam x; git show HEAD:src/a.py") == "2"


@slow
@pytest.mark.parametrize("command", ["make ship", "git push"])
def test_watch_mode_lets_it_pass_and_tells_the_human(bare, command):
    bare.gate(WORKFLOW + "mode: watch\n").work()
    before = bare.payload("PreToolUse", "Bash", {"command": command})
    replies = [bare.send(before), bare.agent(command), bare.send(bare.after(before, ""))][::2]
    assert ["watching" in each.json.get("systemMessage", "") for each in replies].count(True) == 1
    assert bare.arrived() and [each["data"]["watched"] for each in bare.events("gate.")] == [True]


@slow
def test_a_scripts_push_knocks_on_the_gate(flow):
    flow.with_plan().writes("app.py", "x = 2\n")
    flow.bash("sh check.sh")
    flow.commit()
    flow.put({"../ship.sh": "git push -q origin HEAD\n"})
    assert "build" in flow.bash("sh ../ship.sh").json["systemMessage"]
    assert flow.standing() == ["approved", "pending_review"] and "feature" not in flow.sh(
        "git ls-remote origin"
    )


@slow
@pytest.mark.parametrize("options", [(), ("--private",)])
def test_each_project_in_a_subfolder_is_asked(bare, options):
    for name in ("one", "two"):
        inner = Pusher(bare.path / name)
        inner.put({"src/a.py": "0\n", "phasegate.yaml": WORKFLOW})
        assert inner.cli("init", *options).returncode == 0
        bare.publish()
    assert bare.work().agent("git push").returncode == 0
    inner.work()
    assert bare.is_stopped() and inner.gates() == [("gate.denied", "push")]


@slow
def test_a_sample_workflow_that_does_not_load_stops_nothing(bare):
    bare.gate().put({"samples/bad/phasegate.yaml": "nonsense"})
    bare.commit()
    assert bare.agent("git push").returncode == 0 and bare.arrived()


@slow
def test_a_damaged_log_stops_an_agent_alone(gated):
    gated.do("quick").commit()
    gated.sh("rm -f .phasegate/events.db*; yes rubbish | head -999 > .phasegate/events.db")
    assert gated.is_stopped()
    gated.sh("git push")
    assert gated.arrived()


@slow
@pytest.mark.parametrize("program", [None, "#!/bin/sh\nkill -9 $$\n"])
def test_a_missing_or_crashing_program_stops_an_agent_alone(bare, tmp_path, monkeypatch, program):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "executable", str(tmp_path / "bin/python"))
        bare.gate().sh("git commit -q --allow-empty -m harmless")
    if program:
        bare.own_hook(program, "../bin/phasegate")
    push = f"PATH=/usr/bin:/bin {shutil.which('git')} push"
    said = bare.agent(push).stderr
    assert not bare.arrived() and (program or "cannot be found" in said)
    bare.sh(push)
    assert bare.arrived()


@slow
def test_the_door_says_what_it_needs(gated):
    done = gated.cli("check", "--hook", "pre-push")
    assert done.returncode == 2 and "two arguments" in done.stderr
    assert "needs a repository" in gated.cli("check", "--hook", "pre-commit", cwd="..").stderr
