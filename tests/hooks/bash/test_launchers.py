"""A launcher that phasegate does not know, in front of a program that it does."""

import os

import pytest

from phasegate.hooks.bash.script import Script
from tests.support import Repo

LAUNCHER = """#!/bin/bash
while [ $# -gt 0 ]; do
  case "$1" in
    --run) exec sh -c "$2";;
    --cd) cd "$2"; shift;;
    *) [ "$(type -t "$1")" = file ] && exec "$@";;
  esac
  shift
done
"""
"""Runs the first program among its arguments."""
CONDENSER = """#!/bin/bash
said=$("$@"); code=$?
echo "Pytest: $(tail -1 <<< "$said" | sed 's/ in .*//')"; exit $code
"""
TESTS = {"src/app.py": "x = 1\n", "tests/test_a.py": "def test_a(): pass\n"}


def slow(*values):
    return [pytest.param(each, marks=pytest.mark.slow) for each in values]


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    folder = Repo(tmp_path / "bin")
    folder.put(dict.fromkeys(("mise", "direnv", "nix", "op", "dotenvx", "frob", "rtk"), LAUNCHER))
    folder.sh("chmod +x *")
    monkeypatch.setenv("PATH", str(folder.path), prepend=os.pathsep)
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "mise exec -- git push origin HEAD",
        "rtk git push origin HEAD",
        *slow(
            "direnv exec . git push origin HEAD",
            "nix develop .#dev -c git push origin HEAD",
            "op run --env-file=.env -- git push origin HEAD",
            "dotenvx run -- git -C . push origin HEAD",
            "frob git push origin HEAD",
            "frob -v 3 op run -- timeout 9 git push origin HEAD",
            "frob --run 'git status && git push origin HEAD'",
            "nix develop -c bash -c 'git push origin HEAD'",
            "cd .. && frob --cd project -- git push origin HEAD",
            "bash ../bin/frob git push origin HEAD",
            "flock ../lock git push origin HEAD",
            "flock ../lock --command 'git push origin HEAD'",
            "echo HEAD | xargs git push origin",
            "mise exec -- git commit --allow-empty -m more && mise exec -- git push origin HEAD",
        ),
    ],
)
def test_a_push_behind_a_launcher_arrives_only_once_approved(flow, command):
    flow.with_plan().put({"app.py": "x = 2\n"})
    flow.commit()
    assert flow.bash(command).refused and not flow.sh("git ls-remote origin feature")
    flow.bash("sh check.sh")
    flow.do("submit build", "approve build").commit()
    assert not flow.bash(command).denial
    assert flow.sh("git -C ../origin show feature:app.py") == "x = 2"


@pytest.mark.parametrize(
    "command",
    [
        "mise exec -- rm src/app.py",
        "frob sed -i s/1/2/ src/app.py",
        *slow(
            "frob touch src/new.py",
            "frob cp .gitignore src/app.py",
            "rtk mv src/app.py ..",
            "direnv exec . truncate -s0 src/app.py",
            "echo x | op run -- tee src/app.py",
            "nix develop -c sh -c 'echo x > src/app.py'",
            "frob --cd src -- rm app.py",
            "frob --run 'cd src; rm app.py'",
        ),
    ],
)
def test_a_write_behind_a_launcher_is_refused(repo, command):
    assert repo.bash(command).denial and not repo.sh("git status --porcelain")
    repo.sh(command)
    assert repo.sh("git status --porcelain src")


def test_the_humans_commands_and_phasegates_files_are_protected_behind_a_launcher(repo):
    repo.planned()
    for command in (
        "mise exec -- python -m phasegate approve build",
        "nix develop -c sh -c 'phasegate approve build'",
        "frob --run 'phasegate doctor --repair'",
        "op run -- rm phasegate.yaml",
    ):
        assert repo.refusal(command), command


@pytest.mark.parametrize(
    "command",
    [
        "echo git push",
        "grep rm src/app.py",
        "man git push",
        "tldr git push",
        "rtk grep rm src/app.py",
        "mise exec -- echo git push",
        "mise exec -- grep -- rm src/app.py",
        "docker run --rm image rm src/app.py",
        "docker compose exec app git push",
        "op run -- docker exec app git push",
        "ssh host git push",
        "ssh host 'cd app && git push'",
        "kubectl exec pod -- rm src/app.py",
        "aws s3 cp src/app.py s3://bucket/app.py",
        "frob cp src/app.py bucket:app.py",
        "frob bucket rm src/app.py",
        "frob install src/app.py other",
        "npm rm src",
        "npm run zip site",
        "mise exec -- pip install requests flask",
        "mise exec -- npm rm src",
        "bundle exec pod install a b",
        "frob docker run image -- git push",
        "pip install pytest",
        "uv add --dev pytest",
        "sudo apt-get install -y git rsync python3",
        "brew help git push",
        "make pytest",
        "gh issue create --title 'git push fails' --label git",
        "frob --message 'git push fails'",
        "psql -c 'truncate logs'",
        "pass git push",
        "python -c 'print(1)' git push",
    ],
)
def test_words_that_are_only_data_start_nothing(tmp_path, command):
    Repo(tmp_path).put(TESTS)
    assert [step.argv for step in Script(command, str(tmp_path)).steps if step.launcher] == []


