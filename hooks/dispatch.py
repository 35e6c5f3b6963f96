"""From a call to the function that answers it. Each kind of call loads only what it needs."""

from __future__ import annotations

from collections.abc import Callable

from phasegate.hooks import chat, evidence, guard, hosts, plan, replies, shell, tools, turn, write
from phasegate.hooks import projects as hook_projects
from phasegate.hooks.call import AFTER, BEFORE, PROMPT, SETTINGS, START, TURN_END, TYPED, Call, Reply
from phasegate.statemachine.submissions.chats import TASK_NOTE


def handle(call: Call, projects: hook_projects.Projects | None = None) -> Reply:
    reply, projects = Reply(), projects or hook_projects.Projects(call)
    if not (handler := _handler(call)):
        return reply
    if not call.is_question:
        _keep_up(call, projects, reply)
    handler(call, projects, reply)
    reply.for_agent += [notice for project in projects.opened.values() for notice in project.notices]
    if not call.is_question:
        replies.pass_on_answers(call, projects, reply)
    if call.host != hosts.NAMES[0]:
        replies.relay(call, projects, reply)
    return reply


def _handler(call: Call) -> Callable[[Call, hook_projects.Projects, Reply], None] | None:
    if call.command is not None:
        return shell.before if call.moment == BEFORE else shell.after
    if call.plan:
        return plan.follow_dialog
    if call.outcome:
        return evidence.read_bare
    if call.unknown or call.tool:
        return tools.before if call.unknown or call.moment == BEFORE else tools.after
    if call.moment in (BEFORE, AFTER):
        return write.before if call.moment == BEFORE else write.after
    if call.moment == START:
        return turn.brief
    if call.moment == PROMPT:
        return replies.pass_on_rejections
    if call.moment == TYPED:
        return chat.answer
    if call.moment == TURN_END:
        return turn.end
    return guard.settings_changed if call.moment == SETTINGS else None


def _keep_up(call: Call, projects: hook_projects.Projects, reply: Reply) -> None:
    """What is due whatever the call is for: git's hooks, and a task that this chat is not known to have."""
    if call.moment in (BEFORE, START) and call.command is None:  # a command has folders of its own
        for project in projects.of([call.cwd]):
            guard.keep_git_hooks(project, reply, anew=call.moment == START)
    if call.moment in (BEFORE, START, TYPED, PROMPT) and call.whose:
        for project in projects.around():
            task = project.home.local.get(TASK_NOTE)
            if (task["chat"] != call.whose) if task else call.moment == START:
                turn.meet_task(call, project, reply)
