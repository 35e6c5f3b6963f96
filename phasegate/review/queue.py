"""The queue: what waits for review in every log, and whose it is."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from phasegate.events.errors import Error
from phasegate.events.event import digest
from phasegate.review.seen import users_cache
from phasegate.statemachine.asks.rules import as_checkpoints
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import asks_of, declined, waiting
from phasegate.statemachine.store import provenance
from phasegate.statemachine.store.journal import SNAPSHOT, Transaction
from phasegate.statemachine.submissions.drift import observe
from phasegate.statemachine.teams.logs import InTrees, Logs, states_of, unreadable
from phasegate.views.status import quorum_of, tree_at, word_for

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

ACTIVE_DAYS = 30
"""A log with nothing waiting is checked for so long after its last event."""
_SEARCHED = ("target", "checkpoint", *provenance.CLAIMS, "login", "tree")


class Reading(NamedTuple):
    """What a log came to at one head."""

    hash: str
    rows: list[Json]
    problem: str | None = None
    breached: Json | None = None

    @property
    def is_quiet(self) -> bool:
        return not (self.rows or self.problem or self.breached)


Memo = dict[str, Reading]
"""By log. Whoever asks again and again keeps one, so that only the logs that have moved are read."""


def gather_queue(logs: Logs, memo: Memo | None = None) -> Json:
    """Every submission that waits, oldest first, the logs that a breach holds up, and those that cannot be trusted.

    With no server, the trees too.
    """
    memo = {} if memo is None else memo
    found = _in_trees(logs) if isinstance(logs, InTrees) else _on_server(logs.server, memo)
    found["waiting"].sort(key=turn_of)
    return {**found, "broken": [each["message"] for each in found["broken_logs"]]}


def turn_of(row: Json) -> tuple[str, str, str]:
    return row["since"], row["log"], row["checkpoint"]


def search(rows: list[Json], text: str) -> list[Json]:
    """Each word must be somewhere in a row, or start its log's id, whatever its case."""
    words = text.casefold().split()
    return [row for row in rows if not words or _has_words(row, words)]


def has_endorsed(row: Json, login: str | None) -> bool:
    return bool(login) and any(each["login"] == login for each in row.get("quorum", {}).get("endorsed", ()))


def rows_of(state: State) -> list[Json]:
    asks, state = asks_of(state), as_checkpoints(state)
    return [
        {
            "log": state["log"],
            "target": asks[name]["asked"]["command"] if name in asks else str(state["session"]["target"]),
            **({"ask": asks[name]["asked"]} if name in asks else {}),
            "checkpoint": name,
            "seq": fixed["seq"],
            "time": fixed["time"],
            "since": fixed["time"],
            "manifest": fixed["manifest"],
            "head": state["head"],
            **({"quorum": quorum} if (quorum := quorum_of(state, name)) else {}),
        }
        for name in waiting(state)
        if (fixed := state["checkpoints"][name]["submission"]) and state["session"]
    ]


def rows_in(log: Log, state: State, name: str) -> list[Json]:
    """One checkpoint's row of the queue, if it has one."""
    rows = [{**row, **whose(log, row["seq"])} for row in rows_of(state) if row["checkpoint"] == name]
    return _dated(log.journal.remote.server, rows) if log.journal.remote else rows


def whose(log: Log, seq: int | None = None) -> provenance.Claims:
    """A tree at hand can speak for itself, where an earlier version left no note."""
    noted = provenance.of(log.journal).at(seq)
    if isinstance(log, Project) and not noted["host"]:
        return {**noted, **provenance.claims(log.root), "client": None}
    return noted


def observed(tx: Transaction, checkout: Checkout | None) -> State:
    observe(tx, checkout)
    return tx.state


def _in_trees(logs: InTrees) -> Json:
    rows, broken, breached, states = [], [], [], {}
    for log in logs.every():
        try:
            state = states[log.root] = log.transact(observed)
        except Error as error:
            origin = {**provenance.Provenance({}).at(), **provenance.claims(log.root), "client": None}
            broken.append({"log": None, "message": unreadable(log.root, error), "tree": log.root, **origin})
            continue
        rows += [{**row, "tree": log.root, **whose(log, row["seq"])} for row in rows_of(state)]
        if held_up := _breached(state):
            breached.append({**held_up, "tree": log.root, **whose(log)})
    trees = [_tree(each.root, states.get(each.root)) for each in logs.projects]
    return {"waiting": rows, "broken_logs": broken, "breached_logs": breached, "trees": trees}


def _tree(root: str, state: State | None) -> Json:
    """It has no `state` if its log is yet to begin, or is damaged."""
    session = state["session"] if state else None
    checkpoints = {name: word_for(state, name) for name in state["checkpoints"]} if state and session else {}
    return {
        **tree_at(root),
        "log": state and state["log"],
        "target": session and session["target"],
        "checkpoints": checkpoints,
    }


def _on_server(server: Server, memo: Memo) -> Json:
    active = _read_active(server, memo)
    rows = [row for each in active.values() for row in each.rows]
    origins = provenance.of_many(server, [log for log, each in active.items() if not each.is_quiet])
    return {
        "waiting": _dated(server, [{**row, **origins[row["log"]].at(row["seq"])} for row in rows]),
        "broken_logs": [
            {"log": log, "message": each.problem, **origins[log].at()}
            for log, each in active.items()
            if each.problem
        ],
        "breached_logs": [
            {**each.breached, **origins[log].at()} for log, each in active.items() if each.breached
        ],
    }


def _dated(server: Server, rows: list[Json]) -> list[Json]:
    """By the database's clock, so that no agent can jump the queue."""
    arrivals = server.arrivals([(row["log"], row["seq"]) for row in rows])
    return [{**row, "since": arrivals[row["log"], row["seq"]]} for row in rows]


def _read_active(server: Server, memo: Memo) -> Memo:
    """The quiet logs are remembered on disk too. That can hide no submission, as the server says where one waits."""
    active = server.active_logs(ACTIVE_DAYS)
    name, is_first = f"quiet-{SNAPSHOT}-{digest(server.name)[:16]}.json", not memo
    if is_first and isinstance(quiet := users_cache().get(name), dict):
        memo |= {
            log: Reading(last, []) for log, last, waits in active if not waits and quiet.get(log) == last
        }
    moved = [log for log, last, _ in active if log not in memo or memo[log].hash != last]
    for log, last, state in states_of(server, moved):
        if isinstance(state, Error):
            memo[log] = Reading(last, [], problem=str(state))
        else:
            memo[log] = Reading(last, rows_of(state), breached=_breached(state))
    found = {log: memo[log] for log, _, _ in active}
    if is_first:
        users_cache().put(name, {log: each.hash for log, each in found.items() if each.is_quiet})
    return found


def _breached(state: State) -> Json | None:
    """What the agent has been asked to put back waits for no human."""
    asked = declined(state)
    paths = [path for path in state["breaches"] if path not in asked]
    return {"log": state["log"], "paths": paths} if paths else None


def _has_words(row: Json, words: list[str]) -> bool:
    text = "\n".join([*(str(row.get(key) or "") for key in _SEARCHED), *row.get("manifest", ())]).casefold()
    return all(word in text or (len(word) >= 6 and str(row["log"]).startswith(word)) for word in words)
