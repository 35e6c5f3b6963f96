"""A team on PostgreSQL, with a real server."""

import contextlib
import json
import os
import random
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from phasegate.events.errors import Error
from phasegate.events.event import encode, new_id
from phasegate.statemachine.approvals import ticks
from phasegate.statemachine.gate import protection
from phasegate.statemachine.project import DistantLog
from phasegate.statemachine.projects import open_project
from phasegate.statemachine.state import SYSTEM
from phasegate.statemachine.store import journal, server_log, verify
from phasegate.statemachine.teams import moving, rights
from phasegate.statemachine.workflow.load import PRESETS, load
from tests.flow import Flow
from tests.statemachine.store.test_audit import HARMS
from tests.support import STRESS, Repo

WORKFLOW = (os.path.join(PRESETS, "plan-build.yaml"), "store: %s\n")
APPEND = "SELECT phasegate.append(%s, %s, %s, %s, %s)"


def tree(path, address):
    with open(WORKFLOW[0]) as preset:
        return Repo(path).set_up(
            {"src/app.py": "1\n", "PLAN.md": "old\n"}, workflow=preset.read() + WORKFLOW[1] % address
        )


@pytest.fixture
def waiting(database, tmp_path):
    repo = tree(tmp_path / "project", database.address("agent")).do(f"begin {tmp_path.name}", "start plan")
    repo.put({"PLAN.md": "the plan\n"})
    repo.log = repo.do("submit plan").status()["log"]
    return repo


@pytest.fixture
def reviewer(database, tmp_path):
    """Runs a command as a reviewer, in a folder with no checkout."""
    env = {"PHASEGATE_STORE": database.address("rita")}
    return lambda *words, typed="": Repo(tmp_path / "elsewhere").cli(*words, typed=typed, env=env)


def forged(repo, kind, data, **changes):
    head, last = repo.status()["head"], repo.events()[-1]
    human = {"kind": "human", "name": "rita", "channel": "terminal"}
    place = {"seq": head["seq"] + 1, "prev": head["hash"], "id": new_id()}
    return head["hash"], encode({**last, **place, "type": kind, "actor": human, "data": data, **changes})


def test_approved_from_an_unrelated_folder_the_gate_opens(waiting, reviewer, tmp_path):
    listed = reviewer("status", "--all", "--diffs").stdout
    assert f"--log {waiting.log}" in listed and "+the plan" in listed and "-old" in listed
    assert "PHASEGATE_STORE" in waiting.cli("approve", "--yes", typed="").stderr and waiting.write(
        "src/app.py"
    )
    with subprocess.Popen(["phasegate", "wait", "plan"], cwd=waiting.path, stdout=subprocess.DEVNULL) as wait:
        done = reviewer("approve", "--log", waiting.log[:12], typed="y\n")
        assert "adopted by the database role agent" in done.stdout and wait.wait(30) == 0
    assert waiting.write("src/app.py") is None and len(list(waiting.path.glob(".phasegate/records/*"))) == 1
    assert (
        list((tmp_path / "elsewhere").iterdir()) == []
        and not (waiting.path / ".phasegate/events.db").exists()
    )
    approvals = map(json.loads, reviewer("log", "--all", "--json", "--type", "approved").stdout.splitlines())
    assert [each["role"] for each in approvals if each["log"] == waiting.log] == ["rita"]
    assert json.loads(reviewer("verify", "--all", "--json").stdout)["logs"][waiting.log]["verified"]
    assert "as rita" in reviewer("report", "--all").stdout


def test_the_trees_own_gate_decides_whether_a_remote_approval_holds(waiting, reviewer):
    waiting.put({"PLAN.md": "changed unseen"})
    assert reviewer("approve", "plan", "--yes", "--log", waiting.log).returncode == 0
    assert "stale" in waiting.write("src/app.py")
    assert waiting.do("submit plan").log in reviewer("status", "--all").stdout
    assert reviewer("reject", "-m", "no", "--log", waiting.log).returncode == 0


