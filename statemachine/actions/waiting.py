"""Waiting for a review."""

from __future__ import annotations

import time
from collections.abc import Callable

from statemachine.actions.asking import check_checkpoint
from statemachine.actions.distant import Log
from statemachine.actions.observing import observe
from statemachine.actions.project import Project
from statemachine.actions.refreshing import refresh
from statemachine.journal import stores
from statemachine.journal.transaction import Transaction
from statemachine.model.shapes import State
from statemachine.model.state import PENDING, lineage
from statemachine.worktree.checkout import Checkout

_POLL_SECONDS = 2.0
"""An answer that is given by editing a file wakes nobody."""


def looked_at(log: Log, name: str, may_end: bool = True) -> State:
    """The state, with this checkpoint known to exist and compared with its files."""

    def work(tx: Transaction, checkout: Checkout | None) -> State:
        check_checkpoint(tx.state, name)
        observe(tx, checkout, lineage(tx.state, name))
        return tx.state

    return log.transact(work, may_end)


def wait(open_project: Callable[[], Project], name: str, timeout: float | None) -> tuple[State, str | None]:
    """The state once the checkpoint no longer waits or time is up, and the session that was waited for."""
    project, began = open_project(), time.monotonic()
    session = project.state()["session"]
    while (state := looked_at(project, name, may_end=False))["checkpoints"][name]["status"] == PENDING:
        left = _POLL_SECONDS if timeout is None else began + timeout - time.monotonic()
        if left <= 0:
            return state, session and session["id"]
        project.journal.store.wait(state["head"]["seq"], min(left, _POLL_SECONDS))
        if stores.is_remote(project.home) != bool(project.journal.remote):  # after `store move`
            project = open_project()
    return project.transact(refresh, may_end=False), session and session["id"]
