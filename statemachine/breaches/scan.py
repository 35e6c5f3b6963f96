"""The scan: which gated files changed while their write gate was shut, and whose doing that was.

A difference from the baseline is git's doing, an approved change, an outside change, or else a breach.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from phasegate.statemachine import disk
from phasegate.statemachine.approvals import judging
from phasegate.statemachine.breaches import baselines, calls, undo
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import blobs, submodules
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.patterns import gated, matcher
from phasegate.statemachine.shapes import Baseline, Breach, Json, Manifest, State
from phasegate.statemachine.state import copy_in, guarded, is_being_resolved, reviews_outside, sent_back
from phasegate.statemachine.store.journal import Transaction


class Suspect(NamedTuple):
    """A shell call that has just ended, and that ran something whose effects could not be foreseen."""

    command: Callable[[], str]
    began: float
    only_git: bool  # it did nothing but pull, rebase, switch or stash
    earlier: Json  # the breaches that were open as it began

    def made(self, tree: Tree, path: str, blob: str | None) -> bool:
        """Whether the file came to be `blob` while the call ran."""
        if path in self.earlier and self.earlier[path][0] == blob:
            return False
        return changed_at(tree, path) >= self.began


def open_breaches(state: State) -> Json:
    """For the note of a call that begins: each open breach's content, what it was before, and where its copy is."""
    return {
        each["path"]: [each["after"], each["before"], each["kept"]] for each in undo.breached_files(state)
    }


def scan(
    tx: Transaction,
    checkout: Checkout,
    thorough: bool = True,
    suspect: Suspect | None = None,
    against: dict[str, Baseline] | None = None,
    before_git: bool = False,
) -> None:
    """Log what has changed, against the logged baselines unless others are given.

    `before_git` says that git is about to bring files into the tree.
    """
    began = time.time()
    follow_up(tx, checkout, suspect)
    logged = tx.state["baselines"]
    watched = against or {needs: logged[needs] for needs in guarded(tx.state) if needs in logged}
    for needs, baseline in watched.items():
        found = _unreported(checkout, tx.state, needs, baseline, thorough)
        if found and checkout.ignores(tx.state).follow_remote():
            found = _unreported(checkout, tx.state, needs, baseline, thorough)
        history = baselines.GitHistory(checkout.tree, baseline)
        if (found or suspect or before_git) and (hidden := _hidden(tx.state, needs, history, suspect)):
            tx.add("tree.observed", {"hidden": hidden})
        new = _unapproved(checkout, tx.state, _unexplained(tx.state, history, found, suspect))
        _log_changes(tx, checkout, new, suspect)
        if len(new) < len(found) and not against:
            moved = baselines.take(checkout, tx.state, needs, thorough=thorough)
            tx.add("tree.observed", {"baselines": {needs: moved}})
    if tx.state["outside"]:
        for path in _marks_gone(checkout.tree, tx.state):
            tx.add("outside.cleared", {"path": path})
    if reviews_outside(tx.state["workflow"]):
        tx.afterwards.append(lambda: calls.note_scan(checkout.home, began, thorough))


def follow_up(tx: Transaction, checkout: Checkout, suspect: Suspect | None = None) -> None:
    """Log the open breaches that were put back, that changed again, or that another process found mid-call."""
    changed: list[Breach] = []
    versions = _versions_to_restore(checkout.tree, tx.state)
    for path, blob in checkout.tree.digests(versions).items():
        breach, before = tx.state["breaches"][path], versions[path]
        if is_moved := before != breach["before"]:
            breach = {**breach, "before": before}
            tx.add("breach.detected", dict(breach))
        command = _command_behind(suspect, checkout.tree, path, blob)
        if blob == before:
            tx.add("breach.cleared", {**breach, "after": blob, "command": command})
        elif is_moved or blob != breach["after"] or (command and not breach["command"]):
            changed.append({**breach, "after": blob})
    for data in with_copies(checkout, tx.state, changed, suspect):
        tx.add("breach.detected", data)


