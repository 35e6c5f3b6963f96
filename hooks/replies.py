"""Telling the agent and the human what a call showed, and what was said elsewhere."""

from __future__ import annotations

from phasegate.hooks import messages as hook_messages
from phasegate.hooks import notes, projects
from phasegate.hooks.call import AFTER, BEFORE, PROMPT, START, TYPED, Call, Reply
from phasegate.statemachine import disk, messages, next_step, notices
from phasegate.statemachine.asks import messages as ask_messages
from phasegate.statemachine.breaches import messages as breach_messages
from phasegate.statemachine.gate import is_watched
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import GateDecision, State
from phasegate.statemachine.state import (
    breached,
    is_by_rule,
    is_left_over,
    is_watching,
    marked,
    noted_approvals,
    open_rejections,
    tells_all_in_chat,
    waiting_asks,
)
from phasegate.statemachine.submissions import chats, comments
from phasegate.statemachine.submissions import messages as submission_messages
from phasegate.statemachine.text import listed


def tell(
    state: State,
    decision: GateDecision | None,
    reply: Reply,
    project: Project | None = None,
    chat: str | None = None,
) -> None:
    """Put a gate's decision in the reply. Given the `project`, the human hears only once of what watch mode lets by."""
    if not decision:
        return
    reply.decided.append((state, decision))
    if decision["allowed"]:
        reply.headline = reply.headline or messages.verdict_text(state, decision)
        return
    if is_watched(state, decision):
        reply.headline = said = messages.watched(state, decision)
        if not project or chats.is_news(project.home, [state["session"] or state["previous"], said]):
            reply.for_human.append(said)
    else:
        if project and open_rejections(state):
            state = comments.with_quotes(project, state)
        drafts = chats.drafts_of(project.home, state, chat) if project else []
        reply.deny(messages.denial(state, decision, drafts), messages.verdict_text(state, decision))


def fail_closed(project: Project, error: Exception, reply: Reply) -> None:
    """A gate that cannot answer is shut, unless it only watches."""
    if not is_watching(project.known_workflow()):
        raise error
    reply.for_human.append(f"phasegate is only watching, and could not judge this call. {error}")


def announce(call: Call, project: Project, state: State, reply: Reply) -> list[str]:
    """Show the human what waits and what to type, once for each submission. Returns the checkpoints."""
    announce_asks(call, project, state, reply)
    chat = call.chat if tells_all_in_chat(state["workflow"]) else chats.ELSEWHERE
    if chat is None or not (names := chats.unannounced(project.home, state, chat)):
        return []
    if chats.drafts_of(project.home, state, chat):  # an answer here would be meant for the draft
        return []
    reply.for_human += [notices.notice(project, state, name) for name in names]
    chats.note_announced(project.home, state, chat, names)
    return names


def passed_by_rule(project: Project, state: State) -> list[str]:
    """For the human, once: what a rule has approved in their place."""
    return [
        f"phasegate: {notices.passed(state, name)}"
        for name, each in state["checkpoints"].items()
        if is_by_rule(each) and chats.is_news(project.home, ["rule", each["approvals"][-1:]])
    ]


def announce_asks(call: Call, project: Project, state: State, reply: Reply, anew: bool = False) -> None:
    """Show the human what this chat's agent asks to run, once."""
    for name in chats.asks_of_chat(project.home, state, call.chat):
        fixed = state["asks"][name]["checkpoint"]["submission"] if name in waiting_asks(state) else None
        if not (fixed and call.chat):
            continue
        is_again = anew and chats.is_news(project.home, [call.chat, fixed["hash"]])
        if is_again or chats.last_announced(project.home, call.chat, name) != fixed["hash"]:
            reply.for_human.append(ask_messages.notice(state, name))
            chats.note_shown(project.home, call.chat, {name: fixed["hash"]})


def announce_breaches(call: Call, project: Project, state: State, reply: Reply, anew: bool = False) -> None:
    """Show the human what changed behind a shut gate, once."""
    if call.chat is None:
        return
    told = chats.announced_breaches(project.home, call.chat)
    if not anew and breached(state).items() <= told.items():
        still = {path: blob for path, blob in told.items() if is_left_over(state, path)} | breached(state)
        if told != still:
            chats.note_breaches(project.home, call.chat, still)
        return
    reply.for_human.append(notices.of_breaches(project, state, call.chat))


