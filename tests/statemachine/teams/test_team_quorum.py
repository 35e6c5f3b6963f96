"""A quorum of database logins, with a real server."""

import json

import pytest

from phasegate.statemachine.teams import moving
from tests.statemachine.teams.test_team import APPEND, forged
from tests.support import Repo

WORKFLOW = """version: 1
store: %s
checkpoints:
  release: {covers: [/CHANGELOG.md], quorum: 2%s}
gates:
  - {push: [/CHANGELOG.md], needs: release}
"""
NAMED = ", approvers: [Rita, Sam]"
PEOPLE = "approvers: [{name: Rita, login: rita}, {name: Sam, login: sam}, {name: Lee, login: lee}]\n"


@pytest.fixture(scope="module", autouse=True)
def reviewers(database):
    for name in ("sam", "lee"):
        database.sql("admin", f"CREATE ROLE {name} LOGIN IN ROLE phasegate_reviewer")


@pytest.fixture
def waiting(database, tmp_path):
    def make(own="", people=""):
        repo = Repo(tmp_path / "project").set_up(
            workflow=WORKFLOW % (database.address("agent"), own) + people
        )
        repo.sh("git switch -qc feature")
        repo.do("begin t", "start release").put({"CHANGELOG.md": "news\n"})
        repo.log = repo.do("submit release").status()["log"]
        return repo

    return make


@pytest.fixture
def run(database, tmp_path):
    """A command under a role, in a folder with no checkout."""
    elsewhere = Repo(tmp_path / "elsewhere")
    return lambda role, *words: elsewhere.cli(
        *words, typed="y\n", env={"PHASEGATE_STORE": database.address(role)}
    )


def test_two_logins_allow_a_command_from_the_queue(database, tmp_path, run):
    workflow = (
        WORKFLOW % (database.address("agent"), NAMED) + "  - {run: [ship], needs: release, ask: true}\n"
    )
    repo = Repo(tmp_path / "project").set_up(workflow=workflow + PEOPLE)
    assert repo.refusal("ship it") and "│ ship it" in run("rita", "status", "--all", "--search", "ship").text
    approve = ("approve", "--log", repo.status()["log"])
    assert "Read-only" in run("agent", *approve).text and "not among them" in run("lee", *approve).text
    assert "1 of 2" in run("rita", *approve).text and repo.refusal("ship it")
    assert "Allowed `ship it` once" in run("sam", *approve).text
    assert not repo.refusal("ship it") and repo.refusal("ship it") and repo.verify()["verified"]


def test_two_logins_approve_from_elsewhere(waiting, run):
    repo = waiting(NAMED, PEOPLE)
    approve = ("approve", "--log", repo.log)
    assert "The database login lee is not among them" in run("lee", *approve).text
    endorsed = "Endorsed release of t in project on feature: 1 of 2. Still awaited: Sam."
    assert (
        f"{endorsed}\nNext, a human: phasegate approve release --log {repo.log}" in run("rita", *approve).text
    )
    assert "counts once" in run("rita", *approve).text
    (listed,) = (
        e
        for e in json.loads(run("sam", "status", "--all", "--json").stdout)["waiting"]
        if e["log"] == repo.log
    )
    assert listed["quorum"]["awaited"] == ["Sam"] and listed["quorum"]["endorsed"][0]["login"] == "rita"
    last = run("sam", *approve).text
    assert "+news" in last and "Approved release" in last
    assert repo.checkpoint("release")["status"] == "approved"
    verdict = repo.verify()
    assert verdict["verified"] and not any("login" in note for note in verdict["not_established"])
    repo.commit()
    verdict = repo.verify(base="main")
    assert verdict["verified"] and any("logins" in note for note in verdict["not_established"])


def test_neither_an_agent_nor_a_reviewer_endorses_for_another(waiting, run, database):
    repo = waiting()
    assert "only a reviewer's role" in run("agent", "approve", "--log", repo.log).text
    for role, words in (("agent", "only a reviewer's role"), ("rita", "no login but its writer's")):
        head, line = forged(repo, "checkpoint.endorsed", {"checkpoint": "release", "login": "sam"})
        with pytest.raises(Exception, match=words):
            database.sql(role, APPEND, [repo.log, head, [line], None, False])
    assert "1 more reviewer" in run("lee", "approve", "--log", repo.log).text
    assert "Approved" in run("rita", "approve", "--log", repo.log).text


def test_away_from_the_server_no_login_counts_or_is_vouched_for(waiting, run, database, monkeypatch):
    repo = waiting()
    run("sam", "approve", "--log", repo.log)
    monkeypatch.setenv("PHASEGATE_STORE", database.address("rita"))
    moving.to_sqlite(repo.project)
    monkeypatch.delenv("PHASEGATE_STORE")
    assert repo.human("approve", "release")["why"] == "unproven"
    assert any("only the server shows that" in note for note in repo.verify()["not_established"])
