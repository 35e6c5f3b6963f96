"""The agent's turns: briefing it, and submitting as it stops, or else sending it back."""

from __future__ import annotations

import contextlib
import re
from functools import partial

from phasegate.events.errors import Error
from phasegate.hooks import checks, looks, notes
from phasegate.hooks.call import START, TYPED, Call, Reply
from phasegate.hooks.projects import Projects
from phasegate.hooks.replies import announce, announce_asks, announce_breaches, passed_by_rule
from phasegate.statemachine import disk, notices, system
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.asks import trees
from phasegate.statemachine.breaches import scan
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.events import REQUESTS
from phasegate.statemachine.evidence.rules import objections
from phasegate.statemachine.masking import masked
from phasegate.statemachine.messages import WATCHING, briefing, despite_evidence
from phasegate.statemachine.next_step import next_sentence
from phasegate.statemachine.project import Project, workflow_difference
from phasegate.statemachine.refresh import for_display
from phasegate.statemachine.sessions import continuing, drafts, tasks
from phasegate.statemachine.sessions.auto import STARTED, catch_up, submit_ready
from phasegate.statemachine.sessions.loans import has_work
from phasegate.statemachine.sessions.messages import draft_for_human, resume_hint
from phasegate.statemachine.shapes import Json, State
from phasegate.statemachine.state import (
    APPROVED,
    PENDING,
    asks_humans,
    is_watching,
    lineage,
    reviews_outside,
    tells_all_in_chat,
    waiting,
    waiting_asks,
)
from phasegate.statemachine.store import attachments
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.submissions import chats, manifests, notify
from phasegate.statemachine.submissions.comments import with_quotes
from phasegate.statemachine.submissions.drift import observe_write_gates
from phasegate.statemachine.submissions.rules import skipped_by_a_human
from phasegate.statemachine.text import listed

_MOST_NOTE = 4000
_SENT_BACK, _WOKEN, _PASSED = "sent back", "woken", "passed"
_CODE = r"(?s)```.*?```|`[^`\n]*`|\w+://\S+"
_ASKS = r"(?i)[?？؟](?![\w.=])|let me know (?:which|whether|what|how)|please (?:confirm|choose|tell|advise|clarify)"


def brief(call: Call, projects: Projects, reply: Reply) -> None:
    """A conversation begins."""
    for project in projects.around():
        state = project.transact(lambda tx, checkout: continuing.with_hint(checkout, catch_up(tx, checkout)))
        author = chats.author_of(project.home, state)
        if author and (author["chat"] == call.chat or has_left(author, call)):
            notes.claim_work(call, project.home, state)
        reply.for_agent.append(briefing(with_quotes(project, state), workflow_difference(project, state)))
        announce(call, project, state, reply)
        announce_breaches(call, project, state, reply)
        if "checks" in state["workflow"]:
            checks.at_the_start(project, state["workflow"], reply)
        if state.get("steps") and (hint := resume_hint(state, "you")):
            reply.for_human.append(f"phasegate: {hint}")
        if skipped := skipped_by_a_human(state):
            reply.for_human.append(f"phasegate: a small change is under way, with {listed(skipped)} skipped.")
        if is_watching(state["workflow"]):
            reply.for_human.append(f"phasegate: {WATCHING}")


def has_left(author: Json, call: Call) -> bool:
    """Whether that chat is known to be over: its client has exited, or has cleared it for this one."""
    client = author["client"]
    return call.is_cleared if client in (None, call.client) else not system.is_running(client)


def end(call: Call, projects: Projects, reply: Reply) -> None:
    """What is ready is submitted. If that lacks only a step of the agent's own, the agent is sent back for it."""
    first = projects.around()[:1] if call.may_come_twice else []
    if any(not chats.is_news(project.home, [call.delivery]) for project in first):
        return  # or this would hand over the work that the other hook has sent the agent back to
    for project in with_asks(call, projects):  # a notice from the middle of the turn may have scrolled away
        if dropped := project.transact(trees.drop_outdated):
            reply.for_human.append(ask_messages.outdated(dropped))
        announce_asks(call, project, project.state(), reply, anew=True)
    for project in with_chat(call, projects):
        notes.turn_ends(call, project.home)
        if _leaves_it_alone(call, project, reply):
            continue
        may_be_idle = True
        is_asking = _asks_a_question(call) or waiting_asks(project.state())  # the answer is part of the task
        if not (call.has_sub_agents or is_asking):
            may_be_idle, ended = project.transact(partial(_end_own_task, call))
            reply.for_human += filter(None, [ended])
        state = project.transact(partial(submit, projects, may_be_idle=may_be_idle))
        if is_author := chats.is_author(project.home, state, call.chat):
            if state["session"]:
                notes.claim_work(call, project.home, state)
            reply.for_human += (passed := passed_by_rule(project, state))
            if _sends_back(call, project, state, reply, passed):
                return
        _hand_over(call, project, state, reply)
        if is_author and set(state["unready"].values()) <= {"empty"} and not project.notices:
            looks.found_nothing(call, project)
        if is_author:
            _keep_last_message(call, project, state)
            _notify_if_stuck(call, project, state)


def note_woken(call: Call, project: Project, state: State) -> None:
    project.home.local.put(notes.of_turn(call), _WOKEN)
    notes.claim_work(call, project.home, state)


def may_be_overridden(state: State) -> bool:
    return any(notices.is_overridable(state, name) for name in state["unready"])


