"""The conversation: briefing the agent, the human's slash commands, and keeping the hooks alive."""

from __future__ import annotations

from functools import partial

from events.store import Actor
from hooks.call import Call, Reply
from hooks.handlers import writes
from hooks.handlers.projects import Places
from hooks.hosts import claude_settings
from statemachine.actions import requests, upkeep
from statemachine.identity import caller as approvals
from statemachine.journal.transaction import Turn
from statemachine.model.shapes import Request, State
from statemachine.model.state import holds, is_stale, waiting
from statemachine.rules.decide import REFUSED
from statemachine.wording import advice
from statemachine.wording.text import listed, one_line
from statemachine.worktree import disk


def brief(call: Call, places: Places, reply: Reply) -> None:
    for project in places.around():
        state = project.transact(upkeep.look)
        reply.for_agent.append(_briefing(state, upkeep.workflow_difference(project, state)))
        writes.announce(project, state, reply)


def answer_typed(call: Call, places: Places, reply: Reply) -> None:
    if not call.typed or call.typed[0] not in ("approve", "reject"):
        return
    projects = places.around()
    if not projects:
        reply.deny("phasegate: this folder is in no project. Run `phasegate init` in a terminal.")
        return
    actor = call.actor.copy()
    actor["name"] = actor["name"] or approvals.user_name(projects[0].root)
    said, refused = projects[0].transact(partial(_answer, actor, *call.typed))
    if refused:
        reply.deny(f"phasegate: {said}")
    else:
        reply.for_agent.append(f"phasegate: {said}")
        reply.for_human.append(f"phasegate: {said.splitlines()[0]}")


def keep_hooks(call: Call, places: Places, reply: Reply) -> None:
    """Keep a changed settings file from switching the hooks off in the running client."""
    if not call.settings_file or not places.around():
        return
    part = claude_settings.guarded_part(disk.read(call.settings_file))
    if part and (part["disabled"] or not all(part["plugins"].values())):
        reply.deny(
            "phasegate keeps its hooks on until the client restarts. `phasegate uninstall` removes them."
        )
        reply.for_human.append(f"phasegate: {call.settings_file} now disables hooks. Run `phasegate doctor`.")


def _answer(actor: Actor, action: str, arguments: str, turn: Turn) -> tuple[str, bool]:
    name, reason = [*arguments.split(None, 1), "", ""][:2]
    if name not in turn.state["checkpoints"] and (action == "reject" or not name):
        if len(pending := waiting(turn.state)) != 1:
            return (
                f"Name the checkpoint: /phasegate:{action} CHECKPOINT. Waiting: {listed(pending) or 'none'}.",
                True,
            )
        name, reason = pending[0], arguments
    reason = reason.strip().removeprefix("-m ")
    request: Request = {"action": action, "actor": actor, "checkpoint": name, "reason": reason or None}
    event = requests.make(turn, request)[-1]
    if event["type"] == REFUSED:
        return event["data"]["message"].replace("with `-m WHY`", "after the checkpoint's name"), True
    rejected = advice.open_rejection(turn.state, name)
    said = advice.rejection_text(name, rejected) if rejected else f"{name} is approved."
    return f"{said}\n{advice.next_sentence(upkeep.look_at_evidence(turn))}", False


def _briefing(state: State, difference: str | None) -> str:
    session = state["session"]
    lines = ["phasegate gates this project: work goes through checkpoints that only a human can approve."]
    lines.append(f"Target: {one_line(session['target'])}" if session else "No session is open.")
    for name, checkpoint in state["checkpoints"].items():
        marks = " (stale)" * is_stale(state, name) + " (overridden)" * bool(checkpoint["overrides"])
        covers = state["workflow"]["source"]["checkpoints"][name]["covers"]
        lines.append(
            f"- {name}: {checkpoint['status']}{marks}" + (f"; covers {listed(covers)}" if covers else "")
        )
        if rejected := advice.open_rejection(state, name):
            lines.append(advice.rejection_text(name, rejected))
    for gate in state["workflow"]["gates"]:
        if not holds(state, gate["needs"]):
            patterns = listed([pattern["text"] for pattern in gate["patterns"]])
            lines.append(f"Shut until {gate['needs']} is approved: {gate['action']} {patterns}")
    lines += filter(
        None, [advice.put_back(state) if state["breaches"] else None, difference, advice.next_sentence(state)]
    )
    return "\n".join(lines)
