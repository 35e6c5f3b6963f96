"""The contract that every store keeps."""

import threading
import time

import pytest

from phasegate.events.errors import ConflictError, DuplicateError
from phasegate.events.event import START, digest, encode, new_id, now
from phasegate.events.postgres.server import Server
from phasegate.events.sqlite import SqliteStore

LOG = None


@pytest.fixture(params=["sqlite", "postgres"])
def connect(request, tmp_path, monkeypatch):
    """Opens one and the same log, as often as it is called."""
    opened = []
    address = request.param == "postgres" and request.getfixturevalue("database").address("rita")
    monkeypatch.setitem(globals(), "LOG", new_id())

    def open_store():
        opened.append(Server(address).store(LOG) if address else SqliteStore(str(tmp_path / "events.db")))
        return opened[-1]

    yield open_store
    for store in opened:
        store.close()


def chain(head, *kinds, event_id=None, data=None):
    entries = []
    for kind in kinds:
        actor = {"kind": "agent", "name": "a", "channel": "hook"}
        event = {
            "v": 1,
            "rules": 1,
            "log": LOG,
            "seq": head["seq"] + 1,
            "prev": head["hash"],
            "id": event_id or new_id(),
        }
        event |= {"time": now(), "type": kind, "session": None, "actor": actor, "data": data or {}}
        entries.append((event, encode(event)))
        head = {"seq": event["seq"], "hash": digest(entries[-1][1])}
    return entries, head


def test_a_new_log_is_empty(connect):
    store = connect()
    assert store.load() == (START, None)
    assert list(store.read()) == []
    assert not store.has("x")


def test_lines_come_back_byte_for_byte_with_head_and_snapshot(connect):
    entries, head = chain(START, "gate.allowed", "gate.denied", data={"text": "שלום \0 \udcff \\ '"})
    connect().append(START, entries, "snapshot")
    other = connect()
    assert other.load() == (head, "snapshot")
    assert list(other.read()) == [line for _, line in entries]
    assert other.has(entries[0][0]["id"])


def test_an_append_against_an_old_head_changes_nothing(connect):
    store = connect()
    entries, head = chain(START, "gate.allowed")
    store.append(START, entries, "first")
    with pytest.raises(ConflictError):
        store.append(START, chain(START, "gate.denied")[0], "second")
    assert store.load() == (head, "first")


def test_an_id_is_stored_once_and_its_whole_append_is_dropped(connect):
    store = connect()
    entries, head = chain(START, "gate.allowed", event_id="same")
    store.append(START, entries, "first")
    fresh, further = chain(head, "gate.denied")
    with pytest.raises(DuplicateError):
        store.append(head, fresh + chain(further, "gate.denied", event_id="same")[0], "second")
    assert store.load() == (head, "first")


def test_reading_takes_a_range_and_skips_types_across_batches(connect):
    store = connect()
    entries, _ = chain(START, *["gate.allowed", "gate.denied"] * 1100)
    store.append(START, entries, None)
    lines = [line for _, line in entries]
    assert list(store.read(5, 2150)) == lines[5:2150]
    assert list(store.read(skip=["gate.allowed"])) == lines[1::2]


def test_a_reader_in_mid_log_holds_up_no_writer(connect):
    entries, head = chain(START, *["gate.allowed"] * 3)
    connect().append(START, entries, None)
    reading = connect().read()
    next(reading)
    more, later = chain(head, "gate.denied")
    connect().append(head, more, None)
    assert connect().load()[0] == later


def test_of_racing_appends_exactly_one_wins(connect):
    won = []

    def race(store):
        try:
            store.append(START, chain(START, "gate.allowed")[0], None)
            won.append(store)
        except ConflictError:
            pass
        store.close()

    threads = [threading.Thread(target=race, args=[connect()]) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(won) == len(list(connect().read())) == 1


def test_waiting_ends_with_an_append(connect):
    def append_later(store):
        time.sleep(0.2)
        store.append(START, chain(START, "gate.allowed")[0], None)
        store.close()

    thread = threading.Thread(target=append_later, args=[connect()])
    thread.start()
    store = connect()
    store.wait(0, 600)
    assert store.load()[0]["seq"] == 1
    thread.join()
