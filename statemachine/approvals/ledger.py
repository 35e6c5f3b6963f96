"""The ledger: every approval that some logs and records hold, and which of them are revoked."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict

from phasegate.events.errors import InvalidEventError
from phasegate.events.event import Actor, Event, encode
from phasegate.statemachine import legacy
from phasegate.statemachine.approvals.rules import quick_record
from phasegate.statemachine.events import request_of, text_of
from phasegate.statemachine.evolve import MALFORMED, malformed
from phasegate.statemachine.modes import bare
from phasegate.statemachine.reviewers.rules import answer_in, signed_place
from phasegate.statemachine.shapes import Answer, Checkpoint, History, Json, Manifest, State, Submission
from phasegate.statemachine.state import APPROVED, FILES_CHANGED, FORGE, REVOKED, RULES, SYSTEM, approval_id

APPROVAL, OVERRIDE, SKIP, QUICK = "approval", "override", "skip", "quick"
UNTOUCHED, IMPORTED, RULE = "untouched", "imported", "rule"
REVIEW = "review"
"""The kind of one that no log holds: a review on the forge, as CI is told of it or as a push hopes for it."""
_OBJECT_ID = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_KINDS = {
    "import": IMPORTED,
    "approve": APPROVAL,
    "override": OVERRIDE,
    "skip": SKIP,
    "quick": QUICK,
    "omit": UNTOUCHED,
    "pass": RULE,
}
"""By request, the kind of approval that it gives."""
_MOST_SEARCHES = 20
"""To search a work's text for more words takes longer than to parse it."""


class Yes(Answer):
    """One person's answer, with what it takes to check it away from the log."""

    statement: str
    signature: object


class Approval(TypedDict):
    """Who said yes to these bytes, in place of those."""

    id: str
    kind: str
    checkpoint: str | None  # None for a `quick`
    by: Actor
    time: str
    reason: str | None
    record: str  # the name of the one that holds it
    files: dict[str, list[str | None]]  # by path: before, and after
    has_modes: bool
    history: History
    unticked: dict[str, str]
    since: str | None  # the commit that its change was measured from
    place: str  # its type, and where it is in the log. Unlike the id, a signature fixes it
    answers: list[Yes]  # any endorsements, and last its own
    builds_on: list[str]  # the earlier rounds, of which its review left out what had not changed
    submitted: int  # the seq of the event that fixed its files
    grounds: Json  # what else its submission says, for a workflow that asks


class Work(TypedDict):
    """What one record says."""

    log: str
    seq: int  # of its last event
    name: str | None  # what `{name}` stood for
    branch: str | None
    approvals: list[Approval]
    holding: dict[str, str]  # by checkpoint, the id of the approval with which it is approved
    rounds: dict[str, list[str]]  # by checkpoint, the ids of the approvals that the next review builds on
    amended: dict[str, int]  # by checkpoint, the seq of its last amendment
    amending: list[str]  # those whose amendment is not settled
    endorsing: dict[str, list[Yes]]  # by submission
    waiting: dict[str, Manifest]  # by checkpoint, the files that are submitted
    rejected: list[list[str]]  # the path and the blob of each file that was in a rejected submission
    lent: dict[str, Work]  # by checkpoint, the work that it is borrowed from


class Revocation(TypedDict):
    by: Actor
    time: str
    reason: str | None
    is_supersession: bool  # before rules 3, to submit a checkpoint anew took its approval back


class Page:
    """A work, or its JSON until it is needed. A project's past is long, and little of it bears on one change."""

    def __init__(self, content: Work | bytes) -> None:
        self._content = content

    def work(self) -> Work:
        work: Work = json.loads(self._content) if isinstance(self._content, bytes) else self._content
        self._content = work
        return work

    def text(self) -> bytes:
        if not isinstance(self._content, bytes):
            self._content = encode(self._content).encode()
        return self._content

    def may_have(self, words: list[bytes]) -> bool:
        return not isinstance(text := self._content, bytes) or any(map(text.__contains__, words))


