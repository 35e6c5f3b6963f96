"""Playing Claude Code's part before the real hook, for `demo`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable

from hooks.call import AFTER, BEFORE, TURN_END, TYPED, Call, Reply
from hooks.hosts.claude_settings import ATTENDED
from statemachine.model.shapes import Json

_EVENTS = {BEFORE: "PreToolUse", AFTER: "PostToolUse", TURN_END: "Stop", TYPED: "UserPromptExpansion"}


def rehearse(call: Call, hook: Callable[[bytes, dict[str, str]], bytes]) -> Reply:
    payload: Json = {
        "hook_event_name": _EVENTS[call.moment],
        "cwd": call.cwd,
        "session_id": "demo",
        "tool_use_id": call.id,
    }
    if call.changes:
        payload |= {"tool_name": "Write", "tool_input": {"file_path": os.fspath(call.changes[0].path)}}
    elif call.command:
        payload |= {"tool_name": "Bash", "tool_input": {"command": call.command}, "tool_response": {}}
    elif call.typed:
        payload |= {"command_name": f"phasegate:{call.typed[0]}", "command_args": call.typed[1]}
    output = json.loads(hook(json.dumps(payload).encode(), {ATTENDED: "1"}) or b"{}")
    specific, reply = output.get("hookSpecificOutput", {}), Reply()
    reply.denial = specific.get("permissionDecisionReason") or output.get("reason")
    reply.for_agent += filter(None, [specific.get("additionalContext")])
    reply.for_human += filter(None, [output.get("systemMessage")])
    return reply
