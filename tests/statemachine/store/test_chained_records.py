"""A record of version 2 holds only what changed the state, in a chain of its own."""

import contextlib
import json
import sqlite3

import pytest

import phasegate
from phasegate.events import record
from phasegate.events.event import Actor, encode
from phasegate.statemachine.maintenance.repair import repair
from phasegate.statemachine.state import STATELESS
from phasegate.statemachine.store.verify import verify
from tests.version_2 import SIGNED, VERSION_1, WORKFLOW, adopt, against_main, project, record_after, skip

pytestmark = pytest.mark.long

HUMAN: Actor = {"kind": "human", "name": "r", "channel": "terminal"}


def records(repo, pattern="2*"):
    return [
        each.read_text().splitlines()[:-1] for each in sorted(repo.path.glob(f".phasegate/records/{pattern}"))
    ]


def worked(repo):
    """A session with a denial, a refusal, allowed writes, and a reopening that resets."""
    assert repo.do("begin t").write("src/app.py") and not repo.ask("submit", "build")["ok"]
    repo.put({"PLAN.md": "plan"})
    repo.through("plan").do("start build", "reopen plan", "submit plan", "approve plan")
    for number in range(5):
        assert repo.write("src/app.py", f"{number}\n") is None
    return repo.through("build")


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return worked(project(tmp_path_factory.mktemp("done")))


def test_it_holds_no_gate_answer_and_verifies_alone(done):
    (lines,) = records(done)
    changes = [event for event in done.events()[1:] if event["type"] not in STATELESS]
    assert list(map(json.loads, lines)) == changes and {event["rules"] for event in changes} == {3}
    assert "leaves out 7 events" in " ".join(verify(lines)["not_established"]) and done.verify()["verified"]
    (path,) = done.path.glob(".phasegate/records/*")
    assert phasegate.replay(path)["checkpoints"]["build"]["status"] == "approved"
    assert "Verified." in done.cli("report", str(path)).stdout


@pytest.mark.parametrize("workflow", [VERSION_1, WORKFLOW], ids=["1", "2"])
def test_it_is_flat_as_writes_grow(tmp_path, workflow):
    few, many = (record_after(tmp_path / str(writes), workflow, writes) for writes in (1, 100))
    assert few.count(b"\n") == many.count(b"\n") and len(many) - len(few) < 20  # the digits of `seq`


def test_no_line_can_be_dropped_moved_doubled_or_changed(done):
    (lines,) = records(done)
    for at in range(len(lines) - 1):
        before, line, following, after = lines[:at], lines[at], lines[at + 1], lines[at + 2 :]
        changed = line.replace('"time":"2', '"time":"1', 1)
        for middle in ([following], [following, line], [line, line, following], [changed, following]):
            assert not verify([*before, *middle, *after])["verified"], (at, middle)


def test_a_record_that_is_cut_short_fails_or_loses_its_approval(done, tmp_path):
    (lines,) = records(done)
    (tmp_path / "cut").write_text("\n".join(lines))
    assert "cut short" in phasegate.verify(tmp_path / "cut")["error"]["why"]
    (tmp_path / "cut").write_bytes(b"".join(record.sealed(lines[:-1])))
    assert phasegate.replay(tmp_path / "cut")["checkpoints"]["build"]["status"] == "pending_review"


def test_a_whole_log_may_leave_nothing_out(done):
    lines = list(done.project.journal.store.read())
    assert verify(lines)["verified"]
    assert not verify([line for line in lines if json.loads(line)["type"] != "gate.allowed"])["verified"]


def test_an_event_cannot_leave_the_chain(done):
    (lines,) = records(done)
    last = json.loads(lines[-1])
    del last["data"]["follows"]
    assert "does not follow" in verify([*lines[:-1], encode(last)])["error"]["why"]


def test_signatures_hold_without_the_events_left_out(tmp_path, keys):
    key, public = keys("reviewer")
    repo = project(tmp_path, WORKFLOW + SIGNED % public)
    assert repo.do("begin t").write("src/app.py")
    assert skip(repo, key=key).write("src/app.py") is None
    assert repo.do("override build", key=key).write("src/b.py") is None
    repo.do("quick", key=key)
    (session,), (quick,) = records(repo), records(repo, "quick-*")
    assert (verify(session)["signed"], verify(quick)["signed"], repo.verify()["signed"]) == (2, 1, 3)
    assert [each["approved"] for each in against_main(repo)["files"]] == ["build", "quick"]
    moved = json.loads(quick[0])
    moved["data"]["follows"] = json.loads(session[-1])["prev"]
    assert "no good signature" in verify([encode(moved)])["error"]["why"]


def test_a_session_that_is_open_across_a_move_to_version_2_goes_on(tmp_path):
    repo = adopt(project(tmp_path, VERSION_1).planned(), WORKFLOW)
    assert repo.write("src/run.sh") is None
    repo.through("build").do("quick")
    (lines,) = records(repo)
    assert verify(lines)["verified"]
    assert against_main(repo)["verified"] and repo.status()["session"] is None
    assert not repo.refusal("git push origin work")
    assert "follows" in skip(repo.do("begin next")).events()[-1]["data"] and repo.verify()["verified"]


@pytest.mark.parametrize(
    ("lost", "status"), [("checkpoint.approved", "approved"), ("gate.allowed", "in_progress")]
)
def test_repair_restores_a_change_from_the_record_and_stops_at_a_lost_answer(tmp_path, lost, status):
    repo = worked(project(tmp_path))
    with contextlib.closing(sqlite3.connect(repo.path / ".phasegate/events.db")) as db, db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        db.execute("PRAGMA secure_delete = ON")  # or some builds leave the row's bytes for repair to find
        db.execute("DELETE FROM events WHERE seq = ?", [repo.events(lost)[0]["seq"]])
    assert bool(repair(repo.project, HUMAN)["lost"]) == (lost == "gate.allowed")
    assert repo.checkpoint("plan")["status"] == status and repo.verify()["verified"]
    assert verify(records(repo)[0])["verified"]
