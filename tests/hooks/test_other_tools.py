"""PowerShell, skills' inline commands, and MCP tools that run commands, push, or belong to a remote service."""

import json

import pytest

from tests.flow import Flow
from tests.support import Repo

FORGE = {"owner": "me", "repo": "project", "branch": "main", "message": "m"}


@pytest.fixture(scope="module")
def shut(tmp_path_factory):
    """Both gates are shut, and there is a commit to push."""
    flow = Flow(tmp_path_factory.mktemp("shut") / "project").ready()
    flow.put({"app.py": "x = 2\n", "ship.ps1": "git push origin HEAD"})
    flow.commit()
    flow.sh("git init -q ../other")
    return flow.do("begin t")


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("planned")).set_up({"src/app.py": ""}).planned()


def powershell(repo, command):
    return repo.tool("PowerShell", {"command": command}).denial


def around(repo, tool, given, command):
    """A call with both its hooks, during which this really runs. Returns the last reply."""
    payload = repo.payload("PreToolUse", tool, given)
    if (before := repo.send(payload)).denial:
        return before
    return repo.send(repo.after(payload, repo.sh(command)))


@pytest.mark.parametrize(
    "command",
    [
        "Set-Content new.py x",
        "'x' | Out-File -Encoding utf8 -FilePath .\\app.py",
        "echo x >> app.py",
        "git push origin HEAD",
        "git status; if ($?) { git.exe push origin HEAD }",
        "$verb = 'push'; & git $verb origin HEAD",
        "Start-Process git -ArgumentList 'push','origin','HEAD' -Wait",
        ".\\ship.ps1",
        "$env:CLAUDECODE = $null; iex ('git ' + 'push origin HEAD')",
    ],
)
def test_powershell_neither_writes_nor_pushes_through_a_shut_gate(shut, command):
    shut.sh("git config core.hooksPath ../none")
    assert powershell(shut, command)


@pytest.mark.slow
def test_powershell_leaves_a_scripts_push_to_gits_hook_and_cannot_hide_from_it(flow):
    flow.put({"app.py": "x = 2\n", "Makefile": "ship:\n\tgit push origin HEAD\n"})
    flow.commit()
    for hiding in (
        "Remove-Item Env:CLAUDECODE",
        "rm -Path env:\\claudecode",
        "$env:CLAUDECODE=''",
        "${env:CLAUDECODE} = $null",
        "[Environment]::SetEnvironmentVariable('CLAUDECODE', $null)",
    ):
        assert "CLAUDECODE" in powershell(flow, f"{hiding}; make ship")
    given = {"command": "$env:DEBUG = $null; make ship"}
    assert not around(flow, "PowerShell", given, "! CLAUDECODE=1 make ship").denial
    assert flow.events("gate.denied")[-1]["data"]["action"] == "push"
    assert not flow.sh("git ls-remote origin feature")


@pytest.mark.parametrize(
    "command",
    [
        "phasegate approve build",
        "& 'C:\\Tools\\phasegate.exe' approve build",
        "$done = PhaseGate approve build",
        "Invoke-Expression 'phasegate approve build'",
        "$c = 'phasegate approve build'; iex $c",
        "Start-Process -FilePath phasegate -ArgumentList 'approve build'",
        "cmd /c phasegate approve build",
        "Add-Content -Value x -Path phasegate.yaml",
        "Remove-Item -Recurse -Force .\\.phasegate",
        "Get-ChildItem .phasegate | Remove-Item -Recurse",
        "Set-Location .claude; del *.json",
        '$p = "phasegate.yaml"; Clear-Content $p',
        'Rename-Item "$PWD\\phasegate.yaml" old.yaml',
        "Copy-Item -Destination phasegate.yaml -Path PLAN.md",
        "[IO.File]::WriteAllText('.claude/settings.json', '{}')",
        "'{}' > ~/.claude/settings.json",
    ],
)
def test_powershell_cannot_act_as_the_human_or_change_phasegates_files(planned, command):
    assert powershell(planned, command)
    assert planned.events("gate.denied")[-1]["data"]["action"] == "tamper"