def _leaves_it_alone(call: Call, project: Project, reply: Reply) -> bool:
    """Whether the end of this chat's turn says nothing of the work: it is still planning, or the work is another's."""
    if call.is_planning and project.known_workflow()["source"].get("plan_mode"):
        return True  # the human has said no in the dialog, or has yet to see it
    project.transact(lambda tx, checkout: drafts.take_up(tx, checkout, call.chat))
    state = project.state()
    if paths := chats.drafts_of(project.home, state, call.chat):
        if chats.is_news(project.home, [call.chat, state["session"], paths]):
            reply.for_human.append(draft_for_human(state, paths))
        return True
    author = chats.author_of(project.home, state)
    if author and author["chat"] != call.chat and author["client"] not in (None, call.client):
        if system.is_running(author["client"]):
            return True
        notes.claim_work(call, project.home, state)
    return False


def _sends_on(call: Call, project: Project, state: State, passed: list[str], began: object) -> str | None:
    """No answer would come to work that a rule has just `passed`, or that is yet to go to the forge."""
    if not call.can_go_on or _asks_a_question(call):
        return None
    if passed and state.get("to_commit") and not waiting(state) and began != _PASSED:
        project.home.local.put(notes.of_turn(call), _PASSED)
        return "\n".join([*passed, next_sentence(state)])
    answers = sum(len(each["approvals"]) + len(each["rejections"]) for each in state["checkpoints"].values())
    mark = f"{_PASSED} {state['session'] and state['session']['id']} {answers}"  # once between two answers
    if began != mark and (names := chats.unsent_to_the_forge(project.home, state)):
        project.home.local.put(notes.of_turn(call), mark)
        return f"phasegate: {names[0]} is submitted, and is reviewed on the forge.\n{next_sentence(state)}"
    return None


def _sends_back(call: Call, project: Project, state: State, reply: Reply, passed: list[str]) -> bool:
    """Once for each state of the files, and never twice in a row, whatever the host says. So nothing can loop."""
    local, note = project.home.local, notes.of_turn(call)
    began = local.get(note)
    disk.remove(local.path(note))
    if said := _sends_on(call, project, state, passed, began):
        reply.deny(said)
        return True
    name = next((each for each in state["unready"] if notices.is_up_to_the_agent(state, each)), None)
    is_fresh = began == _WOKEN or not (began or call.is_continued)
    if not (name and is_fresh and call.can_go_on) or call.has_sub_agents or is_watching(state["workflow"]):
        return False
    if waiting(state) and not state["checkpoints"][waiting(state)[0]]["drift"]:
        return False  # it is the human's turn in any case
    if state["breaches"] or _asks_a_question(call):
        return False
    files = manifests.digest(project.checkout(state).tree, state, name)
    if not chats.is_news(project.home, [_SENT_BACK, state["session"], name, files]):
        return False
    local.put(note, _SENT_BACK)
    reply.deny(notices.sent_back(state, name))
    return True


def _asks_a_question(call: Call) -> bool:
    return bool(re.search(_ASKS, re.sub(_CODE, "", call.last_message)))


def _notify_if_stuck(call: Call, project: Project, state: State) -> None:
    """Where a human attends, a turn that leaves nothing to submit is only part of their talk with the agent."""
    if call.has_sub_agents or state["breaches"] or not state["workflow"]["source"].get("notify"):
        return
    for name, why in state["unready"].items():
        said = notices.held_back(state, name)
        if not said and call.is_unattended and not waiting(state) and why in ("empty", "unchanged"):
            said = f"phasegate: the agent has stopped, with nothing new for {name}."
        if said and chats.is_news(
            project.home, ["stuck", state["session"], said, state["checkpoints"][name]]
        ):
            notify.of_standstill(project.home, state, name, said.removeprefix("phasegate: "))
            return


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
            if notices.is_overridable(state, name) and (way := despite_evidence(state, name)):
                reply.for_human += [*notices.unsubmitted(project, state, name, call.chat or ""), *way]
    if (said := notices.left_open(state)) and is_new(state["session"], said):
        reply.for_human.append(said)
    # As with a submission, what was said in the middle of the turn is said once more.
    opened = [each["since"] for each in state["copies"].values()]
    anew = bool(state["breaches"]) and is_new(state["session"], state["breaches"], opened)
    announce_breaches(call, project, state, reply, anew)


def _keep_last_message(call: Call, project: Project, state: State) -> None:
    """Nobody passes a note to an implied submission, so the words that end its turn stand for one."""
    if not call.last_message.strip():
        return
    text = masked(call.last_message.strip())
    text = text if len(text) <= _MOST_NOTE else f"{text[:_MOST_NOTE]}…"
    for name in chats.pending(state):
        if (fixed := state["checkpoints"][name]["submission"]) and name not in state["unready"]:
            with contextlib.suppress(Error, OSError):  # the review does without
                attachments.keep(project.home, project.journal.remote, attachments.key_of(fixed), text)


def with_chat(call: Call, projects: Projects) -> list[Project]:
    return [each for each in projects.around() if call.chat and tells_all_in_chat(each.known_workflow())]


def with_asks(call: Call, projects: Projects) -> list[Project]:
    """The projects in which one may be waiting."""
    return [
        each
        for each in projects.around()
        if call.chat and asks_humans(each.known_workflow()["source"]) and waiting_asks(each.state())
    ]


def submit(projects: Projects, tx: Transaction, checkout: Checkout, may_be_idle: bool = True) -> State:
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
    is_known = call.sure_chat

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
