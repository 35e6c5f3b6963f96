"""An agent's role appends an event that breaks the rules, on a real server."""

import json

import pytest

import phasegate
from phasegate.events.errors import Error
from phasegate.events.event import digest, encode, new_id
from phasegate.statemachine.maintenance import repair
from phasegate.statemachine.project import DistantLog
from phasegate.statemachine.store.server_log import BrokenLogError, server_at
from phasegate.statemachine.teams import moving, setting_aside
from tests.statemachine.teams.test_team import APPEND
from tests.support import Repo
from tests.version_2 import against_main

RITA = {"kind": "human", "name": "rita", "channel": "terminal"}
WORKFLOW = """
version: %d
store: %s
checkpoints: {plan: {covers: /PLAN.md}, build: {after: plan}}
gates: [{write: /src/, needs: plan}, {push: /src/, needs: build}]
"""
ALLOWED = {"action": "write", "paths": ["src/x"], "rule": 0, "needs": "plan", "why": "approved", "facts": {}}
APPROVING = {"checkpoint": "plan", "from": "pending_review", "to": "approved", "reason": None}


class Team(Repo):
    """A working tree whose plan waits, and the people on its server."""

    def ready(self, database, version=2):
        self.database = database
        workflow = WORKFLOW % (version, database.address("agent")) + "steps: manual\n" * (version == 2)
        self.set_up({"src/app.py": "1\n"}, workflow=workflow).add_remote()
        self.sh("git switch -qc feature")
        self.do("begin task", "start plan").put({"PLAN.md": "the plan\n"})
        self.log = self.do("submit plan").status()["log"]
        return self

    def forge(self, kind="checkpoint.started", data=APPROVING, **envelope):
        store = self.project.journal.store
        head, begun = store.load()[0], json.loads(next(store.read(1)))
        place = {"seq": head["seq"] + 1, "prev": head["hash"], "id": new_id()}
        line = encode(begun | place | {"type": kind, "actor": RITA, "data": data} | envelope)
        self.database.sql("agent", APPEND, [self.log, head["hash"], [line], None, False])
        return line

    def run(self, *words, role="rita"):
        elsewhere = Repo(self.path.parent / "elsewhere")
        return elsewhere.cli(*words, typed="", env={"PHASEGATE_STORE": self.database.address(role)})

    def answer(self, *words):
        done = self.run(*words, "--log", self.log)
        assert done.returncode == 0, done.text
        return done.stdout

    def distant(self, role="rita"):
        return DistantLog(server_at(self.database.address(role)), self.log)

    def mend(self, **options):
        return setting_aside.set_aside(self.distant(), RITA, "a bad script", **options)


@pytest.fixture
def team(database, tmp_path):
    return Team(tmp_path / "project").ready(database)


@pytest.mark.parametrize("version", [1, 2])
def test_the_work_goes_on_from_where_it_was_and_the_event_stays_on_record(database, tmp_path, version):
    team = Team(tmp_path / "project").ready(database, version)
    line, cure = team.forge(), f"phasegate set-aside --log {team.log} -m WHY"
    seq = json.loads(line)["seq"]
    assert cure in team.write("src/app.py") and cure in team.run("verify", "--all").stdout
    assert "human" in team.refusal(cure) and cure in team.run("status", "--all").stdout
    assert f"Event {seq}, checkpoint.started, by the role agent" in team.answer("set-aside", "--dry-run")
    assert "Set aside 1 event" in team.answer("set-aside", "-m", "a bad script")

    assert "pending_review" in team.write("src/app.py")
    assert f"--log {team.log}" in team.run("status", "--all").stdout
    team.answer("approve", "--yes")
    assert team.write("src/app.py", "2\n") is None
    team.do("start build", "submit build").answer("approve", "--yes")
    team.status()
    assert against_main(team)["verified"] and team.status()["session"] is None
    assert not team.refusal("git push origin feature")

    exported = team.cli("export").stdout
    (tmp_path / "log.jsonl").write_text(exported)
    (record,) = team.path.glob(".phasegate/records/*")
    assert line in exported.splitlines()
    everywhere = json.loads(team.run("verify", "--all", "--json", role="auditor").stdout)["logs"]
    for result in (everywhere[team.log], *map(phasegate.verify, (tmp_path / "log.jsonl", record))):
        assert result["verified"]
        assert [(e["seq"], e["role"], e["reason"]) for e in result["set_aside"]] == [
            (seq, "agent", "a bad script")
        ]
    assert f"Event {seq}: SET ASIDE by reviewer@example.org (a bad script)" in team.cli("verify").stdout
    void, naming = map(json.loads, team.cli("log", "--json", "--type", "set_aside").stdout.splitlines())
    assert (void["data"]["line"], naming["type"], naming["role"]) == (line, "log.set_aside", "rita")
    assert "counts for nothing" in team.cli("log").stdout
    then = phasegate.replay(tmp_path / "log.jsonl", at=seq)
    assert then["checkpoints"]["plan"]["status"] == "pending_review" and then["head"]["seq"] == seq


