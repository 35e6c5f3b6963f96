"""A log's events by piece of work, and each one's decisions: who made them, on what, and whether they still count."""

from __future__ import annotations

from phasegate.events.event import Event
from phasegate.statemachine import shelf
from phasegate.statemachine.patterns import JUDGED, has_judged_gate
from phasegate.statemachine.reviewers.rules import endorsements, panel_of
from phasegate.statemachine.sessions.messages import why_stale
from phasegate.statemachine.shapes import Endorsement, Json, State
from phasegate.statemachine.state import APPROVED, REVOKED, all_approved, approval_id, awaited, obstacle
from phasegate.statemachine.submissions.messages import NO_PATHS
from phasegate.statemachine.text import listed
from phasegate.views.phrases import detail_of

STANDS, AWAITING, STALE, ON_HOLD = "stands", "awaiting", "stale", "on_hold"
WITHDRAWN, HANDED_ON, UNCONFIRMED = "withdrawn", "handed_on", "unconfirmed"
_GRANTING = ("approved", "overridden", "passed")
_RESET = "checkpoint.reset"
_OUT_OF_SIGHT = {"hidden", "leftovers", "taken_in"}
_BREACH_OUTCOMES = {"breach.cleared": "put_back", "breach.accepted": "accepted"}


class WorkTracker:
    """Gives each event to the piece of work that it belongs to."""

    def __init__(self) -> None:
        self.work: list[Work] = []
        self._sessions: dict[str, Work] = {}
        self._parked: list[Work] = []
        self._breaches: dict[str, tuple[Work, Json]] = {}  # those that are open, by path
        self.revocations: dict[str, Json] = {}  # those that a human asked for, by the id of the approval
        self._approvals: dict[str, tuple[Work, Json]] = {}  # by id, oldest first

    def take(self, row: Json, state: State) -> Json | None:
        """An event that changes the state. Returns the decision that it is, if it is one."""
        kind, made = row["type"], None
        if kind == "session.begun":
            self._sessions[row["session"]] = self._begin("session", "", row)
        if work := self._sessions.get(row["session"]):
            work.note(row)
            if state["session"]:
                made = work.take(row, state)
            else:
                work.end("parked" if kind == "session.parked" else row["data"]["outcome"], row)
                self._parked.append(work)
        elif kind.startswith(("breach.", "outside.")):
            self._work_of(row).note(row)
        if kind == "change.approved":
            made = _decision(row, "quick", row["data"]["manifest"])
            quick = self._begin("quick", f"Quick change of {listed(made['manifest'], 3)}", row)
            quick.decisions, quick.live = [made], [made]
        if made and made["kind"] != "endorsed":
            made["id"] = approval_id(state["head"]["hash"])
            owner = self.work[-1] if made["kind"] == "quick" else self._work_of(row)
            self._approvals[made["id"]] = owner, made
        if kind == REVOKED and "outcome" not in row["data"]:
            self.revocations |= dict.fromkeys(row["data"]["approvals"], authorship(row))
            for work, each in filter(None, map(self._approvals.get, row["data"]["approvals"])):
                work.withdraw([each], "revoked", row)
        self._follow_breaches(row, state)
        self._follow_parked(row, state)
        return made

    def allowed(self, event: Event) -> None:
        """Note on a decision what the gates let through on it."""
        data, work = event["data"], self._sessions.get(event["session"] or "")
        facts, relied_on = data["facts"], []
        if data["action"] == "write" and work and data["why"] == "approved":
            relied_on = [each for each in work.live if each["checkpoint"] == data["needs"]]
        elif data["action"] in JUDGED and isinstance(carried := facts.get("carried"), dict):
            for path in filter(carried.__contains__, map(str, data["paths"])):
                how, *ids = self._judgement(data, path)
                for owner, approval in filter(None, map(self._approvals.get, ids)):
                    relied_on.append(approval)
                    if how == "carried" and path not in approval["carried"]:
                        approval["carried"].append(path)
                        owner.last = event["seq"]
        for each in relied_on:
            if data["action"] not in each["allowed"]:
                each["allowed"].append(data["action"])
        if work:
            work.last = event["seq"]

    def watched(self, row: Json) -> None:
        work = self._work_of(row)
        work.watched.append(_entry(row))
        work.last = row["seq"]

    def _judgement(self, data: Json, path: str) -> list[str]:
        """A gate's verdict on a file, then the ids of its approvals. Before rules 3 it did not say, so we guess."""
        if "judged" in data["facts"]:
            return list(data["facts"]["judged"][data["needs"]].get(path, [""]))
        fitting = [
            id
            for id, (_, each) in self._approvals.items()
            if each["checkpoint"] in (data["needs"], None)
            and each["manifest"].get(path, "") == data["facts"]["carried"][path]
            and not each["withdrawal"]
        ]
        return ["carried" if path in (data["facts"].get("merged") or ()) else "approved", *fitting[-1:]]

    def _begin(self, kind: str, title: str, row: Json) -> Work:
        self.work.append(work := Work(kind, title, row))
        return work

    def _work_of(self, row: Json) -> Work:
        if work := self._sessions.get(row["session"]):
            return work
        if self.work and self.work[-1].kind == "between":
            return self.work[-1]
        return self._begin("between", "With no work open", row)

    def _follow_breaches(self, row: Json, state: State) -> None:
        """A breach stays with the work in which it was found, wherever it ends."""
        for path in [each for each in self._breaches if each not in state["breaches"]]:
            work, breach = self._breaches.pop(path)
            # A record does not hold what happened while its session was parked.
            outcome = _BREACH_OUTCOMES.get(row["type"])
            breach |= {"outcome": outcome or "unknown", "ended": outcome and authorship(row)}
            work.last = row["seq"]
        for path in [each for each in state["breaches"] if each not in self._breaches]:
            breach = {"path": path, "command": state["breaches"][path].get("command")}
            breach |= {"seq": row["seq"], "time": row["time"], "is_older": row["type"] != "breach.detected"}
            breach |= {"outcome": "open", "declined": None, "ended": None}
            self._breaches[path] = (work := self._work_of(row)), breach
            work.breaches.append(breach)
        if row["type"] == "breach.declined":
            work, breach = self._breaches[row["data"]["path"]]
            breach["declined"], work.last = authorship(row), row["seq"]

    def _follow_parked(self, row: Json, state: State) -> None:
        """One that is forgotten with all approved counts as finished."""
        self._parked = [each for each in self._parked if each.outcome == "parked"]
        for work in self._parked:
            if work.session not in state["shelf"]:
                is_done = "branches" in row["data"] and work.state and all_approved(work.state)
                work.end("finished" if is_done else "forgotten", row)
                continue
            work.branch = state["shelf"][work.session]["session"]["branch"]
            if row["type"] == "workflow.adopted":
                work.state = shelf.as_if_open(state, work.session)