class Works(Mapping[str, Work]):
    """By the name of the record."""

    def __init__(self, pages: dict[str, Page]) -> None:
        self.pages = pages

    def __getitem__(self, name: str) -> Work:
        return self.pages[name].work()

    def __setitem__(self, name: str, work: Work) -> None:
        self.pages[name] = Page(work)

    def __iter__(self) -> Iterator[str]:
        return iter(self.pages)

    def __len__(self) -> int:
        return len(self.pages)


class Ledger:
    def __init__(
        self, pages: dict[str, Page] | None = None, revoked: dict[str, Revocation] | None = None
    ) -> None:
        self.works = Works(pages or {})
        self.revoked = revoked or {}  # by the id of an approval, and by its place
        # This log's answers were judged as they were given, by the workflow then in force.
        self.own_log: str | None = None

    def approvals(self) -> list[Approval]:
        """Oldest first."""
        found = (each for work in self.works.values() for each in work["approvals"])
        return sorted((each for each in found if each["kind"] != UNTOUCHED), key=lambda each: each["time"])

    def revocation(self, approval: Approval) -> Revocation | None:
        return self.revoked.get(approval["id"]) or self.revoked.get(approval["place"])

    def first_revoked(self, ids: Iterable[str]) -> Revocation | None:
        return next(filter(None, map(self.revoked.get, ids)), None)

    def rounds_of(self, record: str, name: str) -> list[str]:
        """The ids of the approvals that a checkpoint stands on: its own, or those that it has borrowed."""
        work = self.works[record]
        while name in work["lent"]:
            work = work["lent"][name]
        return work["rounds"].get(name, [])

    def was_only_superseded(self, approval: Approval) -> bool:
        revocation = self.revocation(approval)
        return bool(revocation and revocation["is_supersession"])

    def add(self, other: Ledger) -> None:
        """Of two copies of one record, the longer has the last word."""
        self.add_revocations(other)
        pages, claiming = self.works.pages, other.about([self.own_log] if self.own_log else []).works.pages
        for name, page in other.works.pages.items():
            if name not in pages or page.work()["seq"] > pages[name].work()["seq"]:
                pages[name] = page
                # Only the log itself can say that a work is its own.
                if name in claiming and page.work()["log"] == self.own_log:
                    self.works[name] = {**page.work(), "log": ""}

    def add_revocations(self, other: Ledger) -> None:
        """A revocation counts wherever it is found, even in a record whose approvals do not."""
        self.revoked = other.revoked | self.revoked

    def only(self, records: Iterable[str]) -> Ledger:
        """With the approvals of these records alone, and every revocation."""
        pages = self.works.pages
        narrower = Ledger({name: pages[name] for name in records if name in pages}, self.revoked)
        narrower.own_log = self.own_log
        return narrower

    def about(self, words: Collection[str]) -> Ledger:
        """With every work that names one of these, such as a path or a blob, and perhaps with others."""
        if len(words) > _MOST_SEARCHES:
            return self.only(self.works)
        texts = [encode(word)[1:-1].encode() for word in words]
        return self.only(name for name, page in self.works.pages.items() if texts and page.may_have(texts))

    def with_submission(self, state: State, name: str | None) -> Ledger:
        """Without the open session's approvals, but as if this checkpoint's files were approved as submitted."""
        session = state["session"]
        ledger = self.only(each for each in self.works if not (session and each == session["id"]))
        if name and (submission := state["checkpoints"][name]["submission"]):
            ledger.own_log = state["log"]
            ledger.works[""] = {
                **_blank(state["log"] or ""),
                "approvals": [_supposed(state, name, submission)],
            }
        return ledger

    def supposing(self, reviews: list[Approval]) -> Ledger:
        ledger = self.only(self.works)
        for each in reviews:
            ledger.works[each["record"]] = {**_blank(""), "approvals": [each]}
        return ledger

    def take(self, event: Event, state: State, lender: Ledger | None = None) -> None:
        """An event that changes the state, and the state after it. `lender` is of the record that it borrows from."""
        try:
            action, data = request_of(event["type"], event["data"]) or "", event["data"]
            if event["type"] == REVOKED:
                self._revoke(event, [*data["approvals"], *filter(None, data["approvals"].values())])
            elif action == "quick":
                self._take_quick(event, state)
            elif event["session"]:
                self._take_step(event["session"], action, event, state, lender)
        except MALFORMED as error:
            raise malformed(error) from error

    def _take_quick(self, event: Event, state: State) -> None:
        record, data = quick_record(state), event["data"]
        shown: Any = {**data, "history": legacy.history_in(data), "unticked": {}, "seq": event["seq"]}
        self._work(record, event, state)["approvals"].append(
            _approval(event, state, QUICK, record, shown, [])
        )

    def _take_step(self, record: str, action: str, event: Event, state: State, lender: Ledger | None) -> None:
        """An event of a session."""
        work, data = self._work(record, event, state), event["data"]
        name = data["checkpoint"] if event["type"].startswith("checkpoint.") else ""
        if event["rules"] < RULES:
            taken_back = [
                each["id"] for each in work["approvals"] if legacy.takes_back(event, each["checkpoint"])
            ]
            self._revoke(event, taken_back)
        if "revocation" in data:
            work["rounds"].pop(name, None)
        if action == "reject":
            work["rejected"] += [[p, bare(blob or "")] for p, blob in work["waiting"].get(name, {}).items()]
        elif action == "endorse":
            work["endorsing"].setdefault(data["submission"], []).append(_yes(event))
        elif action == "amend":
            work["amended"][name] = event["seq"]
        elif action == "borrow" and lender:
            work["lent"][name] = lender.works[data["loan"]["session"]]
        elif (
            action in _KINDS
            and data["to"] == APPROVED
            and (shown := state["checkpoints"][name]["submission"])
        ):
            endorsements = work["endorsing"].pop(shown["hash"], [])
            approval = _approval(event, state, _KINDS[action], record, shown, endorsements)
            if action == "approve":
                approval["builds_on"] = work["rounds"].get(name, [])
            work["approvals"].append(approval)
            work["rounds"][name] = [*approval["builds_on"], approval["id"]]
        if state["session"]:
            _note_checkpoints(work, state["checkpoints"])

    def _work(self, record: str, event: Event, state: State) -> Work:
        work = self.works.pages.setdefault(record, Page(_blank(event["log"]))).work()
        work["seq"] = event["seq"]
        if session := state["session"]:
            work["name"], work["branch"] = session.get("name"), session.get("branch")
        return work

    def _revoke(self, event: Event, names: list[str]) -> None:
        """`names` are ids and places."""
        reason = event["data"].get("reason")
        revocation = Revocation(
            by=event["actor"],
            time=event["time"],
            reason=reason,
            is_supersession=event["rules"] < RULES and reason == FILES_CHANGED,
        )
        work = self.works.get(event["session"] or "") or _blank("")
        for name in [*names, *(each["place"] for each in work["approvals"] if each["id"] in names)]:
            self.revoked.setdefault(name, revocation)
        if request_of(event["type"], event["data"]) != "revoke":  # nobody has found fault with what they saw
            work["rounds"] = {
                key: [id for id in ids if id not in names] for key, ids in work["rounds"].items()
            }


