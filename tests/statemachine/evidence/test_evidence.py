"""Evidence as a guard: freshness, narrower runs, JUnit reports and `phasegate run`."""

import pytest

from tests.support import Repo

WORKFLOW = """
version: 1
checkpoints:
  plan: {covers: /PLAN.md, ignore_ticks: true}
  build: {covers: "*.py", evidence: {tests: %s}}
"""
FILES = {
    "test_a.py": "def test_one(): pass",
    "test_b.py": "import os\ndef test_two(): assert not os.path.exists('broken')",
}


def building(tmp_path, spec="{reader: pytest}", **options):
    return (
        Repo(tmp_path / "project")
        .set_up(FILES, workflow=WORKFLOW % spec, **options)
        .planned()
        .do("start build")
    )


def tests(repo):
    found = repo.checkpoint("build")["evidence"].get("tests")
    return found and (found["verdict"], found["fresh"])


tests.__test__ = False


@pytest.mark.parametrize("git", [True, False])
def test_submit_and_approve_need_a_fresh_pass(tmp_path, git):
    repo = building(tmp_path, git=git)
    assert "phasegate run -- pytest" in repo.ask("submit", "build")["message"]
    assert repo.bash("pytest -q").context == "Tests Passed\n   Passed: 2\n   Skipped: 0"
    repo.sh(r"sed -i 's/\[ \]/[x]/' PLAN.md" + "; git add -A; git commit -qm a" * git)
    assert tests(repo) == ("pass", True)
    repo.put({"new.py": ""})
    assert "stale" in repo.ask("submit", "build")["message"]
    repo.sh("rm new.py; touch broken")
    repo.do("submit build").bash("pytest -q")
    assert "failed in `pytest -q`" in repo.human("approve", "build")["message"]
    assert repo.checkpoint("build")["status"] == "pending_review" and repo.verify()["verified"]


def test_a_narrower_run_never_hides_a_failure(tmp_path):
    repo = building(tmp_path)
    repo.sh("touch broken; pytest --version")
    repo.bash("pytest -q")
    repo.sh("rm broken")
    for narrower in (
        "pytest -k one",
        "pytest test_b.py",
        "PYTEST_ADDOPTS='-k one' pytest",
        "pytest --ignore test_b.py",
    ):
        assert "narrower" in repo.bash(narrower).context
    repo.bash("pytest --co")
    assert tests(repo) == ("fail", True)
    repo.bash("git switch -q -c new && python -m pytest -xv --tb short .")
    assert tests(repo) == ("pass", True)


def test_the_same_command_passing_clears_its_failure(tmp_path):
    repo = building(tmp_path)
    repo.sh("touch broken")
    repo.bash("pytest test_b.py::test_two")
    repo.sh("rm broken")
    repo.bash("pytest test_a.py")
    assert tests(repo) == ("fail", True)
    repo.bash("pytest test_b.py::test_two")
    assert tests(repo) == ("pass", True)


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q && echo 'assert 0' >> test_a.py",
        "git stash -q && pytest -q test_a.py; git stash pop -q",
        "mv test_b.py b && pytest -q; mv b test_b.py",
    ],
)
def test_a_run_on_other_content_than_is_there_now_is_stale(tmp_path, command):
    repo = building(tmp_path)
    repo.put({"test_b.py": "def test_two(): assert 0" if "&& pytest" in command else ""})
    assert "stale" in repo.bash(command).context
    assert tests(repo) == ("pass", False)


def test_run_streams_passes_on_the_exit_code_and_records_once(tmp_path):
    repo = building(tmp_path)
    repo.sh("touch broken")
    done = repo.cli("run", "--", "pytest", "-q")
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stdout and "Tests Failed" in done.stderr
    repo.sh("rm broken")
    repo.bash("phasegate run -- pytest -q > /dev/null")
    assert [event["data"]["verdict"] for event in repo.events("evidence")] == ["fail", "pass"]
    assert repo.cli("run", "--", "sh", "-c", "exit 7").returncode == 7
    assert repo.cli("run", "--", "no-such-program").returncode == 127


def test_only_a_junit_report_written_by_this_run_counts(tmp_path):
    repo = building(tmp_path, "{reader: junit, path: out/report.xml}")
    repo.sh("pytest --junitxml out/report.xml; cp out/report.xml old.xml; touch broken")
    for command in ("python -c pass", "touch out/report.xml", "cp old.xml out/report.xml; python -c pass"):
        repo.bash(command)
    assert tests(repo) is None
    repo.bash("pytest --junitxml out/report.xml || true")
    repo.sh("rm broken")
    repo.bash("pytest --junitxml out/report.xml -k two")
    assert tests(repo) == ("fail", True)
    repo.bash("pytest --junitxml out/report.xml")
    assert tests(repo) == ("pass", True)


@pytest.mark.parametrize(
    ("report", "verdict"),
    [
        ('<testsuites><testsuite><testcase name="a"/></testsuite></testsuites>', "pass"),
        ('<testsuite failures="0"><testcase><failure/></testcase></testsuite>', "fail"),
        ('<testsuite errors="1"><testcase/></testsuite>', "fail"),
        ("<testsuite><testcase><skipped/></testcase></testsuite>", "inconclusive"),
        ('<testsuite tests="9"/>', "inconclusive"),
        ("<testsuite><testcase/>", "inconclusive"),
        (
            '<!DOCTYPE a [<!ENTITY b SYSTEM "PLAN.md">]><testsuite><testcase>&b;</testcase></testsuite>',
            "inconclusive",
        ),
    ],
)
def test_a_junit_report_is_judged_by_its_cases(tmp_path, report, verdict):
    repo = building(tmp_path, "{reader: junit, path: report.xml}")
    repo.put({"runner.sh": f"echo '{report}' > report.xml"})
    repo.bash("sh runner.sh")
    assert tests(repo)[0] == verdict


@pytest.mark.parametrize(
    "command",
    [
        "API_TOKEN=hunter2 pytest",
        "export X='a hunter2'; pytest",
        "env DB=postgres://u:hunter2@db/x pytest",
        "pytest --db-url postgres://u:hunter2@db/x",
        "pytest --password hunter2 --api-key=hunter2",
        'curl -H "Authorization: Bearer hunter2" -u me:hunter2 x; pytest',
        "curl -d '{\"password\": \"hunter2\"}' 'https://x/?t=hunter2'; pytest",
        "mysql -phunter2; pytest",
        "pytest -k ghp_hunter2hunter2",
        "echo hunter2 | login; pytest",
        "pytest <<EOF\nhunter2\nEOF",
    ],
)
def test_secrets_in_commands_never_reach_an_event(mistaber, command):
    mistaber.do("begin t").hook(
        mistaber.after(mistaber.payload("", "Bash", {"command": command}), "1 passed in 1s")
    )
    assert "pytest" in mistaber.events("evidence")[0]["data"]["command"]
    assert b"hunter2" not in (mistaber.path / ".phasegate/events.db").read_bytes()