def test_only_a_human_with_a_reviewers_role_and_a_reason_sets_aside_and_only_once(team):
    team.forge()
    for role in ("agent", "auditor"):
        refused = team.run("set-aside", "--log", team.log, "-m", "mine", role=role)
        assert refused.returncode == 2 and "PHASEGATE_STORE" in refused.stderr
    as_rita = {"PHASEGATE_STORE": team.database.address("rita")}
    assert "Only a human" in team.cli("set-aside", "-m", "a script", env=as_rita).stderr
    assert "`set-aside` needs a reason" in team.run("set-aside", "--log", team.log).stderr
    with pytest.raises(BrokenLogError):
        team.status()
    assert team.cli("set-aside", "-m", "first", env=as_rita, typed="").returncode == 0
    with pytest.raises(Error, match=r"reviewer@example\.org did so at .*: first"):
        team.mend()


def test_a_rejection_and_a_breach_outlast_a_forged_answer_of_a_gate(team):
    team.forge("gate.allowed", ALLOWED)
    team.bash("python3 -c \"open('src/' + 'app.py', 'w').write('early')\"")
    team.answer("reject", "-m", "not so")
    before = team.status()
    assert not team.verify()["verified"] and team.breaches() == ["src/app.py"]
    assert [each["type"] for each in team.mend()["events"]] == ["gate.allowed"]
    assert team.status() == before | {"head": team.status()["head"]} and team.verify()["verified"]


@pytest.mark.parametrize("envelope", [{}, {"actor": None}, {"time": "\x1b[2J", "session": "é"}])
def test_the_state_is_the_same_with_no_snapshot_after_a_move_and_after_a_repair(team, monkeypatch, envelope):
    line = team.forge(**envelope)
    with pytest.raises(Error, match="phasegate set-aside"):
        moving.to_sqlite(team.project)
    team.mend()
    team.answer("approve", "--yes")
    state = team.project.state()
    team.database.sql("admin", "DELETE FROM phasegate.snapshots WHERE log = %s", [team.log])
    assert team.project.state() == state
    monkeypatch.setenv("PHASEGATE_STORE", team.database.address("rita"))
    moving.to_sqlite(team.project)
    assert team.project.state() == state and team.verify()["verified"]
    assert repair.repair(team.project, RITA)["restored"] == state["head"]["seq"]
    team.database.sql(
        "admin",
        "SET session_replication_role = replica;"
        f"DELETE FROM phasegate.events WHERE log = '{team.log}'; DELETE FROM phasegate.logs WHERE id = '{team.log}'",
    )
    moving.to_server(team.project, None)
    assert team.project.state() == state and line in team.project.journal.store.read()
    assert team.cli("report").returncode == team.cli("log").returncode == 0


def test_what_came_after_the_reviewer_looked_is_not_set_aside_unseen(team, monkeypatch):
    monkeypatch.setattr(setting_aside, "MOST_NAMED", 1)
    team.forge()
    shown = setting_aside.offences(team.distant("auditor"))["head"]["hash"]
    last = digest(team.forge())
    with pytest.raises(Error, match="while you looked"):
        team.mend(head=shown)
    assert len(team.mend(head=last)["events"]) == len(team.verify()["set_aside"]) == 2


@pytest.mark.parametrize("claim", [{"rules": 9}, {"v": 9}])
def test_a_claim_to_be_newer_stops_no_audit_and_is_set_aside_only_on_purpose(team, claim):
    team.forge(**claim)
    assert "Upgrade phasegate" in (denial := team.write("src/app.py")) and "--newer" in denial
    assert (
        "--newer"
        in json.loads(team.run("verify", "--all", "--json").stdout)["logs"][team.log]["error"]["cure"]
    )
    with pytest.raises(Error, match="--newer"):
        team.mend()
    team.answer("set-aside", "--newer", "-m", "forged")
    assert team.verify()["verified"] and team.checkpoint("plan")["status"] == "pending_review"


def test_a_line_that_was_altered_in_the_database_cannot_be_set_aside(team):
    change = "UPDATE phasegate.events SET line = replace(line, 'in_progress', 'approved') WHERE seq = 3"
    team.database.sql("admin", f"SET session_replication_role = replica; {change} AND log = '{team.log}'")
    with pytest.raises(Error, match="Restore it from a backup"):
        team.mend()
    assert team.verify()["error"].keys() == {"seq", "why"}
    team.database.sql("admin", "DELETE FROM phasegate.logs WHERE id = %s", [team.log])


def test_a_log_in_sqlite_is_sent_to_doctor(repo):
    assert "doctor --repair" in repo.cli("set-aside", "-m", "why", typed="").stderr
