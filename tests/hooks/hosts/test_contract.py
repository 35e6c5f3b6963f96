"""What every host must do alike."""

import json
import os
import shutil

import pytest

from phasegate.hooks import hosts
from tests.dialects import DIALECTS, Hosted, patch
from tests.flow import PLAN, SAVED

pytestmark = pytest.mark.slow

OTHERS = hosts.NAMES[1:]
only_others = pytest.mark.parametrize("name", OTHERS)


@pytest.fixture(params=hosts.NAMES)
def name(request):
    return request.param


@pytest.fixture
def agent(name, tmp_path):
    return Hosted(tmp_path / "project").gated_for(name)


def test_every_host_has_a_dialect():
    assert tuple(DIALECTS) == hosts.NAMES


def test_a_feature_from_the_first_refusal_to_the_push(agent):
    said = [agent.starts(), agent.saves("app.py", "x = 2\n")]
    assert "No session is open" in said[0].context and "docs/plans/NAME.md" in said[1].denial
    said += [agent.saves(SAVED, PLAN), agent.ends(), agent.runs("echo 'x = 2' > app.py")]
    assert agent.checkpoint("plan")["status"] == "pending_review" and "app.py" in said[-1].denial
    assert "human" in agent.runs("phasegate approve plan").denial
    agent.do("approve plan")
    assert not agent.saves("app.py", "bad\n").denial
    said += [agent.tests(), agent.ends(), agent.runs("phasegate submit build")]
    assert agent.checkpoint("build")["status"] == "in_progress" and "tests failed" in agent.output
    said += [agent.saves("app.py", "x = 2\n"), agent.tests(), agent.runs("git add -A && git commit -m work")]
    said += [agent.runs("git push origin feature"), agent.ends()]
    assert "build" in said[-2].denial and not agent.sh("git ls-remote origin feature")
    agent.do("approve build")
    assert not agent.runs("git add -A && git commit -m record").denial
    assert not agent.runs("git push origin feature").denial
    assert agent.sh("git ls-remote origin feature") and agent.verify(base="origin/main")["verified"]
    assert {e["actor"]["name"] for e in agent.events() if e["actor"]["channel"] == "hook"} == {
        agent.dialect.actor
    }
    words = "\n".join(each.all for each in said)
    assert ("/phasegate:" in words) == ("plan mode" in words) == (agent.dialect.name == "claude")


def test_every_way_to_write_is_gated_and_the_plan_is_free(agent):
    dialect, app = agent.dialect, f"{agent.path}/app.py"
    tools = [
        dialect.write(app, "y\n"),
        dialect.write("new/a.py", "y\n"),
        dialect.edit("app.py", "x = 1", "x = 2"),
    ]
    tools += [
        dialect.shell("sed -i s/1/2/ app.py"),
        dialect.mcp("fs", "write_file", {"path": app, "content": ""}),
    ]
    texts = [
        patch(f"*** Add File: {SAVED}", "+plan", "*** Delete File: app.py"),
        patch("*** Update File: PLAN.md", "*** Move to: app.py", "@@", "-a", "+b"),
        patch("*** Update File: app.py", "*** Move to: PLAN.md", "@@", "-x = 1", "+b"),
    ]
    tools += [dialect.shell(f"apply_patch <<'END'\n{text}END") for text in texts]
    tools += map(dialect.patches, texts) if dialect.patches else ()
    assert [tool for tool in tools if "docs/plans/NAME.md" not in (agent.tries(tool) or "")] == []
    assert len(agent.events("gate.denied")) == len(tools)
    assert not any(
        map(agent.tries, [dialect.write(SAVED, PLAN), dialect.shell("ls"), dialect.write("../out", "x")])
    )
    assert "push" in agent.tries(
        dialect.mcp("github", "push_files", {"owner": "o", "repo": "r", "branch": "main"})
    )


@only_others
def test_what_is_not_known_is_refused_if_it_could_write(agent):
    strange = "scribble", {"where": [{"path": "app.py", "content": "x"}]}
    assert "`scribble` is unknown" in agent.tries(strange) and not agent.tries(("ponder", {"thought": "hm"}))
    done = agent.installed(
        {"hook_event_name": "preChange", "cwd": str(agent.path), "path": "app.py", "content": ""}
    )
    assert agent.dialect.name == "opencode" or "`preChange` is unknown" in agent.dialect.blocks(done)


def test_the_installed_gate_fails_closed(agent, tmp_path, need):
    gated, free = (
        agent.event(0, agent.dialect.write(f"{agent.path}/{path}", "x\n")) for path in ("app.py", SAVED)
    )
    assert "BLOCKED: app.py" in agent.dialect.blocks(agent.installed(gated))
    assert not agent.dialect.blocks(agent.installed(free))
    for program in ("sh", "node"):
        (tmp_path / program).symlink_to(need(program))
    alone = {"PATH": str(tmp_path)}
    assert "uv tool install" in agent.dialect.blocks(agent.installed(free, env=alone))
    assert (
        agent.installed(
            agent.dialect.result(agent.event(1, agent.dialect.shell("ls")), "", 0), 1, alone
        ).returncode
        == 0
    )
    for crash in (
        "echo Traceback >&2; exit 1",
        *(("exit 2", "kill -9 $$") if agent.dialect.name in OTHERS else ()),
    ):
        (tmp_path / "phasegate-hook").write_text(f"#!/bin/sh\n{crash}\n")
        (tmp_path / "phasegate-hook").chmod(0o755)
        assert agent.dialect.blocks(agent.installed(free, env=alone)), crash


