"""A client's plan mode: its plan is saved, in one file for each session, and submitted."""

from __future__ import annotations

import os
import re
import time
import unicodedata
from functools import partial
from hashlib import sha256
from typing import NamedTuple

from phasegate.events.errors import Error
from phasegate.statemachine import disk
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.git import blobs
from phasegate.statemachine.git.tree import Tree
from phasegate.statemachine.home import Home
from phasegate.statemachine.modes import bare
from phasegate.statemachine.patterns import PLACEHOLDER, filled, matcher, plan_path
from phasegate.statemachine.project import Project
from phasegate.statemachine.requests import execute
from phasegate.statemachine.sessions import beginning, drafts, ending, plans
from phasegate.statemachine.sessions.auto import advance
from phasegate.statemachine.shapes import Checkpoint, Json, Request, State, Submission
from phasegate.statemachine.state import (
    APPROVED,
    PENDING,
    SYSTEM,
    approved_files,
    can_end_by_itself,
    copy_in,
    former_of,
    name_of,
)
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.text import listed, one_line

_MOST_KIB = 256
_MOST_NAME_BYTES = 60
_MOST_NAMES_TRIED = 1001
_LAST_SAVED, _REPLACED = "plan.json", "plan-replaced.json"


class Offered(NamedTuple):
    state: State
    path: str
    said: list[str]  # for the human, about the file
    submission: str | None = None  # if one waits that is exactly this plan
    obstacle: str | None = None  # and if not, why
    is_a_draft: bool = False  # as the working tree has another chat's plan


def why_unfit(text: str) -> str | None:
    if not text.strip():
        return "The plan is empty. Write it to the plan file first."
    if len(text.encode(errors="replace")) > _MOST_KIB * 2**10:
        return f"The plan is past the limit of {_MOST_KIB} KiB. Shorten it to what a human will read."
    return None


def offer(project: Project, name: str, text: str, file: str, chat: str) -> Offered:
    """Save the plan, and submit the checkpoint that covers it. The client's own `file` serves, if it is covered."""
    title, content = plans.title(text), text.encode(errors="replace")
    state = project.transact(partial(_make_room, name, title))
    own = disk.relative(os.path.realpath(file), project.root) if file else None
    own = own if own and _is_covered(state, name, own) else None
    if drafts.is_taken(project.home, state, name, chat):
        known = [*filter(None, [own]), *chats.drafts_of(project.home, state, chat)]
        return _save_draft(project, state, name, title, content, known, chat)
    path, said = (own, []) if own else _save(project.home, state, name, title, content)
    target = title or os.path.basename(path).rpartition(".")[0]
    submit: Request = {"action": "submit", "actor": SYSTEM, "checkpoint": name, "target": target}

    def work(tx: Transaction, checkout: Checkout) -> Offered:
        advance(tx, checkout)
        refusal = execute(tx, checkout, submit).refusal
        session = tx.state["session"]
        if session and session.get("implied") and not refusal and title not in ("", session["target"]):
            execute(tx, checkout, {"action": "name", "actor": SYSTEM, "target": target})
        checkpoint = tx.state["checkpoints"][name]
        submission = checkpoint["submission"]
        if not submission or checkpoint["drift"] or checkpoint["status"] != PENDING:
            return Offered(tx.state, path, said, obstacle=refusal["message"] if refusal else None)
        if unshown := _unshown(checkout.tree, state["checkpoints"][name], submission, path, content):
            return Offered(tx.state, path, said, obstacle=unshown)
        return Offered(tx.state, path, said, submission["hash"])

    offered = project.transact(work)
    saved = {"session": _session_id(offered.state), "path": path, "text": sha256(content).hexdigest()}
    project.home.local.put(_LAST_SAVED, saved)
    return offered


def _make_room(name: str, title: str, tx: Transaction, checkout: Checkout) -> State:
    """A session that stays open only for its plan's other steps gives way to a plan with another title."""
    tree, state = checkout.tree, tx.state
    if (
        can_end_by_itself(state)
        and ending.is_all_committed(tree, state)
        and not _namesake(tree, state, name, title)
    ):
        execute(
            tx,
            checkout,
            {"action": "finish", "actor": SYSTEM, "reason": "another plan follows"},
            quietly=True,
        )
    return tx.state


def _namesake(tree: Tree, state: State, name: str, title: str) -> str | None:
    """The approved plan that one with this title is a revision of."""
    found = (path for path in approved_files(state, name) if plans.title(plans.text_of(tree, path)) == title)
    return next(found, None) if title else None


def _save_draft(
    project: Project, state: State, name: str, title: str, content: bytes, known: list[str], chat: str
) -> Offered:
    tree = Checkout(project.home, lambda: state).tree
    path = known[0] if known else _free_path(tree, state, name, title, content)[0]
    _check_no_link(project.home, path)

    def work(tx: Transaction, checkout: Checkout) -> State:
        if not drafts.among(project.home, tx.state, [path], chat):
            raise Error(
                f"{one_line(path)} holds the plan that another chat is at work on in this working tree."
            )
        drafts.set_apart(tx, checkout, [path], chat)
        return tx.state

    state = project.transact(work)
    disk.write(project.home.path(path), content)
    return Offered(state, path, [], is_a_draft=True)


