"""`store init` on a database that a release set up and filled, and what each role may append before and after."""

import json

import psycopg
import pytest

from phasegate.events.errors import Error
from phasegate.events.event import START, digest, encode, new_id
from phasegate.statemachine.asking import ask
from phasegate.statemachine.events import HUMAN, OBSERVATIONS, REQUESTS, SESSION_FILE
from phasegate.statemachine.state import STATELESS, SYSTEM
from phasegate.statemachine.teams import rights
from tests.database import Database
from tests.statemachine.teams.test_setting_aside import RITA, Team
from tests.statemachine.teams.test_team import APPEND
from tests.support import DATA, Repo

EVERY_TYPE = {*(kind.event for kind in REQUESTS.values()), *OBSERVATIONS, *STATELESS}
HUMANS = {kind.event for kind in REQUESTS.values() if kind.who in (HUMAN, SESSION_FILE)}
ADVICE = "`phasegate store init` again"


class Beside(Database):
    """An empty database on the tests' server, which has its roles."""

    def __init__(self, server):
        self.server, self.name = server, f"d{new_id()}"
        server.sql("admin", f"CREATE DATABASE {self.name}")

    def address(self, role, port=None):
        return self.server.address(role).removesuffix("postgres") + self.name

    def rows(self, table, columns="*"):
        return sorted(self.sql("admin", f"SELECT {columns} FROM phasegate.{table}"))


@pytest.fixture(params=["0.1.0", "0.2.0"])
def old(database, request):
    old, tables = Beside(database), json.loads((DATA / f"schemas/{request.param}.json").read_text())
    old.sql("admin", (DATA / "schemas/released.sql").read_text())
    for name, rows in tables.items():
        filling = (
            f"INSERT INTO phasegate.{name} SELECT * FROM json_populate_recordset(NULL::phasegate.{name}, %s)"
        )
        old.sql("admin", filling, [json.dumps(rows)])
    old.log = tables["logs"][0]["id"]
    return old


@pytest.fixture
def run(tmp_path):
    elsewhere = Repo(tmp_path / "elsewhere")
    return lambda db, role, *words: elsewhere.cli(*words, typed="", env={"PHASEGATE_STORE": db.address(role)})


def upgrade(run, db):
    done = run(db, "admin", "store", "init")
    assert done.returncode == 0, done.text


def test_every_row_is_kept_and_what_waited_can_be_approved(old, run):
    def held():
        return [*map(old.rows, ("logs", "events", "snapshots")), old.rows("blobs", "log, id, content")]

    before, verdict = held(), run(old, "auditor", "verify", "--all", "--json").stdout
    for _ in range(2):
        upgrade(run, old)
        assert held() == before and all(before)
    assert (
        run(old, "auditor", "verify", "--all", "--json").stdout == verdict and json.loads(verdict)["verified"]
    )
    assert run(old, "rita", "gc", "--all", "--before", "0s").returncode == 0 and held() == before
    assert "+x = 2" in run(old, "rita", "status", "--all").stdout
    assert run(old, "rita", "approve", "--yes", "--log", old.log).returncode == 0
    assert run(old, "auditor", "verify", "--all").returncode == 0


def test_an_upgraded_schema_is_the_same_as_a_new_one(old, run, database):
    def shape(db):
        ours = "'phasegate'::regnamespace"
        return [
            sorted(db.sql("admin", query), key=str)
            for query in (
                f"SELECT pg_get_functiondef(oid), ARRAY(SELECT unnest(proacl)::text ORDER BY 1) FROM pg_proc WHERE pronamespace = {ours}",
                f"SELECT relname, relrowsecurity, ARRAY(SELECT unnest(relacl)::text ORDER BY 1) FROM pg_class WHERE relnamespace = {ours}",
                f"SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = {ours}",
                "SELECT table_name, column_name, ordinal_position, data_type, column_default, is_nullable"
                " FROM information_schema.columns WHERE table_schema = 'phasegate'",
                "SELECT tablename, policyname, roles::text, qual FROM pg_policies",
                "SELECT * FROM phasegate.types",
            )
        ]

    new = Beside(database)
    assert "`phasegate store init`" in run(new, "rita", "status", "--all").stderr
    upgrade(run, new)
    upgrade(run, old)
    assert shape(old) == shape(new)


