"""A plan's boxes, marked as the work goes on."""

import pytest

from phasegate.statemachine.approvals import ticks
from tests.flow import PLAN, SAVED
from tests.support import Repo

VERSION_2 = {"source": {"version": 2}}
MARKED = "# Plan\n\n- [-] one\n- [ ] two\n"
WORKFLOW = """\
version: %d
steps: manual
checkpoints:
  plan: {covers: /PLAN.md, ignore_ticks: true, evidence: {tests: {command: sh check.sh}}}
gates: [{write: /src/, needs: plan}, {push: /PLAN.md, needs: plan}]
"""


def test_a_marked_box_is_no_change(week):
    week.runs("git switch -qc feature")
    week.plans().writes("app.py", "x = 2\n")
    week.runs("sh check.sh")
    for mark in "-~x ~":
        week.writes(SAVED, PLAN.replace("[ ]", f"[{mark}]"))
        assert week.is_open() and week.checkpoint("build")["evidence"]["tests"]["fresh"]
    assert "plan is waiting" not in week.stops()
    week.approves()
    week.runs("git add -A && git commit -qm work")
    week.pushes()
    assert week.in_ci()["verified"] and week.is_sound()
    week.writes(SAVED, PLAN.replace("[ ]", "[-]"))
    assert week.target() is None


@pytest.mark.parametrize(
    "line", ["- [%s] a", "* [%s]", "  12) [%s]\ta", "> + [%s] a\r", "\ufeff- [%s] a", "```\na\n```\n- [%s] a"]
)
def test_a_checkbox(line):
    assert len({ticks.digest(VERSION_2, f"{line % mark}\nmore\n".encode()) for mark in " xX-~"}) == 1


@pytest.mark.parametrize(
    "line",
    [
        *("- [%s](x)", "- [%s]: x", "- [%s][x]", "- [%s]x", "[%s] a", "-[%s] a", "- a [%s] b", "- [%s%%] a"),
        *("```\n- [%s] a\n```", "~~~~ md\n~~~\n- [%s] a", "1. ```\n   - [%s] a\n   ```"),
    ],
)
def test_text_that_only_looks_like_one(line):
    assert len({ticks.digest(VERSION_2, f"- [-] real\n{line % mark}\n".encode()) for mark in " -~"}) == 3


def approved(folder, version):
    repo = Repo(folder / "project").set_up({"check.sh": "true\n"}, workflow=WORKFLOW % version)
    repo.add_remote()
    repo.sh("git switch -qc work")
    repo.do("begin t", "start plan").put({"PLAN.md": MARKED})
    repo.bash("sh check.sh")
    return repo.do("submit plan", "approve plan")


def holds_everywhere(repo, text):
    repo.put({"PLAN.md": text})
    repo.commit()
    answers = [not repo.write("src/a.py"), not repo.refusal("git push origin HEAD")]
    answers.append(repo.verify(base="origin/main")["verified"])
    assert len(set(answers)) == 1
    return answers[0]


def test_a_plan_that_was_marked_when_it_was_approved(tmp_path):
    project = approved(tmp_path, 2)
    (submitted,) = project.events("checkpoint.submitted")
    assert list(submitted["data"]["unticked"]) == ["PLAN.md"]
    assert holds_everywhere(project, MARKED.replace("[-]", "[x]").replace("[ ]", "[~]"))
    assert not holds_everywhere(project, MARKED.replace("[-] one", "[-](one)"))


def test_version_1_ignores_only_a_tick(tmp_path):
    project = approved(tmp_path, 1)
    assert list(project.events("checkpoint.submitted")[0]["data"]["unticked"]) == ["PLAN.md"]
    assert holds_everywhere(project, MARKED.replace("[ ]", "[x]"))
    assert not holds_everywhere(project, MARKED.replace("[-]", "[x]"))
    assert not holds_everywhere(project, MARKED.replace("[ ]", "[~]"))


def test_an_approval_and_its_run_outlast_the_move_to_version_2(tmp_path):
    project = approved(tmp_path, 1)
    project.put({"phasegate.yaml": WORKFLOW % 2})
    plan = project.do("adopt").checkpoint("plan")
    assert plan["evidence"]["tests"]["fresh"] and not plan["stale"]