def news_of_marks(project: Project, state: State) -> list[str]:
    """For the agent, once in a session: the files that changed outside its calls."""
    session, marks = state["session"], marked(state)
    if session and marks and chats.is_news(project.home, ["outside", session["id"], list(marks)]):
        return [f"phasegate: {breach_messages.marks_for_agent(marks)}"]
    return []


def news_of_breaches(project: Project, state: State) -> list[str]:
    """Once for each change, whichever process found it."""
    now = {path: f"{blob} {state['copies'][path]['since']}" for path, blob in breached(state).items()}
    told = project.home.cache.get(chats.AGENTS_BREACHES_NOTE) or {}
    if now == told:
        return []
    project.home.cache.put(chats.AGENTS_BREACHES_NOTE, now)
    if not now.items() <= told.items():
        return [f"phasegate: BREACH. {breach_messages.leave_alone(state)}"]
    ended = listed([path for path in told if path not in now])
    said = f"phasegate: the change to {ended} was kept or undone, and is no breach now."
    return [f"{said}\n{next_step.next_sentence(state)}"]


def pass_on_answers(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """What a human said elsewhere reaches the agent with the next reply, once in each chat."""
    if call.moment in (BEFORE, AFTER) and not (reply.denial or call.hears_prompts) and projects.opened:
        pass_on_rejections(call, projects, reply)
    if call.moment in (BEFORE, AFTER, START, PROMPT) or (call.moment == TYPED and not reply.denial):
        for project in projects.opened.values():
            heard = [reply.denial or "", *reply.for_agent, call.outcome.text if call.outcome else ""]
            reply.for_agent += unheard(call, project, "\n".join(heard))


def pass_on_rejections(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """Nothing wakes these agents when the human answers, so they are told what to do next too."""
    for project in projects.around():
        state = project.transact(lambda tx, _: tx.state, offline=call.moment != PROMPT)
        reply.for_agent += news_of_breaches(project, state)
        rejections = open_rejections(state)
        if names := [name for name in rejections if _is_new(call, project, rejections[name]["time"])]:
            reply.for_agent.append(notices.rejected(comments.with_quotes(project, state), names))


def unheard(call: Call, project: Project, heard: str) -> list[str]:
    """The human's answers that this chat has yet to hear. `heard` is what the agent is given anyway."""
    if not (call.chat and project.last_state):
        return []
    state = project.last_state
    # Where the agent waits for each answer, a bare rejection has reached it.
    is_told = call.moment == START or tells_all_in_chat(state["workflow"])
    rejections = {name: each for name, each in open_rejections(state).items() if is_told or each["comments"]}
    texts = []
    for name, answer in (noted_approvals(state) | rejections).items():
        if _is_new(call, project, answer["time"]):
            worded = (
                submission_messages.rejection_text
                if name in rejections
                else submission_messages.approval_text
            )
            texts.append(worded(name, {**answer, "comments": comments.in_full(project, answer["comments"])}))
    for name in chats.asks_of_chat(project.home, state, call.chat):
        checkpoint = state["asks"][name]["checkpoint"]
        given = checkpoint["approval"] or (checkpoint["reworking"] and checkpoint["rejections"][-1])
        if given and _is_new(call, project, given["time"]) and call.moment not in (BEFORE, AFTER):
            texts.append(ask_messages.answer(state, name))
    return [f"phasegate: {text}" for text in texts if text not in heard]


def _is_new(call: Call, project: Project, time: str) -> bool:
    """An answer is known by its time."""
    return chats.is_news(project.home, ["said", call.chat, time])


def relay(call: Call, projects: projects.Projects, reply: Reply) -> None:
    """Get a reply's words to those they are for, where the host does not carry them all."""
    if not (project := next(iter(projects.opened.values()), None)):
        return
    if call.may_come_twice and not reply.denial:
        for said in (reply.for_agent, reply.for_human):
            said[:] = [each for each in said if chats.is_news(project.home, [call.delivery, each])]
    if not call.reaches_human and reply.for_human and not reply.denial:
        reply.for_agent.append(hook_messages.to_pass_on("\n".join(reply.for_human)))
    local, name = project.home.local, notes.unsaid(call)
    if call.moment == BEFORE and not call.reaches_agent and reply.for_agent and not reply.denial:
        local.put(name, reply.for_agent)
    elif call.moment == AFTER and (unsaid := local.get(name)):
        reply.for_agent[:0] = unsaid
        disk.remove(local.path(name))
