"""The agent's turns: briefing it, submitting as it stops, and waking it."""

from __future__ import annotations

import contextlib
import os
import time
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import Event, new_id, parse
from phasegate.hooks import notes
from phasegate.hooks.call import BEFORE, START, TYPED, Call, Reply
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import announce, announce_breaches, unheard
from phasegate.statemachine import disk, notices
from phasegate.statemachine.breaches import scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.events import HUMAN_REQUESTS, REQUESTS
from phasegate.statemachine.evidence.rules import objections
from phasegate.statemachine.masking import masked
from phasegate.statemachine.messages import WATCHING, briefing
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.refresh import for_display, refresh
from phasegate.statemachine.sessions import tasks
from phasegate.statemachine.sessions.auto import STARTED, catch_up, submit_held_up, submit_ready
from phasegate.statemachine.sessions.loans import has_work
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import (
    APPROVED,
    PENDING,
    STATELESS,
    is_watching,
    lineage,
    reviews_outside,
    tells_all_in_chat,
    waiting,
)
from phasegate.statemachine.store import attachments, journal
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.comments import with_quotes
from phasegate.statemachine.submissions.drift import observe_write_gates
from phasegate.statemachine.submissions.rules import skipped_by_a_human
from phasegate.statemachine.text import listed

_MOST_NOTE = 4000
_WAITER = "waiter.json"
"""One process waits for each project, so that one agent goes on with the work."""
_NO_ANSWERS = ("adopt", "propose", "endorse", "set_aside")
_ANSWERS = {REQUESTS[name].event for name in HUMAN_REQUESTS if name not in _NO_ANSWERS}
_POLL_SECONDS = 1.0
_HOOK_SECONDS = 1.5
"""For the hook that took an answer in the chat to call us off."""


def brief(call: Call, projects: Projects, reply: Reply) -> None:
    """A conversation begins."""
    for project in projects.around():
        state = project.transact(catch_up)
        reply.for_agent.append(briefing(with_quotes(project, state), workflow_difference(project, state)))
        announce(call, project, state, reply)
        announce_breaches(call, project, state, reply)
        if skipped := skipped_by_a_human(state):
            reply.for_human.append(f"phasegate: a small change is under way, with {listed(skipped)} skipped.")
        if is_watching(state["workflow"]):
            reply.for_human.append(f"phasegate: {WATCHING}")


def end(call: Call, projects: Projects, reply: Reply) -> None:
    """What is ready is submitted. The agent is never sent back, so nothing can loop."""
    for project in _with_chat(call, projects):
        notes.turn_ends(call, project.home)
        if call.is_planning and project.known_workflow()["source"].get("plan_mode"):
            continue  # the human has said no in the dialog, or has yet to see it
        may_be_idle = True
        if not call.has_sub_agents:
            may_be_idle, ended = project.transact(partial(_end_own_task, call))
            reply.for_human += filter(None, [ended])
        state = project.transact(partial(_submit, projects, may_be_idle=may_be_idle))
        _hand_over(call, project, state, reply)
        _keep_last_message(call, project, state)


def _hand_over(call: Call, project: Project, state: State, reply: Reply) -> None:
    """Tell the human what waits for them, and what does not yet."""

    def is_new(*what: object) -> bool:
        return chats.is_news(project.home, [call.chat, *what])

    announced = announce(call, project, state, reply)
    for name in chats.pending(state):
        # A notice from the middle of the turn may have scrolled away, or an amendment have come between.
        submissions = [state["checkpoints"][each]["submission"] for each in lineage(state, name)]
        is_due = not objections(state, name) and is_new(*(each and each["hash"] for each in submissions))
        if is_due and name not in announced and name not in state["unready"]:
            reply.for_human.append(notices.reminder(state, name))
    for name in state["unready"]:
        if (said := notices.held_back(state, name)) and is_new(said, state["checkpoints"][name]["content"]):
            reply.for_human.append(said)
    if (said := notices.left_open(state)) and is_new(state["session"], said):
        reply.for_human.append(said)
    # As with a submission, what was said in the middle of the turn is said once more.
    opened = [each["since"] for each in state["copies"].values()]
    anew = bool(state["breaches"]) and is_new(state["session"], state["breaches"], opened)
    announce_breaches(call, project, state, reply, anew)


def _keep_last_message(call: Call, project: Project, state: State) -> None:
    """Nobody passes a note to an implied submission, so the words that end its turn stand for one."""
    if not (call.last_message.strip() and chats.is_author(project.home, state, call.chat or "")):
        return
    text = masked(call.last_message.strip())
    text = text if len(text) <= _MOST_NOTE else f"{text[:_MOST_NOTE]}…"
    for name in chats.pending(state):
        if (fixed := state["checkpoints"][name]["submission"]) and name not in state["unready"]:
            with contextlib.suppress(Error, OSError):  # the review does without
                attachments.keep(project.home, project.journal.remote, attachments.key_of(fixed), text)


