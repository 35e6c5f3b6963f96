"""The conversation: briefing the agent, the human's slash commands, and keeping the hooks alive."""

from __future__ import annotations

from hooks import hosts
from hooks.call import Call, Reply
from hooks.handlers.projects import Projects
from hooks.handlers.telling import announce
from statemachine.actions.asking import ask, now_waiting
from statemachine.actions.refreshing import refresh
from statemachine.actions.workflow_file import workflow_difference
from statemachine.identity.caller import user_name
from statemachine.model.shapes import Request
from statemachine.model.state import open_rejection
from statemachine.wording.briefing import briefing
from statemachine.wording.reviews import rejection_text
from statemachine.wording.steps import next_sentence
from statemachine.wording.text import listed
from statemachine.worktree import disk


def brief(call: Call, projects: Projects, reply: Reply) -> None:
    for project in projects.around():
        state = project.transact(refresh)
        reply.for_agent.append(briefing(state, workflow_difference(project, state)))
        announce(project, state, reply)


def answer_typed(call: Call, projects: Projects, reply: Reply) -> None:
    if not call.typed or call.typed[0] not in ("approve", "reject"):
        return
    if not (found := projects.around()):
        reply.deny("phasegate: this folder is in no project. Run `phasegate init` in a terminal.")
        return
    project, (action, arguments), actor = found[0], call.typed, call.actor.copy()
    actor["name"] = actor["name"] or user_name(project.root)
    name, reason = [*arguments.split(None, 1), "", ""][:2]
    pending = now_waiting(project)
    if name not in project.known_workflow()["checkpoints"] and (action == "reject" or not name):
        if len(pending) != 1:
            names = listed(pending) or "none"
            reply.deny(f"phasegate: Name the checkpoint: /phasegate:{action} CHECKPOINT. Waiting: {names}.")
            return
        name, reason = pending[0], arguments
    reason = reason.strip().removeprefix("-m ")
    request: Request = {"action": action, "actor": actor, "checkpoint": name, "reason": reason or None}
    answered = ask(project, request)
    if answered.refusal:
        why = answered.refusal["message"].replace("with `-m WHY`", "after the checkpoint's name")
        reply.deny(f"phasegate: {why}")
        return
    rejected = open_rejection(answered.state, name)
    said = rejection_text(name, rejected) if rejected else f"{name} is approved."
    reply.for_agent.append(f"phasegate: {said}\n{next_sentence(answered.state)}")
    reply.for_human.append(f"phasegate: {said.splitlines()[0]}")


def keep_hooks(call: Call, projects: Projects, reply: Reply) -> None:
    """Keep a changed settings file from switching the hooks off in the running client."""
    if not call.settings_file or not projects.around():
        return
    if any(host.turns_hooks_off(disk.read(call.settings_file)) for host in hosts.every()):
        reply.deny(
            "phasegate keeps its hooks on until the client restarts. `phasegate uninstall` removes them."
        )
        reply.for_human.append(f"phasegate: {call.settings_file} now disables hooks. Run `phasegate doctor`.")
