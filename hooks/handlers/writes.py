"""Judging the files that a call is about to change, by whatever tool."""

from __future__ import annotations

import os

from events.errors import Error
from hooks.handlers import guard
from statemachine.actions import gating as checks
from statemachine.rules.gate import gate, matches
from statemachine.wording import advice
from statemachine.worktree import roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.effects.change import Change
    from hooks.handlers.projects import Places
    from statemachine.actions.gating import Ruling
    from statemachine.journal.journal import Project
    from statemachine.journal.transaction import Turn
    from statemachine.model.shapes import Answer, State


def judge(call: Call, changes: list[Change], places: Places, reply: Reply) -> None:
    places_changed = places.sort(changes)
    guard.files(call, places_changed, places, reply)
    for project, files in places_changed.items():
        if reply.denial:
            return
        if project:
            _in_project(call, project, files, reply)
        else:
            _in_no_project(call, files, reply)


def after_write(call: Call, places: Places, reply: Reply) -> None:
    """An edit of the session file is a request, and the agent should hear the answer at once."""
    for project, files in places.sort(call.changes).items():
        if project and any(path.lower() in project.known_workflow()["own"] for path in files):
            announce(project, project.transact(lambda turn: turn.state), reply)


def tell(state: State, answer: Answer | None, reply: Reply) -> None:
    if answer and answer["allowed"]:
        reply.headline = reply.headline or advice.verdict_text(state, answer)
    elif answer:
        reply.deny(advice.denial(state, answer), advice.verdict_text(state, answer))


def announce(project: Project, state: State, reply: Reply) -> None:
    """Show the human what to type, once for each submission."""
    checkpoints = state["checkpoints"].items()
    waiting = {
        n: c["submission"]["hash"]
        for n, c in checkpoints
        if c["status"] == "pending_review" and c["submission"]
    }
    if waiting and (told := project.notes.get("announced.json") or {}) != waiting:
        from statemachine.actions.excerpt import excerpt  # noqa: PLC0415 - loads `typing` and `subprocess`

        project.notes.put("announced.json", waiting)
        reply.for_human += [
            advice.invitation(state, name, excerpt(project, state, name))
            for name in waiting
            if told.get(name) != waiting[name]
        ]


def _in_project(call: Call, project: Project, files: dict[str, Change], reply: Reply) -> None:
    def work(turn: Turn) -> tuple[State, Ruling | None]:
        if any(path.endswith((".gitignore", "info/exclude")) for path in files):
            checks.pin_ignore_rules(turn)
        ruling = checks.write(turn, list(files), lambda path, blob: files[path].leaves(turn.tree, path, blob))
        if ruling and not call.is_question:
            checks.log(turn, ruling, call.actor, call.delivery)
        return turn.state, ruling

    try:
        state, ruling = project.transact(work, offline=not call.is_question)
    except (Error, OSError):
        if any(matches(project.known_workflow(), "write", files)):
            raise
        return  # ungated work goes on
    tell(state, ruling and ruling[0], reply)
    if (
        ruling
        and ruling[0]["allowed"]
        and (undone := ruling[1].get("restored", []) + ruling[1].get("discarded", []))
    ):
        reply.for_agent += filter(None, [advice.copies(state, undone)])


def _in_no_project(call: Call, files: dict[str, Change], reply: Reply) -> None:
    """The drop-in write gate alone, with no session. Nothing is created."""
    start = call.project_dir or call.cwd
    tops = [start, os.path.realpath(start)]
    paths = [
        next(filter(None, (roots.relative(p, top) for top in tops)), p.replace(os.sep, "/")) for p in files
    ]
    state = roots.sessionless_state()
    tell(state, gate(state, "write", paths, {}), reply)
