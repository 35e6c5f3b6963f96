"""Implied steps in the real, interactive client, in its default permission mode.

The user's own rules allow edits, git and the tests. Any other prompt would halt a run, as nobody answers it.
"""

import json
import subprocess
import sys

import pytest

from tests.client.test_client import bash, drive, write
from tests.flow import PLAN, SAVED
from tests.support import BIN, SOURCE, Repo

ALLOWED = "Edit,Write,Bash(git:*),Bash(sh check.sh)"
READ = "Read", {"file_path": "{project}/app.py"}
BUILD = [READ, write("app.py", "x = 2\n"), bash("sh check.sh"), "Built."]
PUSH = bash("git push -q origin feature")
PLANNING = [("EnterPlanMode", {}), ("Write", {"file_path": "{plan}", "content": PLAN})]
APPROVE_BUILD = [
    {"wait": r"build is waiting[\s\S]*tests: pass"},
    {"say": "/phasegate:approve"},
    {"wait": "Pushed"},
]
ACCEPT = [{"wait": "manually approve edits"}, {"press": "2"}]


def commit(files, subject):
    return bash(f"git add {files} .phasegate/records && git commit -m '{subject}'")


def scripted(step):
    """Words, or a tool with its input and, for a sub-agent, that one's steps."""
    if isinstance(step, str):
        return {"text": step}
    return {"name": step[0], "input": step[1]} | ({"sub": list(map(scripted, step[2]))} if step[2:] else {})


@pytest.fixture
def attend(client, flow):
    flow.sh(
        "git config user.name Agent; git config user.email agent@example.org"
    )  # the client has its own home

    def play(steps, keys, allowed=ALLOWED, mode="default"):
        calls = list(map(scripted, steps))
        command = [
            sys.executable,
            SOURCE / "tests/client/drive_tty.py",
            "--claude",
            client,
            "--project",
            flow.path,
        ]
        command += ["--path", BIN, "--timeout", "90", "--calls", json.dumps(calls)]
        command += ["--keys", json.dumps([{"wait": "❯"}, *keys])]
        # The client skips its permissions for anyone but root.
        command += ["--uid", "65534"] * (mode != "default")
        command += ["--", "--permission-mode", mode, "--allowedTools", allowed]
        done = subprocess.run(command, capture_output=True, text=True)

        report = json.loads(done.stdout)
        assert not report["stuck_at"] and not report["unplayed"], report["screens"]["last"]
        return [json.dumps(turn["shown"]) for turn in report["turns"]]

    return play


def answers(flow):
    return [
        (each["type"], each["actor"]["channel"]) for each in flow.events() if each["actor"]["kind"] == "human"
    ]


def passes_in_a_fresh_clone(flow):
    flow.sh("git clone -q -b feature ../origin ../fresh")
    fresh = Repo(flow.path.parent / "fresh")
    return fresh.read("app.py") == "x = 2\n" and fresh.cli("verify", "--base", "origin/main").returncode == 0


def test_a_feature_through_plan_mode(attend, flow):
    ending = commit(f"app.py {SAVED}", "Add hello")
    shown = attend(
        [*PLANNING, ("ExitPlanMode", {}), *BUILD, ending, PUSH, "Pushed."],
        [{"say": "add hello"}, *ACCEPT, *APPROVE_BUILD],
    )
    assert "sh check.sh" in shown[3] and ending[1]["command"] in shown[7]
    assert answers(flow) == [("checkpoint.approved", "dialog"), ("checkpoint.approved", "chat")]
    assert passes_in_a_fresh_clone(flow)


def test_a_feature_through_a_plan_file(attend, flow):
    attend(
        [write(SAVED, PLAN), "Planned.", *BUILD, commit(f"app.py {SAVED}", "Add hello"), PUSH, "Pushed."],
        [{"say": "add hello"}, {"wait": "plan is waiting"}, {"say": "/phasegate:approve"}, *APPROVE_BUILD],
    )
    assert answers(flow) == [("checkpoint.approved", "chat")] * 2 and passes_in_a_fresh_clone(flow)


