"""The gate protects its own files: the agent may read them, but not change them."""

from __future__ import annotations

import os

from events.errors import Error
from hooks.hosts import claude_settings
from statemachine.actions import gating as checks
from statemachine.model.patterns import HOME, OWN_FOLDERS, RECORDS, WORKFLOW_FILE, under
from statemachine.model.state import just_abandoned
from statemachine.rules.gate import protection
from statemachine.wording.text import listed
from statemachine.worktree import disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hooks.call import Call, Reply
    from hooks.effects.change import Change
    from hooks.handlers.projects import Places
    from statemachine.journal.journal import Project


def files(call: Call, changed: dict[Project | None, dict[str, Change]], places: Places, reply: Reply) -> None:
    for project, changes in changed.items():
        if ours := [
            path
            for path in changes
            if project and _is_ours(path) and not _is_spent(project, path, changes[path])
        ]:
            reason = (
                f"BLOCKED: only a human may change {listed(ours)}, as it belongs to phasegate. You may read it."
                " If the workflow should change, ask them to edit it and run `phasegate adopt`."
            )
            refuse(call, project, "protected", ours, reason, reply)
        for path, change in changes.items():
            settings = os.path.join(project.root, path) if project else path
            if claude_settings.is_settings_file(settings) and (
                owners := [project] if project else places.around()
            ):
                _settings(call, owners[0], path if project else "the user's settings.json", change, reply)


def refuse(
    call: Call, project: Project | None, why: str, paths: list[str], reason: str, reply: Reply
) -> None:
    """Deny the call, and log the attempt."""
    if reply.denial:
        return
    reply.deny(reason)
    answer = protection(why, paths)
    try:
        if project and not call.is_question:
            project.transact(lambda turn: checks.log(turn, (answer, {}), call.actor, call.delivery))
    except (Error, OSError) as error:
        reply.for_agent.append(f"phasegate could not record this. {error}")


def _is_ours(path: str) -> bool:
    path = path.lower()
    segments = path.split("/")
    return WORKFLOW_FILE in segments or HOME in segments or any(under(path, folder) for folder in OWN_FOLDERS)


def _is_spent(project: Project, path: str, change: Change) -> bool:
    """Whether this only takes an abandoned session's record back to what is committed. The log has all of it."""
    if not (path.startswith(f"{RECORDS}/") and (change.deletes or change.git_object)):
        return False
    tree = project.tree
    is_abandoned = path == f"{RECORDS}/{just_abandoned(project.state())}.jsonl"
    return is_abandoned and change.leaves(tree, path, tree.at(tree.head).get(path))


def _settings(call: Call, project: Project, name: str, change: Change, reply: Reply) -> None:
    before = claude_settings.guarded_part(disk.read(change.path)) or claude_settings.guarded_part(None)
    content = b"" if change.deletes else change.content()
    if content is None:
        cause = "what this call would leave there cannot be told. Change other settings with an exact edit"
    elif (after := claude_settings.guarded_part(content)) is None:
        cause = "this call would leave it unreadable. Other settings stay editable, as valid JSON"
    elif after != before:
        cause = "only a human may change that part, `disableAllHooks` included. Other settings stay editable"
    else:
        return
    reason = f"BLOCKED: {name} decides whether phasegate's hooks run, and {cause}."
    refuse(call, project, "protected", [name], reason, reply)
