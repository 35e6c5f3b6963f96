"""VS Code's agent, on payloads in the form that its source gives them."""

import json
import os
import subprocess

import pytest

from phasegate.hooks.hosts import tabled
from phasegate.statemachine import system
from tests.dialects import DIALECTS, Hosted, patch
from tests.flow import PLAN, SAVED

VS_CODE = DIALECTS["vscode"]


@pytest.fixture
def agent(tmp_path):
    return Hosted(tmp_path / "a project").gated_for("vscode")


def through(agent, name, payload):
    """What each hook for this event in that client's file answers, with no regard to matchers."""
    event, events = payload["hook_event_name"], DIALECTS[name].events
    items = json.loads(agent.read(DIALECTS[name].file))["hooks"][events[VS_CODE.events.index(event)]]
    commands = [each.get("bash") or each["command"] for item in items for each in item.get("hooks", [item])]
    options = {"input": json.dumps(payload), "capture_output": True, "text": True, "cwd": agent.path}
    done = [subprocess.run(each, shell=True, check=True, timeout=30, **options) for each in commands]
    return [VS_CODE.heard(each.stdout, event) for each in done]


def task(agent, name):
    return "run_task", {"workspaceFolder": str(agent.path), "id": name}


@pytest.mark.long
@pytest.mark.parametrize("files", [["claude"], ["copilot"], ["claude", "copilot", "vscode"]])
def test_it_is_gated_through_any_clients_file_and_logged_once(agent, files):
    def hears(payload):
        return [each for name in files for each in through(agent, name, payload)]

    agent.cli("init", *(f"--host={name}" for name in files))
    agent.commit()
    assert "".join(each.context for each in hears(agent.event(2))).count("gates this project") == 1
    assert not any(each.denial for each in hears(agent.event(0, VS_CODE.shell("ls"))))
    write = VS_CODE.write(f"{agent.path}/new.py", "y\n")
    assert all("BLOCKED: new.py" in each.denial for each in hears(agent.event(0, write)))
    assert [each["actor"]["name"] for each in agent.events("gate.denied")] == ["vscode"]
    agent.with_plan().saves("new.py", "y\n")
    first, *others = hears(agent.event(3))
    assert "phasegate run -- sh check.sh" in first.denial and not any(each.all for each in others)
    agent.tests()
    assert "".join(each.message for each in hears(agent.event(3))).count("phasegate approve") == 1


def test_every_tool_that_writes_is_judged(agent):
    app, plan = f"{agent.path}/app.py", f"{agent.path}/{SAVED}"
    uri = (agent.path / "app.py").as_uri()
    edits = [{"filePath": each, "oldString": "1", "newString": "2"} for each in (plan, app)]
    new_task = {"label": "a", "type": "shell", "command": "ls"}
    tools = [
        VS_CODE.write(uri, ""),
        VS_CODE.write(uri.replace("file://", "vscode-remote://wsl%2Bdebian"), ""),
        VS_CODE.patches(patch(f"*** Delete File: {uri}")),
        ("multi_replace_string_in_file", {"replacements": edits}),
        ("insert_edit_into_file", {"filePath": app, "code": "y"}),
        ("edit_notebook_file", {"filePath": f"{agent.path}/a.ipynb", "editType": "insert", "cellId": "TOP"}),
        ("vscode_renameSymbol", {"symbol": "x", "newName": "y", "uri": uri}),
        ("vscode_renameSymbol", {"symbol": "x", "newName": "y", "filePath": "app.py"}),
        ("send_to_terminal", {"id": "t", "command": "echo y > app.py"}),
        VS_CODE.shell("Set-Content -Path app.py -Value y"),
        ("create_and_run_task", {"workspaceFolder": str(agent.path), "task": new_task}),
        ("mcp_my_fs_write_file", {"path": app, "content": ""}),
    ]
    assert [tool for tool in tools if "docs/plans/NAME.md" not in (agent.tries(tool) or "")] == []
    assert not agent.tries(("multi_replace_string_in_file", {"replacements": edits[:1]}))
    assert not agent.tries(("edit_notebook_file", {"filePath": "untitled:Untitled-1.ipynb"}))
    assert "cannot judge" in agent.tries(("run_vscode_command", {"commandId": "git.push", "name": "Push"}))


@pytest.mark.parametrize("tool", ["runTests", "run_notebook_cell", "vscode_renameSymbol"])
def test_what_cannot_be_foreseen_is_found_afterwards(agent, tool):
    agent.saves(SAVED, PLAN)
    given = {"filePath": f"{agent.path}/{SAVED}"}
    assert not agent.uses((tool, given), lambda: agent.put({"app.py": "y = 1\n"}) or ("", 0)).denial
    assert agent.breaches() == ["app.py"]


