"""A task opens the write gate with no plan: a human's `skip` or `resume`. If nothing comes of it, it ends."""

from __future__ import annotations

from datetime import datetime
from functools import partial

from phasegate.statemachine.breaches import scan, undo
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.patterns import gated, matcher
from phasegate.statemachine.requests import execute
from phasegate.statemachine.sessions import loans
from phasegate.statemachine.sessions.messages import task_ended
from phasegate.statemachine.shapes import Request, Session, State
from phasegate.statemachine.state import PENDING, SYSTEM, holds, on_loan, only_borrows, shut, write_needs
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, manifests
from phasegate.statemachine.submissions.drift import observe
from phasegate.statemachine.submissions.rules import skipped_by_a_human


def is_open(state: State) -> bool:
    session = state["session"]
    return bool(session and not on_loan(state) and (session.get("reopened") or skipped_by_a_human(state)))


def is_idle(tx: Transaction, checkout: Checkout) -> bool:
    """Whether a task is all that holds a write gate open, and nothing has changed under it, in any tree."""
    if not (is_open(tx.state) and (session := tx.state["session"])):
        return False
    observe(tx, checkout)
    state = tx.state
    if shut(state) == write_needs(state):
        return False
    if session.get("reopened"):
        has_work = _has_work_since_resume(checkout, state)
    else:
        has_work = _has_submitted(state) or _has_changed_since_skip(checkout, state, session)
    return not (has_work or any(map(loans.is_at_work, loans.borrowers(checkout.home, session["id"]))))


def end(tx: Transaction, checkout: Checkout) -> str | None:
    """End a task that is idle. Returns what to tell the human, if it has ended."""
    state, skipped = tx.state, skipped_by_a_human(tx.state)
    drafts = [state["checkpoints"][name]["submission"] for name in skipped]
    request: Request = {"action": "abandon", "actor": SYSTEM, "reason": "nothing changed"}
    if state["session"] and state["session"].get("reopened"):
        request["action"] = "finish"
    elif any(each and each["manifest"] for each in drafts):
        request |= {"action": "reopen", "checkpoint": skipped[0]}  # its draft is still wanted
    if not execute(tx, checkout, request, quietly=True).events:
        return None
    tx.afterwards.append(partial(undo.drop_record, checkout.tree, tx.state))
    return task_ended(state)


def _has_work_since_resume(checkout: Checkout, state: State) -> bool:
    """A plan that was approved since then announces more work."""
    since = chats.task_of(checkout.home, state)["seq"]

    def has_work(name: str) -> bool:
        if fixed := state["checkpoints"][name]["submission"]:
            return not holds(state, name) or fixed["seq"] > since
        return not only_borrows(state) or bool(manifests.submission(checkout.tree, state, name)["manifest"])

    return any(map(has_work, state["checkpoints"]))


def _has_submitted(state: State) -> bool:
    return any(
        each["submission"] and not (each["skipped"] or (each["status"] == PENDING and each["drift"]))
        for each in state["checkpoints"].values()
    )


def _has_changed_since_skip(checkout: Checkout, state: State, session: Session) -> bool:
    """Not by git's doing, and not before the skip, unless an approval had opened the gate by then."""
    if any(scan.has_changed(checkout, state, needs) for needs in write_needs(state)):
        return True
    tree, workflow, skipped = checkout.tree, state["workflow"], skipped_by_a_human(state)
    work = [
        path
        for name in state["checkpoints"].keys() - skipped
        for path in manifests.submission(tree, state, name)["manifest"]
    ]
    if work and any(each["kind"] == "approval" for each in tree.ledger().works[session["id"]]["approvals"]):
        return True
    # A file under no write gate is in no baseline, so its date must do.
    is_gated = matcher(workflow, gated(workflow, "write"))
    times = [skip["time"] for name in skipped if (skip := state["checkpoints"][name]["approval"])]
    since = datetime.fromisoformat(min(times)).timestamp()
    return any(not is_gated(path) and scan.changed_at(tree, path) >= since for path in work)