def taken(db, role, actor, log=None):
    """The types that the database takes from this role, at the end of a log or as a new one's first."""
    found = set()
    for kind in EVERY_TYPE:
        seq, head = (
            db.sql("admin", "SELECT * FROM phasegate.load(%s)", [log])[0][:2] if log else START.values()
        )
        event = {"v": 1, "rules": 2, "log": log or new_id(), "seq": seq + 1, "prev": head, "id": new_id()}
        line = encode(event | {"time": "", "type": kind, "session": None, "actor": actor, "data": {}})
        try:
            assert db.sql(role, APPEND, [event["log"], head, [line], None, False]) == [(True,)]
        except psycopg.errors.InsufficientPrivilege:
            continue
        assert db.sql("admin", "SELECT hash FROM phasegate.logs WHERE id = %s", [event["log"]]) == [
            (digest(line),)
        ]
        found.add(kind)
    return found


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_only_a_reviewers_role_appends_a_humans_event(old, run, is_upgraded):
    if is_upgraded:
        upgrade(run, old)
    assert rights.agents_rights().keys() == EVERY_TYPE
    released = {kind for kind, right in old.rows("types", "type, agent") if right == "always"}
    anyones = EVERY_TYPE - HUMANS - {"checkpoint.passed"}  # which is only the system's
    assert taken(old, "agent", RITA, old.log) == (anyones if is_upgraded else released - HUMANS)
    assert taken(old, "agent", RITA) & HUMANS == {"workflow.adopted"}
    untouched = {"checkpoint.skipped", "approval.revoked"} if is_upgraded else set()
    assert taken(old, "agent", SYSTEM, old.log) & HUMANS == untouched
    for actor in (RITA, SYSTEM):
        assert not taken(old, "auditor", actor, old.log) | taken(old, "auditor", actor)
    assert not taken(old, "other", RITA, old.log)
    assert taken(old, "rita", RITA, old.log) == EVERY_TYPE


def test_a_humans_skip_in_the_systems_name_opens_no_gate(database, tmp_path):
    repo = Team(tmp_path / "project").ready(database, version=1)
    data = repo.events("checkpoint.submitted")[0]["data"] | {"from": "pending_review", "to": "approved"}
    repo.forge("checkpoint.skipped", data | {"follows": repo.project.state()["chain"]}, actor=SYSTEM)
    assert "breaks the rules" in repo.write("src/app.py")
    assert "Only a human" in repo.mend()["events"][0]["why"] and "pending_review" in repo.write("src/app.py")


def test_whatever_needs_the_newer_schema_says_to_run_store_init(old, run, tmp_path):
    broken = Team(tmp_path / "broken" / "project").ready(old)
    broken.forge()
    joint = Repo(tmp_path / "joint").set_up(
        workflow=f"version: 2\nstore: {old.address('agent')}\ncheckpoints: {{plan: {{covers: /A, quorum: 2}}}}"
    )
    joint.put({"A": "a"})
    log = joint.do("begin t", "start plan", "submit plan").status()["log"]
    commands = [
        ("set-aside", "--log", broken.log, "-m", "why"),
        ("approve", "--yes", "--log", log),
        ("gc", "--all"),
        ("gc", "--all", "--dry-run"),
    ]
    for words in commands:
        assert ADVICE in run(old, "rita", *words).stderr, words
    joint.sh("git switch -qc first")
    with pytest.raises(Error, match=ADVICE):
        ask(joint.project, {"action": "move", "actor": SYSTEM})
    upgrade(run, old)
    assert [run(old, "rita", *words).returncode for words in commands] == [0] * len(commands)
    assert joint.status()["session"]["branch"] == "first"