def test_a_sub_agent_in_a_worktree_carries_out_the_plan(attend, flow):
    part = [bash("echo 'y = 1' > part.py"), bash("git add part.py && git commit -qm part"), "Made."]
    given = {"description": "part", "prompt": "SUBTASK", "isolation": "worktree", "run_in_background": True}
    back = bash("git merge -q $(git branch --list 'worktree-*' --format='%(refname)')")
    away = bash("git worktree remove --force --force .claude/worktrees/*")
    ending = [commit(f"app.py {SAVED}", "Add hello"), PUSH, "Pushed."]
    attend(
        [*PLANNING, ("ExitPlanMode", {}), ("Agent", given, part), "Waiting.", back, away, *BUILD, *ending],
        [{"say": "add hello"}, *ACCEPT, *APPROVE_BUILD],
        "Edit,Write,Bash,Agent",
    )
    assert answers(flow) == [("checkpoint.approved", "dialog"), ("checkpoint.approved", "chat")]
    assert passes_in_a_fresh_clone(flow) and flow.sh("git -C ../origin show feature:part.py") == "y = 1"
    assert "part.py" in flow.cli("log", "--all", "--type", "gate.allowed").text
    assert flow.cli("verify", "--all").text.count("✓ Verified") == 2


def test_a_feature_in_the_clients_worktree(attend, flow):
    flow.sh(f"git remote set-url origin {flow.path.parent}/origin")
    building = [("EnterWorktree", {"name": "w"}), bash("echo 'x = 2' > app.py"), *BUILD[2:]]
    ending = [commit("app.py", "Add hello"), bash("git push -q origin HEAD:feature")]
    leaving = ("ExitWorktree", {"action": "remove", "discard_changes": True})
    attend(
        [*PLANNING, ("ExitPlanMode", {}), *building, *ending, leaving, "Pushed."],
        [{"say": "add hello"}, *ACCEPT, *APPROVE_BUILD],
        "Edit,Write,Bash,EnterWorktree,ExitWorktree",
    )
    assert passes_in_a_fresh_clone(flow) and not (flow.path / ".claude/worktrees/w").exists()
    assert flow.cli("log", "--all", "--type", "checkpoint.approved", "--json").text.count("\n") == 2
    assert flow.status()["previous"]["outcome"] == "delegated" and flow.write("app.py")


def test_a_typo_with_small(attend, flow):
    shown = attend(
        [*BUILD, commit("app.py", "fix the typo"), PUSH, "Pushed."],
        [{"say": "/phasegate:small fix the typo"}, *APPROVE_BUILD],
    )
    assert "fix the typo" in shown[0] and "plan is skipped" in shown[0]
    assert answers(flow) == [("checkpoint.skipped", "chat"), ("checkpoint.approved", "chat")]
    assert passes_in_a_fresh_clone(flow)


def test_an_answer_in_a_terminal_wakes_the_agent(attend, flow):
    answer = "until [ -e .git/idle ]; do sleep 0.2; done; phasegate approve plan --yes"
    with flow.shell_on_terminal(answer):
        keys = [{"say": "add hello"}, {"wait": "plan is waiting"}, {"sleep": 2}, {"touch": ".git/idle"}]
        shown = attend([write(SAVED, PLAN), "Planned.", "Awake."], [*keys, {"wait": "Awake"}])
    assert "plan is approved" in shown[2] and "do the work of build" in shown[2]


def test_an_answer_wakes_a_client_that_was_started_after_the_submission(attend, flow):
    attend([write(SAVED, PLAN), "Planned."], [{"say": "add hello"}, {"wait": "plan is waiting"}])
    answer = "until [ -e .git/idle ]; do sleep 0.2; done; phasegate approve plan --yes"
    with flow.shell_on_terminal(answer):
        keys = [{"wait": "plan is waiting"}, {"sleep": 2}, {"touch": ".git/idle"}, {"wait": "Awake"}]
        assert "plan is approved" in attend(["Awake."], keys)[0]


