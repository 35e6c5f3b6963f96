"""Going on from a record, where this tree's log has no session to resume: in another clone, or after a merge.

A new session borrows the record's approvals, and finishes at once. That opens nothing, until a human resumes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from phasegate.events import record
from phasegate.events.errors import InvalidEventError, NewerLogError
from phasegate.events.event import parse
from phasegate.statemachine import audit, events, requests
from phasegate.statemachine.approvals import ticks
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import history
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import RECORDS, REVOCATION, record_path
from phasegate.statemachine.refresh import may_resume_alone
from phasegate.statemachine.sessions import plans
from phasegate.statemachine.sessions.branches import Branches
from phasegate.statemachine.sessions.rules import asks_alike, loan_terms
from phasegate.statemachine.shapes import Request, Session, State
from phasegate.statemachine.state import SYSTEM, is_per_branch, lendable, opens
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import manifests
from phasegate.statemachine.workflow.rules import under_name

_MOST_RECORDS = 10


class Recorded(NamedTuple):
    """A session's record, and what it adds up to."""

    lines: list[str]
    state: State
    session: Session


def with_hint(checkout: Checkout, state: State) -> State:
    """The state to show, with the record that `resume` would go on from."""
    found = None if "earlier" in state or not may_resume_alone(state) else find(checkout, state)
    if not found:
        return state
    return {
        **state,
        "earlier": found.session["target"],
        "steps": plans.steps_left(checkout.tree, found.state),
    }


def find(checkout: Checkout, state: State) -> Recorded | None:
    """The newest record of this branch's own work. Or else of a plan with steps left, this log's first."""
    tree = checkout.tree
    if state["session"] or not (
        is_per_branch(state["workflow"]) and lendable(state) and tree.top and tree.head
    ):
        return None
    branches = Branches(tree)
    latest = list(_latest(tree)) if branches.current else []
    own = [each for each in latest if branches.has_own_work(each.session)][:1]
    by_log = sorted(latest, key=lambda each: each.state["log"] != state["log"])
    found = own or [each for each in by_log if plans.steps_left(tree, each.state)]
    return next((each for each in found if _holds_here(checkout, state, each)), None)


def take_up(tx: Transaction, checkout: Checkout) -> None:
    """Put the session of such a record on the shelf, unless one is there."""
    if not checkout.tree.top or "id" in Branches(checkout.tree).resumable(tx.state):
        return
    if not (found := find(checkout, tx.state)):
        return
    begin: Request = {"action": "begin", "actor": SYSTEM, "target": found.session["target"]}
    if "name" in found.session:
        begin["name"] = found.session["name"]
    requests.execute(tx, checkout, begin)
    for name in lendable(tx.state):
        origin = _origin(found, name)
        fixed = origin.state["checkpoints"][name]["submission"]
        now = checkout.tree.digests(fixed["manifest"] if fixed else ())
        files = {p: manifests.id_without_ticks(checkout.tree, tx.state, name, p, now[p]) for p in now}
        loan = {**loan_terms(origin.state, name, files), "record": origin.lines}
        requests.execute(
            tx, checkout, {"action": "borrow", "actor": SYSTEM, "checkpoint": name}, given={"loan": loan}
        )
    reason = f"taken from the record of session {found.session['id']}"
    requests.execute(tx, checkout, {"action": "finish", "actor": SYSTEM, "reason": reason})


def _latest(tree: Tree) -> Iterator[Recorded]:
    """Of HEAD's records, newest first."""
    words = (
        "log",
        "-z",
        f"-{_MOST_RECORDS}",
        "--format=",
        "--name-only",
        "--relative",
        "--no-show-signature",
    )
    paths = list(dict.fromkeys(tree.git.names(*words, "--", RECORDS, may_fail=True)))[:_MOST_RECORDS]
    blobs = tree.files_at(tree.head, paths)
    for path in (each for each in paths if each in blobs):
        with suppress(InvalidEventError, NewerLogError):
            found = _read(list(record.unsealed(BytesIO(tree.objects.content(blobs[path])))))
            if path == record_path(found.session["id"]):
                yield found


def _read(lines: list[str]) -> Recorded:
    replay = audit.Replay()
    for line in lines:
        replay.take(line)
    if not (session := replay.state["session"]):
        raise InvalidEventError("it is of no session that could go on")
    return Recorded(lines, replay.state, session)


def _origin(found: Recorded, name: str) -> Recorded:
    """The record in which the approval was given, so that records never nest deeper."""
    if not found.state["checkpoints"][name].get("borrowed"):
        return found
    loans = [
        each["data"] for each in map(parse, found.lines) if each["type"] == events.REQUESTS["borrow"].event
    ]
    return _origin(_read([each for each in loans if each["checkpoint"] == name][-1]["loan"]["record"]), name)


def _holds_here(checkout: Checkout, state: State, found: Recorded) -> bool:
    """Whether the record counts, and all that opens a write gate is approved in it as the files now stand."""
    tree, here = checkout.tree, state.copy()
    here["workflow"] = under_name(state["workflow"], found.session.get("name"))
    revocations = [path for path in tree.walk(RECORDS) if path.startswith(f"{RECORDS}/{REVOCATION}")]
    files = {**tree.digests(revocations), **tree.files_at(tree.head, [record_path(found.session["id"])])}
    ledger, _ = checkout.ledgers.with_records(history.Span(tree, None, None, files))
    ledger.add_revocations(tree.ledger())
    if found.session["id"] not in ledger.works:
        return False

    def holds(name: str) -> bool:
        if not (asks_alike(here, found.state, name) and opens(found.state, name)):
            return False
        checkpoint = _origin(found, name).state["checkpoints"][name]
        fixed, ids = (
            checkpoint["submission"],
            [*ledger.rounds_of(found.session["id"], name), *checkpoint["approvals"]],
        )
        assert fixed
        now = tree.digests(fixed["manifest"])
        return not ledger.first_revoked(ids) and all(
            now[path] == blob
            or (
                path in fixed["unticked"]
                and ticks.fits(here["workflow"], fixed["unticked"], path, tree.content(path))
            )
            for path, blob in fixed["manifest"].items()
        )

    return all(map(holds, lendable(here)))
