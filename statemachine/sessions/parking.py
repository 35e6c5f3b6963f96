"""`sessions: per-branch`: a session is parked when its branch is left, and taken up when that is back."""

from __future__ import annotations

from functools import partial

from phasegate.statemachine import due, shelf
from phasegate.statemachine.breaches import scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import head
from phasegate.statemachine.refresh import restore_records
from phasegate.statemachine.requests import execute
from phasegate.statemachine.sessions import beginning
from phasegate.statemachine.sessions.branches import Branches, snapshot_of
from phasegate.statemachine.sessions.messages import parked, resumed
from phasegate.statemachine.sessions.rules import clear_session
from phasegate.statemachine.shapes import Facts, Session
from phasegate.statemachine.state import SYSTEM, carries_merges
from phasegate.statemachine.store import records
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import conflicts
from phasegate.statemachine.submissions.drift import observe_write_gates


def follow_branch(tx: Transaction, checkout: Checkout) -> None:
    """Make the open session that of the branch which is checked out."""
    branches, session = Branches(checkout.tree), tx.state["session"]
    if session and "branch" in session and session["branch"] != branches.current:
        _leave(tx, checkout, branches, session)
    update_shelf(tx, checkout)
    name = None if tx.state["session"] else shelf.of_branch(tx.state, branches.current, finished=False)
    if name and (branches.current or tx.state["shelf"][name]["tip"] == checkout.tree.head):
        _take_up(tx, checkout, {"id": name, "branch": branches.current})
    tx.afterwards.append(partial(due.note_branch, checkout.home, branches.current))


def update_shelf(tx: Transaction, checkout: Checkout) -> None:
    """Forget the sessions of branches that are gone or merged, and follow those that were renamed."""
    if tx.state["shelf"] and (news := Branches(checkout.tree).news(tx.state)):
        tx.add("tree.observed", {"branches": news})


def review_resolutions(tx: Transaction, checkout: Checkout) -> None:
    """Where a finished session's files have met upstream's, it returns to have the result approved."""
    state = tx.state
    if state["session"] or not carries_merges(state["workflow"]) or head.rebased_onto(checkout.home.root):
        return
    branches = Branches(checkout.tree)
    for name, each in reversed(state["shelf"].items()):
        is_here = each["session"]["branch"] == branches.current or branches.holds_record(name)
        if not (each["finished"] and is_here):
            continue
        paths = conflicts.resolved(checkout.tree, shelf.as_if_open(state, name))
        if paths and not branches.has_landed(state, name):
            _take_up(tx, checkout, {"id": name, "branch": branches.current, "resolving": paths})
            return


def _leave(tx: Transaction, checkout: Checkout, branches: Branches, session: Session) -> None:
    """The session moves if its branch was renamed or it has got its first. Unless that is here, it is parked."""
    new = branches.now_called(session["branch"], session["time"])
    if new in (None, session["branch"]):
        snapshot = snapshot_of(checkout.home, session)
        new = branches.moved_to(session, snapshot) if snapshot else None
    if new:
        execute(tx, checkout, {"action": "move", "actor": SYSTEM}, given={"branch": new})
    if not new or new != branches.current:
        _park(tx, checkout, session["id"], tip=None if new else branches.left_at(session))


def _park(tx: Transaction, checkout: Checkout, name: str, tip: str | None) -> None:
    sessionless = tx.state.copy()
    clear_session(sessionless)
    facts: Facts = {"tip": tip, "resting": beginning.resting(checkout.tree, sessionless)}
    execute(tx, checkout, {"action": "park", "actor": SYSTEM}, given=facts)
    for path in scan.marks_left_behind(checkout.tree, tx.state):
        tx.add("outside.cleared", {"path": path})  # the parked session keeps its mark
    tx.afterwards.append(partial(records.remove_untracked, checkout.tree, name))
    tx.notices.append(parked(tx.state["shelf"][name]["session"]))


def _take_up(tx: Transaction, checkout: Checkout, facts: Facts) -> None:
    execute(tx, checkout, {"action": "unpark", "actor": SYSTEM}, given=facts)
    observe_write_gates(tx, checkout)
    restore_records(tx, checkout)
    if (session := tx.state["session"]) and "resolving" not in facts:
        tx.notices.append(resumed(session))
