"""Judging the files that a call is about to change, by whatever tool."""

from __future__ import annotations

import os

from events.errors import Error
from hooks.handlers import guard
from hooks.handlers.telling import announce, tell
from statemachine.actions import gating
from statemachine.mistaber.drop_in import sessionless_state
from statemachine.rules.gate import gate, matches
from statemachine.wording.breaches import copies
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.effects.change import Change
    from hooks.handlers.projects import Projects
    from statemachine.actions.gating import Ruling
    from statemachine.actions.project import Project
    from statemachine.journal.transaction import Transaction
    from statemachine.model.shapes import State
    from statemachine.worktree.checkout import Checkout


def before_write(call: Call, projects: Projects, reply: Reply) -> None:
    judge(call, call.changes, projects, reply)


def after_write(call: Call, projects: Projects, reply: Reply) -> None:
    """An edit of the session file is a request, and the agent should hear the answer at once."""
    for project, files in projects.sort(call.changes).items():
        if project and any(path.lower() in project.known_workflow()["own"] for path in files):
            announce(project, project.transact(lambda tx, checkout: tx.state), reply)


def judge(call: Call, changes: list[Change], projects: Projects, reply: Reply) -> None:
    changed = projects.sort(changes)
    guard.files(call, changed, projects, reply)
    for project, files in changed.items():
        if reply.denial:
            return
        if project:
            _in_project(call, project, files, reply)
        else:
            _in_no_project(call, files, reply)


def _in_project(call: Call, project: Project, files: dict[str, Change], reply: Reply) -> None:
    def work(tx: Transaction, checkout: Checkout) -> tuple[State, Ruling | None]:
        ruling = gating.write(
            tx, checkout, list(files), lambda path, blob: files[path].leaves(checkout.tree, path, blob)
        )
        if ruling and not call.is_question:
            gating.log(tx, ruling, call.actor, call.delivery)
        return tx.state, ruling

    try:
        state, ruling = project.transact(work, offline=not call.is_question)
    except (Error, OSError):
        if any(matches(project.known_workflow(), "write", files)):
            raise
        return  # ungated work goes on
    if ruling:
        decision, facts = ruling
        tell(state, decision, reply)
        undone = [*facts.get("restored", ()), *facts.get("discarded", ())] if decision["allowed"] else []
        reply.for_agent += filter(None, [copies(state, undone)])


def _in_no_project(call: Call, files: dict[str, Change], reply: Reply) -> None:
    """The drop-in write gate alone, with no session. Nothing is created."""
    start = call.project_dir or call.cwd
    tops = [start, os.path.realpath(start)]
    paths = [
        next(filter(None, (roots.relative(p, top) for top in tops)), p.replace(os.sep, "/")) for p in files
    ]
    state = sessionless_state()
    tell(state, gate(state, "write", paths, {}), reply)
