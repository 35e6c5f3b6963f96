"""Claude Code's hook protocol."""

from __future__ import annotations

import json
import os
import re

from events.errors import Error
from events.event import digest, encode
from hooks.call import AFTER, BEFORE, OTHER, SETTINGS, START, TYPED, Call, Outcome, Reply
from hooks.effects.change import Change
from statemachine.wording.text import visible

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from events.store import Actor
    from hooks.effects.change import Edit
    from statemachine.model.shapes import Json

EVENT_KEY = "hook_event_name"
INPUT_KEY = "tool_input"
ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"
MOMENTS = {
    "PreToolUse": BEFORE,
    "PostToolUse": AFTER,
    "PostToolUseFailure": AFTER,
    "SessionStart": START,
    "UserPromptExpansion": TYPED,
    "ConfigChange": SETTINGS,
}
_NO_TOOL_CALLS = (
    *(
        "UserPromptSubmit",
        "Notification",
        "Stop",
        "SubagentStart",
        "SubagentStop",
        "SessionEnd",
        "PreCompact",
    ),
    *("PermissionRequest", "PermissionDenied", "FileChanged", "InstructionsLoaded"),
)
"""The client's other events that carry text or a path. What they tell of was judged before, or is no change."""
FILE_TOOLS = {
    "Write": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
}
SHELL_TOOLS = ("Bash", "Monitor")
AGENT: Actor = {"kind": "agent", "name": "claude-code", "channel": "hook"}
_KEPT_CHARACTERS = 30_000
"""The client keeps this much of a command's output, and then cuts a failure's further, in the middle."""


class PayloadError(Error):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The hook's input is not a valid payload: {cause}. Try the call again; if this lasts, a human"
            " should run `phasegate doctor`."
        )


def event_in(text: str) -> str | None:
    """The event that a payload names, even one that does not parse."""
    match = re.search(rf'(?<!\\)"{EVENT_KEY}"\s*:\s*"?(\w*)', text)
    return match[1] if match else None


def parse(payload: Json, text: str) -> Call:
    event, tool = _field(payload, EVENT_KEY, str), payload.get("tool_name")
    project_dir = os.environ.get("CLAUDE_PROJECT_DIR")
    call = Call(MOMENTS.get(event, OTHER), payload.get("cwd") or project_dir or os.getcwd(), AGENT)
    if not isinstance(call.cwd, str):
        raise PayloadError("`cwd` is not text")
    call.project_dir = project_dir
    if payload.get("tool_use_id"):
        call.id = digest(encode([payload.get("session_id"), payload["tool_use_id"]]))[:32]
        call.delivery = digest(text.strip())
    if call.moment in (BEFORE, AFTER):
        given = _field(payload, "tool_input", dict)
        if _field(payload, "tool_name", str) in FILE_TOOLS:
            call.changes = [file_change(given, call.cwd, FILE_TOOLS[tool or ""])]
        elif tool == "Bash" or (tool in SHELL_TOOLS and "command" in given):
            call.command = _field(given, "command", str)
            call.outcome = _outcome(payload) if call.moment == AFTER else None
        else:
            call.tool = str(tool), given
    elif call.moment == TYPED and (name := str(payload.get("command_name"))).startswith("phasegate:"):
        call.typed = name.removeprefix("phasegate:"), str(payload.get("command_args") or "")
        if os.environ.get(ATTENDED) == "1" and not payload.get("agent_id"):
            call.actor = {"kind": "human", "name": "", "channel": "chat"}
    elif call.moment == SETTINGS:
        call.settings_file = payload.get("file_path")
    is_strange = call.moment == BEFORE and call.tool and not str(tool).startswith(("mcp__", *SHELL_TOOLS))
    if is_strange or (call.moment == OTHER and event not in _NO_TOOL_CALLS):
        from hooks.hosts import foreign  # noqa: PLC0415 - rarely needed

        if foreign.could_change_files(event, payload):
            call.unknown = foreign.unknown(event, payload, event in MOMENTS)
    return call


