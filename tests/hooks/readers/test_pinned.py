"""A pinned command is judged as the shell judges it, and a near miss is told that it did not count."""

import subprocess

import pytest

from phasegate.hooks import evidence
from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.statemachine.projects import open_project
from tests.hooks.readers.test_readers import PASSED, verdict
from tests.statemachine.evidence.test_evidence import building, tests

FAILED = "F  [100%]\nFAILED test_a.py::test_one\n1 failed in 0.01s\n"


@pytest.mark.parametrize("around", ["%s", "cd . && %s", "(%s) 2>&1", "{ %s; } && echo ok", "set +x; %s"])
@pytest.mark.parametrize(
    "pinned",
    [
        "! pytest -q",
        "pytest -q || true",
        "pytest -q; test $? -eq 1",
        "pytest -q; [[ $? == 1 ]]",
        "pytest -q; code=$?; exit $code",
        "ls && ! pytest -q",
        "pytest -q | tail -1",
        "! pytest -q | grep -q FAILED",
        "set -o pipefail; pytest -q | cat",
        "if pytest -q; then false; fi",
        '[[ -z "$(pytest -q | grep FAILED)" ]]',
    ],
)
def test_a_pinned_command_agrees_with_the_shell(tmp_path, pinned, around):
    command = around % pinned
    for output, code in ((PASSED, 0), (FAILED, 1)):
        runner = f"pytest() {{ printf %s '{output}'; return {code}; }}\n"
        done = subprocess.run(["bash", "-c", runner + command], capture_output=True, text=True, cwd=tmp_path)
        found = verdict(tmp_path, command, done.stdout, done.returncode, {"command": pinned})
        is_unsure = command.startswith("set +x") and done.returncode  # an option may be what failed it
        assert found == ("fail" if done.returncode else "pass") or (is_unsure and found == "inconclusive")


@pytest.mark.parametrize(
    ("pinned", "command", "expected"),
    [
        ("! pytest -q", "!  pytest '-q' 2>&1", "pass"),
        ("! pytest -q", "make lint && ! pytest -q", "pass"),
        ("! pytest -q", "timeout 60 bash -c '! pytest -q'", "pass"),
        ("! pytest -q", "pytest -q", None),
        ("pytest -q", "! pytest -q", None),
        ("! pytest -q", "! timeout 0.1 pytest -q", None),
        ("! pytest -q", "! pytest -q; echo done", "inconclusive"),
        ("! pytest -q", "! pytest -q || true", "inconclusive"),
        ("! pytest -q", "! pytest -q | grep nothing", "inconclusive"),
        ("! pytest -q", "ls || ! pytest -q", "inconclusive"),
        ("! pytest -q", "trap 'exit 0' EXIT; ! pytest -q", "inconclusive"),
        ("a && ! b", "a; ! b", "inconclusive"),
        ("a && ! b", "a && b", None),
        ("a; test $? -eq 1", "b && a; test $? -eq 1", "inconclusive"),
        ("a; test $? -eq 1", "a; test $((1)) -eq 1", None),
        ("a; [ $? -eq 1 ]", "a; [ $? -eq 0 ]", None),
        ("a; [ $? -eq 1 ]", "a", None),
        ("! a 2>&1 | grep x", "! a | grep x", "inconclusive"),
        ("a | check", "a && check", None),
        ("a | tee log", "set -o pipefail; a | tee log", "pass"),
        ("a > out; diff out wanted", "a; diff out wanted", None),
        ("[[ -f done ]]", "[[ -f done ]]", "pass"),
    ],
)
def test_exit_code_0_is_a_pass_only_if_it_is_the_pinned_commands_own(tmp_path, pinned, command, expected):
    assert verdict(tmp_path, command, spec={"command": pinned}) == expected


