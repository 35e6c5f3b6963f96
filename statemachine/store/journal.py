"""An open log: the state that it adds up to, and the one loop that appends to it."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from phasegate.events.errors import (
    ConflictError,
    DuplicateError,
    Error,
    InvalidEventError,
    NewerLogError,
    StoreError,
)
from phasegate.events.event import (
    FORMAT,
    MAX_LINE,
    Actor,
    Entry,
    Event,
    Head,
    digest,
    encode,
    follow,
    new_id,
    now,
    parse,
)
from phasegate.events.sqlite import REPAIR, Mutex
from phasegate.statemachine import audit, evolve, explain, messages
from phasegate.statemachine.gate import is_watched
from phasegate.statemachine.reviewers import signatures
from phasegate.statemachine.state import RULES, SET_ASIDE, STATELESS, SYSTEM, UNCHAINED, initial, place_of

if TYPE_CHECKING:
    from typing import TypeVar

    from phasegate.events.postgres.store import PostgresStore
    from phasegate.events.store import Store
    from phasegate.statemachine.shapes import Json, Ruling, State

    T = TypeVar("T")

SNAPSHOT = "20"
"""Changes with the shape of the state or with the fold, so that older snapshots are rebuilt."""
CONTEST_SECONDS = 30
TOO_BUSY = "The log is too busy to append to. Try again."
SETS_ASIDE_TOO_LATE = "it sets aside events that were taken to count"
STAND_IN = "set_aside"
"""The type that an event is shown with once it has been set aside."""


class Journal:
    remote: PostgresStore | None = None  # the store, if it is on a server

    def __init__(self, store: Store, where: str, queue: str | None = None) -> None:
        self.store = store
        self.where = where  # for messages
        self._queue = queue  # a file at which writers take turns, as racing costs each of them many tries

    def state(self) -> State:
        """The state that the log adds up to."""
        head, state = self.stored()
        return state if state["head"] == head else self.catch_up(state, head)

    def stored(self) -> tuple[Head, State]:
        """The head, and the latest snapshot that this version can use."""
        head, snapshot = self.store.load()
        return head, from_snapshot(snapshot)

    def may_review(self) -> bool:
        """Whether the store takes a human's answer from this process. Only a server has roles."""
        return True

    def transact(self, work: Callable[[Transaction], T]) -> tuple[Transaction, T]:
        """Run `work` and append what it adds. If the state changes meanwhile, it is run again.

        So `work` asks nobody anything, and writes only files that are named by their content. Whatever else it
        has to do, it leaves in `afterwards`.
        """
        deadline = time.monotonic() + CONTEST_SECONDS
        while True:
            tx = Transaction(self.state(), lambda: self.store, self.remote)
            result = work(tx)
            if not tx.entries:
                return tx, result
            with Mutex(self._queue):
                if self._try_to_append(tx) or (tx.rebase(self.state()) and self._try_to_append(tx)):
                    for event, _ in tx.entries:
                        explain.decision(event)
                    return tx, result
            if time.monotonic() > deadline:
                raise StoreError(TOO_BUSY)

    def catch_up(self, state: State, head: Head) -> State:
        """The state at `head`, from a snapshot of another head."""
        try:
            if state["head"]["seq"] >= head["seq"]:
                raise InvalidEventError("its last events were cut off or changed")
            for line in self.store.read(state["head"]["seq"], head["seq"]):
                event = parse(line)
                if event["type"] == SET_ASIDE:
                    raise InvalidEventError(SETS_ASIDE_TOO_LATE)
                state = evolve.evolve(state, event, follow(state["head"], event, line))
        except (InvalidEventError, NewerLogError) as fault:
            state = self._audit_past(fault, state, head)
        with suppress(ConflictError, StoreError):  # the snapshot is only a cache
            self.store.append(head, [], to_snapshot(state))
        return state

    def _try_to_append(self, tx: Transaction) -> bool:
        try:
            if tx.entries:
                self.store.append(tx.expected, tx.entries, to_snapshot(tx.state))
        except (ConflictError, DuplicateError):
            return False
        return True

    def _audit_past(self, fault: InvalidEventError | NewerLogError, state: State, head: Head) -> State:
        """The state at `head`, if what stopped the fold at `state` has been set aside. That takes a whole audit."""
        if set_aside_by(self.store.read(state["head"]["seq"], skip=STATELESS)):
            whole = new_audit()
            try:
                for _ in audit.SetAsideAudit(whole).steps(self.store.read(0, head["seq"])):
                    pass
                return whole.state
            except (InvalidEventError, NewerLogError) as remaining:
                fault, state = remaining, whole.state
        raise self._unusable(fault, min(state["head"]["seq"], head["seq"])) from None

    def _unusable(self, fault: InvalidEventError | NewerLogError, after: int) -> Exception:
        if isinstance(fault, NewerLogError):
            return fault
        return StoreError(f"The log in {self.where} is damaged after event {after}: {fault}. {REPAIR}")


