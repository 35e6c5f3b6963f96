"""A JUnit report is judged together with its runner's exit code and output."""

import pytest

from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import results
from phasegate.hooks.readers.junit import Tally
from phasegate.statemachine.evidence.rules import with_run
from tests.statemachine.evidence.test_evidence import building, tests
from tests.support import cases

SPEC = {"reader": "junit", "path": "junit.xml"}
REAL = {case["id"]: case for case in cases("junit.jsonl")}
CLEAN = REAL["jest-pass"]["report"]


def read(root, command, report=CLEAN, code=0, output="", spec=SPEC, earlier=()):
    (root / "junit.xml").write_text(report)
    script = Script(command, str(root))
    return results.read(
        spec, script, Outcome(output, code), str(root), {"reports": {"junit.xml": {}}}, earlier
    )


@pytest.mark.parametrize("case", REAL.values(), ids=REAL)
def test_real_runners_are_read_exactly(tmp_path, case):
    command, report, output = case["command"], case["report"], case["output"]
    assert case["expect"] == {
        "as_run": read(tmp_path, command, report, case["exit_code"], output).verdict,
        "code_hidden": read(tmp_path, f"{command} 2>&1 | tail -40", report, 0, output).verdict,
        "all_hidden": read(tmp_path, f"{command} 2>&1 | tail -0", report).verdict,
    }


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [
        ("npm run build && jest && echo ok", 0, "pass"),
        ("set -o pipefail; jest | tail", 0, "pass"),
        ("set -o pipefail; jest | tail", 1, "fail"),
        ("jest && echo ok", 1, "fail"),
        ("make test", 2, "fail"),
        ("cargo nextest run", 100, "fail"),
        ("phpunit", 255, "fail"),
        ("timeout 9 jest", 124, "inconclusive"),
        ("jest && grep x a", 1, "inconclusive"),
        ("jest || true", 0, "inconclusive"),
        ("! jest", 0, "inconclusive"),
        ("jest; npm run lint", 0, "inconclusive"),
        ("jest | node pretty.js", 0, "inconclusive"),
        ("yes | pytest --junitxml junit.xml | tail", 0, "inconclusive"),
        ("phasegate run -- jest; npm run lint", 0, None),
        ("go test ./... | go-junit-report > junit.xml", 0, "pass"),
        ("go test -v ./... 2>&1 | go-junit-report -set-exit-code > junit.xml", 0, "pass"),
        ("go test -v ./... 2>&1 | go-junit-report -set-exit-code > junit.xml", 1, "fail"),
        ("go test -v ./... | tee log | go-junit-report -out junit.xml; echo done", 0, "pass"),
        ("go test -v ./... | go-junit-report | tee junit.xml", 0, "pass"),
        ("go test -v ./... > log; go-junit-report < log > junit.xml", 0, "pass"),
        ("go test -v ./... | tee log; cat log | go-junit-report > junit.xml", 0, "pass"),
        ("go test -v ./... | head | go-junit-report > junit.xml", 0, "inconclusive"),
        ("timeout 9 go test -v ./... | go-junit-report > junit.xml", 0, "inconclusive"),
        ("cat old.log | go-junit-report > junit.xml", 0, "inconclusive"),
        ("go-junit-report -in old.log -out junit.xml", 0, "inconclusive"),
        ("cat old.xml | tee junit.xml; node a.js", 0, None),
    ],
)
def test_a_clean_report_needs_an_exit_code_or_a_converter(tmp_path, command, code, expected):
    reading = read(tmp_path, command, code=code)
    assert (reading and reading.verdict) == expected


def test_a_failure_is_one_even_if_its_report_cannot_be_read(tmp_path):
    assert read(tmp_path, "jest", "<testsuite>", 1).verdict == "fail"
    assert read(tmp_path, "jest | tail", "<testsuite><testcase><failure/>").verdict == "fail"


def test_against_exit_code_0_only_the_runners_last_summary_counts(tmp_path):
    failed, passed = (REAL[name]["output"] for name in ("jest-file-does-not-load", "jest-pass"))
    assert read(tmp_path, "npm test", output=failed).verdict == "fail"
    assert read(tmp_path, "npm test", output=failed + passed).verdict == "pass"


