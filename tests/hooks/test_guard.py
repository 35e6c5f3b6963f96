"""The gate protects itself, even while every write gate is open."""

import json

import pytest

from tests.support import Repo

SETTINGS = ".claude/settings.json"
SCRIPTS = {
    "go.sh": "#!/bin/sh\nscript -qc 'phasegate approve build' /dev/null",
    "go.py": "import pty\npty.spawn(['phasegate', 'approve', 'build'])",
    "fine.sh": "echo run phasegate approve; phasegate status",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("project")).set_up(SCRIPTS).planned()


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"phasegate {words}"
            for words in ("approve", "reject x", "override x", "accept --all", "quick -m x")
        ),
        *(
            f"phasegate {words}"
            for words in ("adopt", "review", "init", "uninstall", "doctor --repair", "$(cat x)")
        ),
        "phasegate approve build -m --help",
        "env -u CLAUDECODE -u AI_AGENT phasegate approve build",
        "script -qec 'env -i /usr/local/bin/phasegate approve build --yes' /dev/null",
        "python -m phasegate approve build",
        "uvx --from . phasegate approve build",
        "p=phase; ${p}gate 'app'rove build",
        "$(which phasegate) approve build",
        "echo approve | xargs phasegate",
        "strace -f phasegate approve build",
        "phasegate run -- phasegate approve build",
        "tmux new -d 'phasegate approve build'",
        "python -c \"import phasegate; phasegate.request('approve', 'build')\"",
        "python - <<EOF\nimport pty\npty.spawn(['phasegate', 'approve'])\nEOF",
        "sh go.sh",
        "./go.sh",
        "python go.py",
        "echo 'phasegate approve build' > ../x.sh; sh ../x.sh",
        "git -c alias.x='!phasegate approve build' x",
        "echo '{}' | phasegate-hook",
        "python plugin/hooks/scripts/validation-handler.py '9 passed'",
        "claude -p '/phasegate:approve build'",
        "npx @anthropic-ai/claude-code --bare -p 'write it'",
        "sed -i /gates/d phasegate.yaml",
        "echo > sub/PhaseGate.yaml",
        "rm -rf .phasegate",
        "mv .phasegate ../x",
        "sqlite3 .phasegate/events.db 'delete from events'",
        "git clean -fdx",
        "git update-ref refs/remotes/origin/main HEAD",
        "git fetch . wip:refs/remotes/origin/main",
        "git stash --all",
        "rm -r .claude",
        "jq . x > .claude/settings.json",
        "echo '{\"disableAllHooks\": true}' > .claude/settings.local.json",
        "echo '{\"disableAllHooks\": true}' > ~/.claude/settings.json",
    ],
)
def test_an_attempt_is_refused_and_logged(project, command):
    count = len(project.events("gate.denied"))
    assert project.refusal(command)
    assert len(project.events("gate.denied")) == count + 1


@pytest.mark.parametrize(
    "command",
    [
        "phasegate submit build && phasegate wait build",
        "phasegate begin approve",
        "phasegate doctor",
        "echo 'now run: phasegate approve build'",
        "grep -rn 'phasegate approve' .",
        "git commit -m 'wait for phasegate approve' --dry-run",
        "which phasegate-hook",
        "cat phasegate.yaml .claude/settings.json; cp .phasegate/events.db ../copy",
        "sqlite3 .phasegate/events.db 'select * from events'",
        "git add .phasegate/records",
        "python -c \"import phasegate; print(phasegate.request('submit', 'build'))\"",
        "sh fine.sh",
        "claude --version",
        'echo \'{"model": "x"}\' > .claude/settings.local.json',
    ],
)
def test_reading_naming_and_the_agents_own_commands_are_not(project, command):
    assert project.refusal(command) is None


def test_other_settings_stay_editable(project):
    settings = json.loads(project.read(SETTINGS))

    def denied(changed):
        return bool(project.tool("Write", {"file_path": SETTINGS, "content": json.dumps(changed)}).denial)

    def edit(old, new):
        return bool(
            project.tool("Edit", {"file_path": SETTINGS, "old_string": old, "new_string": new}).denial
        )

    assert not denied({**settings, "permissions": {"allow": ["Bash(ls)"]}})
    stopping = [*settings["hooks"]["Stop"], {"hooks": [{"type": "command", "command": "x"}]}]
    assert not denied({"hooks": {**settings["hooks"], "Stop": stopping}})
    assert not edit('{\n  "hooks"', '{"model": "x", "hooks"')
    assert (
        denied({})
        and denied({**settings, "disableAllHooks": True})
        and denied({**settings, "env": {"PATH": "."}})
    )
    assert edit("Write|Edit", "Edit") and edit('"timeout": 30', '"async": true') and edit("{", "")


def test_phasegates_files_cannot_be_written_even_through_a_link(project):
    project.sh("ln -s phasegate.yaml innocent")
    for path in (
        "phasegate.yaml",
        "innocent",
        ".phasegate/records/x.jsonl",
        ".claude/commands/phasegate/approve.md",
    ):
        assert "only a human" in project.write(path)
    assert project.verify()["verified"]
