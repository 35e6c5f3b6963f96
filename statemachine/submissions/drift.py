"""Drift: comparing submitted and approved checkpoints with their files, and logging what is new."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import datetime

from phasegate.statemachine import decide, disk
from phasegate.statemachine.breaches import baselines, messages
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import blobs, head
from phasegate.statemachine.git import tree as git_tree
from phasegate.statemachine.patterns import gated
from phasegate.statemachine.shapes import Facts, Json, Request, State
from phasegate.statemachine.state import (
    FILES_CHANGED,
    SYSTEM,
    Refusal,
    begun_after,
    behind_write_gates,
    copy_in,
    former_of,
    is_auto,
    lapse_in,
    lineage,
    on_loan,
    opens,
    update_checkpoint,
    waiting,
    write_needs,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import manifests, matches

Drift = dict[str, list[str]]
"""By checkpoint, the files that differ from its manifest."""


def observe(
    tx: Transaction, checkout: Checkout | None, names: Iterable[str] | None = None, watched: bool = False
) -> Drift:
    """The drift of these checkpoints, or of all. It is logged if it is not as last observed.

    `watched` says that whatever changed did so in one call, which began with the gates as last observed.
    """
    amended = [name for name, each in tx.state["checkpoints"].items() if each["amendment"]]
    if checkout and _restore_undone(tx, checkout, amended):
        names = None  # more may now decide whether a gate is open
    state = tx.state
    found = drift_now(state, checkout, state["checkpoints"] if names is None else names)
    changed = {name: paths for name, paths in found.items() if paths != state["checkpoints"][name]["drift"]}
    if checkout and changed:
        data: Json = {"facts": {"drift": changed}}
        if shutting := _new_baselines(checkout, state, found, watched):
            data["baselines"] = shutting
        tx.add("tree.observed", data)
    return found


def observe_write_gates(tx: Transaction, checkout: Checkout, watched: bool = False) -> None:
    """Only as far as decides which write gates are open."""
    observe(tx, checkout, behind_write_gates(tx.state), watched)


def drop_undone(tx: Transaction, checkout: Checkout) -> None:
    """Under `steps: auto`, work that was submitted and then undone no longer waits. Its drift must be fresh."""
    tree, root = checkout.tree, checkout.home.root
    if not is_auto(tx.state) or head.is_stopped(root):  # git is passing through old versions
        return
    _restore_undone(
        tx, checkout, [name for name, each in tx.state["checkpoints"].items() if each.get("former")]
    )
    for name in waiting(tx.state):
        checkpoint = tx.state["checkpoints"][name]
        is_in_doubt = checkpoint["drift"] and not (checkpoint["amendment"] or begun_after(tx.state, name))
        if is_in_doubt and not manifests.submission(tree, tx.state, name)["manifest"]:
            _take_step(
                tx, {"action": "reopen", "actor": SYSTEM, "checkpoint": name, "reason": FILES_CHANGED}, {}
            )
            tx.notices.append(f"phasegate: the work on {name} is undone, so it no longer waits for review.")


def drift_now(state: State, checkout: Checkout | None, names: Iterable[str]) -> Drift:
    """For those that have a submission. With no checkout, it is what was last observed."""
    known = state["checkpoints"]
    found = {name: known[name]["drift"] for name in names if known[name]["submission"]}
    if not checkout:
        return found
    for name in found:
        if found[name] or not matches.is_unchanged(checkout.home, state, name):
            found[name] = _measured(checkout, state, name)
    for name in found.keys() & on_loan(state).keys():
        lapse = lapse_in(known[name]["drift"]) if checkout.lapses is None else checkout.lapses.get(name)
        if lapse:
            found[name] = [lapse, *found[name]]
    return found


def take_in_written(tx: Transaction, checkout: Checkout, written: list[str], deleted: list[str]) -> None:
    """A file that a reviewer left out comes back into review once it is the agent's work.

    It is likely the human's, and in no commit. So a copy of it is kept.
    """
    touched = checkout.tree.digests(path for path in (*written, *deleted) if path in tx.state["left_out"])
    places = {path: copy_in(blobs.folder_for_copies(touched), path) for path in touched}
    kept = [places[path] for path in sorted(blobs.keep_copies(checkout.home, checkout.tree, places))]
    if paths := [path for path in written if path in touched]:
        tx.add("tree.observed", {"taken_in": paths})
        tx.notices.append(f"phasegate: {messages.taken_in(paths)}")
    if kept:
        tx.notices.append(f"phasegate: {messages.left_out_copied(kept)}")


def leave_out(tx: Transaction, checkout: Checkout, paths: Iterable[str]) -> None:
    """These are somebody else's, and so no part of this work."""
    if new := [path for path in paths if path not in tx.state["left_out"]]:
        tx.add("tree.observed", {"left_out": checkout.tree.digests(new)})


