"""The state as it is shown: with everything that needs the files brought up to date."""

from __future__ import annotations

import os
from functools import partial

from phasegate.statemachine import disk, shelf
from phasegate.statemachine.breaches import scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import head, submodules
from phasegate.statemachine.home import READING_LEDGER
from phasegate.statemachine.lifetime import LIFETIME
from phasegate.statemachine.modes import tag_of
from phasegate.statemachine.patterns import RECORDS
from phasegate.statemachine.reviewers.rules import panels_up_to
from phasegate.statemachine.sessions import ending, plans
from phasegate.statemachine.sessions.branches import Branches
from phasegate.statemachine.sessions.untouched import omit_the_rest
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import (
    all_approved,
    approved_manifest,
    carries_merges,
    has_just_revoked,
    is_auto,
    is_omissible,
    lendable,
    waiting,
    write_needs,
)
from phasegate.statemachine.store import records
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import conflicts, manifests
from phasegate.statemachine.submissions.drift import drop_undone, observe
from phasegate.statemachine.submissions.rules import last_omissible


def refresh(tx: Transaction, checkout: Checkout | None) -> State:
    """Log all that has changed in the tree. With no checkout, what was last observed stands."""
    if not checkout:
        return tx.state
    _read_what_hooks_left(checkout)
    observe(tx, checkout)
    drop_undone(tx, checkout)
    if last_omissible(tx.state):  # as after an approval from another machine
        omit_the_rest(tx, checkout)
    scan.scan(tx, checkout)
    restore_records(tx, checkout)
    return refresh_evidence(tx, checkout)


def refresh_evidence(tx: Transaction, checkout: Checkout | None) -> State:
    """Log the changes that make a run of the tests stale."""
    if not checkout:
        return tx.state
    for name, checkpoint in tx.state["checkpoints"].items():
        if not checkpoint["runs"]:
            continue
        if (content := manifests.digest(checkout.tree, tx.state, name)) != checkpoint["content"]:
            tx.add("tree.observed", {"checkpoint": name, "facts": {"content": content}})
    return for_display(checkout, tx.state)


def restore_records(tx: Transaction, checkout: Checkout) -> None:
    for name in records.lost(checkout.tree, tx.state):
        tx.afterwards.append(partial(records.write, checkout.home.root, tx.store(), tx.state, name))


def for_display(checkout: Checkout | None, state: State) -> State:
    """The state with all that its next step depends on, which may be a commit. None of it is logged."""
    if not checkout:
        return state
    tree, state = checkout.tree, with_branch_state(checkout, state)
    if state["session"] and any(is_omissible(state["workflow"], name) for name in state["checkpoints"]):
        state = {**state, "touched": manifests.touched(tree, state)}
    if (all_approved(state) or waiting(state)) and (steps := plans.steps_left(tree, state)):
        state = {**state, "steps": steps}
    if not (all_approved(state) or _has_just_finished(state) or has_just_revoked(state)):
        return state
    files, inner = submodules.commits_for(tree, ending.to_commit(tree, state))
    adding: Json = {
        "submodules": inner,
        "is_sparse": bool(files) and tree.index.is_sparse,
        "attributes": RECORDS in files and records.should_add_attributes(tree),
    }
    if state["left_out"]:
        staged = ending.staged(tree)
        adding["staged"] = [path for path in state["left_out"] if path in staged]
    return {**state, "to_commit": files, "adding": adding}


def with_branch_state(checkout: Checkout, state: State) -> State:
    """The state with what git is in the middle of or has taken away, and the session that can be resumed."""
    state, root = state.copy(), checkout.home.root
    if carries_merges(state["workflow"]):
        if head.rebased_onto(root):
            state["under_way"] = "rebase"
        elif head.merging(root):
            state["under_way"] = "merge"
        state["unmerged"] = list(conflicts.unmerged(checkout.tree))
    if is_auto(state) and (gone := [name for name in lendable(state) if _is_gone(checkout, state, name)]):
        state["gone"] = gone
    if not state["session"] and any(each["finished"] for each in state["shelf"].values()):
        found = Branches(checkout.tree).resumable(state)
        if "id" in found and may_resume_alone(state):
            state["resumable"] = found["id"]
            state["earlier"] = state["shelf"][found["id"]]["session"]["target"]
            state["steps"] = plans.steps_left(checkout.tree, shelf.as_if_open(state, found["id"]))
    return state


def may_resume_alone(state: State) -> bool:
    return all(each.needed == 1 for each in panels_up_to(state["workflow"], write_needs(state)))


def _read_what_hooks_left(checkout: Checkout) -> None:
    """The files and the ledger that they had no time for, if there is time now."""
    checkout.tree.catch_up()
    if not LIFETIME.deadline and checkout.home.cache.get(READING_LEDGER):
        checkout.tree.ledger()
        disk.remove(checkout.home.cache.path(READING_LEDGER))


def _has_just_finished(state: State) -> bool:
    """Whether no session is open, and the latest record is of one that finished."""
    if state["session"] or not (previous := state["previous"]):
        return False
    return previous["outcome"] == "finished" and list(state["records"])[-1:] == [previous["id"]]


def _is_gone(checkout: Checkout, state: State, name: str) -> bool:
    """As a plan is that another branch has committed. Its text must be at hand, to be put back."""
    files, drift = approved_manifest(state, name), state["checkpoints"][name]["drift"]
    if not (drift and set(drift) <= files.keys()):
        return False
    return all(
        blob
        and not tag_of(blob)
        and not os.path.lexists(checkout.home.path(path))
        and checkout.blobs.has(blob)
        for path, blob in files.items()
    )