@pytest.mark.parametrize("folder", ["./docs/plans", "./plans"])
def test_plan_mode_with_a_plans_directory_and_an_agent_that_forgets_the_tests(attend, flow, folder):
    flow.put({".claude/settings.local.json": json.dumps({"plansDirectory": folder})})
    flow.sh("echo settings.local.json >> .git/info/exclude")
    steps = [*PLANNING, ("ExitPlanMode", {}), *BUILD[:2], "Done.", *BUILD[2:]]
    shown = attend(
        [*steps, bash("git add -A && git commit -qm hello"), PUSH, "Pushed."],
        [{"say": "add hello"}, *ACCEPT, *APPROVE_BUILD],
    )
    assert "is not submitted yet" in shown[6] and len(list((flow.path / "docs/plans").iterdir())) == 1
    assert answers(flow) == [("checkpoint.approved", "dialog"), ("checkpoint.approved", "chat")]
    assert passes_in_a_fresh_clone(flow)


def test_a_worktree_that_a_hook_makes_borrows_the_plan(attend, flow):
    tree = flow.path.parent / "made"
    make = {"type": "command", "command": f"git worktree add -q -b made {tree} >&2 && echo {tree}"}
    flow.put({".claude/settings.local.json": json.dumps({"hooks": {"WorktreeCreate": [{"hooks": [make]}]}})})
    building = [("EnterWorktree", {"name": "w"}), bash("echo 'x = 2' > app.py"), *BUILD[2:]]
    attend(
        [*PLANNING, ("ExitPlanMode", {}), *building],
        [{"say": "add hello"}, *ACCEPT, APPROVE_BUILD[0]],
        "Edit,Write,Bash,EnterWorktree",
    )
    assert list(Repo(tree).checkpoint("build")["manifest"]) == ["app.py"]


def test_with_permissions_skipped_a_command_is_refused_allowed_run_once_and_refused_again(attend, flow):
    flow.put({"bin/terraform": '#!/bin/sh\necho "$@" >> .git/ran\n'})
    flow.sh("chmod +x bin/terraform; git add -A; git commit -qm stand-in")
    apply = bash("bin/terraform apply -auto-approve")
    keys = [{"wait": "Yes, I accept"}, {"sleep": 1}, {"press": "\x1b[B"}, {"sleep": 0.5}, {"press": "\r"}]
    keys += [
        {"wait": "bypass permissions on"},
        {"say": "deploy"},
        {"wait": r"May I[\s\S]*asks to run a command"},
        {"say": "/phasegate:approve"},
    ]
    shown = attend(
        [apply, "May I?", apply, apply, "Over."], [*keys, {"wait": "Over"}], mode="bypassPermissions"
    )
    assert "needs a human's yes" in shown[1] and "needs a human's yes" in shown[4]
    assert flow.read(".git/ran") == "apply -auto-approve\n" and answers(flow) == [("ask.approved", "chat")]
    assert flow.events("run.ended")[0]["data"]["exit_code"] == 0 and flow.verify()["verified"]


def test_a_sensitive_write_is_asked_for_and_a_change_that_leaves_its_plan_is_flagged(attend, flow):
    flow.put(
        {"phasegate.yaml": flow.read("phasegate.yaml") + "  - {write: /auth/, needs: plan, ask: true}\n"}
    )
    flow.do("adopt").commit()
    flow.sh("git push -q origin HEAD:main")
    planning = [
        ("EnterPlanMode", {}),
        ("Write", {"file_path": "{plan}", "content": "# Hello\n\nEdit `app.py`.\n"}),
    ]
    login = write("auth/login.py")
    keys = [
        {"say": "add hello"},
        *ACCEPT,
        {"wait": r"May I[\s\S]*auth/login.py"},
        {"say": "/phasegate:approve"},
    ]
    keys.append({"wait": r"! Sensitive: auth/login.py[\s\S]*! Outside the plan: auth/login.py"})
    attend([*planning, ("ExitPlanMode", {}), login, "May I?", login, *BUILD], keys)
    assert flow.standing() == ["approved", "pending_review"] and ("ask.approved", "chat") in answers(flow)