def file_change(given: Json, cwd: str, key: str = "file_path") -> Change:
    path = _field(given, key, str)
    if not path or "\0" in path:
        raise PayloadError(f"`{key}` is no path")
    edits: list[Edit] = [(None, given["content"], False)] if isinstance(given.get("content"), str) else []
    for each in given.get("edits") or [given]:
        if isinstance(each, dict) and isinstance(each.get("new_string"), str):
            edits.append((str(each.get("old_string", "")), each["new_string"], bool(each.get("replace_all"))))
    return Change(os.path.join(cwd, os.path.expanduser(path)), edits=edits or None)


def render(event: str, reply: Reply) -> str:
    """An allowed call gets no decision at all: "allow" would skip the user's own permission prompt."""
    output: Json = {}
    specific: Json = {}
    moment, context = MOMENTS.get(event), visible("\n\n".join(reply.for_agent))
    if reply.denial and moment == BEFORE:
        reason = "\n\n".join(filter(None, [visible(reply.denial), context]))
        specific = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    elif reply.denial:
        output = {"decision": "block", "reason": visible(reply.denial)}
    elif context and moment not in (None, SETTINGS):
        specific = {"additionalContext": context}
    if specific:
        output["hookSpecificOutput"] = {"hookEventName": event, **specific}
    if reply.for_human:
        output["systemMessage"] = visible("\n".join(reply.for_human))
    return json.dumps(output) if output else ""


def environment(project_dir: str) -> dict[str, str]:
    """What the client adds to a hook's environment. This and the next two let us play the client."""
    return {"CLAUDE_PROJECT_DIR": project_dir}


def write_payload(cwd: str, name: str) -> Json:
    given = {"file_path": os.path.join(cwd, name), "content": ""}
    return {EVENT_KEY: "PreToolUse", "cwd": cwd, "tool_name": "Write", "tool_input": given}


def denial_in(output: bytes) -> str | None:
    try:
        specific = json.loads(output)["hookSpecificOutput"]
        return str(specific["permissionDecisionReason"]) if specific["permissionDecision"] == "deny" else None
    except (ValueError, KeyError, TypeError):
        return None


def _field(mapping: Json, key: str, kind: type) -> Any:
    if not isinstance(mapping.get(key), kind):
        raise PayloadError(
            f"`{key}` is missing or of the wrong type, as when another client than Claude Code calls"
        )
    return mapping[key]


def _outcome(payload: Json) -> Outcome:
    response = payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    if payload[EVENT_KEY] == "PostToolUseFailure":
        error = str(payload.get("error", ""))
        code = re.match(r"Exit code (\d{1,9})\n?", error)
        outcome = Outcome(error[code.end() :], int(code[1])) if code else Outcome(error)
        cut = re.search(r"\n\.\.\. \[(\d{1,12}) characters truncated\] \.\.\.\n", error)
        outcome.has_end = not cut or int(cut[1]) + len(error) - len(cut[0]) < _KEPT_CHARACTERS
    else:
        streams = (str(response.get(name) or "") for name in ("stdout", "stderr"))
        # The client calls some other exit codes a success too, and then says how it read them.
        outcome = Outcome(
            "\n".join(filter(None, streams)), None if response.get("returnCodeInterpretation") else 0
        )
        outcome.file = response.get("persistedOutputPath")
        outcome.has_end = (
            not outcome.file and not _KEPT_CHARACTERS - 1 <= len(outcome.text) <= _KEPT_CHARACTERS
        )
    if response.get("backgroundTaskId") or payload["tool_name"] != "Bash":
        outcome.unfinished = "it went to the background"
    elif response.get("interrupted") or payload.get("is_interrupt"):
        outcome.unfinished = "it was interrupted"
    if isinstance(payload.get("duration_ms"), int | float):
        outcome.seconds = payload["duration_ms"] / 1000
    return outcome
