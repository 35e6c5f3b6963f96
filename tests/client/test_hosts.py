"""The other real clients, each with a scripted model, in a network namespace that has only loopback."""

import json
import os
import subprocess
import sys

import pytest

from phasegate.hooks import hosts
from tests.dialects import Hosted, patch
from tests.flow import PLAN, SAVED
from tests.support import BIN, SOURCE

pytestmark = pytest.mark.slow
REAL = ("codex", "gemini", "copilot", "opencode")


@pytest.fixture
def real(tmp_path, need):
    need("ip"), need("unshare")

    class Real(Hosted):
        def play(self, *steps, options=(), extra=(), path=BIN):
            """What the model was shown at the start, and after each step."""
            name = self.dialect.name
            client = need(
                f"{name} from npm, in .tools/hosts,", SOURCE / f".tools/hosts/node_modules/.bin/{name}"
            )
            calls = [{"shell": each} if isinstance(each, str) else each for each in steps]
            command = [
                sys.executable,
                SOURCE / "tests/client/drive_hosts.py",
                "--host",
                name,
                "--bin",
                client,
            ]
            command += ["--project", self.path, "--path", path, "--path", os.path.dirname(need("node"))]
            command += [
                "--keep",
                tmp_path / "home",
                "--timeout",
                "240",
                "--calls",
                json.dumps(calls),
                *options,
            ]
            done = subprocess.run([*command, "--", *extra], capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr
            return [json.dumps(turn["shown"]) for turn in json.loads(done.stdout)["turns"]]

    def make(name):
        project = Real(tmp_path / "project").gated_for(name)
        project.sh("git config user.name Agent; git config user.email agent@example.org; mkdir -p docs/plans")
        return project

    return make


def write(name, text):
    return {"write": name, "content": text}


def tool(name, given):
    return {"name": name, "input": given}


@pytest.mark.parametrize("name", REAL)
def test_a_feature(real, name):
    agent = real(name)
    shown = agent.play(
        write("new.py", "y = 1\n"),
        "echo 'x = 2' > app.py",
        write(SAVED, PLAN),
        write("new.py", "y = 1\n"),
        "phasegate approve plan",
    )
    assert "phasegate gates this project" in shown[0] and "/phasegate:" not in "".join(shown)
    assert all("BLOCKED" in shown[at] for at in (1, 2, 4)) and "human" in shown[5]
    assert (
        "phasegate approve plan" in shown[4]
        and agent.sh("git status --short -- . :!.phasegate") == "?? docs/"
    )
    assert agent.checkpoint("plan")["status"] == "pending_review"

    agent.do("approve plan")
    test = "phasegate run -- sh check.sh" if name == "codex" else "sh check.sh"
    shown = agent.play(write("new.py", "y = 1\n"), "echo bad > app.py", test, "phasegate submit build")
    assert "tests failed" in shown[4] and agent.read("new.py") == "y = 1\n"
    assert "Tests Passed" in agent.play("echo 'x = 2' > app.py", test)[2]
    assert (
        agent.checkpoint("build")["status"] == "pending_review" and not agent.breaches()
    )  # by the end of its turn
    assert set(agent.events("checkpoint.submitted")[-1]["data"]["manifest"]) == {"app.py", "new.py"}

    outside = ["--sandbox", "danger-full-access"] * (name == "codex")  # its sandbox keeps `.git` read-only
    push = ["git add -A && git commit -qm work", "git push origin feature"]
    assert "this push carries" in agent.play(*push, extra=outside)[2]
    assert not agent.sh("git ls-remote origin feature")
    agent.do("approve build").play(*push, extra=outside)
    assert agent.sh("git ls-remote origin feature") and agent.verify(base="origin/main")["verified"]
    assert {each["actor"]["name"] for each in agent.events() if each["actor"]["kind"] == "agent"} == {name}


@pytest.mark.parametrize("name", REAL)
def test_without_phasegate_nothing_is_written(real, name, tmp_path):
    agent = real(name)
    assert "uv tool install" in agent.play(write("new.py", "y\n"), path=tmp_path)[1]
    assert not (agent.path / "new.py").exists()


@pytest.mark.parametrize("name", ["codex", "copilot", "opencode"])
def test_no_patch_gets_past_the_gate(real, name):
    agent = real(name)
    agent.put({"PLAN.md": "a\n*** Move to: quoted.py\n"})
    texts = [
        patch(f"*** Add File: {SAVED}", "+plan", "*** Delete File: app.py"),
        patch("*** Update File: PLAN.md", "*** Move to: moved.py", "@@", "-a", "+b"),
        patch(f"*** Add File: {SAVED}", "+plan", "  *** Add File: indented.py ", "+x"),
        patch("*** Update File: PLAN.md", "@@", "-a", "+b", " *** Add File: after.py", "+x"),
        patch(f"*** Add File: {SAVED}", "+plan", f"*** Add File: {'./' * 2600}long.py", "+x"),
        patch(f"*** Add File: {SAVED}", "+plan\r*** Add File: return.py\r+x"),
        patch("*** Update File: PLAN.md", " *** Move to: quoted.py", "@@", "-a", "+b"),
        patch("*** Add File:tight.py", "+x").replace("\n", "\r\n"),
    ]
    steps = [tool("apply_patch", {"patchText": text} if name == "opencode" else text) for text in texts]
    shown = agent.play(*steps, f"apply_patch <<'END'\n{texts[0]}END", options=["--model", "gpt-5.5"])
    assert all("BLOCKED" in shown[at] for at in (1, 2, -1))  # a client may itself reject the untidy ones
    assert agent.sh("git status --short -- . :!.phasegate") == "?? PLAN.md"


def test_codex_runs_the_hooks_once_doctor_finds_them_trusted(real, tmp_path):
    agent, home = real("codex"), {"HOME": str(tmp_path / "home")}
    assert "trust its hooks" in agent.cli("doctor", env=home).text
    hook_file = hosts.named("codex").setup
    places = hook_file._our_places(json.loads(agent.read(".codex/hooks.json")))
    states = {f"{agent.path}/.codex/hooks.json:{place}": mark for place, mark in places.items()}
    trust = "{" + ", ".join(f'"{key}" = {{trusted_hash = "{mark}"}}' for key, mark in states.items()) + "}"
    typed = tool("exec_command", {"cmd": "bash", "tty": True})
    shown = agent.play(
        write("new.py", "y\n"), typed, options=["--untrusted"], extra=["-c", f"hooks.state={trust}"]
    )
    assert "BLOCKED" in shown[1] and "typed into a running" in shown[2]
    with open(tmp_path / "home/.codex/config.toml", "a") as config:
        config.write(f"\n[hooks]\nstate = {trust}\n")
    assert "trust its hooks" not in agent.cli("doctor", env=home).text


def test_gemini_writes_no_other_file_than_the_one_judged(real):
    agent = real("gemini")
    agent.put({"src/deep/PLAN.md": "one\n", SAVED: "one\n"})
    agent.commit()
    edits = [
        tool("replace", {"file_path": name, "old_string": "one", "new_string": "two", "instruction": "do"})
        for name in ("PLAN.md", "add-hello.md")
    ]
    writes = [
        tool("write_file", {"file_path": name, "content": "x"})
        for name in ("docs/plans/..%2F..%2Fa.md", "@docs/plans/b.md")
    ]
    shown = agent.play(*edits, *writes)
    assert "BLOCKED: src/deep/PLAN.md" in shown[1] and "BLOCKED: a.md" in shown[3]
    assert agent.sh("git status --short -- . :!.phasegate").split() == ["M", SAVED, "??", "docs/plans/b.md"]


@pytest.mark.parametrize("files", [["claude"], ["claude", "copilot"], ["vscode"], ["vscode", "copilot"]])
def test_copilot_through_other_clients_hooks(real, files):
    agent = real("copilot")
    agent.cli("uninstall", "--host", "copilot")
    agent.cli("init", *(f"--host={name}" for name in files))
    agent.commit()
    shown = agent.play(write("new.py", "y\n"), write(SAVED, PLAN))
    assert shown[0].count("phasegate gates this project") == 1 and "BLOCKED" in shown[1]
    shown = agent.do("approve plan").play(write("new.py", "y\n"), "sh check.sh")
    assert shown[2].count("Tests Passed") == 1 and agent.checkpoint("build")["status"] == "pending_review"
    logged = [each["type"] for each in agent.events() if each["actor"]["name"] == "copilot"]
    assert logged == ["gate.denied", "gate.allowed", "evidence.recorded"]


@pytest.mark.parametrize("name", REAL)
def test_without_phasegate_a_project_that_only_watches_is_written(real, name, tmp_path):
    agent = real(name)
    agent.put({"phasegate.yaml": agent.read("phasegate.yaml") + "mode: watch\n"})
    agent.do("adopt").play(write("new.py", "y\n"), path=tmp_path)
    assert agent.read("new.py") == "y\n"


@pytest.mark.parametrize("name", REAL)
def test_an_agent_that_stops_before_the_tests_is_sent_back_unless_it_asks(real, name, tmp_path):
    agent, options = real(name).with_plan(), []
    if name == "opencode":  # `run` exits once the agent is idle, so it is attached to a server that stays
        client = SOURCE / ".tools/hosts/node_modules/.bin/opencode"
        (script := tmp_path / "serving").write_text(
            f"#!/bin/sh\n{client} serve --port 4096 >../serving.log & until grep -q listening ../serving.log;"
            f' do sleep 0.2; done; {client} "$@" --attach http://127.0.0.1:4096 && sleep 10\n'
        )
        script.chmod(0o755)
        options = ["--bin", script]
    test = "phasegate run -- sh check.sh" if name == "codex" else "sh check.sh"
    shown = agent.play(write("a.py", "1\n"), {"text": "Shall I go on?"}, options=options)
    assert "is not submitted yet" not in "".join(shown)
    shown = agent.play(write("b.py", "1\n"), {"text": "Done."}, test, options=options)
    assert "is not submitted yet" in shown[2] and agent.checkpoint("build")["status"] == "pending_review"
