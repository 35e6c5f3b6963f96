"""The five public functions. Each returns what its command prints with `--json`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import datetime

from events.errors import Error as Error
from phasegate import _checking, _requesting
from phasegate._finding import Location, find_project, folder_of, from_here
from phasegate.views import history as _history
from phasegate.views.status import view
from statemachine.actions import upkeep
from statemachine.actions.branch import verify_branch
from statemachine.model.shapes import Json, Request
from statemachine.workflow.nodes import did_you_mean
from statemachine.worktree import roots


def request(
    action: str,
    subject: str | None = None,
    *,
    reason: str | None = None,
    paths: Iterable[Location] | None = None,
    key: Location | None = None,
    root: Location | None = None,
) -> Json:
    """Ask for what the command named `action` does. `subject` is the checkpoint, or the target of `begin`.

    A refusal is a result whose `ok` is false. `accept` and `quick` take `paths`, or without them all there is.
    """
    if action not in _requesting.ACTIONS:
        raise Error(f"There is no request {action!r}. {did_you_mean(action, _requesting.ACTIONS)}")
    project = find_project(root)
    asked: Request = {"action": action, "actor": _requesting.UNIDENTIFIED, "reason": reason}
    if takes := _requesting.ACTIONS[action]:
        if subject is None:
            raise Error(f"`{action}` needs a {takes}.")
        asked["target" if takes == "target" else "checkpoint"] = subject
    if paths is not None:
        asked["paths"] = [_checking.inside(project, path, root) for path in paths]
    return _requesting.ask(project, asked, os.fspath(key) if key else None)


def status(*, root: Location | None = None) -> Json:
    """Where the work stands, with staleness, freshness and breaches checked against the files."""
    project = find_project(root, retired_too=True)
    state = project.transact(upkeep.look)
    if project.root not in roots.roots_above(project.root):
        project.notices.append(
            "This folder has a log, but is no longer a project. `phasegate init` gates it again."
        )
    difference = upkeep.workflow_difference(project, state)
    notices = [*project.notices, *filter(None, [difference])]
    return {**from_here(view(state), project), "workflow_differs": bool(difference), "notices": notices}


def check(*paths: Location, staged: bool = False, root: Location | None = None) -> Json:
    """Whether these paths may be written or, with `staged`, whether git's index may be committed."""
    if staged == bool(paths):
        raise Error("Give either paths or --staged.")
    return _checking.staged(root) if staged else _checking.writes(paths, root)


def replay(
    file: Location | None = None, *, at: int | str | datetime | None = None, root: Location | None = None
) -> Json:
    """The state that an export, a record or the project's log adds up to, at its end or at a seq or time."""
    with _history.lines(file, root) as lines:
        return view(_history.replayed(lines, at))


def verify(
    file: Location | None = None,
    *,
    head: str | None = None,
    base: str | None = None,
    root: Location | None = None,
) -> Json:
    """Check an export, a record or the project's log; or with `base`, this branch against that one."""
    if base is None:
        return _history.verified(file, head, root)
    if file or head:
        raise Error("--base checks a branch, so it takes no file and no --head.")
    return verify_branch(folder_of(root), base)