class Work:
    """A session, a `quick`, or what happened while no session was open."""

    def __init__(self, kind: str, title: str, row: Json) -> None:
        self.kind, self.title = kind, title
        self.session: str | None = row["session"] if kind == "session" else None
        self.seq, self.time, self.last = row["seq"], row["time"], row["seq"]
        self.outcome: str | None = "open" if self.session else None
        self.branch: str | None = None
        self.state: State | None = None  # the last one in which it was open
        self.decisions: list[Json] = []
        self.breaches: list[Json] = []
        self.watched: list[Json] = []
        self.history: list[Json] = []
        self.live: list[Json] = []  # the decisions that nothing has withdrawn
        self._lapsed: list[str] = []  # the approvals that the next event takes back
        self._cause = row  # the last event that is no reset, which those that follow are owed to
        self._amended: dict[str, Json] = {}  # by checkpoint, what comes back if the change is undone
        self._submitted: dict[str, Json] = {}
        self._left_out: dict[str, list[str]] = {}

    def note(self, row: Json) -> None:
        data = row["data"]
        is_routine = row["type"] == "tree.observed" and not (
            data.keys() & _OUT_OF_SIGHT or data.get("facts", {}).get("drift")
        )
        if not is_routine and row["type"] != "evidence.recorded":
            self.history.append(_entry(row))
        self.last = row["seq"]

    def take(self, row: Json, state: State) -> Json | None:
        """An event after which it is open. Returns the decision that this is, if it is one."""
        assert state["session"]
        self.title, self.branch = state["session"]["target"], state["session"].get("branch")
        self.outcome, self.state = "open", state
        if row["type"] == REVOKED and "outcome" in row["data"]:
            self._lapsed = list(row["data"]["approvals"])
            return None
        if row["type"] != _RESET:
            self._cause = row
        made = self._transition(row, state) if row["type"].startswith("checkpoint.") else None
        dropped = [each for each in self.live if each["checkpoint"] not in state["checkpoints"]]
        self.withdraw(dropped, "dropped", row)
        return made

    def end(self, outcome: str, row: Json) -> None:
        self.outcome, self.last = outcome, row["seq"]
        if outcome == "abandoned":
            self.withdraw([*self.live, *self._take_lapsed()], outcome, row)

    def _transition(self, row: Json, state: State) -> Json | None:
        data, verb = row["data"], row["type"].removeprefix("checkpoint.")
        name = data["checkpoint"]
        before = [each for each in self.live if each["checkpoint"] == name]
        if verb == "narrowed":
            self._left_out[name] = [*self._left_out.get(name, ()), *data["leave_out"]]
        elif "manifest" in data:
            self._submitted[name], self._left_out[name] = authorship(row), []
        if verb == "approved":  # its endorsements are part of it from now on
            approval = state["checkpoints"][name]["approval"]
            counted = approval.get("endorsements", []) if approval else []
            self.withdraw([each for each in before if not _is_among(each, counted)], "replaced", row)
            self._forget(before := [each for each in before if not each["withdrawal"]])
        elif verb != "endorsed":
            # What passes a commit or a push stands until it is revoked, whatever becomes of its checkpoint.
            is_gated = has_judged_gate(state["workflow"], name)
            kept = [each for each in before if is_gated and row["rules"] > 2 and each["kind"] in _GRANTING]
            self.live = [each for each in self.live if each not in kept]
            gone = [each for each in before if each not in kept] + self._take_lapsed(name)
            self.withdraw(gone, "replaced" if data["to"] == APPROVED else verb, row)
        if verb == "amended" and data["from"] == APPROVED:
            self._amended[name] = [each for each in self.decisions if each["checkpoint"] == name][-1]
        if verb == "restored":
            back = self._amended.pop(name)
            back |= {"standing": STANDS, "withdrawal": None, "restored": authorship(row)}
            self.live.append(back)
        if verb == "restored" or (data["to"] != APPROVED and verb != "endorsed"):
            return None
        made = _decision_on_checkpoint(row, state)
        if verb in ("approved", "endorsed", "passed"):
            made |= {"submitted": self._submitted[name], "left_out": self._left_out[name]}
        if verb == "approved":
            made["endorsements"] = [{key: each[key] for key in authorship(row)} for each in before]
        self.live.append(made)
        self.decisions.append(made)
        return made

    def withdraw(self, gone: list[Json], how: str, row: Json) -> None:
        """A reset is the system's event, but the doing of whoever caused it. That may be by a revocation elsewhere."""
        cause = self._cause if row["type"] == _RESET else row
        who = {key: authorship(cause)[key] for key in ("actor", "role", "login")}
        withdrawal = {"how": how, **authorship(row), **who, "revocation": cause["data"].get("revocation")}
        for each in (each for each in gone if not each["withdrawal"]):
            each["standing"], each["withdrawal"] = WITHDRAWN, withdrawal
            self.last = row["seq"]
        self.live = [each for each in self.live if not each["withdrawal"]]

    def _take_lapsed(self, name: str | None = None) -> list[Json]:
        return [
            each
            for each in self.decisions
            if each["id"] in self._lapsed and name in (None, each["checkpoint"])
        ]

    def _forget(self, gone: list[Json]) -> None:
        self.live = [each for each in self.live if each not in gone]
        self.decisions = [each for each in self.decisions if each not in gone]

    def result(self, is_verified: bool) -> Json:
        """In a log that does not verify nothing is known to stand, as what is left out may have withdrawn it."""
        for each in (each for each in self.decisions if not each["withdrawal"]):
            if not is_verified:
                each["standing"] = UNCONFIRMED
            elif each not in self.live:
                continue
            elif self.outcome == "delegated":
                each["standing"] = HANDED_ON
            elif self.state and self.outcome != "finished":
                each["standing"], each["why"] = _standing_in(self.state, each)
        is_over = not is_verified or self.outcome not in ("open", "parked")
        checkpoints = {} if is_over or not self.state else self.state["checkpoints"]
        return {
            "kind": self.kind,
            "session": self.session,
            "title": self.title,
            "branch": str(self.branch) if self.branch else None,
            "seq": self.seq,
            "time": self.time,
            "last": self.last,
            "outcome": self.outcome if is_verified or not self.session else UNCONFIRMED,
            "unapproved": {
                name: each["status"] for name, each in checkpoints.items() if not each["approval"]
            },
            "decisions": self.decisions,
            "breaches": self.breaches,
            "watched": self.watched,
            "history": self.history,
        }


