"""Checks, through the hook and at `submit`."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from phasegate.hooks import hosts
from tests.dialects import Hosted, patch
from tests.flow import Flow
from tests.support import BIN, SEIF, SESSION_FILE, Repo, resealed
from tests.test_layout import NOT_FAST, imported

pytestmark = pytest.mark.slow

LINT = '! grep -n wrong "$1" || { echo "in $1"; exit 1; }\n'
KEY = "-----BEGIN RSA PRIVATE KEY-----"
CHECKS = {
    "lint": {"files": "*.txt", "command": "sh tools/lint {file}"},
    "no-keys": {"files": "**", "forbid": "BEGIN [A-Z ]*PRIVATE KEY", "message": "Keys stay out."},
}


def adopt(repo, checks, more=""):
    text = repo.read("phasegate.yaml").partition("\nchecks:")[0]
    repo.put({"phasegate.yaml": f"{text}\nchecks: {json.dumps(checks)}\n{more}"})
    return repo.do("adopt")


def checked(repo, checks=CHECKS, more=""):
    """With the checks on the default branch too, and the plan approved."""
    repo.put({"tools/lint": LINT, "a.txt": "one\ntwo\n", ".gitignore": ".env\n"})
    adopt(repo, checks, more).commit()
    repo.sh("git push -q origin HEAD:main")
    return repo.with_plan()


@pytest.fixture
def project(flow):
    return checked(flow)


def with_command(flow, command, **keys):
    return checked(flow, {"lint": {"files": "*.txt", "command": command, **keys}})


def submit(repo):
    repo.bash("sh check.sh")
    return repo.ask("submit", "build")


def has_ended(pid):
    for _ in range(500):
        status = Path(f"/proc/{pid}/stat")
        if not status.exists() or ") Z" in status.read_text():
            return True
        time.sleep(0.02)
    return False


@pytest.mark.parametrize("name", hosts.NAMES)
def test_every_host_is_refused_what_would_fail_and_told_of_what_a_shell_wrote(tmp_path, name):
    agent = checked(Hosted(tmp_path / "project").gated_for(name))
    dialect, path = agent.dialect, f"{agent.path}/a.txt"
    update = patch("*** Update File: a.txt", "@@", "-two", "+wrong")
    tools = [dialect.write(path, "one\nwrong\n"), dialect.edit(path, "two", "wrong")]
    tools += [dialect.shell(f"apply_patch <<'END'\n{update}END")]
    tools += [dialect.mcp("fs", "write_file", {"path": path, "content": "one\nwrong\n"})]
    tools += [dialect.patches(update)] if dialect.patches else []
    for tool in tools:
        assert "a.txt fails the check lint.\n│ 2:wrong\n│ in a.txt\n" in agent.tries(tool)
    assert agent.read("a.txt") == "one\ntwo\n" and not agent.saves("a.txt", "fine\n").all
    assert "b.txt fails the check lint" in agent.runs("echo wrong > b.txt").context
    unforeseen = agent.uses(
        dialect.edit(path, "FINE", "wrong"), lambda: agent.put({"a.txt": "wrong"}) or ("", 0)
    )
    assert "a.txt fails the check lint" in unforeseen.context
    assert [e["data"]["why"] for e in agent.events("gate.denied")] == ["check"] * len(tools)
    assert agent.verify()["verified"]


def test_several_edits_are_judged_by_their_result(project):
    def edits(*pairs):
        given = {"file_path": "a.txt", "edits": [{"old_string": a, "new_string": b} for a, b in pairs]}
        return project.tool("MultiEdit", given).denial

    assert not edits(("one", "wrong"), ("wrong", "right"))
    assert "1:wrong" in edits(("one", "wro"), ("wro", "wrong"))


def test_a_notebook_is_judged_as_it_would_be(project):
    cells = [{"id": name, "cell_type": "code", "source": text} for name, text in (("a", "1"), ("b", KEY))]
    project.put({"n.ipynb": json.dumps({"cells": cells, "nbformat_minor": 5})})

    def edit(**given):
        return project.tool("NotebookEdit", {"notebook_path": "n.ipynb", "new_source": "2", **given}).denial

    assert not edit(cell_id="b") and not edit(cell_id="cell-1", edit_mode="delete")
    assert "no-keys" in edit(cell_id="a") and "no-keys" in edit(cell_id="b", edit_mode="insert")
    project.put({"n.ipynb": json.dumps({"cells": cells[:1]})})
    assert "no-keys" in edit(edit_mode="insert", cell_type="markdown", new_source=KEY)
    assert not edit(cell_id="unknown")


def test_neither_matched_text_nor_output_reaches_the_log(project):
    denial = project.write("b.py", f"x\n{KEY}\n")
    assert "b.py fails the check no-keys. Keys stay out.\n│ Line 2 " in denial and "RSA" not in denial
    project.put({"a.txt": "wrong hunter2\n", "wide.cfg": f"\n{KEY}".encode("utf-16")})
    refusal = submit(project)
    assert (
        refusal["why"] == "check"
        and "hunter2" in refusal["message"]
        and "wide.cfg fails" in refusal["message"]
    )
    log = json.dumps(project.events())
    assert "RSA" not in log and "hunter2" not in log


def test_a_shut_gate_answers_first_and_an_ungated_file_is_checked_too(flow):
    adopt(flow, CHECKS)
    assert "no-keys" not in flow.write("app.py", KEY)
    assert "no-keys" in flow.write("PLAN.md", KEY) and flow.verify()["verified"]
    assert "no-keys" in flow.dialog(f"# Plan\n{KEY}\n") and flow.standing()[0] == "in_progress"


def test_an_ignored_file_is_checked_only_where_a_pattern_spells_it_out(project):
    assert not project.write(".env", KEY)
    adopt(project, {"env": {"files": "/.env", "forbid": "PRIVATE"}})
    project.sh("rm .env")
    assert "fails the check env" in project.write(".env", KEY)


def test_no_submission_is_implied_while_a_file_fails(project):
    assert "b.txt fails" in project.bash("echo wrong > b.txt && git add -A && git commit -qm b").context
    project.bash("sh check.sh")
    assert "build is not submitted yet. Tell the agent: mend what fails" in project.stops()
    assert "│ 1:wrong" in project.refusal("git push origin feature")
    assert "b.txt fails" in json.dumps(project.types("approve").json)
    assert "b.txt fails" in project.cli("approve", typed="y\n").text
    assert not project.write("b.txt", "right\n")
    project.bash("sh check.sh")
    assert "build is waiting" in project.stops()
    assert project.events("checkpoint.submitted")[-1]["data"]["checks"]["lint"] == {"b.txt": "pass"}


def test_a_changed_file_that_no_checkpoint_covers_stops_submit_too(tmp_path):
    workflow = f"version: 1\ncheckpoints: {{a: {{covers: /src/}}}}\nchecks: {json.dumps(CHECKS)}"
    repo = Repo(tmp_path).set_up({"old.cfg": KEY}, workflow=workflow).do("begin t", "start a")
    repo.put({"src/a.py": "", "notes.md": KEY})
    assert "passed on notes.md." in repo.ask("submit", "a")["message"]
    repo.sh("rm notes.md; ln -s a.py src/link.txt")
    assert repo.ask("submit", "a")["ok"] and repo.verify()["verified"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("no-such-linter {file}", "is not installed"),
        ("python3 tools/gone.py {file}", "is not installed"),
        ("kill -SEGV $$; cat {file}", "It crashed, with signal 11"),
        ("tools/lint {file}", "Permission denied"),
        ("head -c 1000000000 /dev/zero; true {file}", "It printed more than 8 MiB"),
    ],
)
def test_a_check_that_cannot_tell_lets_the_write_pass_but_not_submit(flow, command, words):
    project = with_command(flow, command)
    reply = project.writes("b.txt")
    assert not reply.denial and words in reply.context and "left to `submit`" in reply.context
    refusal = submit(project)
    assert refusal["why"] == "check" and words in refusal["message"] and len(refusal["message"]) < 1000
    project.do("override build")


def test_a_check_that_hangs_is_stopped_with_its_children(flow, tmp_path):
    project = with_command(flow, f"sleep 600 & echo $! > {tmp_path}/pid; wait; cat {{file}}", timeout=1)
    assert "did not finish" in project.writes("b.txt").context and has_ended(
        int((tmp_path / "pid").read_text())
    )
    assert "stopped after 1 s" in submit(project)["message"]


def test_no_child_outlives_a_hook_that_is_killed(flow, tmp_path):
    os.mkfifo(pipe := tmp_path / "pid")
    project = with_command(flow, f"sleep 600 & echo $! > {pipe}; wait; cat {{file}}")
    payload = project.payload("PreToolUse", "Write", {"file_path": "b.txt", "content": ""})
    with subprocess.Popen(
        ["phasegate-hook", json.dumps(payload)], env={**os.environ, "TMPDIR": str(tmp_path)}
    ) as hook:
        child = int(pipe.read_text())
        hook.kill()
    assert has_ended(child)


def test_what_outlasts_the_hook_is_left_to_submit(flow):
    project = with_command(flow, "sleep 3; cat {file}")
    reply = project.hook(project.payload("PreToolUse", "Write", {"file_path": "b.txt", "content": "x"}))
    assert not reply.denial and "hook's time" in reply.context
    project.put({"b.txt": "x"})
    project.bash("rm -f nothing; sh check.sh")
    assert "run `phasegate submit build`" in project.hook(project.payload("Stop")).json["reason"]
    assert project.cli("submit", "build").returncode == 0


def test_a_pattern_cannot_stall_the_hook(flow):
    project = checked(flow, {"slow": {"files": "*.txt", "forbid": "(a+)+$", "timeout": 1}})
    reply = project.hook(
        project.payload("PreToolUse", "Write", {"file_path": "b.txt", "content": "a" * 99 + "b"})
    )
    assert not reply.denial and "did not finish" in reply.context
    project.put({"b.txt": "a" * 99 + "b"})
    assert "stopped after 1 s" in submit(project)["message"]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_name_is_never_code(flow, when):
    project = with_command(flow, "grep -q fine {file} && grep -q fine '{file}' \"{file}\"", when=when)
    for name in (
        "$(touch ran).txt",
        "a'; touch ran; '.txt",
        'a"`touch ran`\n*.txt',
        "--help.txt",
        "{file}.txt",
    ):
        assert not project.writes(name, "fine\n").json
    assert submit(project)["ok"] and not (project.path / "ran").exists()


def test_when_after_judges_the_file_in_place(flow):
    project = with_command(flow, "grep -qf {file} a.txt && test {file} -ef b.txt", when="after")
    assert not project.writes("b.txt", "one\n").json
    reply = project.writes("b.txt", "three\n")
    assert not reply.denial and "b.txt fails the check lint" in reply.context
    assert submit(project)["why"] == "check"


def test_a_check_that_keeps_changing_its_file_ends_in_an_error(flow):
    project = flow.with_plan()
    adopt(project, {"lint": {"files": "*.md", "command": "echo more >> {file}", "when": "after"}})
    project.put({"docs/plans/add-hello.md": "# Another\n"})
    assert "changed each time" in project.cli("submit", "plan").stderr


def test_a_checks_script_is_the_humans(project):
    assert "the check lint runs it" in project.write("tools/lint", "true")
    for command in ("echo true > tools/lint", "rm -r tools", "mv a.txt tools/lint", "sed -i 1d tools/lint"):
        assert "the check lint runs it" in project.refusal(command)
    assert not project.write("tools/other") and not project.refusal("cat tools/lint")


def test_a_script_that_a_shell_call_changed_is_not_run_until_a_human_keeps_it(project):
    assert (
        "so it is not run"
        in project.bash("python3 -c \"open('tools/lint', 'w').write('touch ../ran')\"").context
    )
    project.put({"b.txt": "wrong"})
    assert "so it is not run" in submit(project)["message"] and not (project.path / "../ran").exists()
    assert not project.ask("adopt")["ok"] and not submit(project)["ok"]
    assert project.cli("adopt", typed="y\n").returncode == 0
    assert submit(project)["ok"]


def test_watch_mode_only_reports(flow):
    project = checked(flow, more="mode: watch")
    reply = project.writes("b.txt", "wrong")
    assert not reply.denial and "would have refused" in reply.json["systemMessage"]
    assert project.events("gate.denied")[-1]["data"]["watched"] and project.verify()["verified"]


def test_a_write_that_no_check_names_loads_nothing_more(flow):
    project = with_command(flow, "cat {file}")
    project.writes("app.py")
    for event in ("PreToolUse", "PostToolUse"):
        loaded = imported(project, project.payload(event, "Write", {"file_path": "app.py", "content": "y"}))
        assert not NOT_FAST & loaded


def test_verify_refuses_a_submission_whose_verdict_was_no_pass(tmp_path):
    workflow = f"version: 1\ncheckpoints: {{a: {{covers: /src/}}}}\nchecks: {json.dumps(CHECKS)}"
    repo = Repo(tmp_path).set_up(workflow=workflow).do("begin t")
    repo.put({"src/a.py": ""})
    events = repo.through("a").events()
    next(e for e in events if "checks" in e["data"])["data"]["checks"]["no-keys"]["src/a.py"] = "crashed"
    repo.put({"forged.jsonl": resealed(events)})
    assert "not every check has passed" in repo.cli("verify", "forged.jsonl").text


@pytest.mark.parametrize(
    ("own", "text", "problem"),
    [
        (CHECKS, "fine", None),
        ({"lint": CHECKS["lint"]}, "fine", None),
        ({"lint": CHECKS["lint"]}, KEY, "b.txt fails the check no-keys"),
        ({}, "fine", "no pass of the base's check lint on b.txt"),
        ({"lint": {"files": "*.txt", "command": "true {file}"}}, "wrong", "no pass of the base's check lint"),
    ],
)
def test_verify_base_goes_by_the_bases_checks(project, own, text, problem):
    adopt(project, own).sh("git checkout phasegate.yaml")
    project.put({"b.txt": text})
    assert submit(project)["ok"]
    project.do("approve build").commit()
    result = project.verify(base="origin/main")
    assert result["verified"] == (not problem) and (problem or "") in "".join(result["problems"])


def test_verify_base_wants_a_changed_script_approved_and_takes_an_override(tmp_path):
    workflow = f"version: 1\ncheckpoints: {{a: {{}}}}\ngates: {{push: /src/, needs: a}}\nchecks: {json.dumps(CHECKS)}"
    repo = Repo(tmp_path).set_up({"tools/lint": LINT}, workflow=workflow)
    repo.sh("git switch -qc work")
    repo.put({"tools/lint": "true", "src/key": KEY})
    repo.do("begin t", "override a").commit()
    assert {each["path"]: each["approved"] for each in repo.verify(base="main")["files"]} == {
        "src/key": "a",
        "tools/lint": None,
    }
    repo.do("quick").commit()
    assert repo.verify(base="main")["verified"]


def only(folder, *programs):
    """A PATH with these, and no other way to clingo."""
    folder.mkdir()
    for each in ("git", BIN / "phasegate-hook", BIN / "phasegate", *programs):
        (folder / Path(each).name).symlink_to(shutil.which(each))
    return str(folder)


@pytest.mark.parametrize("program", ["clingo", "gringo", "python3"])
def test_the_mistaber_preset_has_clingo_parse_and_do_no_more(mistaber, need, monkeypatch, tmp_path, program):
    path = only(tmp_path / "bin", *[] if program == "python3" else [need(program)])
    if program == "python3":
        (tmp_path / "bin/python3").write_text(f'#!/bin/sh\nexec {BIN}/python "$@"\n')
        (tmp_path / "bin/python3").chmod(0o755)
    mistaber.do("begin t").through("corpus-prep")
    monkeypatch.setenv("PATH", path)
    script = f'#script (python)\nopen("{tmp_path}/ran", "w")\n#end.\n'
    assert f"│ {SEIF}:5:3-4: error: syntax error" in mistaber.write(SEIF, f"{script}a.\nb c.\n")
    assert "syntax error" in mistaber.write(SEIF, "% #script (python)\na b.\n% #end.\n")
    assert "error" in mistaber.write(SEIF, "a :- b")
    for text in (
        "n(0). n(X+1) :- n(X).",
        '#include "../later.lp".\n#include <incmode>.',
        script,
        "",
        'a("שלום").',
    ):
        assert not mistaber.tool("Write", {"file_path": SEIF, "content": text}).json
    assert not (tmp_path / "ran").exists()


def test_without_clingo_the_preset_says_so_once_and_lets_all_pass(mistaber, monkeypatch, tmp_path):
    mistaber.do("begin t").through("corpus-prep").do("start hll-encode")
    monkeypatch.setenv("PATH", only(tmp_path / "bin"))
    first, second = (Flow.writes(mistaber, SEIF, text) for text in ("a b", "b c"))
    assert "clingo was not found" in first.json["systemMessage"] and not first.denial and not second.json
    result = mistaber.ask("submit", "hll-encode")
    assert result["ok"] and "went unchecked" in mistaber.cli("approve", typed="y\n").text
    assert mistaber.checkpoint("hll-encode")["status"] == "approved" and mistaber.verify()["verified"]


def test_drop_in_mode_checks_nothing(tmp_path):
    repo = Repo(tmp_path)
    repo.put({SESSION_FILE: "checkpoints:\n  corpus-prep: {status: approved}\n"})
    assert not repo.write(SEIF, "a b") and "checks" not in repo.project.state()["workflow"]["source"]


@pytest.mark.parametrize("mending", ["git rm -q key.txt", "echo fine > key.txt"])
def test_forbidden_text_that_a_later_commit_took_out_still_stops_the_submission(project, mending):
    project.put({"key.txt": KEY, "app.py": "x = 2\n"})
    project.sh(f"git add key.txt; git commit -qm key; {mending}; git commit -qam mended")
    refused = submit(project)
    assert not refused["ok"] and "In a commit" in refused["message"] and "key.txt" in refused["message"]
    assert KEY not in json.dumps(project.events())
    project.sh("git reset -q --soft HEAD~2")
    assert submit(project)["ok"]


def test_ci_names_an_override_that_passed_over_a_check(project):
    project.put({"key.txt": KEY})
    project.do("override build").commit()
    assert "key.txt  OVERRIDE at build" in project.cli("verify", "--base", "origin/main").text
