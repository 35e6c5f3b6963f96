"""The commit and push gates, for the `git` steps of a shell call."""

from __future__ import annotations

import os
from functools import partial

from events.errors import Error
from hooks import writes
from hooks.call import Call, Reply
from hooks.places import Places
from hooks.shell import carrying
from hooks.shell.git_command import git_command
from hooks.shell.script import Script
from hooks.shell.step import Step
from statemachine.edge import carried, checks, roots
from statemachine.edge.project import Project
from statemachine.edge.turn import Turn
from statemachine.patterns import gated
from statemachine.shapes import Answer, State


def judge_commits(call: Call, script: Script, places: Places, reply: Reply) -> None:
    steps = [carrying.resolved(step) for step in script.direct]
    for at, step in enumerate(steps):
        action, folder = carrying.action_of(step), git_command(step)[2] or call.cwd
        top = roots.git_top(os.path.realpath(folder))
        for project in places.around([folder]) if action and not reply.denial else ():
            if action and top and roots.git_top(project.root) == top:
                _judge(call, project, action, steps[: at + 1], reply)


def _judge(call: Call, project: Project, action: str, steps: list[Step], reply: Reply) -> None:
    try:
        state, answers = project.transact(partial(_answers, call, action, steps), offline=True)
    except (Error, OSError):
        if gated(project.known_workflow(), action):
            raise
        return
    for answer in answers:
        writes.tell(state, answer, reply)


def _answers(call: Call, action: str, steps: list[Step], turn: Turn) -> tuple[State, list[Answer]]:
    answers: list[Answer] = []
    for files in carrying.carries(turn, steps[:-1], steps[-1]) if turn.tree.top else ():
        if ruling := carried.judge(turn, action, files):
            checks.log(
                turn, ruling, call.actor, call.delivery and f"{call.delivery} {len(steps)} {len(answers)}"
            )
            answers.append(ruling[0])
    return turn.state, answers
