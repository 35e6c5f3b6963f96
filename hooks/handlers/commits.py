"""The commit and push gates, for the `git` steps of a shell call."""

from __future__ import annotations

import os
from functools import partial

from events.errors import Error
from events.event import digest
from hooks.call import Call, Reply
from hooks.effects import carrying
from hooks.handlers import writes
from hooks.handlers.projects import Places
from hooks.shell.git_command import git_command
from hooks.shell.script import Script
from hooks.shell.step import Step
from statemachine.actions import gating as checks
from statemachine.facts import commit_contents as carried
from statemachine.facts import unfinished
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.model.patterns import gated
from statemachine.model.shapes import Answer, Manifest, State
from statemachine.wording import advice
from statemachine.worktree import roots


def judge_commits(call: Call, script: Script, places: Places, reply: Reply) -> None:
    steps = [carrying.resolved(step) for step in script.direct]
    for at, step in enumerate(steps):
        action, folder = carrying.action_of(step), git_command(step)[2] or call.cwd
        top = roots.git_top(os.path.realpath(folder))
        for project in places.around([folder]) if action and not reply.denial else ():
            if action and top and roots.git_top(project.root) == top:
                _judge(call, project, action, steps[: at + 1], reply)


def record_left_out(turn: Turn) -> list[str]:
    """After a commit: what to say if it holds approved work, but not the record of that approval."""
    records = unfinished.records_left_behind(turn, carried.pushed(turn, "HEAD"), turn.tree.head)
    return [f"phasegate: {advice.lacking_records(records, is_checked_out=True)}"] if records else []


def _judge(call: Call, project: Project, action: str, steps: list[Step], reply: Reply) -> None:
    try:
        state, answers, lacking = project.transact(partial(_answers, call, action, steps), offline=True)
    except (Error, OSError):
        if gated(project.known_workflow(), action):
            raise
        return
    for answer in answers:
        writes.tell(state, answer, reply)
    if lacking:
        reply.deny(lacking)


def _answers(
    call: Call, action: str, steps: list[Step], turn: Turn
) -> tuple[State, list[Answer], str | None]:
    """The gate's answers, or else why a push that it would allow must wait."""
    loads = carrying.carries(turn, steps[:-1], steps[-1]) if turn.tree.top else []
    rulings = [ruling for files, _ in loads if (ruling := carried.judge(turn, action, files))]
    answers, delivery = [answer for answer, _ in rulings], call.delivery and f"{call.delivery} {len(steps)}"
    is_allowed = all(answer["allowed"] for answer in answers)
    if action == "push" and is_allowed and (lacking := _lacking_records(turn, loads)):
        commits_too = any(carrying.action_of(step) == "commit" for step in steps)
        if commits_too or not carrying.goes_to_default_branch(turn, steps[-1]):
            message = f"BLOCKED: {lacking}"
            data = {"request": "push", "checkpoint": None, "why": "no_record", "message": message}
            turn.add("request.refused", data, call.actor, delivery and digest(f"{delivery} {message}")[:32])
            return turn.state, [], message
        turn.notices.append(f"phasegate: {lacking}")  # no check of a branch follows, and the record still can
    for number, ruling in enumerate(rulings):
        checks.log(turn, ruling, call.actor, delivery and f"{delivery} {number}")
    return turn.state if is_allowed else unfinished.with_what_is_left(turn), answers, None


def _lacking_records(turn: Turn, loads: list[tuple[Manifest, str | None]]) -> str | None:
    for files, commit in loads:
        if records := unfinished.records_left_behind(turn, files, commit):
            return advice.lacking_records(records, is_checked_out=commit == turn.tree.head)
    return None
