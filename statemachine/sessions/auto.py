"""`steps: auto`: the steps that follow from what the agent does, so that it need not ask for them."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import Self

from phasegate.events.sqlite import Mutex
from phasegate.statemachine.asks import trees
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.checks import runs
from phasegate.statemachine.checks.messages import HELD, in_the_way
from phasegate.statemachine.checks.rules import lacking
from phasegate.statemachine.evidence.rules import objections
from phasegate.statemachine.facts import submission_facts
from phasegate.statemachine.git import head
from phasegate.statemachine.refresh import refresh, refresh_evidence
from phasegate.statemachine.requests import execute, follow_revocations
from phasegate.statemachine.sessions import beginning, naming
from phasegate.statemachine.sessions.messages import MISPLACED
from phasegate.statemachine.sessions.parking import review_resolutions, update_shelf
from phasegate.statemachine.sessions.untouched import omit_the_rest
from phasegate.statemachine.shapes import GateDecision, Request, State
from phasegate.statemachine.state import (
    APPROVED,
    IN_PROGRESS,
    LAPSES,
    NOT_STARTED,
    PENDING,
    SYSTEM,
    covers_files,
    is_auto,
    is_omitted,
    lineage,
    mark_of,
    obstacle,
    startable,
    waiting_asks,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import conflicts, manifests
from phasegate.statemachine.submissions.drift import drop_undone, observe
from phasegate.statemachine.submissions.messages import UNRESOLVED, conflict_text, unwatched_links
from phasegate.statemachine.submissions.rules import has_approved_work, omissible

STARTED = (IN_PROGRESS, PENDING, APPROVED)
_LAST_LOOK = "knock.json"


def advance(tx: Transaction, checkout: Checkout | None, since: str | None = None) -> None:
    """Begin and start where covered files have changed: since HEAD, or since an earlier commit."""
    if not (checkout and is_auto(tx.state)):
        return
    correct_the_name(tx, checkout)
    for name in startable(tx.state):
        start: Request = {"action": "start", "actor": SYSTEM, "checkpoint": name}
        if beginning.starts_at_once(tx.state, name):
            execute(tx, checkout, start, quietly=True)
        elif paths := beginning.new_work(checkout.tree, tx.state, name, since):
            start |= {"target": beginning.target_for(checkout.tree, paths), "paths": paths}
            execute(tx, checkout, start, given={"base": since} if since else None, quietly=True)


def correct_the_name(tx: Transaction, checkout: Checkout) -> None:
    """Give up a name that was a wrong guess."""
    if request := naming.better_guess(checkout.tree, tx.state):
        execute(tx, checkout, request, quietly=True)


def catch_up(tx: Transaction, checkout: Checkout | None) -> State:
    """The state to show, once every step is taken that needs no submission."""
    if checkout:
        update_shelf(tx, checkout)
        review_resolutions(tx, checkout)
        follow_revocations(tx, checkout)
    advance(tx, checkout)
    return refresh(tx, checkout)


def submit_ready(
    tx: Transaction,
    checkout: Checkout | None,
    statuses: Collection[str] = STARTED,
    names: Collection[str] | None = None,
) -> dict[str, str]:
    """Submit each checkpoint that is ready. Returns why the others are not, where that is their own matter."""
    if not checkout:
        return {}
    review_resolutions(tx, checkout)
    follow_revocations(tx, checkout)
    if not is_auto(tx.state) or waiting_asks(tx.state):  # a bare `approve` is then meant for the ask
        return {}
    observe(tx, checkout)
    drop_undone(tx, checkout)
    advance(tx, checkout)
    omit_the_rest(tx, checkout)
    unready = {}
    for name in tx.state["workflow"]["checkpoints"]:
        if (names is None or name in names) and _open_status(tx.state, checkout, name) in statuses:
            if why := _why_unready(tx, checkout, name):
                unready[name] = why
            else:
                execute(tx, checkout, {"action": "submit", "actor": SYSTEM, "checkpoint": name}, quietly=True)
    return unready | {
        name: MISPLACED + said for name, said in naming.misplaced(checkout.tree, tx.state).items()
    }


def submit_at_gate(tx: Transaction, checkout: Checkout, denial: GateDecision) -> dict[str, str]:
    """The agent met a shut gate. A stale checkpoint is left alone, as undoing the edit may be the answer."""
    names = lineage(tx.state, denial["needs"]) if denial["needs"] else []
    if waiting_asks(tx.state):
        trees.drop_outdated(tx, checkout)
    unready = submit_ready(tx, checkout, (IN_PROGRESS, PENDING), names)
    if is_auto(tx.state) and any(tx.state["checkpoints"][name]["drift"] for name in names):
        refresh_evidence(tx, checkout)  # the denial says whether the tests must run again
    return unready


class SharedSubmitter:
    """Many writes that meet a shut gate at once share one look at whether a checkpoint is ready.

    It is for one call, around its transaction. A look that began after the call did has seen all that it would.
    """

    def __init__(self) -> None:
        self._since = time.time_ns()
        self._lock: Mutex | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock:
            self._lock.__exit__()
        self._lock = None

    def submit(self, tx: Transaction, checkout: Checkout, denial: GateDecision) -> dict[str, str]:
        """Submit what is ready, unless another call has just done so. Returns why the rest is not."""
        if not self._lock:
            self._lock = Mutex(os.path.join(checkout.home.folder, "lock"))
            self._lock.__enter__()
        cache, needs, now = checkout.home.cache, denial["needs"], time.time_ns()
        match cache.get(_LAST_LOOK):
            case [int(began), of, dict(unready)] if of == needs and self._since < began < now:
                self.__exit__()
                return unready
        found = submit_at_gate(tx, checkout, denial)
        tx.afterwards.append(lambda: cache.put(_LAST_LOOK, [now, needs, found]))
        return found


def _open_status(state: State, checkout: Checkout, name: str) -> str | None:
    """Its status, if there may be something to submit. One that was or will be let through is as if in progress."""
    checkpoint, before = state["checkpoints"][name], state["workflow"]["checkpoints"][name]["before"]
    status = checkpoint["status"]
    if not (unapproved := [each for each in before if obstacle(state, [each])]):
        if not (status == IN_PROGRESS or checkpoint["drift"]):
            return None
        return IN_PROGRESS if is_omitted(checkpoint) else status
    # It can go on only if all that it waits for will be omitted as untouched.
    is_open = status in (NOT_STARTED, IN_PROGRESS) or checkpoint["drift"]
    if not (is_open and set(unapproved) <= set(omissible(state))):
        return None
    is_due = covers_files(state["workflow"], name) or has_approved_work(state)
    if not is_due or manifests.untouched_among(checkout.tree, state, unapproved) != unapproved:
        return None
    return IN_PROGRESS if status == NOT_STARTED else status


def _why_unready(tx: Transaction, checkout: Checkout, name: str) -> str | None:
    root, workflow, drift = checkout.home.root, tx.state["workflow"], tx.state["checkpoints"][name]["drift"]
    if head.rebased_onto(root) or (head.is_stopped(root) and conflicts.unmerged(checkout.tree)):
        return "conflict"
    if drift and set(drift) <= set(LAPSES):
        return "empty"  # nothing has changed here
    facts = submission_facts(checkout, tx.state, name)
    manifest = facts["manifest"]
    if links := facts.get("unwatched"):
        tx.notices.append(f"phasegate: {unwatched_links(name, links)}")
        return "link"
    if paths := conflicts.unresolved(checkout.tree, tx.state, name, facts):
        tx.notices.append(f"phasegate: {name} is not submitted. {conflict_text(paths)}")
        return UNRESOLVED + conflict_text(paths)
    if covers_files(workflow, name) and not manifest:
        return "empty"
    if mark_of(facts) == tx.state["checkpoints"][name]["rejected"]:
        return "unchanged"
    if objections(refresh_evidence(tx, checkout), name):
        return "evidence"
    if "checks" in workflow:
        found = runs.of_submission(checkout, tx.state, name, manifest)
        if lacking(workflow, set().union(*found.values()), runs.verdicts(found)):
            return HELD + in_the_way(workflow, name, found)
    return None


def submit_held_up(tx: Transaction, checkout: Checkout | None) -> State:
    """Once no breach is left, what they held up is submitted."""
    unready = {} if tx.state["breaches"] or not tx.state["session"] else submit_ready(tx, checkout)
    return {**refresh_evidence(tx, checkout), "unready": unready}
