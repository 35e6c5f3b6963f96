"""`--all` says what it could not see, and shows the rest."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from phasegate.statemachine.store import location
from tests.flow import PLAN, Flow
from tests.phasegate.review.browsing import (
    page,  # noqa: F401 - fixtures
    serving,
)
from tests.statemachine.teams.test_team import tree
from tests.support import Repo

pytestmark = pytest.mark.long


def result(repo, *words, **options):
    done = repo.cli(*words, "--all", "--json", **options)
    return done.returncode, json.loads(done.stdout)


def overwritten(path):
    path.write_bytes(b"no database" * 500)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:5000])


def garbled(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript("UPDATE events SET line = '{' WHERE seq = 2; DELETE FROM snapshot")


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


@pytest.fixture
def other(flow):
    """A second working tree. A plan waits in each."""
    flow.sh("git worktree add -q ../other")
    other = Flow(flow.path.parent / "other")
    for each in (flow, other):
        each.writes("docs/plans/plan.md", PLAN.replace("Add hello", f"Task in {each.path.name}"))
        assert "plan is waiting" in each.stops()
    return other


@pytest.mark.parametrize("harm", [overwritten, cut_short, garbled, newer, None])
def test_one_damaged_log_is_named_and_the_rest_is_shown(flow, other, harm):
    log, theirs = flow.status()["log"], other.status()["log"]
    if harm:
        harm(Path(location.database(other.project.home)))
    else:
        other.put({".phasegate/store.json": "{"})
    code, report = result(flow, "report")
    assert code == 1 and not report["verified"] and report["summary"].startswith("Not verified")
    assert [each["log"] for each in report["logs"] if each["verification"]["verified"]] == [log]
    html = flow.cli("report", "--all").stdout
    assert "Task in project" in html and "<h1>Not verified" in html
    assert str(other.path) in html or theirs[:8] in html
    verified = flow.cli("verify", "--all")
    assert verified.returncode == 1 and f"{log}\n✓ Verified" in verified.stdout
    assert verified.stdout.splitlines()[-1].startswith("✗ Not verified")
    status = flow.cli("status", "--all").stdout
    assert "1 submission waiting in the logs that could be read." in status and f"--log {log}" in status
    listed = other.cli("log", "--all") if harm else flow.cli("log", "--all")
    assert listed.returncode == 1 and log[:8] in listed.stdout and str(other.path) in listed.stderr
    assert f"Left alone, {other.path}" in flow.cli("gc", "--all").stdout


def test_whole_logs_are_still_verified(flow, other):
    for command in ("report", "verify"):
        code, found = result(flow, command)
        assert (code, found["verified"], found["unseen"], len(found["logs"])) == (0, True, [], 2)
    assert "2 submissions waiting." in flow.cli("status", "--all").stdout


@pytest.fixture
def ours(database, tmp_path):
    """A plan waits here, and another under another agent's login."""
    for login in ("other", "agent"):
        repo = tree(tmp_path / login, database.address(login)).do(f"begin work of {login}", "start plan")
        repo.put({"PLAN.md": "the plan\n"})
        repo.do("submit plan")
    return repo


def test_an_agents_login_is_told_that_it_sees_only_its_own_logs(ours, database):
    log, theirs = ours.status()["log"], Repo(ours.path.parent / "other").status()["log"]
    for words in (["report"], ["verify"], ["status"], ["log"], ["gc", "--dry-run"]):
        done = ours.cli(*words, "--all")
        assert "hides the logs of every other login" in done.text and theirs[:8] not in done.text
        assert done.returncode == (words[0] in ("report", "verify", "log"))
        assert words[0] == "gc" or log[:8] in done.stdout
    for command in ("report", "verify"):
        assert not result(ours, command)[1]["verified"]
    assert "an agent's" in result(ours, "status")[1]["unseen"][0]
    assert "hides the logs" in ours.cli("report", "--log", theirs).stderr
    assert ours.cli("report", "--log", log).returncode == 0
    found = result(ours, "status", env={"PHASEGATE_STORE": database.address("auditor")})[1]
    assert not found["unseen"] and {log, theirs} <= {row["log"] for row in found["waiting"]}


def test_the_queue_on_the_page_says_so_too(page, ours):
    with serving(ours, "--all") as address:
        page.goto(address)
        assert "hides the logs of every other login" in page.locator("#inbox").inner_text()
        assert "work of agent" in page.locator("#inbox").inner_text()


def test_a_tree_whose_log_has_not_moved_to_the_server_is_named(flow, other, database):
    env = {"PHASEGATE_STORE": database.address("rita")}
    assert flow.cli("store", "move", database.address("rita"), typed="", env=env).returncode == 0
    code, found = result(flow, "verify", env=env)
    assert code == 1 and str(other.path) in found["unseen"][0]


def test_doctor_finds_each_tree_that_was_left_on_sqlite(database, repo):
    def left(here):
        findings = json.loads(here.cli("doctor", "--json").stdout)["findings"]
        return sorted(each["level"] for each in findings if "phasegate store move" in (each["cure"] or ""))

    repo.do("begin t", "abandon").sh("git worktree add -q ../other")
    other = Repo(repo.path.parent / "other").do("begin t")
    assert left(repo) == []
    repo.put({"phasegate.yaml": repo.read("phasegate.yaml") + f"store: {database.address('agent')}\n"})
    assert left(repo.do("adopt")) == ["fault", "warning"]
    for each, still in ((repo, ["warning"]), (other, [])):
        moved = each.cli("store", "move", typed="", env={"PHASEGATE_STORE": database.address("rita")})
        assert moved.returncode == 0 and left(repo) == still, moved.text