def replaced_plan_hint(project: Project, state: State) -> str | None:
    """For an agent whose plan was rejected: where the one is that it replaced."""
    session, path, place = project.home.local.get(_REPLACED) or [None] * 3
    if session and session == _session_id(state):
        return f"What {one_line(path)} held before this plan is kept in {one_line(place)}"
    return None


def _unshown(
    tree: Tree, earlier: Checkpoint, submission: Submission, path: str, content: bytes
) -> str | None:
    """How the submission differs from what the client's dialog showed, or was approved before but for its ticks."""
    manifest, former = submission["manifest"], former_of(earlier) or earlier
    approved = former["submission"]["unticked"] if former["approval"] and former["submission"] else {}
    known = {each for each, _ in approved.items() & submission["unticked"].items() if not former["skipped"]}
    if others := [each for each in manifest if each != path and each not in known]:
        return f"The dialog did not show {listed(others)}, which changed too."
    if bare(manifest.get(path) or "") != tree.blob_id(content, path):
        return f"{one_line(path)} is not the text that the dialog showed."
    return None


def _save(home: Home, state: State, name: str, title: str, content: bytes) -> tuple[str, list[str]]:
    """Returns the plan's path, and what to tell the human of it. Only its own draft is replaced without a copy."""
    last: Json = home.local.get(_LAST_SAVED) or {}
    tree = Checkout(home, lambda: state).tree
    is_ours = bool(last) and last["session"] == _session_id(state) and _is_covered(state, name, last["path"])
    known = _namesake(tree, state, name, title) or (is_ours and last["path"])
    path, said = (known, []) if known else _free_path(tree, state, name, title, content)
    _check_no_link(home, path)
    old = disk.read(home.path(path))
    if old == content:
        return path, said
    # It would replace a finished plan, and withdraw the work's approval.
    if can_end_by_itself(state) and not ending.is_all_committed(tree, state):
        raise Error(
            "The last piece of work is approved, but not committed. Commit it, then offer this plan again."
        )
    is_as_saved = old and is_ours and sha256(old).hexdigest() == last["text"]
    if old and (not is_as_saved or state["checkpoints"][name]["status"] == APPROVED):
        place = copy_in(blobs.folder_for_copies(tree.digests([path])), path)
        if not blobs.keep_copies(home, tree, {path: place}):
            raise Error(f"No copy could be kept of {one_line(path)}, so it was left as it is.")
        said.append(f"What {one_line(path)} held is kept in {one_line(place)}")
        home.local.put(_REPLACED, [_session_id(state), path, place])
    disk.write(home.path(path), content)
    return path, said


def _free_path(tree: Tree, state: State, name: str, title: str, content: bytes) -> tuple[str, list[str]]:
    pattern = filled(
        state["workflow"]["source"]["checkpoints"][name]["covers"][0], name_of(state) or PLACEHOLDER
    )
    said = []
    if not (stem := _slug(title)):
        stem = f"plan-{time.strftime('%Y-%m-%d')}"
        if "*" in pattern:
            said.append(f"The plan's title makes no file name, so it is named {stem}.")
    first = plan_path(pattern, stem) or ""
    if plan_path(pattern, "other") == first:  # the workflow has one file for every plan
        is_another = tree.content(first) not in (b"", content)
        if is_another and tree.digests([first])[first] != tree.at(tree.head).get(first):
            raise Error(
                f"{one_line(first)} holds another plan, which is not committed. Commit it or move it away."
            )
        return first, said
    new = beginning.new_work(tree, state, name)
    for number in range(1, _MOST_NAMES_TRIED + 1):
        path = first if number == 1 else plan_path(pattern, f"{stem}-{number}") or ""
        is_free = not os.path.lexists(tree.path(path)) and path not in tree.at(tree.head)
        if _is_covered(state, name, path) and (is_free or (path in new and tree.content(path) == content)):
            if number > 1:
                said.append(f"The name {one_line(first)} is taken, so the plan is in {one_line(path)}.")
            return path, said
    raise Error(f"No free name for the plan matches {one_line(pattern)}.")


def _check_no_link(home: Home, path: str) -> None:
    parts = path.split("/")
    for step in ("/".join(parts[: at + 1]) for at in range(len(parts))):
        if os.path.islink(home.path(step)):
            raise Error(
                f"{one_line(step)} is a link, and the plan must lie in the project itself. Replace the link."
            )


def _slug(title: str) -> str:
    words = re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", title).lower()).strip("-")
    return words.encode()[:_MOST_NAME_BYTES].decode(errors="ignore").strip("-")


def _is_covered(state: State, name: str, path: str) -> bool:
    return matcher(state["workflow"], state["workflow"]["checkpoints"][name]["covers"])(path)


def _session_id(state: State) -> str | None:
    return state["session"]["id"] if state["session"] else None