def has_changed(checkout: Checkout, state: State, needs: str) -> bool:
    """Whether anything but git may have changed a file under this write gate since its baseline. It logs nothing."""
    if not (baseline := state["baselines"].get(needs)):
        return True
    history = baselines.GitHistory(checkout.tree, baseline)
    found = baselines.differences(checkout, state, needs, baseline, thorough=True)
    return bool(history.commits or history.put_away(None) or _unexplained(state, history, found, None))


def with_copies(
    checkout: Checkout, state: State, found: list[Breach], suspect: Suspect | None = None
) -> list[Json]:
    """Each as the data of its event. Whoever made a change, a copy of it is kept, and so is what was before."""
    if not found:
        return []
    tree, folder = checkout.tree, blobs.folder_for_copies({each["path"]: each["after"] for each in found})
    places = {each["path"]: copy_in(folder, each["path"]) for each in found if each["after"]}
    kept = {path: places[path] for path in blobs.keep_copies(checkout.home, tree, places)}
    files = [undo.of_breach(each, kept.get(each["path"])) for each in found]
    unreturnable, last_move = undo.obstacles(checkout, state, files), baselines.last_move(tree)
    return [
        {
            **each,
            "command": _command_behind(suspect, tree, each["path"], each["after"]),
            "returnable": each["path"] not in unreturnable,
            "commit": tree.head,
            "reflog": last_move,
        }
        for each in files
    ]


def changed_at(tree: Tree, path: str) -> float:
    """When a file last changed. A removal is dated by the folder that it left."""
    while (at := disk.changed_at(tree.path(path))) is None and path:
        path = path.rpartition("/")[0]
    return at or 0


def _unreported(checkout: Checkout, state: State, needs: str, baseline: Baseline, thorough: bool) -> Manifest:
    found = baselines.differences(checkout, state, needs, baseline, thorough)
    return {path: blob for path, blob in found.items() if path not in state["breaches"]}


def _hidden(
    state: State, needs: str, history: baselines.GitHistory, suspect: Suspect | None
) -> list[list[str | None]]:
    """What was written and put away unseen. It must not return as something that git brought."""
    is_gated, known = matcher(state["workflow"], gated(state["workflow"], "write", needs)), _reverted(state)
    found = history.put_away(suspect.began if suspect and not suspect.only_git else None)
    return [[path, blob] for path, blob in found if is_gated(path) and (path, blob) not in known]


def _unexplained(
    state: State, history: baselines.GitHistory, found: Manifest, suspect: Suspect | None
) -> list[Breach]:
    """The differences from a baseline that neither git, a rejection nor an abandoned session accounts for."""
    tree, baseline, reverted = history.tree, history.baseline, _reverted(state)
    doubted = {path for path, _ in reverted}  # git may have merged such content into something new
    left = state["leftovers"]["files"] if state["leftovers"] else {}  # of which there are copies
    # To commit in a submodule what already lay there changes no file.
    committed = submodules.only_commit(tree, found, [baseline["commit"]], baseline["files"], bool)
    breaches: list[Breach] = []
    for path, blob in found.items():
        is_back = (path, blob) in reverted and not history.is_upstreams(path, blob)
        before = history.original(path) if is_back else history.expected(path)
        only_git = suspect and suspect.only_git and path not in doubted
        by_git = not is_back and (only_git or history.accounts_for(path, blob))
        is_discarded = left.get(path, "") == history.original(path) and blob == tree.at(tree.head).get(path)
        is_resolved = path in sent_back(state) or is_being_resolved(state, path, before)
        if not (blob == before or by_git or is_discarded or path in committed or is_resolved):
            breaches.append({"path": path, "before": before, "after": blob, "command": None})
    return breaches


def _unapproved(checkout: Checkout, state: State, found: list[Breach]) -> list[Breach]:
    """An approved change may be brought here, from a worktree or by a cherry-pick."""
    if not (found and checkout.tree.top):
        return found
    after = {each["path"]: each["after"] for each in found}
    before = {each["path"]: each["before"] for each in found}
    ledger = checkout.ledgers.of_logs()
    ledger.add(checkout.tree.ledger())
    approved = judging.passing(checkout.tree, state, after, before, ledger.with_submission(state, None))
    return [each for each in found if each["path"] not in approved]


