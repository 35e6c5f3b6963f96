"""Asking the gate from outside a hook."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial

from events.errors import Error
from hooks.call import BEFORE, Call, Reply
from hooks.effects.change import Change
from hooks.handlers import writes as hook_writes
from hooks.handlers.projects import Places
from phasegate._finding import Location, folder_of
from statemachine.actions import gating as checks
from statemachine.facts import commit_contents as carried
from statemachine.identity import caller as approvals
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import WORKFLOW_FILE
from statemachine.model.shapes import Json
from statemachine.model.state import SYSTEM
from statemachine.wording import advice
from statemachine.worktree import roots
from statemachine.worktree.git import Git


def inside(project: Project, path: Location, root: Location | None = None) -> str:
    """A path from the working directory, as it is known in the project."""
    folder, name = os.path.split(os.path.normpath(os.path.join(folder_of(root), path)))
    found = roots.relative(os.path.join(os.path.realpath(folder), name), project.root)
    if found is None:
        raise Error(f"{path} is outside the project {project.root}.")
    return found


def writes(paths: Iterable[Location], root: Location | None) -> Json:
    """What the hook would answer to a write of each path. A question is no attempt, so it is not logged."""
    folder, answers = folder_of(root), []
    for path in paths:
        call, reply = Call(BEFORE, folder, SYSTEM, is_question=True), Reply()
        hook_writes.judge(call, [Change(os.path.join(folder, path))], Places(call), reply)
        message = reply.denial or reply.headline or "No shut gate stands in the way."
        answers.append({"path": os.fspath(path), "allowed": not reply.denial, "message": message})
    return {"allowed": all(each["allowed"] for each in answers), "answers": answers}


def staged(root: Location | None) -> Json:
    """What the hook would answer to `git commit`. git's own hook is a real gate, so this is logged."""
    folder = folder_of(root)
    top = roots.git_top(folder)
    if not top:
        raise Error("`check --staged` needs a git repository.")
    tracked = Git(top).names("ls-files", "-z", "--", f"*/{WORKFLOW_FILE}")
    found = [*roots.roots_above(folder), *(os.path.dirname(os.path.join(top, path)) for path in tracked)]
    projects = [Project(each) for each in dict.fromkeys(found) if roots.git_top(each) == top]
    answers = [each for project in projects for each in project.transact(partial(_staged, folder))]
    return {"allowed": all(each["allowed"] for each in answers), "answers": answers}


def _staged(folder: str, turn: Turn) -> list[Json]:
    ruling = carried.judge(turn, "commit", carried.staged(turn))
    if not ruling:
        return []
    checks.log(turn, ruling, approvals.caller(folder))
    answer = ruling[0]
    message = (advice.verdict_text if answer["allowed"] else advice.denial)(turn.state, answer)
    return [{"path": answer["paths"][0], "allowed": answer["allowed"], "message": message}]
