"""A working tree's log on a server: reaching it, which log it is, and noticing when part of it has been lost."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from phasegate.events.errors import InvalidEventError, NewerLogError, StoreError
from phasegate.events.event import Event, Head, digest, encode, new_id, parse
from phasegate.statemachine import disk
from phasegate.statemachine.events import ANYONE, OBSERVATIONS, REQUESTS, request_of
from phasegate.statemachine.home import PINNED_STORE, Home
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import SET_ASIDE, STATELESS
from phasegate.statemachine.store.journal import SETS_ASIDE_TOO_LATE, Journal, Transaction, new_audit
from phasegate.statemachine.store.messages import IF_RESTORED, broken, cannot_be_set_aside, claims_to_be_newer
from phasegate.statemachine.workflow.file import STORE_VARIABLE, named_store

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server
    from phasegate.events.postgres.store import PostgresStore

T = TypeVar("T")

LAST_SEEN = "witness.json"
"""In the local state: the `log`, a digest of its `state`, and the `head` at which that state was first seen."""


class BrokenLogError(StoreError):
    """A log on a server holds an event that breaks the rules, and nobody has set it aside."""

    def __init__(self, log: str, seq: int, fault: InvalidEventError | NewerLogError) -> None:
        self.log, self.seq, self.why = log, seq, str(fault)
        if isinstance(fault, NewerLogError):
            super().__init__(claims_to_be_newer(log, self.why))
        elif seq > 1:
            super().__init__(broken(log, seq, self.why))
        else:
            super().__init__(cannot_be_set_aside(log, 0, self.why))


class LostEventsError(StoreError):
    """The server lacks events that this tree has seen. One of them may have withdrawn an approval."""

    def __init__(self, where: str, what: str) -> None:
        super().__init__(
            f"{where} does not hold {what}. Check the address. {IF_RESTORED}, which starts a new log."
        )


class ServerJournal(Journal):
    remote: PostgresStore

    def __init__(self, server: Server, log: str) -> None:
        self.remote = server.store(log)
        super().__init__(self.remote, server.name)

    def may_review(self) -> bool:
        return self._is_reviewer

    @cached_property
    def _is_reviewer(self) -> bool:
        return self.remote.server.role().may_review

    def transact(self, work: Callable[[Transaction], T]) -> tuple[Transaction, T]:
        """As any journal's, and tells when the server needs `store init` to be run again."""
        latest: Transaction | None = None

        def attempt(tx: Transaction) -> T:
            nonlocal latest
            latest = tx
            result = work(tx)
            for event, _ in tx.entries:
                if "login" in event["data"]:  # an older server would take anyone's word for it
                    self.remote.require(event["type"])
            return result

        try:
            return super().transact(attempt)
        except StoreError as error:
            # The server keeps each type's rights from `store init`, and gives an unlisted one to no agent.
            for event, _ in latest.entries if latest else ():
                if _is_anyones(event) and f"role may append {event['type']}." in str(error):
                    raise self.remote.server.outdated(f", which had no {event['type']}") from None
            raise

    def catch_up(self, state: State, head: Head) -> State:
        """The state at `head`, from a reviewer's snapshot. What an agent has added since is decided again."""
        audit = new_audit(state)
        audit.sees_all = False
        try:
            for line in self.remote.read(state["head"]["seq"], head["seq"], skip=STATELESS):
                if audit.state["log"]:  # the database has checked the links across the skipped events
                    event = parse(line)
                    audit.state = {**audit.state, "head": {"seq": event["seq"] - 1, "hash": event["prev"]}}
                if audit.take(line)["type"] == SET_ASIDE:
                    audit.state = state
                    raise InvalidEventError(SETS_ASIDE_TOO_LATE)
            audit.close()
        except (InvalidEventError, NewerLogError) as fault:
            return self._audit_past(fault, audit.state, head)
        return {**audit.state, "head": head}

    def _unusable(self, fault: InvalidEventError | NewerLogError, after: int) -> Exception:
        return BrokenLogError(self.remote.log, after + 1, fault)


def _is_anyones(event: Event) -> bool:
    request = request_of(event["type"], event["data"])
    return REQUESTS[request].who == ANYONE if request else event["type"] in OBSERVATIONS


def connect(address: str | None) -> Server:
    """The server at this address. A human's own address, in the environment, comes first."""
    address = os.environ.get(STORE_VARIABLE) or address
    if not address or not is_server_address(address):
        raise StoreError(
            f"No PostgreSQL address is known. Set {STORE_VARIABLE}=postgresql://ROLE@HOST/DATABASE."
        )
    return server_at(address)


def server_at(address: str) -> Server:
    """The one place that loads `psycopg`, which is optional."""
    try:
        from phasegate.events.postgres.server import Server  # noqa: PLC0415
    except ImportError:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra. Install phasegate again, as '.[postgres]'."
        ) from None
    return Server(address)


def is_server_address(address: str | None) -> bool:
    return (address or "").startswith(("postgresql://", "postgres://"))


def pin(home: Home) -> Json:
    """Which `log` this working tree uses, and at which `address`. The first caller chooses."""
    path = home.path(PINNED_STORE)
    if not os.path.exists(path):
        home.make()
        offer = f"{path}.{new_id()}"
        _write_pin(offer, new_id(), named_store(home.root))
        with suppress(FileExistsError):
            os.link(offer, path)
        disk.remove(offer)
    try:
        pinned: Json = json.loads(disk.read(path) or b"")
        return {"log": pinned["log"], "address": pinned["address"]}
    except (ValueError, KeyError, TypeError):
        raise StoreError(f"{path} is damaged. Restore it, or remove it to start a new log.") from None


def repin(home: Home, log: str, address: str | None) -> None:
    _write_pin(home.path(PINNED_STORE), log, address)


def _write_pin(path: str, log: str, address: str | None) -> None:
    disk.write(path, encode({"log": log, "address": address}).encode(), durable=True)


def follow_address(home: Home, state: State) -> bool:
    """Use the workflow's address from now on. False if it does not lead to this very log."""
    address, pinned = state["workflow"]["source"].get("store"), pin(home)
    if not address or not is_server_address(address) or address == pinned["address"]:
        return True
    with suppress(StoreError), closing(server_at(address)) as server:
        if server.store(pinned["log"]).load()[0]["seq"] >= state["head"]["seq"]:
            repin(home, pinned["log"], address)
            return True
    return False


def remember_head(home: Home, state: State) -> None:
    """Remember how far the log has come. The gates' answers change no state, so to lose only those stops nobody."""
    seen, current = home.local.get(LAST_SEEN), digest(encode({**state, "head": None}))
    if state["log"] and not (seen and seen["state"] == current):
        home.local.put(LAST_SEEN, {"log": state["log"], "state": current, "head": state["head"]})


def check_nothing_lost(home: Home, journal: Journal, state: State) -> None:
    """Raise if the server has lost an event that this tree has seen."""
    if seq := lost_event(home, journal, state["log"], state["head"]):
        raise LostEventsError(journal.where, f"event {seq} of this tree's log, as it once did")


def lost_event(home: Home, journal: Journal, log: str | None, head: Head) -> int | None:
    """One that was seen here and is gone. By its hash, as a restored log may have grown past it again."""
    seen = home.local.get(LAST_SEEN)
    if not seen or seen["log"] != log or seen["head"] == head:
        return None
    seq: int = seen["head"]["seq"]
    stored = [digest(line) for line in journal.store.read(seq - 1, seq)]
    return None if stored == [seen["head"]["hash"]] else seq
