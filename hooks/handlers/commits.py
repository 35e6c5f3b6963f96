"""The commit and push gates, for the `git` steps of a shell call."""

from __future__ import annotations

import os
from functools import partial

from events.errors import Error
from events.event import digest
from hooks.call import Call, Reply
from hooks.effects import carrying
from hooks.handlers.projects import Projects
from hooks.handlers.telling import announce, fail_closed, tell
from hooks.shell.git_command import git_command
from hooks.shell.script import Script
from hooks.shell.step import Step
from statemachine.actions import gating
from statemachine.actions.carrying import judge, records_left_behind
from statemachine.actions.project import Project
from statemachine.actions.refreshing import with_what_is_left
from statemachine.facts import commit_contents
from statemachine.journal.transaction import Transaction
from statemachine.model.catalogue import REFUSED
from statemachine.model.patterns import gated
from statemachine.model.shapes import GateDecision, Manifest, State
from statemachine.model.state import is_auto, is_watching
from statemachine.wording.gates import lacking_records, record_first
from statemachine.worktree import roots
from statemachine.worktree.checkout import Checkout

Load = tuple[Manifest, str | None]


def judge_commits(call: Call, script: Script, projects: Projects, reply: Reply) -> None:
    steps = [carrying.resolved(step) for step in script.direct]
    for at, step in enumerate(steps):
        action, folder = carrying.action_of(step), git_command(step)[2] or call.cwd
        top = roots.git_top(os.path.realpath(folder))
        for project in projects.around([folder]) if action and not reply.denial else ():
            if action and top and roots.git_top(project.root) == top:
                _judge(call, project, action, steps[: at + 1], reply)


def record_left_out(project: Project, tx: Transaction, checkout: Checkout) -> list[str]:
    """After a commit: what to say if it holds approved work, but not the record of that approval."""
    tree = checkout.tree
    load = commit_contents.pushed(tree, tx.state["origin"], "HEAD"), tree.head
    return [f"phasegate: {lacking}"] if (lacking := _lacking(project, tx, checkout, [load])) else []


def _judge(call: Call, project: Project, action: str, steps: list[Step], reply: Reply) -> None:
    try:
        state, decisions, refusal = project.transact(
            partial(_decide, call, project, action, steps), offline=True
        )
    except (Error, OSError) as error:
        if gated(project.known_workflow(), action):
            fail_closed(project, error, reply)
        return
    for decision in decisions:
        tell(state, decision, reply, project)
    if is_auto(state):
        announce(call, project, state, reply)
    if refusal:
        reply.deny(refusal)


def _decide(
    call: Call, project: Project, action: str, steps: list[Step], tx: Transaction, checkout: Checkout
) -> tuple[State, list[GateDecision], str | None]:
    """The gate's decisions, or else why a push that it would allow must wait."""
    tree, delivery = checkout.tree, call.delivery and f"{call.delivery} {len(steps)}"
    loads = carrying.carries(tree, tx.state["origin"], steps[:-1], steps[-1]) if tree.top else []
    rulings = [ruling for files, _ in loads if (ruling := judge(tx, checkout, action, files))]
    decisions = [decision for decision, _ in rulings]
    is_allowed = all(decision["allowed"] for decision in decisions)
    if action == "push" and is_allowed and (lacking := _lacking(project, tx, checkout, loads)):
        commits_too = any(carrying.action_of(step) == "commit" for step in steps)
        is_checked = commits_too or not carrying.goes_to_default_branch(tree, steps[-1])
        if is_checked and not is_watching(tx.state["workflow"]):
            message = record_first(lacking, commits_too)
            data = {"request": "push", "checkpoint": None, "why": "no_record", "message": message}
            tx.add(REFUSED, data, call.actor, delivery and digest(f"{delivery} {message}")[:32])
            return tx.state, [], message
        tx.notices.append(f"phasegate: {lacking}")  # no check of a branch follows, and the record still can
    for number, ruling in enumerate(rulings):
        gating.log(tx, ruling, call.actor, delivery and f"{delivery} {number}")
    if is_allowed:
        return tx.state, decisions, None
    from statemachine.actions.implying import knock  # noqa: PLC0415 - loads `transitions`

    unready = knock(tx, checkout, next(each for each in decisions if not each["allowed"]))
    return {**with_what_is_left(checkout, tx.state), "unready": unready}, decisions, None


def _lacking(project: Project, tx: Transaction, checkout: Checkout, loads: list[Load]) -> str | None:
    for files, commit in [] if project.companion.rules_alone(tx.state) else loads:
        if records := records_left_behind(tx, checkout, files, commit):
            return lacking_records(records, is_checked_out=commit == checkout.tree.head)
    return None