@pytest.mark.parametrize(
    "launcher",
    [
        "nix-shell -p git jq --run '%s'",
        "guix shell git python -- %s",
        "mise exec python -- dotenvx run -f .env -- %s",
        "aws-vault exec dev %s",
        "micromamba run -n test %s",
        "pnpm exec %s",
        "npx -c '%s'",
        "npx cross-env A=1 %s",
        "sshpass -p add %s",
        "fish -c '%s'",
        "python retry.py %s",
        "$(cat runner) %s",
    ],
)
def test_the_program_is_found_among_a_launchers_own_words(tmp_path, launcher):
    steps = Script(launcher % "git push origin", str(tmp_path)).steps
    assert [step.argv for step in steps if step.name == "git"] == [["git", "push", "origin"]]


def test_what_a_launcher_does_besides_is_still_laid_to_its_call(repo, programs):
    programs.put({"frob": "#!/bin/sh\necho y > src/app.py"})
    assert "BREACH" in repo.do("begin t").bash("frob run -- touch ../x").context
    assert [each["command"] for each in repo.status()["breaches"]] == ["frob run -- touch ../x"]


def project_with(tmp_path, evidence):
    workflow = f"version: 2\ncheckpoints: {{build: {{covers: '**', evidence: {{tests: {evidence}}}}}}}"
    return Repo(tmp_path / "project").set_up(TESTS, workflow=workflow).do("begin t")


def verdicts(repo):
    return [each["data"]["verdict"] for each in repo.events("evidence")]


def test_pytest_behind_a_launcher_counts_by_its_summary_and_hides_no_failure(tmp_path, programs):
    repo = project_with(tmp_path, "{reader: pytest}")
    repo.bash("mise exec -- pytest -q")
    repo.put({"tests/test_b.py": "def test_b(): assert 0\n"})
    programs.put({"frob": '#!/bin/sh\n"$@" -k test_a', "op": '#!/bin/sh\n"$@"; exit 0'})
    repo.bash("op pytest -q")
    assert "narrower" in repo.bash("frob pytest -q").context
    assert verdicts(repo) == ["pass", "fail", "pass"] and not repo.ask("submit", "build")["ok"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("evidence", "command"),
    [
        ("{command: mise exec -- pytest -q}", "mise exec -- pytest -q"),
        ("{reader: junit, path: r.xml}", "mise exec -- pytest -q --junitxml r.xml"),
    ],
)
def test_a_pinned_command_and_a_report_go_by_the_launchers_exit_code(tmp_path, evidence, command):
    repo = project_with(tmp_path, evidence)
    repo.bash(command)
    assert verdicts(repo) == ["pass"]


def rewritten(repo, command, to):
    """The client tells the hook before the call of the agent's command, and the hook after it of the new one."""
    payload = repo.payload("PreToolUse", "Bash", {"command": command})
    assert not repo.send(payload).denial
    output, _, code = repo.sh(f"{to} 2>&1 && echo ' 0' || echo \" $?\"").rpartition(" ")
    return repo.send(repo.after({**payload, "tool_input": {"command": to}}, output, int(code))).context


@pytest.mark.parametrize("evidence", ["{command: pytest -q}", *slow("{reader: pytest}")])
def test_pytest_counts_when_another_hook_puts_rtk_in_front(tmp_path, programs, evidence):
    repo = project_with(tmp_path, evidence)
    programs.put({"rtk": CONDENSER})
    assert "Passed: 1" in rewritten(repo, "pytest -q", "rtk pytest -q")
    repo.put({"tests/test_b.py": "def test_b(): assert 0\n"})
    rewritten(repo, "pytest -q", "rtk pytest -q")
    assert verdicts(repo) == ["pass", "fail"]


@pytest.mark.slow
def test_a_condensed_summary_is_no_pass_without_the_exit_code(tmp_path, programs):
    repo = project_with(tmp_path, "{reader: pytest}")
    programs.put({"rtk": CONDENSER})
    assert "phasegate run -- pytest" in rewritten(repo, "pytest -q | cat", "rtk pytest -q | cat")
    assert verdicts(repo) == ["inconclusive"]


@pytest.mark.parametrize("to", ["rtk test -f src/app.py", *slow("true")])
def test_the_agent_is_told_when_a_rewritten_command_does_not_count(tmp_path, to):
    repo = project_with(tmp_path, "{command: ls src}")
    said = rewritten(repo, "ls src", to)
    assert "Another hook rewrote" in said and "`phasegate run -- ls src`" in said and verdicts(repo) == []


def test_what_a_rewritten_command_changes_is_laid_to_its_call(repo):
    script = "python -c \"open('src/app.py', 'w')\""
    assert "BREACH" in rewritten(repo, script, f"rtk {script}")
    assert "python -c" in repo.status()["breaches"][0]["command"]
