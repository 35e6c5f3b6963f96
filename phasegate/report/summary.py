"""One log summed up for the report, as far as it can be believed. This follows the verifier, event by event."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from pathlib import Path

from phasegate.events.event import Event
from phasegate.report.runs import Runs
from phasegate.report.verdict import marks_of
from phasegate.report.work import STALE, STANDS, UNCONFIRMED, WITHDRAWN, WorkTracker, authorship
from phasegate.statemachine.approvals.sources import of_files
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import RECORDS, REVOCATION
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import SET_ASIDE, UNCHAINED, is_watching
from phasegate.statemachine.store.provenance import Provenance

MOST_ROWS = 500
"""Of denials, and of results, the latest this many are listed. Nothing else is ever left out."""
_LATEST = dict.fromkeys(("gate.denied", "request.refused", "ask.rejected"), "denials") | {
    "evidence.recorded": "evidence"
}
_GRANTS = {
    "checkpoint.approved": "approvals",
    "checkpoint.imported": "approvals",
    "checkpoint.passed": "approvals",
    "checkpoint.skipped": "skips",
}

Verify = Callable[[Callable[[Event, State], None]], Json]
"""Gives a verdict, and meanwhile shows us each event with the state after it."""


def summarise(
    verify: Verify,
    name: str | None,
    roles: dict[int, str],
    provenance: Provenance,
    head: str | None = None,
    since: str | None = None,
) -> Json:
    """All of it is verified and counted. Only the work that went on at or after `since` is listed."""
    reading = _Reading(roles, head, since)
    verdict = verify(reading.take)
    log = reading.state["log"] if reading.state else None
    if head and not reading.is_at_head:  # nothing ties any event to it
        reading = _Reading(roles, head, since)
    elif verdict["verified"] or "cure" in verdict["error"]:  # with a cure, the chain is whole to its end
        reading.believe()
    state, work = reading.state, [each.result(verdict["verified"]) for each in reading.tracker.work]
    for piece in work:
        for breach in piece["breaches"]:
            if breach["outcome"] == "open" and not verdict["verified"]:
                breach["outcome"] = UNCONFIRMED
        origin = provenance.at(max(each["seq"] for each in [piece, *piece["decisions"]]))
        noted = None if piece["kind"] == "between" else origin["branch"]  # there, that of earlier work
        piece["origin"] = {**origin, "branch": piece.pop("branch") or noted}
        piece["marks"] = marks_of(piece)
    shown = [piece for piece in work if reading.is_shown(piece["last"])]
    earlier = [piece for piece in work if not reading.is_shown(piece["last"])]
    changes = [each for each in reading.changes if reading.is_shown(each["seq"])]
    summary = {
        "verification": verdict,
        "log": state["log"] if state else log,
        "name": name,
        "origin": provenance.at(),
        "shown_until": state["head"]["seq"] if state else None,
        "is_watched": bool(state and is_watching(state["workflow"])),
        "workflow_changes": changes,
        "earlier_workflow_changes": len(reading.changes) - len(changes),
        "set_aside": [
            {**each, "events": [named for named in verdict["set_aside"] if named["at"] == each["seq"]]}
            for each in reading.set_aside
        ],
        "revocations": reading.tracker.revocations,
        "work": shown,
        "runs": [each for seq, each in reading.runs.by_seq.items() if reading.is_shown(seq)],
        "earlier": [{key: piece[key] for key in ("kind", "title", "marks")} for piece in earlier],
        **reading.lists.result(shown),
    }
    _recount(summary)
    return summary


def mark_revoked(logs: list[Json], home: Home | None) -> None:
    """Another log may revoke an approval, and so may a record in the working tree."""
    files = Path(home.path(RECORDS)).glob(f"{REVOCATION}*") if home else ()
    revoked: Json = {
        id: {
            "time": said["time"],
            "actor": said["by"],
            "role": None,
            "reason": said["reason"],
            "comments": [],
        }
        for id, said in of_files(each.read_bytes() for each in files).revoked.items()
    }
    revoked |= {id: said for log in logs for id, said in log["revocations"].items()}
    for piece in (piece for log in logs for piece in log["work"]):
        for each in (each for each in piece["decisions"] if each["id"] in revoked and not each["withdrawal"]):
            withdrawal = {"how": "revoked", **revoked[each["id"]], "revocation": None}
            each["standing"], each["withdrawal"] = WITHDRAWN, withdrawal
    for log in logs:
        _recount(log)


def mark_lapsed_loans(logs: list[Json]) -> None:
    """An idle worktree has not noted that what it borrowed is gone."""
    work = [(log["log"], piece) for log in logs for piece in log["work"]]
    gone = {
        (log, piece["session"], each["checkpoint"], each["time"])
        for log, piece in work
        for each in piece["decisions"]
        if each["withdrawal"]
    }
    for piece in (piece for _, piece in work if piece["outcome"] in ("open", "parked")):
        for each in piece["decisions"]:
            loan = each["standing"] == STANDS and each["loan"]
            if loan and (loan["log"], loan["session"], each["checkpoint"], loan["time"]) in gone:
                each["standing"], each["why"] = STALE, "it was withdrawn in the parent tree"
    for log in logs:
        _recount(log)


def _recount(log: Json) -> None:
    """Bring the counts and the lists in line with the decisions. A row that grants something says if it still does."""
    standings = {each["seq"]: each["standing"] for piece in log["work"] for each in piece["decisions"]}
    for row in (*log["approvals"], *log["overrides"], *log["skips"]):
        if row["seq"] in standings:
            row["standing"] = standings[row["seq"]]
    for piece in log["work"]:
        piece["marks"] = marks_of(piece)


class _Reading:
    """An altered event may keep every rule, and show only in the next one's `prev`. So each waits for the next."""

    def __init__(self, roles: dict[int, str], head: str | None, since: str | None) -> None:
        self.roles, self.head, self.since = roles, head, since
        self.tracker, self.lists, self.runs = WorkTracker(), _Lists(), Runs()
        self.state: State | None = None  # after the last event that is believed
        self.first_shown: int | None = None
        self.changes: list[Json] = []  # the events that replaced a workflow
        self.set_aside: list[Json] = []  # those that set others aside
        self.is_at_head = False
        self._waiting: tuple[Event, State] | None = None

    def take(self, event: Event, state: State) -> None:
        if self.is_at_head:  # the head that was given vouches for nothing after it
            return
        self.believe()
        self._waiting = event, state
        if state["head"]["hash"] == self.head:
            self.is_at_head = True
            self.believe()

    def believe(self) -> None:
        if not self._waiting:
            return
        (event, state), self._waiting = self._waiting, None
        before, self.state, kind = self.state, state, event["type"]
        # Times are their writers' own. One that is set back hides nothing that follows a later one.
        if self.first_shown is None and event["time"] >= (self.since or ""):
            self.first_shown = event["seq"]
        if kind == "gate.allowed":
            self.lists.totals["allowed"] += self.first_shown is not None
            self.tracker.allowed(event)
            return
        row: Json = {**event, "session": event["session"] or None, "role": self.roles.get(event["seq"])}
        self.lists.follow(row)
        self.runs.take(row)
        decision = None if kind in UNCHAINED else self.tracker.take(row, state)
        if kind == "gate.denied" and "watched" in event["data"]:
            self.tracker.watched(row)
        if kind == "workflow.adopted" and before:
            self.changes.append({**authorship(row), "changed": _differences(before, state)})
        if kind == SET_ASIDE:
            self.set_aside.append(authorship(row))
        if self.first_shown is not None:
            self.lists.add(row, decision)

    def is_shown(self, seq: int) -> bool:
        return self.first_shown is not None and seq >= self.first_shown