def test_with_raw_sql_an_agent_can_neither_approve_nor_rewrite_nor_reach_anothers_log(waiting, database):
    log, before = waiting.log, waiting.events()
    head, harmless = forged(waiting, "gate.denied", {})
    lines = [
        forged(waiting, kind, {})[1]
        for kind in (
            *(kind for kind, right in rights.agents_rights().items() if right != "always"),
            "made.up",
            None,
        )
    ]
    lines += [harmless[:-1] + f',"{key}":"checkpoint.approved"}}' for key in ("type", r"\u0074ype")]
    lines += [
        forged(waiting, "gate.denied", {}, **wrong)[1]
        for wrong in ({"seq": 99}, {"prev": "0" * 64}, {"log": new_id()})
    ]
    attempts = [("agent", APPEND, [log, head, [line], None, False]) for line in [*lines, None]]
    attempts += [
        (role, APPEND, [log, head, [harmless], None, role == "agent"])
        for role in ("other", "auditor", "agent")
    ]
    attempts += [
        ("other", "SELECT phasegate.keep(%s, 'a', 'b')", [log]),
        ("other", "SELECT phasegate.load(%s)", [log]),
    ]
    attempts += [
        ("agent", "SELECT phasegate.set_away(%s, true)", [log]),
        ("agent", "SET ROLE phasegate_reviewer", None),
    ]
    for query in (
        "UPDATE phasegate.events SET line = ''",
        "DELETE FROM phasegate.events",
        "TRUNCATE phasegate.events",
        "INSERT INTO phasegate.events VALUES ('a', 1, 'a', 'a', 'a', 'rita')",
        "INSERT INTO phasegate.snapshots VALUES ('a', 'b')",
        "UPDATE phasegate.logs SET seq = 0",
        "UPDATE phasegate.types SET agent = 'always'",
        "UPDATE phasegate.blobs SET content = ''",
        "DROP TABLE phasegate.events",
    ):
        attempts += [(role, query, None) for role in ("agent", "rita", "auditor")]
    for attempt in attempts:
        with pytest.raises(psycopg.Error):
            database.sql(*attempt)
    assert waiting.events() == before
    assert database.sql("other", "SELECT * FROM phasegate.events WHERE log = %s", [log]) == []


@pytest.mark.parametrize("log", ["", "a" * 31, "A" * 32, "../" + "a" * 32, "a" * 32 + "\n"])
def test_no_log_begins_under_an_id_of_another_shape(database, log):
    with pytest.raises(psycopg.errors.CheckViolation):
        database.sql("agent", APPEND, [log, "0" * 64, [], None, False])


def test_a_forged_snapshot_opens_no_gate(waiting, database):
    state = open_project(str(waiting.path)).state()
    state["checkpoints"]["plan"]["status"] = "approved"
    database.sql("agent", APPEND, [waiting.log, state["head"]["hash"], [], journal.to_snapshot(state), False])
    waiting.put({".phasegate/cache/state.json": encode(journal.to_snapshot(state))})
    assert waiting.write("src/app.py")


@pytest.mark.parametrize("kind", ["checkpoint.started", "checkpoint.submitted", "session.begun"])
def test_a_forged_event_opens_no_gate_and_fools_no_reviewer(waiting, database, reviewer, kind):
    data = {**waiting.events(kind)[0]["data"], "checkpoint": "build", "to": "approved"}
    head, line = forged(waiting, kind, data)
    database.sql("agent", APPEND, [waiting.log, head, [line], None, False])
    assert "breaks the rules" in waiting.write("src/app.py")
    assert f"{waiting.log} breaks the rules" in reviewer("status", "--all").stdout
    assert reviewer("approve", "plan", "--yes", "--log", waiting.log).returncode == 2


def test_a_submission_whose_digest_is_of_other_content_is_not_approved(waiting, database, reviewer):
    data = {
        **waiting.events("checkpoint.submitted")[0]["data"],
        "unticked": {"PLAN.md": ticks.plain_digest(b"evil")},
    }
    data["follows"] = waiting.do("reopen plan").project.state()["chain"]
    head, line = forged(waiting, "checkpoint.submitted", data)
    database.sql("agent", APPEND, [waiting.log, head, [line], None, False])
    assert "Reject it" in reviewer("approve", "--yes", "--log", waiting.log).stderr


