"""The manual's backup and restore, run as they stand on the page, and the trees that come back to such a server."""

import json
import os
from types import SimpleNamespace

import psycopg
import pytest

from phasegate.events.errors import Error
from tests.database import Database, programs
from tests.statemachine.teams.test_team import tree
from tests.support import Repo
from tests.test_docs import blocks

pytestmark = pytest.mark.slow


def follow_the_manual(first_word, server, folder):
    (script,) = (each for each in blocks("docs/guides/teams.md", "sh") if each.startswith(first_word))
    place = f"PGHOST=127.0.0.1 PGPORT={server.port} PGUSER=admin PATH={programs()}{os.pathsep}$PATH"
    return Repo(folder).sh(f"export {place}\n{script}")


@pytest.fixture(scope="module")
def restored(need, tmp_path_factory):
    """A server that was backed up, used, lost and restored, with a tree for each thing that can happen meanwhile."""
    need("initdb of PostgreSQL", f"{programs()}/initdb")
    folder, server = tmp_path_factory.mktemp("restored"), Database()

    def address(role):
        return server.address(role).removesuffix("postgres") + "gate"

    def reviewer(*words):
        done = Repo(folder / "elsewhere").cli(*words, typed="y\n", env={"PHASEGATE_STORE": address("rita")})
        assert done.returncode == 0, done.text
        return done.stdout

    def approved(repo, name="plan"):
        reviewer("approve", name, "--log", repo.log)
        assert repo.checkpoint(name)["status"] == "approved"
        return repo

    def waiting(name):
        repo = tree(folder / name / "project", address("agent"))
        repo.add_remote()
        repo.sh("git switch -qc work")
        repo.do(f"begin {name}", "start plan").put({"PLAN.md": f"the plan of {name}\n"})
        repo.log = repo.do("submit plan").status()["log"]
        return repo

    try:
        server.sql("admin", "CREATE DATABASE gate")
        Repo(folder).sh(f"phasegate store init {address('admin')}")
        trees = {name: waiting(name) for name in ("idle", "rejected", "overtaken")}
        trees |= {name: approved(waiting(name)) for name in ("writing", "reopened", "finished")}
        before = reviewer("log", "--all", "--json")
        follow_the_manual("pg_dumpall", server, folder)

        assert not trees["writing"].write("src/app.py") and trees["reopened"].do("reopen plan").write(
            "src/app.py"
        )
        for name in ("rejected", "overtaken"):
            reviewer("reject", "-m", "no", "--log", trees[name].log)
            assert trees[name].checkpoint("plan")["rejection"]
        assert not trees["finished"].write("src/app.py")
        approved(trees["finished"].do("start build", "submit build"), "build").commit()
        trees["new"] = approved(waiting("new"))

        server.destroy()
        server = Database(server.port, empty=True)
        said = follow_the_manual("psql", server, folder)
        assert said.count("✓ Verified") == 6 and reviewer("log", "--all", "--json") == before
        yield SimpleNamespace(**trees, address=address, reviewer=reviewer, approved=approved)
    finally:
        server.destroy()


def repaired(repo):
    assert "phasegate doctor --repair" in repo.write("src/app.py")
    assert not any(repo.cli(each).returncode == 0 for each in ("verify", "report", "export"))
    assert not repo.write("PLAN.md", repo.read("PLAN.md"))
    assert (
        "restored from a backup" in repo.cli("doctor").text and repo.cli("doctor", "--repair").returncode == 1
    )
    done = json.loads(repo.cli("doctor", "--repair", "--json", typed="").stdout)["repair"]
    assert done["old_log"] == repo.log != done["log"] == repo.status()["log"]
    repo.log = done["log"]
    return repo


def test_what_waited_is_still_shown_and_can_be_approved(restored):
    assert "+the plan of idle" in restored.reviewer("status", "--all") and restored.idle.write("src/app.py")
    assert not restored.approved(restored.idle).write("src/app.py")


def test_the_roles_have_the_rights_that_they_had(restored):
    assert "only a reviewer's role" in restored.writing.cli("override", "build", "-ym", "r", typed="").stderr
    with psycopg.connect(restored.address("other"), autocommit=True) as other:
        assert not other.execute("SELECT FROM phasegate.events").fetchall()
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other.execute("SELECT phasegate.set_away(%s, true)", [restored.idle.log])


def test_a_tree_that_lost_only_its_gates_answers_goes_on(restored):
    assert restored.writing.verify()["verified"] and not restored.writing.write("src/app.py")
    assert json.loads(restored.writing.cli("doctor", "--repair", "--json", typed="").stdout)["repair"] is None


@pytest.mark.parametrize("name", ["reopened", "new"])
def test_a_tree_that_is_ahead_is_shut_until_its_work_is_approved_again(restored, name):
    repo = repaired(getattr(restored, name))
    assert "no session is open" in repo.write("src/app.py")
    restored.approved(repo.do("begin again", "start plan", "submit plan"))
    assert not repo.write("src/app.py") and repo.verify()["verified"]


def test_a_submission_whose_rejection_was_lost_leaves_the_queue(restored):
    old = restored.rejected.log
    assert old in restored.reviewer("status", "--all")
    repaired(restored.rejected)
    assert old not in restored.reviewer("status", "--all") and old in restored.reviewer("verify", "--all")


def test_a_log_that_has_grown_as_long_again_is_not_taken_for_the_old_one(restored):
    restored.reviewer("approve", "--log", restored.overtaken.log)
    with pytest.raises(Error, match="does not hold event"):
        restored.overtaken.status()
    assert "the server has lost it" in restored.overtaken.verify()["error"]["why"]
    assert "does not hold event" in restored.overtaken.cli("store", "move", "sqlite").stderr


def test_committed_work_keeps_its_record_and_can_be_pushed(restored, monkeypatch):
    repo = repaired(restored.finished)
    assert not repo.sh("git status --porcelain") and repo.verify(base="origin/main")["verified"]
    assert repo.refusal("git push origin work")
    with monkeypatch.context() as patch:
        patch.setenv("PHASEGATE_STORE", restored.address("rita"))
        repo.do("quick").commit()
    assert not repo.refusal("git push origin work")