class Transaction:
    """One attempt at one append: the events so far, and the state that they lead to.

    `store` opens the store, which an attempt that adds nothing may never need.
    """

    def __init__(self, state: State, store: Callable[[], Store], remote: PostgresStore | None = None) -> None:
        self.state = state
        self.store = store
        self.expected = state["head"]
        self.entries: list[Entry] = []
        self.notices: list[str] = []  # for whoever is calling, about things that they did not ask for
        self.afterwards: list[Callable[[], None]] = []  # run once the events are stored
        self.remote = remote  # the store, if it is known to be on a server

    def add(self, kind: str, data: Json, actor: Actor = SYSTEM, event_id: str | None = None) -> None:
        """Add an event, unless the log already has one with `event_id`."""
        if event_id and self.store().has(event_id):
            return
        state, when = self.state, now()
        session, chain = place_of(state, kind, data)
        if kind == "session.begun":
            session = f"{when[:10].replace('-', '')}-{new_id()[:12]}"
        if chain and kind not in UNCHAINED:
            data = {**data, "follows": chain}
        event: Event = {
            "v": FORMAT,
            "rules": RULES,
            "log": state["log"] or (self.remote.log if self.remote else new_id()),
            "seq": state["head"]["seq"] + 1,
            "prev": state["head"]["hash"],
            "id": event_id or new_id(),
            "time": when,
            "type": kind,
            "session": session,
            "actor": actor,
            "data": data,
        }
        line = encode(event)
        if len(line) > MAX_LINE:
            raise Error(f"This event is past the limit of {MAX_LINE // 2**20} MiB. Narrow the patterns.")
        head: Head = {"seq": event["seq"], "hash": digest(line)}
        self.state = {**state, "head": head} if kind in STATELESS else evolve.evolve(state, event, head)
        self.entries.append((event, line))

    def add_answer(self, ruling: Ruling, actor: Actor, call_id: str | None = None) -> None:
        """Add a gate's decision, with its facts."""
        decision, facts = ruling
        data = {key: value for key, value in decision.items() if key != "allowed"}
        if is_watched(self.state, decision):
            data["watched"] = True
        # The decision is part of the id, so that a call which is tried again and answered otherwise is logged.
        event_id = call_id and digest(encode([call_id, self.state["log"], decision]))[:32]
        kind = "gate.allowed" if decision["allowed"] else "gate.denied"
        self.add(kind, {**data, "facts": facts}, actor, event_id)

    def go_back_to(self, state: State) -> None:
        """Take back the events that were added since this state."""
        self.state = state
        del self.entries[state["head"]["seq"] - self.expected["seq"] :]

    def rebase(self, state: State) -> bool:
        """Move the events to the end of a log that has grown, if neither they nor the others changed the state.

        An answer depends on the state and its facts alone, so many hooks at once need not each decide many times.
        """
        events = [event for event, _ in self.entries]
        we_changed_it = any(event["type"] not in STATELESS for event in events)
        if we_changed_it or state != {**self.state, "head": state["head"]}:
            return False
        self.state, self.expected, self.entries = state, state["head"], []
        for event in events:
            self.add(event["type"], event["data"], event["actor"], event["id"])
        return True

    def stored_changes_after(self, seq: int) -> Iterator[Event]:
        return map(parse, read(self.store(), self.state, seq, self.expected["seq"], STATELESS))

    def changes_after(self, seq: int) -> Iterator[Event]:
        """The later events that change the state, whether stored or only added so far."""
        yield from self.stored_changes_after(seq)
        yield from (
            event for event, _ in self.entries if event["seq"] > seq and event["type"] not in STATELESS
        )


def to_snapshot(state: State) -> str:
    """The state as it is stored beside the log, so that no call has to fold the log again."""
    return encode([SNAPSHOT, state])


def from_snapshot(snapshot: str | None) -> State:
    """The state in a snapshot that this version can use, or else the one before any event."""
    is_usable = isinstance(snapshot, str) and snapshot.startswith(f'["{SNAPSHOT}",')
    return json.loads(snapshot)[1] if snapshot and is_usable else initial()


def new_audit(state: State | None = None) -> audit.Audit:
    """The rules' audit, with real signatures and real words."""
    return audit.Audit(signatures.is_signed_by, messages.refusal_text, state)


def read(store: Store, state: State, after: int, until: int, skip: Sequence[str] = ()) -> Iterator[str]:
    """As `Store.read`, without the events that are set aside. Those stay in the store, and in an export."""
    for first, last in state.get("set_aside", ()):
        if last > after and first <= until:
            yield from store.read(after, first - 1, skip)
            after = last
    yield from store.read(after, until, skip)


def set_aside_by(lines: Iterable[str]) -> dict[str, Json]:
    """By hash, the events that these lines set aside, each with the `time` of that. Only an audit tells if rightly."""
    named: dict[str, Json] = {}
    for line in reversed([line for line in lines if SET_ASIDE in line]):
        with suppress(InvalidEventError, NewerLogError, KeyError, TypeError, ValueError):
            event = parse(line)
            is_itself_set_aside = any(each["seq"] == event["seq"] for each in named.values())
            if event["type"] == SET_ASIDE and not is_itself_set_aside:
                named |= {
                    each["hash"]: {
                        **each,
                        "seq": int(each["seq"]),
                        "log": event["log"],
                        "time": event["time"],
                    }
                    for each in event["data"]["events"]
                }
    return named


def entry_of(line: str, named: dict[str, Json]) -> Entry:
    """A line and its event. One that is set aside gets a stand-in, as what it claims to be is no fact."""
    if not (each := named.get(digest(line)) if named else None):
        return parse(line), line
    stand_in: Event = {
        "v": FORMAT,
        "rules": RULES,
        "log": each["log"],
        "seq": each["seq"],
        "prev": each.get("prev", ""),
        "id": each["hash"],
        "time": each["time"],
        "type": STAND_IN,
        "session": None,
        "actor": {"kind": "role", "name": str(each.get("role")), "channel": "database"},
        "data": {"type": each.get("type"), "why": each.get("why"), "line": line},
    }
    return stand_in, line