@pytest.mark.parametrize(
    ("reader", "pinned", "output", "expected"),
    [
        ("pytest", "! pytest -q", FAILED, "pass"),
        ("pytest", "pytest -q || true", FAILED, "fail"),
        ("pytest", "pytest -q | tail -3", PASSED, "pass"),
        ("clingo", "clingo a.lp || true", "UNSATISFIABLE\n", "fail"),
        ("clingo", "clingo a.lp || true", "SATISFIABLE\n", "pass"),
    ],
)
def test_a_named_reader_judges_unless_a_failure_is_asked_for(tmp_path, reader, pinned, output, expected):
    assert verdict(tmp_path, pinned, output, 0, {"reader": reader, "command": pinned}) == expected


def test_an_inverted_run_is_judged_alike_by_the_hook_and_by_run(tmp_path):
    repo = building(tmp_path, '{command: "! pytest -q"}')
    repo.bash("! pytest -q")
    repo.put({"broken": ""})
    assert "did not count" not in repo.bash("phasegate run -- '! pytest -q'").context
    assert [event["data"]["verdict"] for event in repo.events("evidence")] == ["fail", "pass"]
    repo.do("submit build")


def test_run_speaks_bash(tmp_path):
    pinned = "set -o pipefail; [[ -f test_a.py ]] | cat"
    repo = building(tmp_path, f'{{command: "{pinned}"}}')
    assert repo.cli("run", "--", pinned).returncode == 0 and tests(repo) == ("pass", True)
    done = repo.cli("run", "--", "!", "ls")
    assert done.returncode == 1 and "Nothing was recorded" in done.stderr


def test_the_hook_sees_into_code_that_is_given_to_run(repo):
    assert repo.refusal("phasegate run -- 'ls && rm src/app.py'")
    assert repo.refusal("phasegate run -- 'phasegate approve plan'")


def said_of(repo, command):
    script, actor = Script(command, str(repo.path)), {"kind": "agent", "name": "", "channel": "hook"}
    project = open_project(str(repo.path))
    return "".join(
        project.transact(lambda tx, at: evidence.record(tx, at, script, Outcome("", 0), None, actor, None))
    )


@pytest.mark.parametrize(
    ("pinned", "alike", "unrelated"),
    [
        (
            "pytest -q tests",
            "python -m pytest -q tests, pytest, pytest -q tests -x, cd src && pytest -q tests, "
            "uv run pytest -q tests, A=1 pytest -q tests, ! pytest -q tests, .venv/bin/pytest -q tests",
            "python script.py, pytest --version, pip install pytest, cd /usr && pytest, phasegate run -- pytest",
        ),
        ("npm test", "npm run test, npm t, npm test -- a, yarn test", "npm ci, npm run lint, npm i test"),
        (
            "make test | tail",
            "make -j4 test, make -j 4 test, make lint test, make test",
            "make lint, make, tail a",
        ),
        ("python check.py", "python3 check.py -v, ./check.py", "python script.py, python -c pass"),
        ("ruff check .", "ruff check src", "ruff format ."),
    ],
)
def test_a_near_miss_is_told_what_would_count(tmp_path, pinned, alike, unrelated):
    repo = building(tmp_path, f'{{command: "{pinned}"}}', git=False)
    for command in alike.split(", "):
        assert f"did not count as tests: only `{pinned}` does" in said_of(repo, command), command
    for command in unrelated.split(", "):
        assert not said_of(repo, command), command
    assert not repo.events("evidence")


def test_a_near_miss_is_told_by_the_hook_and_by_run_but_only_in_a_session(tmp_path):
    repo = building(tmp_path, "{command: sh a.sh}, other: {command: sh a.sh all}")
    repo.put({"a.sh": ""})
    assert "Run `phasegate run -- sh a.sh` there" in repo.bash("bash a.sh").context
    assert "Run `phasegate run -- sh a.sh` there" in repo.cli("run", "--", "bash", "a.sh").stderr
    assert repo.bash("sh a.sh all").context == "Tests Passed"
    assert repo.human("abandon", reason="enough")["ok"]
    assert not repo.bash("bash a.sh").context


def test_the_hook_records_a_pinned_command_that_changes_no_file(tmp_path):
    repo = building(tmp_path, '{command: "! grep -q TODO test_a.py"}')
    repo.bash("! grep -q TODO test_a.py")
    assert tests(repo) == ("pass", True)