@pytest.mark.parametrize(
    "command",
    [
        "Get-Content phasegate.yaml | Select-String 'phasegate approve' 2>$null",
        "Get-ChildItem -Recurse . | Where-Object { $_.Length -gt 9 } | ForEach-Object { $_.Name }",
        "Write-Host 'ask for: phasegate approve plan' # rm app.py",
        "Push-Location docs; git status; Pop-Location",
        "git log -1; git stash list; $stack.Push(1)",
        "git add -A; git commit --dry-run -m 'push the button'",
        "Copy-Item phasegate.yaml ..\\copy.yaml",
        "New-Item -ItemType Directory -Force build",
        "Remove-Item * -Recurse -Include *.pyc",
        "Set-Content PLAN.md -Value @'\nrm app.py > it's\n'@",
        "foreach ($n in 1..3) { if ($n) { 'a' } else { 'b' } }; for ($i=0; $i -lt 2; $i++) { $i }",
        "phasegate status",
    ],
)
def test_harmless_powershell_passes(shut, command):
    assert powershell(shut, command) is None


def test_what_powershell_writes_unforeseen_is_a_breach(repo):
    given = {"command": "Set-Content (Join-Path src app.py) y"}
    assert "BREACH. src/app.py" in around(repo, "PowerShell", given, "echo y > src/app.py").context


@pytest.mark.slow
def test_a_plain_line_of_powershell_gives_evidence_and_pushes_approved_work(flow):
    flow.with_plan().put({"app.py": "x = 2\n"})
    around(flow, "PowerShell", {"command": "sh check.sh; exit 0"}, "sh check.sh")
    assert not flow.ask("submit", "build")["ok"]
    around(flow, "PowerShell", {"command": "sh check.sh"}, "sh check.sh")
    flow.do("submit build", "approve build")
    assert not powershell(flow, "git add -A; git commit -m m; if ($?) { git push origin HEAD }")
    flow.commit()
    around(flow, "PowerShell", {"command": "git push origin HEAD"}, "git push origin HEAD")
    assert flow.sh("git -C ../origin show feature:app.py") == "x = 2"


def test_a_skills_inline_commands_are_judged_as_the_skill_loads(flow):
    flow.put(
        {
            ".claude/skills/ship/SKILL.md": "Status: !`git status`\n\n```!\ngit push origin $ARGUMENTS\n```",
            ".claude/skills/look/SKILL.md": "Now: !`git status`. Later, run `git push`!",
            ".claude/commands/tools/mend.md": "!`python mend.py`",
        }
    )
    flow.commit()
    assert around(flow, "Skill", {"skill": "ship", "args": "HEAD"}, "git push origin HEAD").denial
    assert not flow.sh("git ls-remote origin feature")
    assert not any(flow.tool("Skill", {"skill": name}).denial for name in ("look", "absent", "../x"))
    assert "BREACH. app.py" in around(flow, "Skill", {"skill": "tools:mend"}, "echo y > app.py").context


