"""The client's own plan dialog: the plan is submitted as it opens, and a human's yes approves it.

No event proves a human. A yes counts only if the dialog opened in an attended client, with this very text,
while no other hook could have answered it.
"""

from __future__ import annotations

from phasegate.events.errors import Error
from phasegate.events.event import digest
from phasegate.hooks import notes, waking
from phasegate.hooks.call import AFTER, ASKING, BEFORE, Call, Plan, Reply
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import announce, announce_breaches
from phasegate.statemachine import disk, notices
from phasegate.statemachine.asking import ask
from phasegate.statemachine.breaches.messages import answers, marks_of_submission
from phasegate.statemachine.decide import accepts
from phasegate.statemachine.next_step import next_sentence
from phasegate.statemachine.project import Project
from phasegate.statemachine.reviewers.caller import user_name
from phasegate.statemachine.reviewers.messages import ROLE_MAY_NOT_ANSWER
from phasegate.statemachine.sessions import plan_mode
from phasegate.statemachine.sessions.messages import draft_for_agent, draft_for_human
from phasegate.statemachine.shapes import Json, Request, State
from phasegate.statemachine.state import holds, is_watching, reviews_outside, waiting
from phasegate.statemachine.submissions.messages import MORE_WORK, after_approval, ends_the_work, if_approved
from phasegate.statemachine.text import listed, one_line


def follow_dialog(call: Call, projects: Projects, reply: Reply) -> None:
    project = next(iter(projects.around()), None)
    name = project and project.known_workflow()["source"].get("plan_mode")
    if not (project and name and call.plan and call.chat):
        return
    try:
        (_accepted if call.moment == AFTER else _opens)(call, call.plan, project, name, reply)
    except (Error, OSError) as error:  # the client's own planning goes on
        if call.moment != ASKING:
            reply.for_human.append(
                f"phasegate: this plan is not saved, so accepting it approves nothing. {error}"
            )
        if call.moment == AFTER:
            reply.for_agent.append(f"phasegate: {name} is not approved: the plan could not be saved. {error}")


def _opens(call: Call, plan: Plan, project: Project, name: str, reply: Reply) -> None:
    earlier = _take_note(call, project)
    if why := plan_mode.why_unfit(plan.text):
        if call.moment == BEFORE and not is_watching(project.known_workflow()):
            reply.deny(f"BLOCKED: {why}")
        return
    note = {"id": call.id, "rival": None} if call.moment == BEFORE else earlier
    if note.get("text") != digest(plan.text):
        offered = _offer(call, plan, project, name, reply)
        if said := if_approved(offered.state, name):
            reply.for_human.append("phasegate: " + "\n".join(said))
        reply.for_human += [f"phasegate: {each}" for each in marks_of_submission(offered.state, name)]
        if reviews_outside(offered.state["workflow"]):
            announce_breaches(call, project, offered.state, reply)
    rival = note.get("rival") or plan.rival([project.root, *call.folders])
    is_shown = call.moment == ASKING and bool(call.client)
    project.home.local.put(
        _note_file(call), {**note, "text": digest(plan.text), "shown": is_shown, "rival": rival}
    )


def _accepted(call: Call, plan: Plan, project: Project, name: str, reply: Reply) -> None:
    note = _take_note(call, project)
    if note and note["text"] != digest(plan.text) and not plan.was_edited:
        state = project.transact(lambda tx, _: tx.state)
        _decline(call, project, state, name, "The plan changed while the dialog was open.", reply)
        return
    if why := plan_mode.why_unfit(plan.text):
        raise Error(why)
    offered = _offer(call, plan, project, name, reply)
    state, saved = offered.state, one_line(offered.path)
    if offered.is_a_draft:
        reply.for_agent.append(f"phasegate: {draft_for_agent(state, [offered.path])}")
        return
    if not holds(state, name):
        if why := offered.obstacle or _doubt(call, plan, project, state, note):
            _decline(call, project, state, name, why, reply)
            return
        request: Request = {"action": "approve", "actor": {**call.actor, "name": user_name(project.root)}}
        request |= {"checkpoint": name, "submission": offered.submission}
        try:
            answered = ask(project, request)
        except Error as error:
            # The plan is saved and waits, as where a server takes no approval from this role.
            _decline(call, project, state, name, str(error), reply)
            return
        if answered.refusal:
            _decline(
                call,
                project,
                answered.state,
                name,
                answered.refusal["message"].partition(" Next: ")[0],
                reply,
            )
            return
        state = answered.state
        waking.call_off(project)
    later = after_approval(offered.state, state, name)
    said = f"phasegate: {name} is approved, and saved in {saved}.{later}"
    more = f"\n{MORE_WORK}" if ends_the_work(offered.state, state) else ""
    reply.for_human.append(said)
    reply.for_agent.append(f"{said}{more}\n{next_sentence(state)}")


def _offer(call: Call, plan: Plan, project: Project, name: str, reply: Reply) -> plan_mode.Offered:
    offered = plan_mode.offer(project, name, plan.text, plan.file, call.chat or "")
    reply.for_human += [f"phasegate: {each}" for each in offered.said]
    if offered.is_a_draft:
        reply.for_human.append(draft_for_human(offered.state, [offered.path]))
    else:
        notes.claim_work(call, project.home, offered.state)
    return offered


def _doubt(call: Call, plan: Plan, project: Project, state: State, note: Json) -> str | None:
    """Why this yes is not known to be a human's."""
    if call.actor["kind"] != "human":
        return "Nobody is known to attend this client."
    if not accepts(state["workflow"], "approve", call.actor):
        return "This workflow's `approvals` do not list `dialog`."
    if not project.journal.may_review():
        return ROLE_MAY_NOT_ANSWER
    if rival := note.get("rival") or plan.rival([project.root, *call.folders]):
        return f"A hook in {one_line(rival)} could have answered the dialog. With a narrower matcher it could not."
    if not (note.get("shown") and note.get("id") == call.id):
        return "The dialog was not seen to open."
    return None


def _decline(call: Call, project: Project, state: State, name: str, why: str, reply: Reply) -> None:
    said = f"phasegate: accepting the dialog did not approve {name}."
    if state["breaches"] and reviews_outside(state["workflow"]):
        changed = listed(state["breaches"])
        reply.for_human.append(f"{said} {changed} changed behind the shut gate. You can {answers(state)}.")
        announce_breaches(call, project, state, reply)
    else:
        reply.for_human.append(f"{said} {why}")
    if name not in announce(call, project, state, reply) and name in waiting(state):
        reply.for_human.append(notices.reminder(state, name))
    reply.for_agent.append(f"phasegate: {name} is not approved yet. {why}\n{next_sentence(state, name)}")


def _take_note(call: Call, project: Project) -> Json:
    """What is known of the dialog in this chat. Each note is read once, so that no yes is used twice."""
    note: Json = project.home.local.get(_note_file(call)) or {}
    disk.remove(project.home.local.path(_note_file(call)))
    return note


def _note_file(call: Call) -> str:
    return f"dialogs/{call.chat}.json"