def test_content_that_does_not_match_its_id_is_not_shown(waiting, database, reviewer):
    database.sql("admin", "UPDATE phasegate.blobs SET content = 'innocent' WHERE log = %s", [waiting.log])
    shown = reviewer("approve", "--log", waiting.log, typed="n\n").stdout
    assert "innocent" not in shown and "cannot be shown" in shown


def test_a_log_moves_there_and_back_byte_for_byte_even_if_interrupted(repo, database, monkeypatch):
    exported, env = repo.planned().cli("export").stdout, {"PHASEGATE_STORE": database.address("rita")}
    with monkeypatch.context() as patch:
        patch.setattr(server_log, "repin", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            moving.to_server(open_project(str(repo.path)), database.address("rita"))
    assert repo.write("src/app.py") is None
    repo.sh(f"echo 'store: {database.address('agent')}' >> phasegate.yaml")
    assert "store move" in repo.human("adopt")["notices"][0]
    for place in ("PostgreSQL", "SQLite", "PostgreSQL"):
        before = repo.cli("export").stdout
        assert place in repo.cli("store", "move", env=env).stdout
        assert repo.cli("export").stdout == before and before.startswith(
            exported.rpartition('{"type":"seal"')[0]
        )
        assert repo.write("src/app.py") is None and repo.verify()["verified"]


def test_a_move_never_leaves_the_agent_with_the_movers_role(repo, database):
    assert repo.planned().cli("store", "move", database.address("rita")).returncode == 0
    assert "rita" not in repo.read(".phasegate/store.json")
    assert not repo.hook(repo.payload("PreToolUse", "Write", {"file_path": "a"}), {"PGUSER": "agent"}).denial


def test_another_database_never_starts_the_log_afresh(waiting, database):
    name = f"db_{new_id()}"
    database.sql("admin", f"CREATE DATABASE {name}")
    elsewhere = database.address("admin").replace("/postgres", f"/{name}")
    waiting.cli("store", "init", elsewhere)
    assert "does not hold" in waiting.cli("status", env={"PHASEGATE_STORE": elsewhere}).stderr
    waiting.sh(f"sed -i 's|/postgres$|/{name}|' phasegate.yaml")
    assert (
        "stays where it is"
        in waiting.cli("adopt", typed="", env={"PHASEGATE_STORE": database.address("rita")}).stderr
    )
    assert waiting.checkpoint("plan")["status"] == "pending_review"


def test_the_record_of_a_remote_approval_is_there_for_git_add(waiting, reviewer):
    reviewer("approve", "--yes", "--log", waiting.log)
    waiting.bash("git add -A")
    assert ".phasegate/records/" in waiting.sh("git diff --cached --name-only")


class Relay:
    """Stands between client and server, and can fall silent or hang up on an append's reply."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.target, self.mode, self.connections = self.listener.getsockname()[1], port, "pass", 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, server = (
                    self.listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self.target)),
                )
                self.connections += 1
                for pair in ((client, server), (server, client)):
                    threading.Thread(target=self.pump, args=pair, daemon=True).start()

    def pump(self, source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(65536):
                if self.mode == "silent" or (self.mode == "silent later" and b"phasegate.load" in data):
                    continue
                if self.mode == "silent last" and b"phasegate.append" in data:
                    continue
                if self.mode == "hang up" and b"phasegate.append" in data:
                    self.mode = "pass"
                    source.shutdown(socket.SHUT_RDWR)
                sink.sendall(data)


@pytest.fixture
def relayed(database, tmp_path):
    relay = Relay(database.port)
    yield relay, tree(tmp_path / "project", database.address("agent", relay.port)).do("begin t")
    relay.listener.close()


@pytest.mark.parametrize("mode", ["silent", "silent later", "down"])
def test_without_the_server_gated_writes_are_denied_and_other_work_needs_no_network(relayed, mode):
    relay, repo = relayed
    relay.mode, before = mode, relay.connections
    assert repo.write("PLAN.md") is None and repo.bash("ls > ../listing; git commit -qam plan").json == {}
    assert relay.connections == before
    if mode == "down":
        relay.listener.shutdown(socket.SHUT_RDWR)
    assert f"PostgreSQL at 127.0.0.1:{relay.port}" in repo.write("src/app.py")


def test_an_append_that_gets_no_answer_gives_up(relayed):
    relay, repo = relayed
    relay.mode = "silent last"
    said = repo.cli("start", "plan").stderr
    assert "did not answer" in said and "may still be stored" in said


def test_a_connection_lost_during_commit_leaves_the_event_there_once(relayed):
    relay, repo = relayed
    relay.mode = "hang up"
    assert repo.ask("start", "plan")["ok"] and relay.mode == "pass"
    assert [event["type"] for event in repo.events()[2:]] == ["checkpoint.started"]


@pytest.mark.parametrize(
    "address", ["u:hunter2@127.0.0.1:%s/x", "u:hunter2@[x/%s", "u:a@hunter2@127.0.0.1:%s/x"]
)
def test_no_password_reaches_a_message(tmp_path, database, address):
    done = Repo(tmp_path).cli(
        "status", "--all", env={"PHASEGATE_STORE": f"postgresql://{address % database.port}"}
    )
    assert done.returncode == 2 and "hunter2" not in done.text


def test_store_init_can_be_run_again(waiting, database):
    assert (
        waiting.cli("store", "init", database.address("admin")).returncode == 0
        and waiting.verify()["verified"]
    )


def test_many_logs_and_writers_through_a_restart_lose_nothing(database):
    logs, rounds = [new_id() for _ in range(200)], 300 if STRESS else 15
    acknowledged, adopt = [], {"workflow": load(WORKFLOW[0]), "drop_in": False, "base": None}

    def append(tx, checkout):
        if not tx.state["log"]:
            tx.add("workflow.adopted", adopt)
        tx.add_answer((protection("protected", []), {}), SYSTEM)
        return tx.entries[-1][0]["id"]  # its place may yet change, behind other writers' events

    def write(seed):
        agents, choose = server_log.server_at(database.address("agent")), random.Random(seed).choice
        agents.seconds = 30
        for _ in range(rounds):
            project = DistantLog(agents, choose(logs))
            try:
                acknowledged.append((project.id, project.transact(append)))
            except Error:
                time.sleep(0.2)
        agents.close()

    with ThreadPoolExecutor(32) as pool:
        writers = [pool.submit(write, seed) for seed in range(32)]
        while len(acknowledged) < rounds * 8 and not all(each.done() for each in writers):
            time.sleep(0.01)
        database.control("restart")
        at_restart = len(acknowledged)
        assert [each.result() for each in writers] == [None] * 32
    auditors = server_log.server_at(database.address("auditor"))
    stored = {log: list(auditors.store(log).read()) for log in logs}
    auditors.close()
    ids = {log: [json.loads(line)["id"] for line in lines] for log, lines in stored.items()}
    assert len(acknowledged) > at_restart and all(ids[log].count(each) == 1 for log, each in acknowledged)
    assert all(verify.verify(lines)["verified"] for lines in stored.values() if lines)


@pytest.mark.parametrize("harm", HARMS)
def test_a_log_whose_last_row_is_harmed_fails_every_check(waiting, database, reviewer, harm):
    last, unguarded = waiting.status()["head"]["seq"], "SET session_replication_role = replica; "
    database.sql("admin", f"{unguarded}{harm.format('phasegate.events', last)} AND log = '{waiting.log}'")
    assert waiting.verify()["error"]["seq"] == last
    verdicts, report = reviewer("verify", "--all", "--json"), reviewer("report", "--all", "--json")
    assert waiting.verify() in [each["verification"] for each in json.loads(report.stdout)["logs"]]
    assert verdicts.returncode == report.returncode == waiting.cli("export").returncode == 1
    database.sql("admin", f"DELETE FROM phasegate.logs WHERE id = '{waiting.log}'")


def test_a_plan_that_the_agents_role_cannot_approve_in_the_dialog_is_said_to_wait(database, tmp_path):
    flow = Flow(tmp_path / "project").set_up(preset="auto", test="true")
    flow.put({"phasegate.yaml": flow.read("phasegate.yaml") + f"store: {database.address('agent')}\n"})
    said = flow.dialog()
    assert "accepting the dialog did not approve plan" in said and "not saved" not in said
    assert "with a reviewer's role in PHASEGATE_STORE" in said
    assert flow.standing() == ["pending_review", "not_started"]