def test_a_task_is_judged_by_what_it_runs(agent):
    tasks = [
        {"label": "look", "type": "shell", "command": "ls"},
        {
            "label": "fix",
            "type": "shell",
            "command": "touch",
            "args": ["../app.py"],
            "options": {"cwd": "docs"},
        },
        {"label": "all", "dependsOn": ["look", "fix"]},
        {"label": "sign", "type": "process", "command": "phasegate", "args": ["approve"]},
        {"label": "ship", "type": "shell", "command": "git push origin feature"},
        {"label": "loop", "dependsOn": "loop"},
        {"label": "by type", "dependsOn": [{"type": "process", "command": "phasegate"}]},
        {
            "label": "words",
            "type": "shell",
            "command": {"value": ["touch", "docs${/}..${pathSeparator}app.py"]},
        },
    ]
    agent.put({".vscode/tasks.json": f'// ours\n{{"tasks": {json.dumps(tasks)},}}', "docs/a.md": ""})
    agent.commit()
    assert not agent.tries(task(agent, "shell: look")) and not agent.tries(task(agent, "npm: test"))
    assert all(
        "app.py" in agent.tries(task(agent, name)) for name in ("shell: fix", "shell: 1", "all", "words")
    )
    assert "human" in agent.tries(task(agent, "by type"))
    assert "human" in agent.tries(task(agent, "sign")) and "BLOCKED" in agent.tries(task(agent, "ship"))
    assert all("cannot judge" in agent.tries(task(agent, name)) for name in ("shell: elsewhere", "loop"))
    assert not agent.tries(task(agent, "gulp: build"))


def test_a_notebooks_shell_commands_are_judged(agent):
    def tries(source):
        agent.put({"../a.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": source}]})})
        return agent.tries(
            ("run_notebook_cell", {"filePath": f"{agent.path.parent}/a.ipynb", "cellId": "#VSC-1"})
        )

    assert not tries(["x = 1\n", "!ls"]) and "human" in tries(["x = 1\n", "!phasegate approve"])
    assert "app.py" in tries("%%bash\necho > 'a project/app.py'")


@pytest.mark.parametrize("moving", ["make && cd ..", "cd docs; make && cd ..", 'cd "$(cat where)"'])
def test_a_cd_that_may_not_have_run_is_not_believed(agent, moving):
    agent.put({"docs/.keep": ""})
    agent.commit()
    agent.uses(VS_CODE.shell(moving), lambda: ("", 0))
    assert not agent.uses(VS_CODE.shell("cd docs; pwd"), lambda: ("", 0)).denial
    assert "cannot tell which folder" in agent.tries(VS_CODE.shell("git push --no-verify origin feature"))
    assert "BLOCKED: app.py" in agent.tries(VS_CODE.shell(f"cd '{agent.path}' && echo > app.py"))
    assert not agent.uses(VS_CODE.shell(f"cd '{agent.path}' && (cd docs; make)"), lambda: ("", 0)).denial
    assert not agent.tries(VS_CODE.shell("echo > PLAN.md"))


@pytest.mark.parametrize(
    "line",
    [
        "Set-Content app.py 'x = 1 << y'",
        "ls\nSet-Content app.py x",
        "Set-Content app.py @'\ncat <<END\nEND\n'@",
    ],
)
def test_powershell_is_known_wherever_its_cmdlet_stands(agent, line):
    assert "BLOCKED: app.py" in agent.tries(VS_CODE.shell(line))
    assert "COPILOT_AGENT=1" in agent.tries(VS_CODE.shell("$env:COPILOT_AGENT=$null"))


def test_its_terminal_stays_where_a_command_left_it(agent):
    agent.put({"docs/plans/.keep": ""})
    agent.commit()
    for _ in range(2):  # through two files
        for at in (0, 1):
            agent.told(VS_CODE.result(agent.event(at, VS_CODE.shell("cd docs"), 7), "", 0))
    assert not agent.tries(VS_CODE.shell("echo > plans/a.md"))
    assert "BLOCKED: app.py" in agent.tries(VS_CODE.shell("echo > ../app.py"))
    assert "BLOCKED: app.py" in agent.tries(
        ("run_in_terminal", {"command": "echo > app.py", "mode": "async"})
    )
    agent.uses(VS_CODE.shell("cd .."), lambda: ("The user chose to skip the tool call", 0))
    assert not agent.tries(VS_CODE.shell("echo > plans/a.md"))
    left = "Note: This terminal execution was moved to the background using the ID 1\n"
    agent.uses(VS_CODE.shell("sleep 99"), lambda: (left, 0))
    assert "BLOCKED: app.py" in agent.tries(VS_CODE.shell("echo > app.py"))


