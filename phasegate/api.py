"""The five public functions. Each returns what its command prints with `--json`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from phasegate import requester
from phasegate.events.errors import Error
from phasegate.events.event import Actor
from phasegate.hooks import dispatch, projects
from phasegate.hooks.call import BEFORE, Call
from phasegate.hooks.changes import Change
from phasegate.hooks.projects import open_project
from phasegate.lookup import Location, find_project, folder_of, path_in
from phasegate.statemachine import events, gating
from phasegate.statemachine.approvals import branch, changes
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.forge import ci
from phasegate.statemachine.gate import is_watched
from phasegate.statemachine.git.head import git_top
from phasegate.statemachine.messages import denial, verdict_text, watched
from phasegate.statemachine.shapes import Json
from phasegate.statemachine.state import SYSTEM
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.text import did_you_mean
from phasegate.views import history
from phasegate.views.status import current_status, status_of


def request(
    action: str,
    subject: str | None = None,
    *,
    reason: str | None = None,
    paths: Iterable[Location] | None = None,
    leave_out: Iterable[Location] = (),
    comments: Iterable[Json] = (),
    submission: str | None = None,
    key: Location | None = None,
    reset_later: bool = False,
    always: bool = False,
    name: str | None = None,
    root: Location | None = None,
) -> Json:
    """Ask for what the command named `action` does. `subject` is a checkpoint, an ask's id, or `begin`'s target.

    A refusal is a result whose `ok` is false. `accept`, `undo` and `quick` take `paths`, or without them all there is.
    `approve` takes `reset_later`, and `leave_out`: the files and folders that it is not to approve.
    Of an ask, it takes `always`.
    `approve` and `reject` take `comments`, each with `path`, `line` and `text`.
    Given the `submission` that `status` named, they are refused if another has taken its place.
    `begin` takes the `name` that `{name}` stands for, and then needs no target.
    """
    if action not in events.ASKABLE:
        raise Error(f"There is no request {action!r}. {did_you_mean(action, events.ASKABLE)}")
    if (reset_later or always) and action != "approve":
        raise Error(f"Only `approve` takes `{'always' if always else 'reset_later'}`.")
    if name is not None and action != "begin":
        raise Error("Only `begin` takes `name`.")
    project = find_project(root)
    asked = requester.new_request(action, subject, reason, name)
    asked["reset_later"], asked["always"] = reset_later, always
    if paths is not None:
        asked["paths"] = [path_in(project, path, root) for path in paths]
    if left_out := [path_in(project, path, root) for path in leave_out]:
        if action != "approve":
            raise Error("Only `approve` takes `leave_out`.")
        asked["leave_out"] = left_out
    if submission is not None:
        if action not in ("approve", "reject"):
            raise Error("Only `approve` and `reject` take `submission`.")
        asked["submission"] = submission
    if comments := list(comments):
        if action not in ("approve", "reject"):
            raise Error("Only `approve` and `reject` take `comments`.")
        asked = requester.with_comments(asked, comments)
    return requester.ask(project, asked, os.fspath(key) if key else None, via="api")


def status(*, root: Location | None = None) -> Json:
    """Where the work stands, with staleness, freshness and breaches checked against the files."""
    return current_status(find_project(root, retired_too=True))


def check(*paths: Location, staged: bool = False, root: Location | None = None) -> Json:
    """Whether these paths may be written or, with `staged`, whether git's index may be committed."""
    if staged == bool(paths):
        raise Error("Give either paths or --staged.")
    folder = folder_of(root)
    answers = _check_index(folder) if staged else [_check_write(folder, path) for path in paths]
    return {"allowed": all(each["allowed"] for each in answers), "answers": answers}


def replay(
    file: Location | None = None, *, at: int | str | datetime | None = None, root: Location | None = None
) -> Json:
    """The state that an export, a record or the project's log adds up to, at its end or at a seq or time."""
    return status_of(history.replay(file, at, root))


def verify(
    file: Location | None = None,
    *,
    head: str | None = None,
    base: str | None = None,
    pull_request: str | None = None,
    status: str | None = None,
    root: Location | None = None,
) -> Json:
    """Check an export, a record or the project's log; or with `base`, this branch against that one.

    The reviews at the address `pull_request` then count. `status` is a commit to post the result on.
    """
    if (pull_request and base is None) or (status and not pull_request):
        raise Error("`pull_request` goes with `base`, and `status` with both.")
    if base is None:
        return history.verify_project(root, head) if file is None else history.verify_file(file, head)
    if file or head:
        raise Error("--base checks a branch, so it takes no file and no --head.")
    if pull_request:
        return ci.verify(folder_of(root), base, pull_request, status)
    return branch.verify_branch(folder_of(root), base)


def _check_write(folder: str, path: Location) -> Json:
    """What the hook would answer to a write. A question is no attempt, so it is not logged."""
    call = Call(BEFORE, folder, SYSTEM, is_question=True)
    call.changes = [Change(os.path.join(folder, path))]
    reply = dispatch.handle(call)
    message = reply.denial or reply.headline or "No shut gate stands in the way."
    return {"path": os.fspath(path), "allowed": not reply.denial, "message": message}


def _check_index(folder: str) -> list[Json]:
    """What the hook would answer to `git commit`. git's own hook is a real gate, so this is logged."""
    if not git_top(folder):
        raise Error("`check --staged` needs a git repository.")
    judge = partial(_judge_index, requester.caller(folder).actor)
    answers = (open_project(root).transact(judge) for root in projects.roots_in(folder, []))
    return list(filter(None, answers))


def _judge_index(actor: Actor, tx: Transaction, checkout: Checkout) -> Json | None:
    if not (ruling := gating.of_commit(tx, checkout, changes.staged(checkout.tree))):
        return None
    tx.add_answer(ruling, actor)
    decision = ruling[0]
    if is_watched(tx.state, decision):
        allowed, message = True, watched(tx.state, decision)
    elif decision["allowed"]:
        allowed, message = True, verdict_text(tx.state, decision)
    else:
        allowed, message = False, denial(tx.state, decision)
    return {"path": decision["paths"][0], "allowed": allowed, "message": message}
