"""Asking the commit and push gates."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from statemachine.actions import breaches
from statemachine.actions.observing import observe_write_gates
from statemachine.facts import commit_contents, older_grants
from statemachine.journal import grants, records
from statemachine.journal.transaction import Transaction
from statemachine.model.shapes import Manifest
from statemachine.rules.gate import gate, matches
from statemachine.worktree.checkout import Checkout

if TYPE_CHECKING:
    from statemachine.actions.gating import Ruling


def judge(tx: Transaction, checkout: Checkout, action: str, files: Manifest) -> Ruling | None:
    """The decision on a commit or a push of these files, or None if they are not gated."""
    observe_write_gates(tx, checkout)
    breaches.scan(tx, checkout)
    files = commit_contents.as_approved(checkout.tree, tx.state, files)
    is_gated = any(matches(tx.state["workflow"], action, files))
    granted, with_modes = grants.granted(tx, checkout.home.local) if is_gated else ({}, {})
    facts = older_grants.facts(checkout.tree, tx.state, granted, with_modes, files)
    decision = gate({**tx.state, "granted": granted}, action, list(files), facts)
    carried = {path: facts["carried"][path] for path in decision["paths"]} if decision else {}
    return decision and (decision, {**facts, "carried": carried})


def records_left_behind(
    tx: Transaction, checkout: Checkout, pushed: Manifest, commit: str | None
) -> list[str]:
    """The records that a push of these files needs and lacks. One that was lost is written again."""
    names = records.left_behind(checkout.tree, tx.store(), tx.state, pushed, commit)
    for name in names:
        if not checkout.home.has(records.path_of(name)):
            tx.afterwards.append(partial(records.write, checkout.home.root, tx.store(), tx.state, name))
    return list(map(records.path_of, names))
