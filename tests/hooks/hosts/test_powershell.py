"""The installed commands in a real PowerShell, started as each client starts it on Windows."""

import json
import os
import re
import subprocess

import pytest

from phasegate.hooks.hosts import shells
from phasegate.hooks.hosts.claude.setup import our_hooks, shipped
from tests.dialects import DIALECTS
from tests.hooks.hosts.test_installed_hooks import WITHOUT_US, a_write, broken, project
from tests.support import BIN, SOURCE

pytestmark = pytest.mark.slow

IN_A_SHELL = [name for name in DIALECTS if name != "opencode"]
KEYS = {"codex": "commandWindows", "copilot": "powershell"}


@pytest.fixture
def pwsh(need):
    program = need("pwsh", SOURCE / ".tools/powershell/bin/pwsh")
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}

    def run(line, cwd, feed="", **env):
        options = {"capture_output": True, "text": True, "env": os.environ | quiet | env, "timeout": 60}
        return subprocess.run(
            [program, "-NoProfile", "-NonInteractive", "-Command", line], input=feed, cwd=cwd, **options
        )

    return run


def commands(agent, name):
    """By event, for Windows."""
    events = json.loads(agent.read(DIALECTS[name].file))["hooks"]
    return {
        event: items[0].get("hooks", items)[0][KEYS.get(name, "command")] for event, items in events.items()
    }


@pytest.fixture
def hook(pwsh, tmp_path):
    def run(agent, payload, at=0, of=None, **env):
        name, text = of or agent.dialect.name, json.dumps(payload, ensure_ascii=False)
        line = commands(agent, name)[DIALECTS[name].events[at]]
        if agent.dialect.name == "gemini":
            line += "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }"
        elif agent.dialect.name == "cursor":  # with the encodings that Windows PowerShell has by default
            (tmp_path / "payload.json").write_text(text)
            reading = f"Get-Content -LiteralPath '{tmp_path}/payload.json' -Raw -Encoding latin1"
            line, text = f"$OutputEncoding = [Text.Encoding]::ASCII; {reading} | & {{ $input | {line} }}", ""
        return pwsh(line, agent.path, text, **env)

    return run


def passes(agent, done):
    is_heard = done.stdout.strip() or agent.dialect.name != "cursor"
    return done.returncode == 0 and is_heard and not agent.dialect.blocks(done)


@pytest.mark.parametrize("name", IN_A_SHELL)
def test_the_gate_answers_and_fails_shut(tmp_path, hook, name):
    agent = project(tmp_path / "José's [日本]", name)
    agent.cli("init", "--from", "git+https://example.org/it's.git")
    free = a_write(agent, "PLAN.md")
    assert "BLOCKED: é.py" in agent.dialect.blocks(hook(agent, a_write(agent, "é.py")))
    assert passes(agent, done := hook(agent, free)) and not done.stderr
    assert "example.org/it" in agent.dialect.blocks(hook(agent, free, PATH=WITHOUT_US))
    assert hook(agent, free, PATH=broken(tmp_path)).returncode == 2
    assert "gates this project" in hook(agent, agent.event(2), at=2).stdout
    done = hook(agent, agent.event(2), at=2, PATH=WITHOUT_US)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("name", IN_A_SHELL)
def test_watching_passes_without_the_hook(tmp_path, hook, name):
    agent = project(tmp_path / "[a]", name, watch=True)
    assert passes(agent, hook(agent, a_write(agent), PATH=WITHOUT_US))
    agent.status()
    below = str(agent.path / "src")
    assert passes(agent, hook(agent, a_write(agent), PATH=broken(tmp_path), CLAUDE_PROJECT_DIR=below))


def test_watching_counts_only_once_adopted_and_only_in_a_project(tmp_path, hook):
    agent = project(tmp_path)
    agent.status()
    agent.put({"phasegate.yaml": agent.read("phasegate.yaml") + "mode: watch\n"})
    for folder in (agent.path, tmp_path):
        assert hook(agent, a_write(agent), PATH=WITHOUT_US, CLAUDE_PROJECT_DIR=str(folder)).returncode == 2


@pytest.mark.parametrize(
    ("name", "of"), [("cursor", "claude"), ("vscode", "claude"), ("vscode", "copilot"), ("copilot", "vscode")]
)
def test_a_client_is_gated_by_anothers_file(tmp_path, hook, name, of):
    agent = project(tmp_path, of)
    agent.dialect = DIALECTS[name]
    assert "BLOCKED: app.py" in agent.dialect.blocks(hook(agent, a_write(agent), of=of))
    assert passes(agent, hook(agent, a_write(agent, "PLAN.md"), of=of))
    assert "not installed" in (done := hook(agent, a_write(agent), of=of, PATH=WITHOUT_US)).stderr
    assert done.returncode == 2


def test_no_command_needs_more_than_windows_powershell(tmp_path, pwsh):
    agent = project(tmp_path)
    agent.cli("init", *(f"--host={name}" for name in IN_A_SHELL))
    lines = {line for name in IN_A_SHELL for line in commands(agent, name).values()}
    lines |= {entry["command"] for _, _, entry in our_hooks(shipped())}
    (tmp_path / "lines.json").write_text(json.dumps(list(lines)))
    done = pwsh(
        "foreach ($line in Get-Content lines.json | ConvertFrom-Json) { $tokens = $errors = $null;"
        " $null = [Management.Automation.Language.Parser]::ParseInput($line, [ref]$tokens, [ref]$errors);"
        " $errors.Message; $tokens.Kind }",
        tmp_path,
    )
    assert "Try" in (kinds := set(done.stdout.splitlines())) and all(map(str.isalpha, kinds))
    assert not [each for each in kinds if re.match("AndAnd|OrOr|Question|Ampersand|StringExpandable", each)]
    assert not any("$input" in line for line in lines)


@pytest.mark.parametrize("name", IN_A_SHELL)
def test_hooks_for_sh_alone_still_gate_and_doctor_renews_them(tmp_path, name):
    agent = project(tmp_path, name)
    settings = json.loads(wanted := agent.read(agent.dialect.file))
    for entry in (
        each for items in settings["hooks"].values() for item in items for each in item.get("hooks", [item])
    ):
        if not entry.pop(KEYS.get(name), None):
            entry["command"] = shells.posix_part(entry["command"])
    agent.put({agent.dialect.file: json.dumps(settings, indent=2)})
    assert "BLOCKED: app.py" in agent.dialect.blocks(agent.installed(a_write(agent)))
    assert agent.cli("doctor").returncode == 0 and agent.read(agent.dialect.file) == wanted


def test_opencodes_plugin_asks_for_the_exe_on_windows(tmp_path, need):
    agent = project(tmp_path, "opencode")
    for name, program in (
        ("node", need("node")),
        ("git", need("git")),
        ("phasegate-hook.exe", BIN / "phasegate-hook"),
    ):
        (tmp_path / name).symlink_to(program)
    plugin = agent.read(agent.dialect.file)
    agent.put({agent.dialect.file: plugin.replace("process.platform", '"win32"')})
    assert "BLOCKED: app.py" in agent.installed(a_write(agent), env={"PATH": str(tmp_path)}).stderr