# Decisions.


def authorship(row: Json) -> Json:
    """Who wrote an event, when, and with what words."""
    data = row["data"]
    comments = data.get("comments") if row["actor"]["kind"] == "human" else None
    return {
        **{key: row[key] for key in ("seq", "time", "actor", "role")},
        "login": data.get("login"),
        "reason": data.get("reason"),
        "comments": list(filter(_is_comment, comments)) if isinstance(comments, list) else [],
    }


def _is_comment(comment: object) -> bool:
    """No rule looks at their shape."""
    match comment:
        case {"path": str(), "text": str(), "line": int(), **rest}:
            return isinstance(rest.get("end_line", 0), int)
    return False


def _entry(row: Json) -> Json:
    return {"type": row["type"], "what": detail_of(row), **authorship(row)}


def _decision(row: Json, kind: str, manifest: Json) -> Json:
    return {
        "id": None,
        "kind": kind,
        "checkpoint": row["data"].get("checkpoint"),
        **authorship(row),
        "standing": STANDS,
        "why": None,
        "withdrawal": None,
        "restored": None,
        "submitted": None,
        "manifest": manifest,
        "evidence": {},
        "look_first": [],
        "not_run": [],
        "checks": {},
        "quorum": None,
        "endorsements": [],
        "passed_over": [],
        "left_out": [],
        "outside": row["data"].get("outside", []),
        "carried": [],
        "allowed": [],
        "loan": None,
    }


