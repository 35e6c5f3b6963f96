"""Having a log on a server go on without the events that break its rules. They stay in it, and count for nothing."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from phasegate.events.errors import ConflictError, Error, InvalidEventError, NewerLogError, StoreError
from phasegate.events.event import Actor
from phasegate.events.sqlite import REPAIR
from phasegate.statemachine.audit import SetAsideAudit
from phasegate.statemachine.decide import decide
from phasegate.statemachine.masking import masked
from phasegate.statemachine.messages import refusal_text
from phasegate.statemachine.project import Log
from phasegate.statemachine.shapes import Json, Request
from phasegate.statemachine.state import SET_ASIDE, Refusal
from phasegate.statemachine.store import journal
from phasegate.statemachine.store.journal import CONTEST_SECONDS, TOO_BUSY, Transaction, new_audit
from phasegate.statemachine.store.messages import cannot_be_set_aside, claims_to_be_newer, nothing_left

if TYPE_CHECKING:
    from phasegate.events.postgres.store import PostgresStore

MOST_NAMED = 1000
"""By one event, whose line has a limit."""


def offences(log: Log) -> Json:
    """The `events` that would be set aside, in the `log` as it is at `head`."""
    return _offences(_store_of(log), SetAsideAudit(new_audit()))


def set_aside(
    log: Log, actor: Actor, reason: str | None, head: str | None = None, newer: bool = False
) -> Json:
    """Returns what `offences` gave. `head` is the hash of the head that the reviewer was shown them at.

    Only with `newer` are events set aside that claim to be from a newer phasegate.
    """
    store, sieve = _store_of(log), SetAsideAudit(new_audit())
    request: Request = {"action": "set_aside", "actor": actor, "reason": reason and masked(reason)}
    deadline = time.monotonic() + CONTEST_SECONDS
    while time.monotonic() < deadline:
        found = _offences(store, sieve)
        if not (events := found["events"]):
            raise Error(nothing_left(store.log, sieve.set_aside))
        if head and events[-1]["seq"] > store.seq_of(head):
            raise Error("More events broke the rules while you looked. Look again.")
        if not newer and (claim := next((each for each in events if "newer" in each), None)):
            raise Error(claims_to_be_newer(store.log, claim["why"]))
        tx = Transaction(sieve.audit.state, lambda: store, store)
        for start in range(0, len(events), MOST_NAMED):
            _add(tx, request, events[start : start + MOST_NAMED])
        store.require(SET_ASIDE)
        with suppress(ConflictError):
            store.append(tx.expected, tx.entries, journal.to_snapshot(tx.state))
            return found
        if events[-1]["seq"] == tx.expected["seq"]:  # what has come since may complete that request
            sieve = SetAsideAudit(new_audit())
    raise StoreError(TOO_BUSY)


def _store_of(log: Log) -> PostgresStore:
    if not log.journal.remote:
        raise Error(f"Only a log on a server has events set aside. This one is in SQLite. {REPAIR}")
    return log.journal.remote


def _offences(store: PostgresStore, sieve: SetAsideAudit) -> Json:
    """Reads on from where the audit has got to."""
    head = store.load()[0]
    try:
        for line in store.read(sieve.audit.state["head"]["seq"], head["seq"]):
            sieve.take(line)
        sieve.close()
    except (InvalidEventError, NewerLogError) as error:
        raise Error(cannot_be_set_aside(store.log, sieve.audit.state["head"]["seq"], str(error))) from None
    if sieve.audit.state["head"] != head:
        raise Error(cannot_be_set_aside(store.log, head["seq"] - 1, "it was cut off or changed"))
    roles = store.writers(list(sieve.offences))
    events = [{**sieve.offences[seq], "role": roles[seq]} for seq in sorted(sieve.offences)]
    return {"log": store.log, "head": head, "events": events}


def _add(tx: Transaction, request: Request, events: list[Json]) -> None:
    decided = decide(tx.state, request, {"events": events})
    if isinstance(decided, Refusal):
        raise Error(refusal_text(tx.state, {**request, "action": "set-aside"}, decided))
    tx.add(SET_ASIDE, decided[0][1], request["actor"])