def take_in_gone(tx: Transaction, checkout: Checkout) -> None:
    """Forget the left-out files of whose change nothing is left. Between sessions, that stales no test result."""
    tree, paths = checkout.tree, list(tx.state["left_out"])
    now, head = tree.digests(paths), tree.files_at(tree.head, paths)
    if gone := [path for path in paths if now[path] == head.get(path)]:
        tx.add("tree.observed", {"taken_in": gone})


def _measured(checkout: Checkout, state: State, name: str) -> list[str]:
    """A checkpoint's drift. If there is none, the bytes are remembered, to spare the next call."""
    home, tree, when = checkout.home, checkout.tree, time.time_ns()
    digests = None if gated(state["workflow"], "push", name) else matches.digests(home, state, name, when)
    found = manifests.drift(tree, state, name)
    if not found and digests is not None and manifests.owes_nothing_to_git(tree, state, name, set(digests)):
        now = manifests.covered(
            tree, state, name
        )  # the tree may have read these before the digests were made
        index = disk.stamp(tree.file_modes.index_file()) if tree.modes else None
        is_settled = not tree.rebased_from and git_tree.Tree(tree.root, tree.modes).digests(now) == now
        if is_settled and digests == matches.digests(home, state, name, when):
            matches.remember(home, state, name, when, digests, index)
    return found


def _new_baselines(checkout: Checkout, state: State, drift: Drift, watched: bool) -> Json:
    """One for each write gate that this drift shuts."""
    found: Json = {}
    for needs in write_needs(state):
        if opens(state, needs) and not opens(state, needs, drift):
            paths = (
                [] if watched else [path for name in lineage(state, needs) for path in drift.get(name, [])]
            )
            approval = state["checkpoints"][needs]["approval"]
            approved_at = datetime.fromisoformat(approval["time"]).timestamp() if approval else 0
            found[needs] = baselines.as_when_it_went_stale(checkout, state, needs, paths, approved_at)
    return found


def _restore_undone(tx: Transaction, checkout: Checkout, names: list[str]) -> bool:
    """Where the change since an approval is undone, that approval holds again. True if any does."""
    undone = [name for name in names if _is_undone(checkout, tx.state, name)]
    for name in undone:
        reason = "its files are as last approved"
        _take_step(
            tx, {"action": "restore", "actor": SYSTEM, "checkpoint": name, "reason": reason}, {"amended": []}
        )
        tx.notices.append(f"phasegate: the change to {name} is undone, so it stands as it did before.")
    return bool(undone)


def _take_step(tx: Transaction, request: Request, facts: Facts) -> None:
    if isinstance(drafts := decide.decide(tx.state, request, facts), Refusal):
        raise drafts
    tx.add(*drafts[0])


def _is_undone(checkout: Checkout, state: State, name: str) -> bool:
    checkpoint = state["checkpoints"][name]
    if not (former := former_of(checkpoint)):
        return False
    is_as_submitted = checkpoint["submission"] and (
        matches.is_unchanged(checkout.home, state, name) or not _measured(checkout, state, name)
    )
    if is_as_submitted or checkout.tree.rebased_from:  # a rebase passes through old versions
        return False
    as_it_was = state.copy()
    update_checkpoint(as_it_was, name, submission=former["submission"])
    return not manifests.drift(checkout.tree, as_it_was, name)
