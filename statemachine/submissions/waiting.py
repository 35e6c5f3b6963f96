"""The submissions that wait for a review, and waiting for the answer to one."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from phasegate.statemachine.asking import check_checkpoint
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import PENDING, lineage, waiting_asks
from phasegate.statemachine.store import location
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions.drift import observe

_POLL_SECONDS = 2.0
"""An answer that is given by editing a file wakes nobody."""


def observed(log: Log, name: str, may_end: bool = True) -> State:
    """The state, with this checkpoint known to exist and compared with its files."""

    def work(tx: Transaction, checkout: Checkout | None) -> State:
        check_checkpoint(tx.state, name)
        observe(tx, checkout, lineage(tx.state, name))
        return tx.state

    return log.transact(work, may_end)


def wait_for_ask(project: Project, name: str, timeout: float | None) -> State:
    """The state once it no longer waits, or time is up."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    while name in waiting_asks(state := project.state()) and (left := deadline - time.monotonic()) > 0:
        project.journal.store.wait(state["head"]["seq"], min(left, _POLL_SECONDS))
    return state


def wait(
    open_project: Callable[[], Project],
    name: str,
    timeout: float | None,
    meanwhile: Callable[[State], object],
) -> tuple[State, str | None]:
    """The state once the checkpoint no longer waits or time is up, and the session that was waited for.

    `meanwhile` may fetch an answer from elsewhere. It ends the wait by returning anything true.
    """
    project, began = open_project(), time.monotonic()
    session = project.state()["session"]
    waited_for = session["id"] if session else None
    while (state := observed(project, name, may_end=False))["checkpoints"][name]["status"] == PENDING:
        is_futile = meanwhile(state)
        left = _POLL_SECONDS if timeout is None else began + timeout - time.monotonic()
        if project.state()["checkpoints"][name]["status"] != PENDING:
            break
        if left <= 0 or is_futile:
            return state, waited_for
        project.journal.store.wait(state["head"]["seq"], min(left, _POLL_SECONDS))
        if location.is_remote(project.home) != bool(project.journal.remote):  # after `store move`
            project = open_project()
    return project.transact(refresh, may_end=False), waited_for