def _with_chat(call: Call, projects: Projects) -> list[Project]:
    return [each for each in projects.around() if call.chat and tells_all_in_chat(each.known_workflow())]


def _submit(projects: Projects, tx: Transaction, checkout: Checkout, may_be_idle: bool = True) -> State:
    """What is ready, but not the human's own edits: under an idle task, or while the agent works in a worktree."""
    lent = [each.home.lender["session"] for each in projects.around() if each.home.lender]
    is_lent = tx.state["session"] and tx.state["session"]["id"] in lent
    statuses = (PENDING, APPROVED) if is_lent and not has_work(checkout.home, tx.state) else STARTED
    unready = {} if may_be_idle and tasks.is_idle(tx, checkout) else submit_ready(tx, checkout, statuses)
    has_submitted = any(event["type"] == REQUESTS["submit"].event for event, _ in tx.entries)
    if reviews_outside(tx.state["workflow"]) and not has_submitted:
        observe_write_gates(tx, checkout)
        scan.scan(tx, checkout)  # as a submission does. Whatever changes from here on is no call's doing
    return {**for_display(checkout, tx.state), "unready": unready}


# A `small` or a `resume` is for one turn of one chat. A turn that is interrupted tells no hook of its end.


def meet_task(call: Call, project: Project, reply: Reply) -> None:
    """A chat that the task is not known to be for. It takes up one that is new or under way, and ends any other."""
    # Where the host does not say whose sub-agent calls, a tool's call is no sign of another chat.
    is_known = call.conversation or not (call.moment == BEFORE or call.is_sub_agent)

    def work(tx: Transaction, checkout: Checkout) -> str | None:
        is_anothers = chats.task_of(project.home, tx.state)["chat"] not in (None, call.whose)
        return tasks.end(tx, checkout) if is_anothers and is_known and tasks.is_idle(tx, checkout) else None

    try:
        reply.for_human += filter(None, [project.transact(work)])
    except (Error, OSError):
        return  # the call's own handler meets the same fault, and knows whether to refuse
    state = project.last_state
    if not (state and tasks.is_open(state)):
        disk.remove(project.home.local.path(chats.TASK_NOTE))
        return
    # To open a chat, or to type another command, gives the agent no turn.
    is_new = chats.task_of(project.home, state)["chat"] is None
    if (call.moment not in (START, TYPED)) if is_new else is_known:
        chats.give_task(project.home, state, call.whose)


def _end_own_task(call: Call, tx: Transaction, checkout: Checkout) -> tuple[bool, str | None]:
    """Returns whether an idle task may be left, which is slow to find out, and what to tell the human."""
    is_ours = chats.task_of(checkout.home, tx.state)["chat"] in (None, chats.FORGOTTEN, call.whose)
    if not is_ours:
        return True, None
    return (True, tasks.end(tx, checkout)) if tasks.is_idle(tx, checkout) else (False, None)


# `phasegate-hook --wait`: waking an idle agent when the human answers on the page or in a terminal.


def wait_for_answer(call: Call) -> str | None:
    """What to wake the agent with. With no human at the client, nothing is waited for."""
    projects = Projects(call)
    for project in _with_chat(call, projects) if call.client else ():
        # The other hook of this moment may not have done so yet.
        state = project.transact(partial(_submit, projects))
        if not (waiting(state) or state["breaches"]):
            continue
        other = project.home.local.get(_WAITER)
        is_taken = other and other["chat"] != call.chat and _is_running(other["pid"])
        if not is_taken or chats.is_author(project.home, state, call.chat or ""):
            return _wait(call, project, state["head"]["seq"])
    return None


def call_off(project: Project) -> None:
    """An agent has been given the answer already."""
    disk.remove(project.home.local.path(_WAITER))


def _wait(call: Call, project: Project, seen: int) -> str | None:
    local, store = project.home.local, project.journal.store
    local.put(_WAITER, ours := {"chat": call.chat, "pid": os.getpid(), "id": new_id()})
    answers: list[Event] = []
    while local.get(_WAITER) == ours and _is_running(call.client or 0):
        if answers:
            call_off(project)
            if any(each["type"].startswith("breach.") for each in answers):
                project.transact(submit_held_up)  # an answer from another machine could not
            said = notices.woken(with_quotes(project, project.transact(refresh)), answers)
            return "\n".join([said, *unheard(call, project, said)])
        store.wait(seen, _POLL_SECONDS)
        state = project.state()
        events = map(parse, journal.read(store, state, seen, state["head"]["seq"], skip=STATELESS))
        answers = [each for each in events if each["type"] in _ANSWERS and each["actor"]["kind"] == "human"]
        seen = state["head"]["seq"]
        if any(each["actor"]["channel"] in ("chat", "dialog") for each in answers):
            time.sleep(_HOOK_SECONDS)
        elif not (answers or waiting(state) or state["breaches"]):
            break
    return None


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