def shown_by(approval: Approval) -> tuple[Manifest, History]:
    """The versions that its reviewer saw."""
    return {path: after for path, (_, after) in approval["files"].items()}, approval["history"]


def of_review(
    id: str,
    login: str,
    files: Mapping[str, Sequence[str | None]],
    history: History,
    since: str | None,
    has_modes: bool,
) -> Approval:
    """Like a `quick`, it serves for any checkpoint."""
    return Approval(
        id=id,
        kind=REVIEW,
        checkpoint=None,
        by={"kind": "human", "name": login, "channel": FORGE},
        time="",
        reason=None,
        record=id,
        has_modes=has_modes,
        files={path: list(ends) for path, ends in files.items()},
        history=history,
        unticked={},
        submitted=0,
        since=since,
        place="",
        answers=[],
        builds_on=[],
        grounds={},
    )


def as_if_reviewed(state: State, name: str) -> Approval:
    fixed = state["checkpoints"][name]["submission"]
    assert fixed  # or there is nothing to suppose
    since = fixed.get("shared") or (state["session"]["base"] if state["session"] else None)
    return of_review(f"{name} as submitted", "", _files(fixed), fixed["history"], since, state["file_modes"])


def _note_checkpoints(work: Work, checkpoints: dict[str, Checkpoint]) -> None:
    latest = {each["checkpoint"]: each["id"] for each in work["approvals"]}
    approved = [name for name, each in checkpoints.items() if each["status"] == APPROVED]
    borrowed = [name for name in approved if checkpoints[name].get("borrowed")]
    work["holding"] = {name: latest[name] for name in approved if name in latest}
    submitted = {name: each["submission"] for name, each in checkpoints.items() if name not in approved}
    work["waiting"] = {name: each["manifest"] for name, each in submitted.items() if each}
    work["amending"] = [name for name, each in checkpoints.items() if each["amendment"]]
    work["lent"] = {name: work["lent"][name] for name in borrowed if name in work["lent"]}