def _differences(before: State, after: State) -> list[str]:
    """The keys in which their workflows differ, with each checkpoint as a key of its own."""
    old, new = _by_key(before["workflow"]["source"]), _by_key(after["workflow"]["source"])
    return [key for key in old | new if old.get(key) != new.get(key)]


def _by_key(source: Json) -> Json:
    checkpoints = {f"checkpoints.{name}": each for name, each in source["checkpoints"].items()}
    return checkpoints | source | {"checkpoints": None}


class _Lists:
    """The events, sorted into lists by kind."""

    def __init__(self) -> None:
        self.rows: dict[str, list[Json] | deque[Json]] = {
            **{name: [] for name in ("overrides", "approvals", "breaches", "adoptions", "skips")},
            **{name: deque(maxlen=MOST_ROWS) for name in ("denials", "evidence")},
        }
        self.totals = {"denials": 0, "evidence": 0, "allowed": 0}
        self.sessions: dict[str, Json] = {}

    def follow(self, row: Json) -> None:
        """The sessions, whenever they began."""
        kind, data, session = row["type"], row["data"], self.sessions.get(row["session"], {})
        if kind == "session.begun":
            checkpoints: Json = {name: [] for name in data["workflow"]["checkpoints"]}
            session = {"target": data["target"], "time": row["time"], "outcome": "open"}
            session = self.sessions[row["session"]] = {**session, "checkpoints": checkpoints}
        elif kind == "session.named":
            session["target"] = data["target"]
        elif kind == "session.ended":
            session["outcome"] = data["outcome"]
        elif kind.startswith("checkpoint."):
            session["checkpoints"].setdefault(data["checkpoint"], []).append(row)
        row["target"] = session.get("target")

    def add(self, row: Json, decision: Json | None) -> None:
        """`decision` is what this event granted, if anything."""
        kind = row["type"]
        if decision and decision["kind"] != "endorsed":
            row |= {"manifest": decision["manifest"], "evidence": decision["evidence"]}
            is_clean_loan = kind == "checkpoint.borrowed" and not decision["loan"]["overridden"]
            self.rows["approvals" if is_clean_loan else _GRANTS.get(kind, "overrides")].append(row)
        elif kind.startswith(("breach.", "outside.", "workflow.")):
            self.rows["adoptions" if kind.startswith("workflow.") else "breaches"].append(row)
        elif kind in _LATEST:
            self.rows[_LATEST[kind]].append(row)
            self.totals[_LATEST[kind]] += 1

    def result(self, work: list[Json]) -> Json:
        """With the sessions of this work alone."""
        return {
            **{name: list(rows) for name, rows in self.rows.items()},
            "totals": self.totals,
            "sessions": [self.sessions[piece["session"]] for piece in work if piece["session"]],
        }
