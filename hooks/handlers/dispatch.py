"""From a call to the code that answers it. Each kind of call loads only what it needs."""

from __future__ import annotations

from hooks.call import AFTER, BEFORE, SETTINGS, START, TYPED, Call, Reply
from hooks.handlers import writes
from hooks.handlers.projects import Places


def handle(call: Call) -> Reply:
    reply, places = Reply(), Places(call)
    if call.unknown:
        from hooks.effects.tools import is_listed  # noqa: PLC0415

        if places.around() and not is_listed(call, places):
            raise call.unknown
    if call.command is not None and call.moment == BEFORE:
        from hooks.handlers.shell_before import before_shell  # noqa: PLC0415

        before_shell(call, places, reply)
    elif call.command is not None:
        from hooks.handlers.shell_after import after_shell  # noqa: PLC0415

        after_shell(call, places, reply)
    elif call.outcome:
        from hooks.handlers.recording import read_bare  # noqa: PLC0415

        read_bare(call, places, reply)
    elif call.moment == BEFORE and call.tool:
        from hooks.effects.tools import changes_by_tool  # noqa: PLC0415

        writes.judge(call, changes_by_tool(call, places), places, reply)
    elif call.moment == BEFORE:
        writes.judge(call, call.changes, places, reply)
    elif call.moment == AFTER:
        writes.after_write(call, places, reply)
    elif call.moment in (START, TYPED, SETTINGS):
        from hooks.handlers import chat  # noqa: PLC0415

        {START: chat.brief, TYPED: chat.answer_typed, SETTINGS: chat.keep_hooks}[call.moment](
            call, places, reply
        )
    reply.for_agent += [notice for project in places.opened.values() for notice in project.notices]
    return reply
