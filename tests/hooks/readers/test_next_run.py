"""The run that `status` names next gives a result, for whoever follows it at the root."""

import json

import pytest

from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import results
from phasegate.statemachine.evidence.messages import rerun
from phasegate.statemachine.evidence.rules import with_run
from phasegate.statemachine.masking import masked_command
from tests.hooks.readers.test_junit import CLEAN, SPEC
from tests.hooks.readers.test_readers import SPECS
from tests.statemachine.evidence.test_evidence import building, tests

pytestmark = pytest.mark.slow

RUN = "phasegate run -- "


@pytest.mark.parametrize(
    "pinned",
    [
        "! ls missing",
        "A='b c' sh -c 'test -n \"$A\"'",
        "ls *.py > /dev/null",
        "ls\nls 'test_a.py'",
        "cd .",
        "time ls",
        "ls -d 'test_a.py' \".\"",
        "ls # all",
        "touch test_a.py && ls",
    ],
)
def test_following_a_pinned_command_in_a_terminal_satisfies_the_guard(tmp_path, pinned):
    repo = building(tmp_path, json.dumps({"command": pinned}))
    repo.sh(repo.status()["next"]["command"])
    assert tests(repo) == ("pass", True)


def test_a_run_in_another_folder_is_shown_and_repeated_there(tmp_path):
    repo = building(tmp_path, "{reader: junit, path: web/junit.xml}")
    repo.put({"web/clean.xml": CLEAN, "web/runner.sh": "cp clean.xml junit.xml; test ! -f broken"})
    repo.cli("run", "--", "touch broken ../new.py; A=1 sh runner.sh || true", cwd="web")
    assert repo.events("evidence")[0]["data"]["command"].startswith("cd web && touch")
    repo.sh("rm web/broken")
    repo.bash(repo.status()["next"]["command"])
    assert tests(repo) == ("pass", True)


@pytest.mark.parametrize(
    ("kind", "command", "expected"),
    [
        ("tests", "pytest -q", "pytest -q"),
        ("tests", "uv run pytest -m 'not slow' tests 2>&1 | tail", "uv run pytest -m 'not slow' tests"),
        ("tests", "TOKEN=a timeout 5 python -m pytest -x > log || true", "python -m pytest -x"),
        ("tests", "pytest -q --password a tests", "pytest -q"),
        ("tests", "sed -i s/a/b/ a.py && .venv/bin/pytest", ".venv/bin/pytest"),
        ("tests", "git stash; pytest; git stash pop", "pytest"),
        ("tests", "cat > a.py <<EOF\na\nEOF\npytest tests", "pytest tests"),
        ("tests", "bash -c 'pytest -v | tail'", "pytest -v"),
        ("tests", "pytest tests/test_a.py::test_one -k one", "pytest tests"),
        ("tests", "pytest tests/*.py", "pytest tests"),
        ("tests", "pytest --lf", "pytest"),
        ("tests", "pytest tests; pytest web", "pytest tests web"),
        ("tests", "for d in tests web; do pytest $d; done", "pytest tests web"),
        ("tests", "cd web && pytest -q", "'cd web && pytest -q'"),
        ("tests", "cd web && pytest ../tests", "'cd web && pytest ../tests'"),
        ("tests", "cd ROOT && pytest -q", "pytest -q"),
        ("tests", "cd ROOT/web && .venv/bin/pytest", "'cd web && .venv/bin/pytest'"),
        ("tests", "uv run --directory web pytest", "'cd web && uv run pytest'"),
        ("tests", "source .venv/bin/activate && pytest", "'source .venv/bin/activate && pytest'"),
        ("compile", "python -m clingo a.lp 0 | tail", "python -m clingo a.lp 0"),
        ("compile", "cat a.lp | clingo", "clingo a.lp"),
        ("compile", "clingo a.lp mistyped.lp", "clingo a.lp"),
        ("junit", "CI=1 npm test 2>&1 | tail -5", "npm test"),
        ("junit", "npx prettier --write . && npx jest a --token b; echo done", "npx jest a"),
        ("junit", "(cd web && npm ci); timeout -s INT 9 npm test", "npm test"),
        ("junit", "(cd web && npm test)", "'cd web && npm test'"),
        (
            "junit",
            "go test ./... 2>&1 | head | go-junit-report > junit.xml",
            "'set -o pipefail && go test ./... 2>&1 | go-junit-report > junit.xml'",
        ),
        (
            "junit",
            "go test > log; go-junit-report < log > junit.xml",
            "'go test > log; go-junit-report < log > junit.xml'",
        ),
    ],
)
def test_only_the_test_run_is_repeated_and_it_clears_the_failure(tmp_path, kind, command, expected):
    for name in ("tests/test_a.py", "web/a", "a.lp", "junit.xml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(CLEAN)
    spec, root = {**SPECS, "junit": SPEC}[kind], str(tmp_path)

    def run(text, verdict, output, code):
        reading = results.read(
            spec, Script(text, root), Outcome(output, code), root, {"reports": {spec.get("path"): {}}}, []
        )
        return {**vars(reading), "verdict": verdict, "command": masked_command(text), "content": "same"}

    failure = run(command.replace("ROOT", root), "fail", "Test Suites: 1 failed\n", 1)
    assert rerun(spec, failure) == RUN + expected
    again = run(expected.strip("'") if expected.startswith("'") else expected, "pass", "", 0)
    assert with_run([failure], again) == [again]