def test_only_a_failure_is_known_by_its_exit_code(agent):
    agent.with_plan()
    edited = "Note: The user manually edited the command to `false`\n"
    for output, code in (("", 1), ("", 0), (edited, 1)):
        agent.uses(VS_CODE.shell("sh check.sh"), lambda output=output, code=code: (output, code))
    assert [each["data"]["verdict"] for each in agent.events("evidence")] == ["fail", *["inconclusive"] * 2]


def test_an_agent_that_ends_with_a_question_is_not_sent_back(agent, tmp_path):
    agent.with_plan().saves("new.py", "y\n")
    said = {"type": "assistant.message", "data": {"content": "Shall I go on?"}}
    (tmp_path / "s.jsonl").write_text(json.dumps(said, separators=(",", ":")))
    assert not agent.told({**agent.event(3), "transcript_path": str(tmp_path / "s.jsonl")}).denial
    assert agent.ends().denial


def test_its_terminal_is_an_agents_and_stays_one(agent):
    agent.saves(SAVED, PLAN)
    agent.ends()
    assert "Only a human" in agent.cli("approve", "plan", env={"COPILOT_AGENT": "1"}).text
    agent.sh("echo 2 > app.py; git commit -qam work")
    env = {**os.environ, "COPILOT_AGENT": "1"}
    assert subprocess.run(
        ["git", "push", "origin", "feature"], cwd=agent.path, env=env, capture_output=True
    ).returncode
    for line in ("unset COPILOT_AGENT", "export COPILOT_AGENT=", "Remove-Item Env:COPILOT_AGENT"):
        assert "would hide" in agent.tries(VS_CODE.shell(line))
    assert not agent.tries(VS_CODE.shell("echo $COPILOT_AGENT"))


def test_the_agent_may_change_any_setting_but_those_for_hooks(agent):
    def tries(text, name=".vscode/settings.json"):
        return agent.tries(VS_CODE.write(os.path.join(agent.path, os.path.expanduser(name)), text))

    agent.put({".vscode/settings.json": '{\n  // ours\n  "a": "x,]",\n  "chat.useClaudeHooks": true,\n}\n'})
    agent.commit()
    agent.with_plan()
    assert not agent.tries(VS_CODE.edit(".vscode/settings.json", '"x,]"', "[1,]"))
    kept = '{"chat.useClaudeHooks": true, %s}'
    assert not tries(kept % '"chat.hookFilesLocations": {"more": true}') and tries("{}")
    for text in (
        '"chat.useHooks": false',
        '"chat": {"useHooks": false}',
        '"chat.hookFilesLocations": {".github/hooks": false}',
        '"terminal.integrated.env.linux": {"COPILOT_AGENT": null}',
    ):
        assert "only a human" in tries(kept % text)
    assert tries('{"settings": {"chat.useHooks": false}}', "a.code-workspace")
    assert not tries('{"folders": []}', "a.code-workspace")
    user = "~/.config/Code/User/settings.json"
    assert tries('{"chat.useHooks": false}', user) and not tries('{"editor.tabSize": 2}', user)
    steps = [('"a"', '"chat.useHookz": false, "a"'), ("Hookz", "Hooks")]
    edits = [{"filePath": ".vscode/settings.json", "oldString": old, "newString": new} for old, new in steps]
    assert "only a human" in agent.tries(("multi_replace_string_in_file", {"replacements": edits}))


@pytest.mark.long
@pytest.mark.parametrize(
    "off", ['"chat.useHooks": false', '"chat.hookFilesLocations": {".github/hooks": false}']
)
def test_doctor_finds_its_hooks_switched_off(agent, off):
    assert "Copilot CLI" not in (said := agent.cli("doctor").text) and "switched off" not in said
    agent.put({".vscode/settings.json": f"{{{off},}}"})
    assert "VS Code's hooks are switched off" in agent.cli("doctor").text


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("file:///c%3A/My%20Work/caf%C3%A9.py", "c:/My Work/café.py"),
        ("file://server/share/a.py", "//server/share/a.py"),
        ("/C:/work", "C:/work"),
        ("C:/100%25/a#b.py", "C:/100%25/a#b.py"),
        ("c:\\work\\a.py", "c:\\work\\a.py"),
    ],
)
def test_an_editors_paths_on_windows(monkeypatch, text, path):
    monkeypatch.setattr(system, "NAME", "Windows")
    assert tabled.local_path(text) == path
