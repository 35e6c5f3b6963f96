"""What happens unasked: adopting the first workflow, reading the session file, ending, and publishing."""

from __future__ import annotations

import os

from events import record
from events.errors import Error
from statemachine.actions import requests
from statemachine.admin import team
from statemachine.facts import breaches, content, unfinished
from statemachine.facts.drift import behind_write_gates, observe
from statemachine.journal.journal import Project
from statemachine.journal.transaction import Turn
from statemachine.mistaber import session_file
from statemachine.model.patterns import RECORDS, WORKFLOW_FILE
from statemachine.model.shapes import Json, Request, State, Workflow
from statemachine.model.state import SYSTEM, all_approved, just_abandoned, obstacle, write_needs
from statemachine.model.translate import translate
from statemachine.workflow.load import load
from statemachine.worktree import disk, roots


def settle(turn: Turn, may_end: bool) -> None:
    project, state = turn.project, turn.state
    initialised = roots.is_initialised(project.root)
    if state["log"] is None or (state["drop_in"] and initialised):
        request: Request = {"action": "adopt", "actor": SYSTEM, "workflow": _source(project)}
        requests.make(turn, request, drop_in=not initialised)
        turn.afterwards.append(lambda: _mark_root(project) if initialised else None)
    session_file.take_in(turn)
    if turn.entries:
        observe(turn, behind_write_gates(turn))  # leaves the memo that spares other hooks the work
    if may_end and _is_done(turn):
        requests.make(turn, {"action": "finish", "actor": SYSTEM, "reason": "approved and committed"})


def look(turn: Turn) -> State:
    """The state with everything that needs the files brought up to date."""
    observe(turn)
    if turn.project.has_files:
        breaches.scan(turn)
        turn.afterwards.append(lambda: _restore_record(turn.project, turn.state))
    return look_at_evidence(turn)


def look_at_evidence(turn: Turn) -> State:
    for name, checkpoint in turn.state["checkpoints"].items():
        if checkpoint["runs"] and (digest := content.digest(turn, name)) != checkpoint["content"]:
            turn.add("tree.observed", {"checkpoint": name, "facts": {"content": digest}})
    return unfinished.with_what_is_left(turn)


def publish(turn: Turn, recorded: dict[str, list[int]]) -> None:
    """Write the records that are not yet as in `recorded`, and the session file."""
    project, state = turn.project, turn.state
    project.local.put("workflow.json", state["workflow"])
    if project.remote:
        team.follow_address(project, state)
    for name in state["records"]:
        if recorded.get(name) != state["records"][name]:
            _write_record(project, state, name)
    session_file.render(project, state, turn.session_file)


def workflow_on_disk(project: Project) -> Workflow:
    return translate(_source(project))


def workflow_difference(project: Project, state: State) -> str | None:
    """How the workflow file differs from the workflow in force, if it does."""
    if state["drop_in"] or state["log"] is None:
        return None
    if not os.path.exists(project.path(WORKFLOW_FILE)):
        return f"{WORKFLOW_FILE} is missing, so it differs from the workflow in force. Restore it."
    try:
        if _source(project) == state["workflow"]["source"]:
            return None
    except Error as error:
        return f"{WORKFLOW_FILE} differs from the workflow in force, and is broken: {error}"
    return f"{WORKFLOW_FILE} differs from the workflow in force. A human can run `phasegate adopt`."


def _write_record(project: Project, state: State, name: str) -> None:
    first, last = state["records"][name]
    lines = record.sealed(project.store.read(first - 1, last))
    disk.write(project.path(f"{RECORDS}/{name}.jsonl"), lines, durable=True)


def _restore_record(project: Project, state: State) -> None:
    """Write the latest record again if it is gone, and not merely on another branch or in a stash."""
    for name in [each for each in list(state["records"])[-1:] if each != just_abandoned(state)]:
        path, tree = f"{RECORDS}/{name}.jsonl", project.tree
        in_git = ("rev-list", "-1", "--all", "--full-history", "--", path)
        if not os.path.exists(project.path(path)) and not (tree.head and tree.git.line(*in_git)):
            _write_record(project, state, name)


def _source(project: Project) -> Json:
    if not roots.is_initialised(project.root):
        return roots.drop_in_workflow()["source"]
    try:
        return load(project.path(WORKFLOW_FILE))
    except Error as error:
        raise Error(f"{error} A human must fix the file; `phasegate doctor` checks it.") from None


def _mark_root(project: Project) -> None:
    disk.remove(project.path(roots.DROP_IN))
    if not os.path.exists(project.path(roots.INITIALISED)):
        disk.write(project.path(roots.INITIALISED), b"")


def _is_done(turn: Turn) -> bool:
    state, session = turn.state, turn.state["session"]
    if not session or not all_approved(state):
        return False
    followed = {name for each in state["workflow"]["checkpoints"].values() for name in each["before"]}
    if not followed.issuperset(write_needs(state)):
        return False  # a last checkpoint opens a write gate, so the work itself is still to come
    fixed = [each["submission"] for each in state["checkpoints"].values()]
    changed = any(each and each["manifest"] for each in fixed)
    if not turn.tree.head or (turn.tree.head == session["base"] and not changed) or content.uncommitted(turn):
        return False
    observe(turn)
    return obstacle(turn.state, list(state["checkpoints"])) is None
