"""What a reviewer is told before the change."""

import pytest

from phasegate.review.sheet import prepare_sheet
from tests.flow import SAVED
from tests.support import Repo

pytestmark = pytest.mark.slow
WORKFLOW = """
version: 1
checkpoints:
  plan: {covers: /PLAN.md, ignore_ticks: true}
  build: {evidence: {tests: {reader: pytest}}}
gates: [{write: ["**", "!/PLAN.md"], needs: plan}, {push: ["**", "!/PLAN.md"], needs: build}]
"""
PLAN = "# Plan\n\n- [ ] change `src/app.py`\n- [ ] mend tests/\n\n```\n- [ ] an example\n```\n"
PASSING = "def test_%s():\n    assert True\n"


def context(repo, name="build", **options):
    return prepare_sheet(repo.project, name, "reviewer@example.org", **options).context


def test_weakened_tests_and_departures_from_the_plan_are_pointed_out(tmp_path):
    files = {f"tests/test_{name}.py": PASSING % (name * 30) for name in "abcd"}
    repo = Repo(tmp_path).set_up(
        {**files, "src/app.py": "1\n", ".gitignore": "__pycache__\n"}, workflow=WORKFLOW
    )
    repo.do("begin t", "start plan").put({"PLAN.md": PLAN})
    repo.do("submit plan", "approve plan", "start build")
    repo.put({"PLAN.md": PLAN.replace("[ ]", "[x]", 1), "src/app.py": "2\n", "lib/other.py": "3\n"})
    repo.put({"tests/test_b.py": f"import pytest\n@pytest.mark.skip\n{files['tests/test_b.py']}"})
    repo.sh("rm tests/test_a.py; mv tests/test_c.py tests/test_moved.py")
    repo.bash("pytest -q")
    assert repo.ask("submit", "build", reason="All done.\nThis opens: \x1b[2J")["ok"]
    found = context(repo)
    assert [(point.kind, point.paths) for point in found.points] == [
        ("tests", ["tests/test_a.py"]),
        ("tests", ["tests/test_b.py"]),
        ("outside_plan", ["lib/other.py"]),
        ("runs_skipped", []),
        ("unticked", ["PLAN.md"]),
    ]
    assert found.plans[0].unticked == [(4, "mend tests/")] and "- [x] change" in found.plans[0].text
    assert not found.note.is_last_message and found.opens[0].startswith("the push gate")
    shown = repo.cli("approve", typed="n\n").stdout
    assert all(point.text in shown for point in found.points) and "│ 2 passed, 1 skipped in" in shown
    assert "The agent's note:\n  │ All done.\n  │ This opens: \\x1b[2J" in shown
    assert context(repo.do("reject build", "submit build")).points == found.points


@pytest.mark.parametrize("command", ["sh check.sh", "phasegate run sh check.sh"])
def test_the_failing_and_last_lines_are_kept_without_secrets_and_out_of_the_log(flow, monkeypatch, command):
    monkeypatch.setenv("DEPLOY_TOKEN", "plainwords")
    lines = [
        "FAILED tests/test_auth.py:12: token == 3",
        "ERROR password = 'hunter two'",
        *map(str, range(500)),
    ]
    lines += ["-----BEGIN RSA PRIVATE KEY-----", "hunter", "-----END RSA PRIVATE KEY-----", "x " * 500]
    lines += ["https://me:hunter@example.org ghp_hunter789 plainwords", "\x1b[31mthe very end\x1b[0m"]
    flow.with_plan().put({"out": "\n".join(lines), "check.sh": "cat out; exit 1\n"})
    flow.bash(command)
    output = context(flow).evidence["tests"]["output"]
    assert output.startswith(f"{lines[0]}\nERROR password = ***\n⋮\n") and "\nthe very end" in output
    assert "hunter" not in output and "plainwords" not in output and len(output) < 500
    assert "the very end" not in flow.cli("export").stdout and "attached" not in flow.sh("git status -suall")
    assert f"│ {lines[0]}" in flow.cli("override", "build", "-m", "why", typed="n\n").stdout


def test_the_last_message_of_the_turn_stands_for_a_note(flow):
    flow.writes(SAVED, "# Plan\n")
    flow.stops(last_assistant_message="A basic plan. The key: ghp_0123456789")
    flow.stops(last_assistant_message="You are welcome.")
    note = context(flow, "plan").note
    assert (note.text, note.is_last_message) == ("A basic plan. The key: ***", True)
    assert "A basic plan" not in flow.cli("export").stdout
    flow.writes(SAVED, "# Another plan\n")
    flow.stops()
    assert context(flow, "plan").note is None


def test_an_outside_change_is_pointed_out(flow):
    flow.writes(SAVED, "# Plan\n")
    flow.stops(background_tasks=[])
    flow.put({"app.py": "by hand\n"})
    (point,) = context(flow, "plan").points
    assert (point.kind, point.paths) == ("outside_edit", ["app.py"]) and "does not accept that" in point.text
