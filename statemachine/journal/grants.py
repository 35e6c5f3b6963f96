"""The approvals of finished sessions, which only commits and pushes ask about.

They grow with every session, so they have a snapshot of their own, which is caught up only when it is needed.
"""

from __future__ import annotations

from events.event import digest, encode
from statemachine.journal.snapshot import SNAPSHOT
from statemachine.journal.transaction import Transaction
from statemachine.model.shapes import Grants, State
from statemachine.model.state import initial
from statemachine.rules.evolve import evolve
from statemachine.worktree.home import LocalState

_NOTE = "grants.json"


def granted(tx: Transaction, local: LocalState) -> Grants:
    state = known = _last_known(tx, local)
    for event in tx.changes_after(state["head"]["seq"]):
        state = evolve(state, event, {"seq": event["seq"], "hash": digest(encode(event))})
    if state is not known:
        caught_up = [SNAPSHOT, {**state, "head": tx.state["head"]}]
        tx.afterwards.append(lambda: local.put(_NOTE, caught_up))
    return state["granted"] or {}


def _last_known(tx: Transaction, local: LocalState) -> State:
    """The kept state, if the log still holds the event that it ends with."""
    match local.get(_NOTE):
        case [version, {"head": {"seq": int(seq), "hash": last}} as kept] if version == SNAPSHOT:
            if seq <= tx.expected["seq"] and [last] == list(map(digest, tx.store().read(seq - 1, seq))):
                state: State = kept
                return state
    return initial()