def test_a_pinned_command_may_hide_its_runners_exit_code(tmp_path):
    spec, failed = {**SPEC, "command": "jest | tail"}, REAL["jest-file-does-not-load"]["output"]
    assert read(tmp_path, "jest | tail", spec=spec).verdict == "pass"
    assert read(tmp_path, "jest | tail", output=failed, spec=spec).verdict == "fail"


@pytest.mark.parametrize(
    ("name", "failing", "passing", "clears"),
    [
        ("jest-file-does-not-load", "jest", "npx jest --verbose", True),
        ("jest-file-does-not-load", "jest | tail", "jest", True),
        ("jest-file-does-not-load", "jest", "jest a.test.js", False),
        ("jest-file-does-not-load", "jest", "ONLY=a jest", False),
        ("jest-file-does-not-load", "jest", "cd a && jest", False),
        ("jest-file-does-not-load", "jest a b", "jest a", False),
        ("jest-file-does-not-load", "jest a b", "jest", True),
        ("jest-file-does-not-load", "npm test -- -t a", "npm run test", True),
        ("jest-file-does-not-load", "npm test", "npm run test:unit", False),
        ("jest-file-does-not-load", "A=1 jest a --token x", "jest a", True),
        ("jest-under-covered", "jest --coverage", "jest", False),
        ("maven-another-class-fails", "mvn test", "mvn test -Dtest=ATest", False),
        ("maven-another-class-fails", "mvn test -Pslow", "mvn test", False),
        ("maven-another-class-fails", "mvn -B test", "mvn clean test", True),
        ("vitest-file-does-not-load", "vitest run", "vitest run", True),
        ("vitest-file-does-not-load", "vitest run", "vitest run a", False),
        ("node-file-does-not-load", "node --test", "node --test", True),
        ("pytest-file-does-not-load", "pytest", "pytest -q", True),
        ("gotestsum-does-not-build", "gotestsum ./...", "gotestsum ./...", True),
        ("gotestsum-does-not-build", "gotestsum ./...", "gotestsum ./a", False),
    ],
)
def test_a_failure_outside_the_cases_stands_until_as_wide_a_run_passes(
    tmp_path, name, failing, passing, clears
):
    case, runs = REAL[name], []
    failure = case["report"], 0 if "|" in failing else case["exit_code"], case["output"]
    for command, ending in ((failing, failure), (passing, ())):
        reading = read(tmp_path, command, *ending, earlier=runs)
        runs = with_run(runs, {**vars(reading), "command": command, "content": "same"})
    assert [run["verdict"] for run in runs] == (["pass"] if clears else ["fail", "pass"])


def test_the_agent_is_told_how_to_get_a_sure_result(tmp_path):
    repo = building(tmp_path, "{reader: junit, path: junit.xml}")
    repo.put({"clean.xml": CLEAN, "runner.sh": "cp clean.xml junit.xml; test ! -f broken", "broken": ""})
    assert "run `phasegate run -- sh runner.sh`" in repo.bash("sh runner.sh 2>&1 | tail").context
    assert "names no failed test" in repo.bash("sh runner.sh").context
    repo.bash("sh runner.sh | tail")
    assert tests(repo) == ("fail", True) and repo.verify()["verified"]


FAILS, PASSES = '<testcase classname="a" name="t"><failure/></testcase>', '<testcase classname="a" name="t"/>'


@pytest.mark.parametrize(
    ("report", "retried"),
    [
        (f'<testsuite failures="2">{FAILS}{FAILS}{PASSES}</testsuite>', 1),
        (f"<testsuite>{PASSES}{FAILS}</testsuite>", None),
        (f"<testsuites><testsuite>{FAILS}</testsuite><testsuite>{PASSES}</testsuite></testsuites>", None),
        (f'<testsuite failures="2">{FAILS}{PASSES}</testsuite>', None),
        (f'<testsuite>{FAILS}{PASSES}<testcase name="u"><error/></testcase></testsuite>', None),
    ],
)
def test_a_failure_is_forgiven_only_if_the_same_case_of_the_same_suite_then_passes(tmp_path, report, retried):
    (path := tmp_path / "report.xml").write_text(report)
    tally = Tally(set())
    assert tally.read([str(path)]) is None
    tally.forgive_retries()
    assert (None if tally.claimed_failures else tally.retried) == retried