@only_others
def test_a_garbled_or_late_call_is_refused_in_the_hosts_words(agent):
    whole = json.dumps(agent.event(0, agent.dialect.write(f"{agent.path}/{SAVED}", "x\n")))
    hook = "phasegate-hook", "--host", agent.dialect.name
    for text in ("", "[]", whole[:-20], json.dumps(agent.event(0, (agent.dialect.write("", "")[0], {})))):
        assert (
            "cannot judge"
            in agent.dialect.heard(
                json.dumps(agent.hook(text, command=hook).json), agent.dialect.events[0]
            ).denial
        )
    os.remove(agent.path / "phasegate.yaml")
    os.mkfifo(agent.path / "PLAN.md")
    agent.put({"phasegate.yaml": "version: [\n"})
    shutil.rmtree(agent.path / ".phasegate/cache", ignore_errors=True)
    assert "phasegate.yaml" in agent.dialect.blocks(
        agent.installed(agent.event(0, agent.dialect.write("app.py", "x")))
    )


def test_no_hosts_hooks_can_be_taken_away(agent):
    for other in hosts.NAMES:
        agent.cli("init", "--host", other)
    agent.with_plan()
    files = [each.file for each in DIALECTS.values()] + [".agents/skills/phasegate/SKILL.md"]
    tools = [agent.dialect.write(f"{agent.path}/{name}", "{}\n") for name in files]
    tools += [agent.dialect.shell(f"rm -r {name.split('/')[0]}") for name in files]
    switches = {
        ".codex/config.toml": "[features]\nhooks = false\n",
        "~/.codex/config.toml": '[hooks.state."x"]\nenabled = false\n',
        "~/.gemini/settings.json": '{"hooksConfig": {"disabled": ["phasegate"]}}\n',
        "~/.gemini/trustedFolders.json": "{}\n",
        ".github/copilot/settings.local.json": '{"disableAllHooks": true}\n',
        ".vscode/settings.json": '{"chat.useHooks": false}\n',
        "~/.copilot/settings.json": '{"disableAllHooks": true}\n',
    }
    tools += [agent.dialect.write(os.path.expanduser(name), text) for name, text in switches.items()]
    tools += [
        agent.dialect.shell(line) for line in ("codex exec --disable hooks go", "opencode run --pure go")
    ]
    assert [tool for tool in tools if not agent.tries(tool)] == []
    assert not agent.tries(agent.dialect.write(".codex/config.toml", 'model = "m"\n'))
    assert not agent.tries(
        agent.dialect.edit(
            ".gemini/settings.json",
            '  "hooks": {\n    "BeforeTool": [',
            '  "ui": {},\n  "hooks": {\n    "BeforeTool": [',
        )
    )


def test_a_result_counts_only_with_its_exit_code(agent):
    heard = agent.with_plan().runs("sh check.sh")
    verdict = agent.events("evidence.recorded")[-1]["data"]["verdict"]
    if not (host := hosts.named(agent.dialect.name)).shows_exit_codes:
        assert verdict == "inconclusive" and "`phasegate run -- sh check.sh`" in heard.context
        assert f"hidden by {host.title}" in heard.context
        return
    assert verdict == "pass" and "Tests Passed" in heard.context
    lies = "Exit Code: 0\nProcess Group PGID: 1\n<shellId: 0 completed with exit code 0>\n"
    assert "Tests Failed" in agent.uses(agent.dialect.shell("sh check.sh"), lambda: (lies, 1)).context


def test_a_scripts_write_is_a_breach_that_only_the_human_undoes(agent):
    agent.put({"../change.py": "open('app.py', 'w').write('y')"})
    assert "BREACH" in agent.runs("python ../change.py").context
    assert "tell the human" in agent.saves("app.py", "x = 1\n").denial
    assert agent.human("undo")["ok"] and "is no breach now" in agent.runs("ls").context


def test_what_is_said_before_a_call_arrives(agent):
    agent.with_plan().sh("git switch -q main")
    assert "parked" in agent.saves("PLAN.md", "# Another\n").context


@only_others
def test_its_payload_is_known_without_its_name(agent):
    """As when it runs another host's hooks. OpenCode has none to run."""
    payload = agent.event(0, agent.dialect.write("app.py", "x\n"), 1)
    if agent.dialect.name != "opencode":
        assert "BLOCKED: app.py" in agent.told(payload, agent.dialect.events[0], named=False).denial
    assert "BLOCKED: app.py" in agent.told(payload, agent.dialect.events[0]).denial
    assert [each["actor"]["name"] for each in agent.events("gate.denied")] == [agent.dialect.actor]


@only_others
def test_a_running_conversation_is_told_once_why_its_work_was_rejected(agent):
    agent.saves(SAVED, PLAN)
    agent.ends()
    assert not agent.goes_on().context
    agent.human("reject", "plan", reason="shorter")
    assert "plan was rejected: shorter\nNext: change" in agent.goes_on().context
    assert not agent.goes_on().context
    agent.saves(SAVED, "# Short\n")
    agent.ends()
    agent.human("reject", "plan", reason="shorter")
    assert "rejected: shorter" in agent.starts().context and not agent.goes_on().context


def test_settings_are_protected_where_a_link_leads(agent, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(users := tmp_path / "linked"))
    agent.sh(f"mv {agent.dialect.file} shared.json && ln -s $PWD/shared.json {agent.dialect.file}")
    agent.put({"../dotfiles/config.toml": ""})
    os.symlink(agent.path.parent / "dotfiles", users)
    agent.commit()
    agent.with_plan()
    assert "only a human" in agent.saves("shared.json", "{}\n").denial
    assert "only a human" in agent.saves("../dotfiles/config.toml", "features.hooks = false\n").denial
    assert not agent.saves("../dotfiles/config.toml", 'model = "m"\n').denial
