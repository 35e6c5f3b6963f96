"""Globs of reports, `dir`, and what each reader takes for a test that ran and failed."""

import subprocess

import pytest

from phasegate.hooks.bash.script import Script
from phasegate.hooks.call import Outcome
from phasegate.hooks.readers import junit, results
from phasegate.statemachine.evidence.messages import rerun

GLOB = {"reader": "junit", "path": "**/out/TEST-*.xml"}
RED = {"expect": "fail"}
SUMMARY = "collected 2 items\n=== 1 failed, 1 passed in 0.01s ===\n"


def report(inner="", name="works", owner="a.B"):
    return f'<testsuite><testcase classname="{owner}" name="{name}">{inner}</testcase></testsuite>'


def put(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def read(root, spec, command, files=(), code=0, output=""):
    """`files` are what the command writes."""
    start = {"reports": {spec["path"]: junit.marks(spec["path"], str(root))}} if "path" in spec else {}
    put(root, dict(files))
    return results.read(spec, Script(command, str(root)), Outcome(output, code), str(root), start, [])


def test_the_reports_of_one_run_add_up_and_older_ones_are_left_out(tmp_path):
    put(tmp_path, {"out/TEST-old.xml": report("<failure/>")})
    assert read(tmp_path, GLOB, "mvn test") is None
    assert read(tmp_path, GLOB | {"command": "mvn test"}, "mvn test").why == "it wrote no report"
    files = dict.fromkeys(["out/TEST-a.xml", "x/y/out/TEST-b.xml", "node_modules/out/TEST-c.xml"], report())
    (tmp_path / "loop").symlink_to(".")
    reading = read(tmp_path, GLOB, "mvn test", files)
    assert (reading.verdict, reading.counts["passed"]) == ("pass", 2)


@pytest.mark.parametrize(
    ("second", "verdict"), [(report("<error/>"), "fail"), ("<testsuite", "inconclusive")]
)
def test_one_bad_report_among_many_is_no_pass(tmp_path, second, verdict):
    files = {"out/TEST-a.xml": report(), "out/TEST-b.xml": second, "out/TEST-c.xml": report()}
    assert read(tmp_path, GLOB, "mvn test", files).verdict == verdict


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("rm -f out/TEST-*.xml && mvn test", True),
        ("cp saved/TEST-a.xml out/ && mvn validate", False),
        ("cp -r saved/. out && mvn validate", False),
        ("touch out/*.xml && mvn validate", False),
        ("mvn test && rm out/TEST-bad.xml", False),
    ],
)
def test_reports_that_a_file_tool_handled_are_no_run(tmp_path, command, counts):
    put(tmp_path, {"saved/TEST-a.xml": report()})
    assert bool(read(tmp_path, GLOB, command, {"out/TEST-a.xml": report()})) == counts


# fmt: off
@pytest.mark.parametrize(("text", "output", "code", "mishap"), [
    (report("<failure/>"),                                       "", 1, None),
    (report('<error type="UnsupportedOperationException"/>'),    "", 1, None),
    (report("<failure/>"),                 "Jest: coverage threshold not met", 1, None),
    (report('<error message="collection failure"/>', owner=""),  "", 2, "collection"),
    (report("<failure/>", name="a.test.js"),                     "", 1, "collection"),
    (report("<failure/>", name="initializationError"),           "", 1, "collection"),
    (report("<failure/>"),                 "  ● Test suite failed to run\n", 1, "collection"),
    (report('<error message="failed on setup with x"/>'),        "", 1, "setup"),
    (report("<error/>", owner="unittest.loader._FailedTest"),    "", 1, "collection"),
    (report("<error/>", name=""),                                "", 1, "setup"),
    (report("<error/>", name="a.B"),                             "", 1, "setup"),
    (report("<failure/>", name="classMethod"),                   "", 1, "setup"),
    (report(),                                                   "", 1, "no_test"),
    (report("<skipped/>"),                                       "", 0, "no_test"),
    ("<testsuites/>",                                            "", 0, "no_test"),
    (report("<failure/>"),                                       "", 137, "crash"),
    (report("<failure/>"), "[ERROR] x The forked VM terminated without properly saying goodbye", 1, "crash"),
])
def test_a_report_must_show_a_test_that_ran_and_failed(tmp_path, text, output, code, mishap):
    reading = read(tmp_path, GLOB | RED, "make test", {"out/TEST-a.xml": text}, code, output)
    assert (reading.verdict, reading.error_type) == ("inconclusive" if mishap else "fail", mishap)


@pytest.mark.parametrize(("pinned", "command", "output", "code", "verdict"), [
    (None,        "pytest",                                    SUMMARY, 1,   "fail"),
    (None,        "pytest 2>&1 | tail",                        SUMMARY, 0,   "fail"),
    ("make test", "make test",                                 SUMMARY, 2,   "fail"),
    ("make a && pytest", "make a && pytest",                   SUMMARY, 1,   "fail"),
    ("make test", "make test",                                 "",      2,   "inconclusive"),
    ("pytest",    "pytest",                      "pytest: not found",   127, "inconclusive"),
    (None,        "pytest",                                    SUMMARY, 139, "inconclusive"),
    (None,        "pytest",  f"worker 'gw0' crashed while running 'a'\n{SUMMARY}", 1, "inconclusive"),
    (None,        "pytest >/dev/null; cat old.log",            SUMMARY, 0,   "inconclusive"),
    (None,        "pytest; echo '1 failed, 1 passed in 0.1s'", SUMMARY, 0,   "inconclusive"),
    (None,        "pytest nothing; echo '1 failed in 0.1s'", "1 failed in 0.1s\n", 0, "inconclusive"),
])
def test_pytest_itself_must_count_a_failed_test(tmp_path, pinned, command, output, code, verdict):
    spec = {"reader": "pytest", **RED} | ({"command": pinned} if pinned else {})
    assert read(tmp_path, spec, command, code=code, output=output).verdict == verdict


@pytest.mark.parametrize(("command", "by_reader", "when_pinned"), [
    ("cd api && pytest",        True,  True),
    ("(cd api && pytest)",      True,  True),
    ("cd api/tests && pytest",  True,  False),
    ("cd api && pytest ../web", False, False),
    ("cd web && pytest",        False, False),
    ("pytest",                  False, False),
    ("pytest api",              False, False),
])
def test_a_run_counts_only_in_its_folder(tmp_path, command, by_reader, when_pinned):
    put(tmp_path, {"api/tests/a": "", "web/a": ""})
    for spec, counts in (({"reader": "pytest"}, by_reader), ({"command": "pytest"}, when_pinned)):
        assert bool(read(tmp_path, spec | {"dir": "api"}, command)) == counts
# fmt: on


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize("folder", ["api", "my app's", "-x", "$(a)b"])
@pytest.mark.parametrize("pinned", ["sh t", "sh a && sh t", "sh a; sh t", "sh t || sh t", "sh t # all"])
def test_the_advised_command_runs_in_the_folder_and_counts(tmp_path, folder, pinned, code):
    put(tmp_path, {f"{folder}/a": "", f"{folder}/t": f"touch ran; exit {code}"})
    spec = {"command": pinned, "dir": folder}
    command = rerun(spec, None, plain=True)
    assert subprocess.run(["bash", "-c", command], cwd=tmp_path).returncode == code
    assert (tmp_path / folder / "ran").exists()
    assert read(tmp_path, spec, command, code=code).verdict == ("fail" if code else "pass")