def _blank(log: str) -> Work:
    return Work(
        log=log,
        seq=0,
        name=None,
        branch=None,
        approvals=[],
        holding={},
        rounds={},
        amended={},
        amending=[],
        endorsing={},
        waiting={},
        rejected=[],
        lent={},
    )


def _approval(
    event: Event, state: State, kind: str, record: str, shown: Submission, endorsements: list[Yes]
) -> Approval:
    data, session = event["data"], state["session"]
    name, grounds = data.get("checkpoint"), _grounds(kind, data, state, shown)
    approval = Approval(
        id=approval_id(state["head"]["hash"]),
        kind=kind,
        checkpoint=name,
        by=event["actor"],
        time=event["time"],
        reason=data["reason"],
        record=record,
        has_modes=state["file_modes"] and not legacy.is_in_an_older_session(event),
        files=_files(shown),
        history=shown["history"],
        unticked=shown["unticked"],
        submitted=shown["seq"],
        since=shown.get("shared") or (session["base"] if session and name else None),
        place=f"{event['type']} {signed_place(event)}",
        answers=[*endorsements, _yes(event)],
        builds_on=[],
        grounds=grounds,
    )
    between = (blob for versions in approval["history"].values() for blob in versions)
    named = [approval["since"], *between, *(blob for ends in approval["files"].values() for blob in ends)]
    if not all(each is None or _OBJECT_ID.fullmatch(bare(each)) for each in named):
        raise InvalidEventError("it names something other than a blob or a commit")
    return approval


def _supposed(state: State, name: str, submission: Submission) -> Approval:
    """Nobody gave it. It is an override, so that it rests on no other checkpoint."""
    return {
        **as_if_reviewed(state, name),
        "id": "",
        "kind": OVERRIDE,
        "checkpoint": name,
        "by": SYSTEM,
        "time": submission["time"],
        "record": "",
        "unticked": submission["unticked"],
        "submitted": submission["seq"],
    }


def _files(shown: Submission) -> dict[str, list[str | None]]:
    return {path: [shown["before"].get(path), blob] for path, blob in shown["manifest"].items()}


def _grounds(kind: str, data: Json, state: State, shown: Submission) -> Json:
    adoption = {"workflow": data["workflow"], "consent": data["consent"]} if "consent" in data else {}
    if kind != APPROVAL:
        return adoption
    return {
        "evidence": shown["evidence"],
        "asked": state["workflow"]["checkpoints"][data["checkpoint"]]["evidence"],
        "checks": shown.get("checks", {}),
        "outside": [each["path"] for each in shown.get("look_first", ()) if each["kind"] == "outside_edit"],
        "unchanged": list(legacy.unchanged_in(shown)["files"]),
    }


def _yes(event: Event) -> Yes:
    statement = text_of(event["type"], signed_place(event), event["data"], event["rules"])
    return {**answer_in(event), "statement": statement, "signature": event["data"].get("signature")}
