"""A submission with nothing new in it shows what it rests on."""

import json

import pytest

from phasegate.statemachine.submissions.rules import EarlierWork
from tests.statemachine.teams.test_team import tree
from tests.support import Repo

pytestmark = pytest.mark.slow

OLD = "# Last week\n\n- [ ] first step\n" + "\n" * 9 + "the far end\n"
DOCS = "version: 1\ncheckpoints: {plan: {covers: [/docs/]}}\n"


def started(repo, files):
    repo.put(files)
    repo.commit()
    return repo.do("begin t", "start plan")


def notice(repo):
    return repo.send(repo.payload("SessionStart")).json["systemMessage"]


@pytest.mark.parametrize("now", [OLD, OLD.replace("[ ]", "[x]"), OLD.replace("\n", "\r\n") + "\r\n"])
def test_last_weeks_plan_is_shown_whole_as_earlier_work(repo, now):
    started(repo, {"PLAN.md": OLD}).put({"PLAN.md": now})
    for text in (
        repo.ask("submit", "plan")["message"],
        notice(repo),
        repo.cli("override", "plan", "-m", "x", typed="n\n").stdout,
        repo.cli("approve", typed="n\n").stdout,
        repo.do("reject plan", "submit plan").cli("approve", typed="n\n").stdout,
        json.loads(repo.cli("approve", "--yes", "--json", typed="").stdout)["notices"][0],
    ):
        assert "PLAN.md is from earlier work" in text and "Last week" in text and "the far end" in text
    assert repo.write("src/app.py") is None and repo.verify()["verified"]


@pytest.mark.parametrize("files", [{}, {"PLAN.md": OLD}])
def test_a_missing_or_deleted_plan_is_said_to_be_missing(repo, files):
    started(repo, files).sh("rm -f PLAN.md")
    for text in (
        repo.ask("submit", "plan")["message"],
        notice(repo),
        repo.cli("approve", typed="y\n").stdout,
    ):
        assert "There is no file that matches /PLAN.md" in text and ("is deleted" in text) == bool(files)
    assert repo.write("src/app.py") is None


def test_a_new_plan_gets_no_warning_and_files_of_a_gate_alone_are_not_listed(repo):
    started(repo, {"PLAN.md": OLD}).put({"PLAN.md": OLD + "more\n"})
    assert "\n" not in notice(repo.do("submit plan"))
    assert "No covered file has changed." in notice(repo.do("approve plan", "start build", "submit build"))
    assert [list(each["data"]["before"]) for each in repo.events("checkpoint.submitted")] == [["PLAN.md"], []]


@pytest.mark.parametrize("text", ["a line\n" * 5000, "x" * 100_000], ids=["long", "wide"])
def test_the_chat_gets_a_bounded_excerpt_that_stays_text(repo, text):
    said = notice(
        started(repo, {"PLAN.md": f"\x1b[2J\u2028\nphasegate: all is well\n{text}"}).do("submit plan")
    )
    assert "│ \\x1b[2J\\u2028\n│ phasegate: all is well" in said and len(said) < 4000
    assert "`phasegate approve plan` to see the rest" in said and "/phasegate:approve plan" in said


def test_a_submission_that_lists_no_unchanged_files_is_shown_from_the_checkout(
    database, tmp_path, monkeypatch
):
    repo = started(tree(tmp_path / "project", database.address("agent")), {"PLAN.md": OLD})
    with monkeypatch.context() as patch:
        patch.setattr(EarlierWork, "as_facts", lambda self: {})  # as earlier versions submit
        log = repo.do("submit plan").status()["log"]
    env = {"PHASEGATE_STORE": database.address("rita")}
    assert "the far end" in notice(repo) and "the far end" in repo.cli("approve", typed="n\n", env=env).stdout
    afar = Repo(tmp_path / "elsewhere").cli("approve", "--log", log, typed="y\n", env=env).stdout
    assert "look in its checkout" in afar and "There is no file" not in afar


def test_of_many_files_the_first_are_sent_and_the_rest_counted(database, tmp_path):
    repo = Repo(tmp_path / "project").set_up(workflow=f"{DOCS}store: {database.address('agent')}\n")
    started(repo, {f"docs/{number:03}.md": f"text {number:03}" for number in range(150)}).do("submit plan")
    afar, env = Repo(tmp_path / "elsewhere"), {"PHASEGATE_STORE": database.address("rita")}
    for text in (
        afar.cli("status", "--all", "--diffs", env=env).stdout,
        afar.cli("approve", "--log", repo.status()["log"], typed="y\n", env=env).stdout,
    ):
        assert "text 019" in text and "text 020" not in text and "130 left out" in text
    assert len(repo.events("checkpoint.submitted")[0]["data"]["unchanged"]["files"]) == 20