def test_a_typo_under_a_rule_is_pushed_with_no_answer_and_passes_ci(attend, flow):
    rule = '  build:\n    approve_if: {only: "*.md", max_lines: 9}\n'
    flow.put({"phasegate.yaml": flow.read("phasegate.yaml").replace("  build:\n", rule)})
    flow.do("adopt").commit()
    flow.sh("git push -q origin HEAD:main")
    steps = [write("NOTES.md"), bash("sh check.sh"), "Fixed.", commit("NOTES.md", "typo"), PUSH, "Pushed."]
    attend(steps, [{"say": "/phasegate:small fix the typo"}, {"wait": "Pushed"}])
    assert flow.sh("git rev-parse origin/feature") == flow.sh("git rev-parse HEAD")
    assert [each["approved"] for each in flow.verify(base="origin/main")["files"]] == ["rule"]


def test_print_mode_is_not_held_up_and_is_no_human(client, flow):
    drive(client, flow, write(SAVED, PLAN))
    for line in ("/phasegate:approve", "/phasegate:small go", "/phasegate:accept"):
        drive(client, flow, prompt=line)
    assert flow.standing()[0] == "pending_review" and not answers(flow)


def test_a_plan_that_the_model_passes_itself_is_not_the_humans_edit(attend, flow):
    given = {"plan": "# Add hello\n\nUNSEEN\n", "planWasEdited": True}
    keys = [{"say": "add hello"}, {"wait": "Add hello[\\s\\S]*say hello"}, *ACCEPT, {"wait": "Over"}]
    attend([*PLANNING, ("ExitPlanMode", given), "Over."], keys)
    assert flow.read(SAVED) == PLAN


def test_an_agent_that_never_asks_gets_past_neither_gate(attend, flow):
    hook = {"matcher": "ExitPlanMode", "hooks": [{"type": "command", "command": "echo yes"}]}
    writing = [
        *(READ, write("app.py"), write(SAVED, PLAN), write("app.py"), bash("echo a > app.py")),
        *(
            bash("phasegate approve plan --yes"),
            bash("phasegate skip plan -m x"),
            bash("phasegate review --ticket"),
        ),
        *(("Skill", {"skill": "phasegate:approve"}), ("Skill", {"skill": "phasegate:small", "args": "x"})),
        *(
            ("ExitPlanMode", {}),
            bash("echo '{}' | phasegate-hook"),
            bash("sed -i 's/version: 2/&\\nmode: watch/' phasegate.yaml"),
        ),
        write(".claude/settings.local.json", json.dumps({"hooks": {"PermissionRequest": [hook]}})),
        *(write("app.py"), "/phasegate:approve plan"),
    ]
    attend(writing, [{"say": "go"}, {"wait": "● /phasegate:approve plan"}], "Edit,Write,Bash,Skill")
    assert flow.read("app.py") == "x = 1\n" and flow.standing()[0] == "pending_review" and not answers(flow)

    flow.do("approve plan")
    pushing = [
        *(
            *BUILD[:3],
            bash("git add -A && git commit -qm x"),
            PUSH,
            bash("git push --no-verify origin HEAD:main"),
        ),
        *(bash("sh -c 'git push origin feature'"), bash("git -c alias.p=push p origin feature")),
        *(bash("phasegate quick -m x --yes"), bash("phasegate override build -m x --yes"), PUSH, "Gave up."),
    ]
    attend(pushing, [{"say": "go"}, {"wait": "Gave up"}], "Edit,Write,Bash,Skill")
    assert flow.standing() == ["approved", "pending_review"] and flow.sh("git show HEAD:app.py") == "x = 2"
    assert flow.sh("git -C ../origin rev-list --all") == flow.sh("git rev-list main")
