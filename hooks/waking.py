"""`phasegate-hook --wait`: waking an idle agent when the human answers on the page or in a terminal."""

from __future__ import annotations

import os
import time
from functools import partial

from phasegate.events.errors import Error
from phasegate.events.event import Event, new_id, parse
from phasegate.hooks import turn
from phasegate.hooks.call import TURN_END, Call
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import unheard
from phasegate.statemachine import disk, notices, system
from phasegate.statemachine.asks import trees
from phasegate.statemachine.events import HUMAN_REQUESTS, REQUESTS
from phasegate.statemachine.forge import syncing
from phasegate.statemachine.project import Project
from phasegate.statemachine.refresh import refresh
from phasegate.statemachine.sessions.auto import submit_held_up
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import OF_ASKS, STATELESS, at_the_forge, waiting, waiting_asks
from phasegate.statemachine.store import journal
from phasegate.statemachine.submissions import chats
from phasegate.statemachine.submissions.comments import with_quotes

_WAITER = "waiter.json"
"""One process waits for each project, so that one agent goes on with the work."""
_NO_ANSWERS = ("adopt", "propose", "endorse", "second", "set_aside")
_ANSWERS = {REQUESTS[name].event for name in HUMAN_REQUESTS if name not in _NO_ANSWERS}
_POLL_SECONDS = 1.0
_HOOK_SECONDS = 1.5
"""For the hook that took an answer in the chat to call us off."""


def wait_for_answer(call: Call) -> str | None:
    """What to wake the agent with. With no human at the client, nothing is waited for."""
    projects = Projects(call)
    tied = turn.with_chat(call, projects)
    for project in dict.fromkeys([*tied, *turn.with_asks(call, projects)]) if call.client else ():
        state = project.transact(lambda tx, _: tx.state)
        if project in tied and _is_ours_to_wait(call, project, state):
            if call.moment == TURN_END:  # the other hook of this moment may not have submitted yet
                project.transact(trees.drop_outdated)
                state = project.transact(partial(turn.submit, projects))
            if waiting(state) or state["breaches"] or turn.may_be_overridden(state):
                return _wait(call, project, state["head"]["seq"], _WAITER)
        if _asks_waiting(call, project, state):
            return _wait(call, project, state["head"]["seq"], _asker(call))
    return None


def call_off(project: Project, asker: Call | None = None) -> None:
    """An agent has been given the answer already. That to an ask ends only the waiting of its own chat."""
    local = project.home.local
    if asker:
        disk.remove(local.path(_asker(asker)))
    if not asker or (local.get(_WAITER) or {}).get("chat") == asker.chat:
        disk.remove(local.path(_WAITER))


def _asker(call: Call) -> str:
    """The note of a process that waits only for the answer to its chat's asks."""
    return f"calls/{call.chat}-waiter.json"


def _asks_waiting(call: Call, project: Project, state: State) -> bool:
    return bool(set(chats.asks_of_chat(project.home, state, call.chat)) & set(waiting_asks(state)))


def _is_ours_to_wait(call: Call, project: Project, state: State) -> bool:
    """It is for the chat that did the work. Another stands in only once that one is gone."""
    author, other = chats.author_of(project.home, state), project.home.local.get(_WAITER)
    if author and (author["chat"] == call.chat or turn.has_left(author, call)):
        return True
    is_free = not other or other["chat"] == call.chat or not system.is_running(other["pid"])
    may_be_new = call.moment != TURN_END and author and author["client"] in (None, call.client)
    return bool(is_free and (not author or may_be_new))


def _ask_the_forge(project: Project, poller: syncing.Poller) -> str:
    """An answer goes into the log. What keeps one from coming wakes the agent, once."""
    state = project.state()
    try:
        synced = poller.poll(state)
        said = synced.to_do if synced and synced.is_stuck else None
    except Error as error:
        said = f"the answer cannot be fetched from the forge. {error} Tell the human."
    fixed = [state["checkpoints"][name]["submission"] for name in at_the_forge(state)]
    return f"phasegate: {said}" if said and chats.is_news(project.home, [said[:60], fixed]) else ""


def _wait(call: Call, project: Project, seen: int, note: str) -> str | None:
    local, store = project.home.local, project.journal.store
    disk.remove(local.path(_asker(call)))
    local.put(note, ours := {"chat": call.chat, "pid": os.getpid(), "id": new_id()})
    answers: list[Event] = []
    poller = syncing.Poller(project) if note == _WAITER and at_the_forge(project.state()) else None
    while local.get(note) == ours and system.is_running(call.client or 0):
        if answers:
            disk.remove(local.path(note))
            if any(each["type"].startswith("breach.") for each in answers):
                project.transact(submit_held_up)  # an answer from another machine could not
            state = project.transact(refresh)
            turn.note_woken(call, project, state)
            said = notices.woken(with_quotes(project, state), answers)
            return "\n".join([said, *unheard(call, project, said)])
        if poller and (said := _ask_the_forge(project, poller)):
            disk.remove(local.path(note))
            return said
        store.wait(seen, _POLL_SECONDS)
        state = project.state()
        events = list(map(parse, journal.read(store, state, seen, state["head"]["seq"], skip=STATELESS)))
        answers = [each for each in events if each["type"] in _ANSWERS and each["actor"]["kind"] == "human"]
        own = chats.asks_of_chat(project.home, state, call.chat)
        answers = [
            each
            for each in answers
            if (each["data"]["checkpoint"] in own if each["type"] in OF_ASKS else note == _WAITER)
        ]
        seen = state["head"]["seq"]
        is_due = note == _WAITER and (waiting(state) or state["breaches"])
        if any(each["actor"]["channel"] in ("chat", "dialog") for each in answers):
            time.sleep(_HOOK_SECONDS)
        elif events and not (answers or is_due or _asks_waiting(call, project, state)):
            break
    return None