def _log_changes(tx: Transaction, checkout: Checkout, found: list[Breach], suspect: Suspect | None) -> None:
    """Each is a breach, unless it is an outside change."""
    marks = _outside(checkout, tx.state, found, suspect) if reviews_outside(tx.state["workflow"]) else {}
    for data in marks.values():
        tx.add("outside.detected", data)
    breaches = [each for each in found if each["path"] not in marks]
    for data in with_copies(checkout, tx.state, breaches, suspect):
        tx.add("breach.detected", data)


def _versions_to_restore(tree: Tree, state: State) -> Manifest:
    """What each breach goes back to. If that was the committed file, it follows a pull or a switch."""

    @cache
    def since(commit: str, reflog: str) -> baselines.GitHistory:
        return baselines.GitHistory(tree, {"commit": commit, "files": {}, "stashes": [], "reflog": reflog})

    found = {path: breach["before"] for path, breach in state["breaches"].items()}
    for path, breach in state["breaches"].items():
        copy = state["copies"].get(path)
        if copy and copy["commit"] and copy["commit"] != tree.head and copy["reflog"]:
            history = since(copy["commit"], copy["reflog"])
            brought = history.expected(path)
            if history.original(path) == breach["before"] and brought != breach["after"]:
                found[path] = brought
    return found


def _command_behind(suspect: Suspect | None, tree: Tree, path: str, blob: str | None) -> str | None:
    return suspect.command() if suspect and suspect.made(tree, path, blob) else None


def _reverted(state: State) -> set[tuple[str | None, str | None]]:
    return {(path, blob) for path, blob in state["reverted_breaches"]}


# `outside_changes: review`: what no call of the agent's can have changed is marked, and blocks nothing.


def _outside(
    checkout: Checkout, state: State, found: list[Breach], suspect: Suspect | None
) -> dict[str, Json]:
    """The outside changes among these, each as its event. What was once a breach is one whoever brings it back."""
    tree, running, reverted = checkout.tree, calls.Calls(checkout.home), _reverted(state)
    dates = {each["path"]: changed_at(tree, each["path"]) for each in found}
    outside = [
        each
        for each in found
        if (each["path"], each["after"]) not in reverted
        and not (suspect and suspect.made(tree, each["path"], each["after"]))
        and not running.may_have_made(dates[each["path"]])
    ]
    # A later breach of such a file goes back to this version.
    checkout.blobs.keep_files({each["path"]: each["after"] for each in outside})
    return {
        each["path"]: {key: each[key] for key in ("path", "before", "after", "kept")}
        | {"background": running.had_a_job(dates[each["path"]])}
        for each in with_copies(checkout, state, outside)
    }


def marks_left_behind(tree: Tree, state: State) -> list[str]:
    """Just after a switch of branches: the marked files whose change did not come along."""
    marks = state["outside"]
    now, committed = tree.digests(marks), tree.files_at(tree.head, marks)
    return [path for path in marks if marks[path]["after"] != now[path] == committed.get(path)]


def _marks_gone(tree: Tree, state: State) -> list[str]:
    """The marked files that are as before, or as the remote has them, and not just while a stash holds the change."""
    marks = {path: mark for path, mark in state["outside"].items() if path not in state["breaches"]}
    now, shared = tree.digests(marks), tree.files_at(tree.upstream_base, marks)

    def is_upstreams(path: str) -> bool:
        may_be_wiped = marks[path]["background"] and guarded(state)
        return bool(tree.upstream_base) and now[path] == shared.get(path) and not may_be_wiped

    paths = [path for path in marks if now[path] == marks[path]["before"] or is_upstreams(path)]
    return sorted(set(paths) - _stashed(tree, paths)) if paths else []


def _stashed(tree: Tree, paths: list[str]) -> set[str]:
    found = set[str]()
    for stash in baselines.stashes(tree):
        old, new = tree.files_at(f"{stash}^", paths), tree.files_at(stash, paths)
        new |= tree.files_at(tree.git.resolve(f"{stash}^3"), paths)
        found |= {path for path in paths if old.get(path) != new.get(path)}
    return found