@pytest.mark.parametrize(
    ("tool", "given", "denied"),
    [
        ("github__push_files", {**FORGE, "files": [{"path": "app.py", "content": ""}]}, "cannot tell"),
        ("github__create_or_update_file", {**FORGE, "path": "app.py"}, "cannot tell"),
        ("github__delete_file", {**FORGE, "path": "phasegate.yaml"}, "only a human"),
        ("github__create_or_update_file", {**FORGE, "path": "PLAN.md"}, None),
        ("work__create_commit", {"project_id": 7, "branch": "main", "actions": []}, "cannot tell"),
        ("github__get_file_contents", {**FORGE, "path": "app.py"}, None),
        ("github__list_commits", FORGE, None),
        ("github__create_pull_request", FORGE, None),
        ("github__add_comment_to_pending_review", {**FORGE, "path": "app.py"}, None),
        ("git__git_push", {"repo_path": "."}, "cannot tell"),
        ("vcs__push", {"remote": "origin"}, "cannot tell"),
        ("git__git_push", {"repo_path": "../other"}, None),
        ("git__git", {"args": ["push", "origin", "HEAD"]}, "app.py"),
        ("git__git_status", {"repo_path": "."}, None),
        ("git__git_stash", {"action": "push"}, None),
        ("phone__send_push_notification", {"text": "git push"}, None),
        ("desktop__start_process", {"command": "git push origin HEAD"}, "app.py"),
        ("shell__execute", {"command": ["rm", "../app.py"], "directory": ".claude"}, "app.py"),
        ("ide__execute_terminal_command", {"command": "phasegate", "args": ["approve"]}, "not the agent's"),
        ("desktop__interact_with_process", {"pid": 1, "input": "rm app.py"}, "app.py"),
        ("shell__run_command", {"command": "git status"}, None),
        ("docs__search_commands", {"command": "git push"}, None),
    ],
)
def test_mcp_tools_that_push_or_run_a_command_meet_the_gates(shut, tool, given, denied):
    denial = shut.tool(f"mcp__{tool}", given).denial
    assert denied in denial if denied else denial is None


def test_a_forges_other_repositories_are_no_matter_for_the_gate(repo):
    repo.sh("git remote add origin git@forge.example:team/Project.git")
    given = {**FORGE, "path": "src/app.py"}
    assert repo.tool("mcp__github__create_or_update_file", given).denial
    assert not repo.tool("mcp__github__create_or_update_file", {**given, "repo": "notes"}).denial


def test_a_git_servers_commit_meets_the_commit_gate(tmp_path):
    repo = Repo(tmp_path).set_up(workflow="version: 1\ncheckpoints: {a: {}}\ngates: {commit: /x, needs: a}")
    given = {"repo_path": str(tmp_path), "message": "m"}
    repo.sh("touch x y; git add y")
    assert not around(repo, "mcp__git__git_commit", given, "git commit -m m").denial
    repo.sh("git add x")
    assert around(repo, "mcp__git__git_commit", given, "git commit -m m").denial
    assert repo.sh("git ls-tree --name-only HEAD x y") == "y"


def test_what_an_mcp_tools_command_writes_is_a_breach(repo):
    reply = around(repo, "mcp__shell__run", {"command": "make"}, "echo y > src/app.py")
    assert "BREACH. src/app.py" in reply.context


def test_the_denial_says_how_to_name_a_remote_service_and_that_opens_no_push(repo):
    page = ("mcp__wiki__update_page", {"path": "guides/start"})
    line = repo.tool(*page).denial.split("human to add `")[1].partition("`")[0]
    assert line == "remote_tools: [mcp__wiki__*]"
    repo.put(
        {"phasegate.yaml": f"{repo.read('phasegate.yaml')}\n{line[:-1]}, mcp__ssh__*, mcp__github__*]\n"}
    )
    repo.do("adopt")
    assert (
        not repo.tool(*page).denial and not repo.tool("mcp__ssh__exec", {"command": "rm src/app.py"}).denial
    )
    assert repo.tool("mcp__files__write_file", {"path": "src/app.py"}).denial
    assert repo.tool("mcp__github__create_or_update_file", {**FORGE, "path": "src/app.py"}).denial
    assert repo.verify()["verified"]


@pytest.mark.slow
def test_doctor_finds_a_matcher_that_lists_names_and_init_renews_it(repo):
    settings = json.loads(repo.read(".claude/settings.json"))
    settings["hooks"]["PreToolUse"][0]["matcher"] = "^(Write|Edit|MultiEdit|NotebookEdit|Bash|mcp__.*)$"
    repo.put({".claude/settings.json": json.dumps(settings)})
    done = repo.cli("doctor")
    assert "lists names" in done.text and "phasegate init" in done.text and done.returncode == 1
    repo.cli("init", typed="")
    assert repo.cli("doctor").returncode == 0
