"""The commands and matchers that `init` installs, run as each client runs them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from phasegate.hooks.hosts.claude import HARMLESS_TOOLS
from phasegate.hooks.hosts.claude.setup import shipped
from phasegate.hooks.hosts.hook_files import WATCHING
from phasegate.setup import install
from tests.dialects import DIALECTS, Hosted
from tests.support import BIN, DATA

pytestmark = pytest.mark.long

EARLIER = json.loads((DATA / "earlier-hooks.json").read_text())
SOURCE = "git+https://example.org/tools/phasegate.git"
IN_A_SHELL = [name for name in DIALECTS if name != "opencode"]
WITHOUT_US = os.pathsep.join(
    each for each in os.environ["PATH"].split(os.pathsep) if not Path(each, "phasegate-hook").exists()
)


@pytest.fixture(autouse=True)
def _node_for_opencode(request, need):
    if "opencode" in request.node.name:
        need("node")


def project(tmp_path, name="claude", watch=False):
    agent = Hosted(tmp_path / "project")
    agent.dialect = DIALECTS[name]
    agent.put({"app.py": "x = 1\n", "src/a.py": "0\n"})
    agent.sh("git init -q")
    install.init(str(agent.path), "auto", None, False, watch=watch, named=[name])
    agent.commit()
    return agent


def a_write(agent, name="app.py"):
    return agent.event(0, agent.dialect.write(f"{agent.path}/{name}", "y\n"), 1)


def is_refused(agent, payload=None, **env):
    done = agent.installed(payload or a_write(agent), env=env)
    if not (refusal := agent.dialect.blocks(done)):
        assert done.returncode == 0 and (done.stdout or agent.dialect.name != "cursor"), done
    return bool(refusal)


def with_heredoc(agent, command, payload, shell="/bin/bash"):
    line = f"{command} <<'CURSOR_HOOK_EOF'\n{json.dumps(payload)}\nCURSOR_HOOK_EOF"
    return subprocess.run(
        [shell, "-c", line], cwd=agent.path, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def heard_by(settings, event, tool):
    return [each for each in settings["hooks"][event] if re.search(each["matcher"], tool)]


def broken(tmp_path, code=1):
    """A PATH on which the hook dies."""
    (tmp_path / "bin").mkdir(exist_ok=True)
    (tmp_path / "bin/phasegate-hook").write_text(f"#!/bin/sh\necho ImportError >&2\nexit {code}\n")
    (tmp_path / "bin/phasegate-hook").chmod(0o755)
    return f"{tmp_path}/bin{os.pathsep}{WITHOUT_US}"


# Cursor's heredoc.


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize("name", IN_A_SHELL)
def test_a_payload_that_is_appended_as_a_heredoc_is_judged(tmp_path, name, shell):
    agent = project(tmp_path, name)
    gate = agent.dialect.command(agent.read(agent.dialect.file), agent.dialect.events[0])
    assert "app.py" in agent.dialect.blocks(with_heredoc(agent, gate, a_write(agent), shell))
    free = with_heredoc(agent, gate, a_write(agent, "PLAN.md"), shell)
    assert free.returncode == 0 and not agent.dialect.blocks(free)


@pytest.mark.parametrize("is_plugin", [False, True])
def test_cursor_is_gated_by_claude_codes_hooks_alone(tmp_path, is_plugin):
    agent = project(tmp_path)
    settings = json.dumps(shipped()) if is_plugin else agent.read(agent.dialect.file)
    gate, start = (agent.dialect.command(settings, event) for event in ("PreToolUse", "SessionStart"))
    agent.dialect = DIALECTS["cursor"]
    assert "app.py" in agent.dialect.blocks(with_heredoc(agent, gate, a_write(agent)))
    assert not agent.dialect.blocks(with_heredoc(agent, gate, a_write(agent, "PLAN.md")))
    assert "gates this project" in with_heredoc(agent, start, agent.event(2)).stdout


# An earlier release's hooks.


@pytest.mark.parametrize(
    ("name", "command"),
    [*((name, "doctor") for name in DIALECTS if DIALECTS[name].file in EARLIER), ("cursor", "init")],
)
def test_an_earlier_releases_hooks_are_renewed_and_still_name_their_source(tmp_path, name, command):
    agent = project(tmp_path, name)
    agent.cli("init", "--from", SOURCE)
    wanted = agent.read(file := agent.dialect.file)
    agent.put({file: EARLIER[file]})
    agent.commit()
    agent.planned().do("reopen plan")
    assert file in agent.cli(command).stdout and agent.read(file) == wanted
    assert agent.breaches() == [] and "earlier" not in (done := agent.cli("doctor")).text
    assert done.returncode == 0


def test_an_agents_doctor_names_old_hooks_and_changes_nothing(tmp_path):
    agent = project(tmp_path)
    agent.put({agent.dialect.file: EARLIER[agent.dialect.file]})
    assert "A human's `phasegate doctor`" in agent.cli("doctor", env={"CLAUDECODE": "1"}).stdout
    assert agent.read(agent.dialect.file) == EARLIER[agent.dialect.file] and is_refused(agent)


def test_doctor_renews_local_hooks_in_place_and_keeps_the_users_own_settings(tmp_path):
    agent, local = project(tmp_path), ".claude/settings.local.json"
    agent.sh("git rm -q .claude/settings.json")
    agent.put({local: json.dumps({**json.loads(EARLIER[agent.dialect.file]), "model": "mine"})})
    assert agent.cli("doctor").returncode == 0 and not (agent.path / agent.dialect.file).exists()
    assert heard_by(settings := json.loads(agent.read(local)), "PreToolUse", "Later")
    assert settings["model"] == "mine"


# The matchers.


@pytest.mark.parametrize("is_plugin", [False, True])
def test_every_tool_is_heard_but_those_known_to_be_harmless(tmp_path, is_plugin):
    settings = shipped() if is_plugin else json.loads(project(tmp_path).read(DIALECTS["claude"].file))
    for event in ("PreToolUse", "PostToolUse"):
        for tool in ("Write", "Bash", "mcp__a__b", "ApplyPatch", "ReadAndWrite", "ReRead", "ExitPlanMode"):
            assert len(heard_by(settings, event, tool)) == 1
        assert [tool for tool in ("Read", "Grep", *HARMLESS_TOOLS) if heard_by(settings, event, tool)] == []
    assert heard_by(settings, "PostToolUseFailure", "ApplyPatch")
    assert heard_by(settings, "PreToolUse", "Write")[0]["hooks"][0]["timeout"] >= 30  # a late hook is a pass


def test_the_matcher_survives_cursors_renaming_of_tools():
    """Cursor parts it at each bar, and renames or drops the pieces that are tools."""
    renamed = {"Bash": "Shell", "Edit": "Write", "Glob": None}
    pieces = shipped()["hooks"]["PreToolUse"][0]["matcher"].split("|")
    matcher = "|".join(filter(None, (renamed.get(each, each) for each in pieces)))
    assert [each for each in ("Shell", "Delete", "MCP:a", "Read") if re.search(matcher, each)] == [
        "Shell",
        "Delete",
        "MCP:a",
    ]


def test_a_tool_that_the_client_adds_later_is_refused_or_else_found_out(tmp_path):
    agent = project(tmp_path).do("begin task")
    assert is_refused(agent, agent.payload("PreToolUse", "Scribble", {"file_path": "app.py", "content": "y"}))
    vague = agent.payload("PreToolUse", "Tidy", {"level": 2})
    assert not is_refused(agent, vague)
    agent.put({"app.py": "tidied\n"})
    agent.installed(agent.after(vague, ""), at=1)
    assert agent.breaches() == ["app.py"]


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Workflow", {"script": "export const meta = {}"}),
        ("SendUserFile", {"files": ["app.py"]}),
        ("Projects", {"method": "project_write", "path": "a.md", "content": "a"}),
        ("ReportFindings", {"findings": [{"file": "app.py", "summary": "a"}]}),
        ("Artifact", {"file_path": "page.html"}),
        ("Artifact", {"action": "read_asset", "asset_id": "a"}),
        ("SuggestConnectors", {"keywords": ["a"]}),
    ],
)
def test_a_present_tool_that_changes_no_file_passes(flow, tool, given):
    assert not flow.tool(tool, given).denial


def test_an_artifacts_asset_is_not_saved_behind_a_shut_gate(flow):
    assert (
        "src/a" in flow.tool("Artifact", {"action": "read_asset", "asset_id": "a", "out_dir": "src"}).denial
    )


def test_a_harmless_tool_that_the_workflow_lists_is_heard(tmp_path):
    agent = project(tmp_path)
    agent.put({"phasegate.yaml": agent.read("phasegate.yaml") + "tools: {Projects: [local_path]}\n"})
    agent.cli("init")
    assert heard_by(json.loads(agent.read(agent.dialect.file)), "PreToolUse", "Projects")


# Watching.


@pytest.mark.parametrize("name", DIALECTS)
def test_watching_never_blocks_where_phasegate_is_missing_or_dies(tmp_path, name):
    agent = project(tmp_path, name, watch=True)
    agent.sh("git clone -q . ../teammate")
    agent.path = tmp_path / "teammate"
    for path in (WITHOUT_US, broken(tmp_path)):
        assert not is_refused(agent, PATH=path)
    assert not is_refused(agent, PATH=broken(tmp_path, code=2))


@pytest.mark.parametrize("name", DIALECTS)
def test_a_change_of_mode_needs_no_new_hooks_and_leaves_no_enforcing_project_open(tmp_path, name):
    agent = project(tmp_path, name, watch=True)
    hooks, watching = agent.read(agent.dialect.file), agent.read("phasegate.yaml")
    agent.status()
    agent.put({"phasegate.yaml": re.sub("(?m)^mode: watch", "mode: enforce # not watch", watching)})
    agent.do("adopt")
    assert is_refused(agent, PATH=WITHOUT_US) and is_refused(agent, PATH=broken(tmp_path))
    agent.put({"phasegate.yaml": watching})
    assert is_refused(agent, PATH=broken(tmp_path))  # until a human adopts it
    agent.do("adopt")
    assert not is_refused(agent, PATH=WITHOUT_US) and agent.read(agent.dialect.file) == hooks


def test_the_plugin_finds_the_mode_from_a_subfolder_with_nothing_on_its_path(tmp_path):
    agent, gate = project(tmp_path, watch=True), shipped()["hooks"]["PreToolUse"][0]["hooks"][0]
    assert WATCHING in gate["command"]
    for folder, code in ((agent.path / "src", 0), (tmp_path, 2)):
        env = {"PATH": "/nowhere", "CLAUDE_PROJECT_DIR": str(folder)}
        assert (
            subprocess.run(["/bin/sh", "-c", gate["command"]], env=env, capture_output=True).returncode
            == code
        )


@pytest.mark.parametrize(
    "harm",
    [
        "echo damaged > .phasegate/events.db",
        "rm -r .phasegate; echo 'of_a_later_release: 1' >> phasegate.yaml",
    ],
)
def test_watching_never_blocks_what_it_cannot_judge(tmp_path, harm):
    agent = project(tmp_path, watch=True)
    agent.add_remote()
    agent.status()
    agent.sh(f"echo 2 > app.py; git commit -qam work; {harm}")
    for payload in (
        a_write(agent),
        agent.payload("PreToolUse", "Bash", {"command": "echo 3 > app.py && git commit -am a && git push"}),
        agent.payload("PreToolUse", "Scribble", {"file_path": "app.py"}),
        agent.payload("PreToolUse", "Write", {}),
        '{"hook_event_name": "PreToolUse", "cut',
    ):
        assert not is_refused(agent, payload)
    agent.sh("CLAUDECODE=1 git push -q")


@pytest.mark.parametrize("watch", [True, False])
def test_a_command_that_only_hides_from_the_gates_is_refused_only_where_they_are_enforced(tmp_path, watch):
    agent = project(tmp_path, "codex", watch)
    for command in ("env -i make test", "git -c core.hooksPath=/dev/null push", "bash"):
        assert bool(agent.tries(agent.dialect.shell(command))) != watch
    assert agent.tries(agent.dialect.shell("echo > phasegate.yaml"))


def test_a_watching_project_opens_no_way_into_an_enforcing_one(tmp_path, repo):
    agent = project(tmp_path / "other", watch=True)
    repo.status()
    repo.sh("echo damaged > .phasegate/events.db")
    assert is_refused(agent, agent.payload("PreToolUse", "Write", {"file_path": f"{repo.path}/src/app.py"}))


@pytest.mark.parametrize("program", ["/gone", "/bin/false"])
@pytest.mark.parametrize("watch", [True, False])
def test_gits_hook_without_phasegate_stops_a_push_unless_it_only_watches(tmp_path, watch, program):
    agent = project(tmp_path, watch=watch)
    agent.add_remote()
    agent.sh(
        f"echo 2 > app.py; git commit -qam work; sed -i 's#={BIN}/phasegate#={program}#' .git/phasegate/pre-push"
    )
    env = {**os.environ, "PATH": WITHOUT_US, "CLAUDECODE": "1"}
    assert (
        subprocess.run(["git", "push"], cwd=agent.path, env=env, capture_output=True).returncode == 0
    ) == watch


# Signatures.


def test_init_says_that_approvals_are_unsigned_only_when_they_are(tmp_path, keys):
    agent = project(tmp_path)
    assert re.search(r"(?s)unsigned.*Sign approvals", agent.cli("init").stdout)
    signed = f"approvals: [signed]\napprovers: [{{name: a, key: '{keys('a')[1]}'}}]\n"
    agent.put({"phasegate.yaml": agent.read("phasegate.yaml") + signed})
    assert (done := agent.cli("init")).returncode == 0 and "unsigned" not in done.stdout


# What `init` and `uninstall` must not lose.


def test_init_keeps_an_edited_skill_and_renews_one_of_an_earlier_release(tmp_path):
    agent, skill = project(tmp_path), ".claude/skills/phasegate/SKILL.md"
    original = agent.read(skill)
    agent.put({skill: original + "Our own rule.\n"})
    assert "was edited, so it is kept" in agent.cli("init").stdout and "Our own rule" in agent.read(skill)
    agent.put({skill: EARLIER[skill]})
    assert "edited" not in agent.cli("init").stdout and agent.read(skill) == original


def test_taking_one_client_out_leaves_the_skill_that_another_has_through_a_link(tmp_path):
    agent = project(tmp_path)
    agent.sh("mkdir .agents; ln -s ../.claude/skills .agents/skills")
    agent.cli("init", "--host", "codex")
    assert ".codex/hooks.json" in agent.cli("uninstall", "--host", "codex").stdout
    assert (agent.path / ".claude/skills/phasegate/SKILL.md").exists()