def _decision_on_checkpoint(row: Json, state: State) -> Json:
    """`state` is the one after the event."""
    data, name = row["data"], row["data"]["checkpoint"]
    definition, fixed = state["workflow"]["checkpoints"][name], state["checkpoints"][name]["submission"]
    assert fixed
    kind = "untouched" if data.get("outcome") == "untouched" else row["type"].removeprefix("checkpoint.")
    found = _decision(row, kind, fixed["manifest"])
    found["evidence"] = {key: run for key, run in fixed["evidence"].items() if run}
    found["look_first"] = [each for each in fixed.get("look_first", ()) if each["kind"] != NO_PATHS]
    found["checks"] = {
        key: {path: str(verdict) for path, verdict in each["verdicts"].items()}
        for key, each in fixed.get("checks", {}).items()
    }
    if kind not in ("skipped", "untouched", "borrowed"):
        found["not_run"] = [key for key in definition["evidence"] if key not in found["evidence"]]
    if kind in ("approved", "endorsed") and (panel := panel_of(state["workflow"], name)):
        found["quorum"] = panel.needed
    if kind == "overridden":
        found["passed_over"] = [each for each in definition["before"] if obstacle(state, [each])]
    if kind == "borrowed":
        found["loan"] = _loan(data["loan"])
    return found


def _loan(loan: Json) -> Json:
    def answer(review: Json) -> Json:
        return {"actor": review["by"], "role": None} | {k: review.get(k) for k in ("time", "reason", "login")}

    return {
        **{key: loan[key] for key in ("log", "session", "skipped")},
        **answer(loan["approval"]),
        "overridden": loan["approval"] in loan["overrides"],
        "endorsements": list(map(answer, loan["approval"].get("endorsements", []))),
    }


def _is_among(decision: Json, counted: list[Endorsement]) -> bool:
    return any((each["by"], each["time"]) == (decision["actor"], decision["time"]) for each in counted)


def _standing_in(state: State, decision: Json) -> tuple[str, str | None]:
    """Of one that nobody withdrew, in a session that has not ended. And why."""
    name = decision["checkpoint"]
    if name not in state["checkpoints"]:
        return STALE, "the workflow in force has no such checkpoint"
    if decision["kind"] == "endorsed" and not _is_among(decision, endorsements(state, name)):
        return STALE, "the approvers or the quorum have changed since"
    if drift := state["checkpoints"][name]["drift"]:
        return STALE, why_stale(drift, 5)
    if decision["kind"] == "endorsed":
        return AWAITING, "it approves nothing until the quorum is met"
    if amended := awaited(state, name):
        return ON_HOLD, f"it counts again once the change to {listed(amended)} is approved"
    before = state["workflow"]["checkpoints"][name]["before"]
    if earlier := obstacle(state, [each for each in before if each not in decision["passed_over"]]):
        return ON_HOLD, f"{earlier}, which it rests on, does not hold"
    return STANDS, None
