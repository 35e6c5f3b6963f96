"""Before a tool that the host does not build in, or a call that phasegate does not know."""

from __future__ import annotations

from hooks.call import Call, Reply
from hooks.effects import tools
from hooks.handlers import writes
from hooks.handlers.projects import Projects


def before_tool(call: Call, projects: Projects, reply: Reply) -> None:
    workflows = projects.workflows()
    if call.unknown and workflows and not (call.tool and tools.listings(call.tool[0], workflows)):
        raise call.unknown
    if call.tool:
        writes.judge(call, tools.changes_by_tool(*call.tool, call.cwd, workflows), projects, reply)
