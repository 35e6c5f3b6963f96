"""Cursor, by its manual. It runs Claude Code's hooks too, with its own payloads."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING

from phasegate.events.event import digest
from phasegate.hooks.call import AFTER, BEFORE, OTHER, START, TURN_END, Call, Outcome
from phasegate.hooks.hosts.host import field
from phasegate.hooks.hosts.tabled import (
    CHANGE,
    DELETE,
    EDIT,
    HARMLESS,
    PATCH,
    TERMINAL,
    WRITE,
    Tabled,
    local_path,
)
from phasegate.statemachine import disk

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_OF_ONE_TOOL = {"beforeShellExecution": "Shell", "afterShellExecution": "Shell", "afterFileEdit": "Write"}
_NO_TOOL_CALLS = (
    "beforeReadFile beforeTabFileRead afterTabFileEdit beforeSubmitPrompt subagentStart subagentStop preCompact"
    " afterAgentResponse afterAgentThought sessionEnd"
)
_HARMLESS = (
    "Read Grep Glob List LS Task ReadLints SemanticSearch WebSearch WebFetch TodoWrite CreatePlan AskQuestion"
    " SwitchMode Await AwaitShell ListMcpResources"
)


class Cursor(Tabled):
    title = "Cursor"
    marks = ("CURSOR_AGENT",)
    folder = ".cursor"
    note_folders = (".cursor/plans",)
    settings_files = (".cursor/hooks.json",)
    moments = {
        "preToolUse": BEFORE,
        "postToolUse": AFTER,
        "postToolUseFailure": AFTER,
        "sessionStart": START,
        "stop": TURN_END,
    }
    also_known = {
        **{event: BEFORE if event[0] == "b" else AFTER for event in (*_OF_ONE_TOOL, "beforeMCPExecution")},
        **dict.fromkeys(_NO_TOOL_CALLS.split(), OTHER),
    }
    tools = {
        **{"Write": WRITE, "StrReplace": EDIT, "Edit": EDIT, "EditNotebook": CHANGE, "Delete": DELETE},
        **{"ApplyPatch": PATCH, "Shell": TERMINAL, **dict.fromkeys(_HARMLESS.split(), HARMLESS)},
    }
    keys = {
        **{"path": "file_path path target_notebook", "content": "content contents", "all": "replace_all"},
        **{"old": "old_string", "new": "new_string", "patch": "patch input"},
        **{"command": "command", "folder": "working_directory cwd"},
    }

    def has_sent(self, payload: Json) -> bool:
        return "cursor_version" in payload or payload.keys() >= {"conversation_id", "workspace_roots"}

    def event_of(self, payload: Json) -> str:
        event = super().event_of(payload)
        return event[:1].lower() + event[1:]

    def read(self, payload: Json, call: Call) -> None:
        self.identify(call, payload.get("conversation_id"), payload.get("tool_use_id"))
        folders = payload.get("workspace_roots")
        roots = [local_path(str(each)) for each in folders] if isinstance(folders, list) else []
        call.cwd = local_path(payload.get("cwd") or "") or next(iter(roots), call.cwd)
        call.reaches_agent, call.reaches_human = call.moment != BEFORE, False
        call.hears_prompts = False
        call.can_go_on = payload.get("status", "completed") == "completed"  # and not stopped by the human
        is_of_a_turn = call.moment in (START, TURN_END) and payload.get("generation_id")
        turn = f"{call.chat} {payload['generation_id']} {payload.get('loop_count')}" if is_of_a_turn else None
        call.may_come_twice = bool(which := call.id or turn)
        call.delivery = which and digest(f"{which} {call.moment}")
        if payload.get("failure_type") == "permission_denied":
            call.moment = OTHER
        elif call.event in _OF_ONE_TOOL:
            self.take_tool(call, _OF_ONE_TOOL[call.event], payload, payload)
        elif call.moment in (BEFORE, AFTER):
            name = field(payload, "tool_name", str)
            if name.startswith("MCP:") or call.event == "beforeMCPExecution":
                name = f"mcp__{payload.get('mcp_server_name') or 'mcp'}__{name.removeprefix('MCP:')}"
            self.take_tool(call, name, _unpacked(payload.get("tool_input")), payload)
        _choose_root(call, roots)

    def going_on(self, reason: str) -> Json:
        return {"followup_message": reason}

    def outcome(self, payload: Json) -> Outcome:
        said = _unpacked(payload.get("tool_output"))
        result: Json = said if isinstance(said, dict) else {"output": said or payload.get("output")}
        texts = [*map(result.get, ("output", "stdout", "stderr")), payload.get("error_message")]
        code = result["exitCode"] if type(result.get("exitCode")) is int else None
        outcome, given = Outcome("\n".join(map(str, filter(None, texts))), code), payload.get("tool_input")
        if isinstance(given, dict) and (given.get("is_background") or given.get("block_until_ms") == 0):
            outcome.unfinished, outcome.may_go_on = "it went to the background", True
        elif payload.get("is_interrupt") or payload.get("failure_type") == "timeout":
            outcome.unfinished = "it was interrupted"
        return outcome

    def output(self, event: str, denial: str | None, for_agent: str, for_human: str) -> list[Json]:
        """Never empty: under `failClosed`, Cursor takes silence for a failure."""
        if denial:
            shown = "\n\n".join(filter(None, [denial, for_human]))
            return [{"permission": "deny", "agent_message": denial, "user_message": shown}]
        return [{"additional_context": for_agent} if for_agent and self.moment_of(event) != BEFORE else {}]

    def users_settings(self) -> list[str]:
        return [os.path.expanduser(f"~/{self.settings_files[0]}")]


def _choose_root(call: Call, roots: list[str]) -> None:
    """A call belongs to the workspace's root that its file or its command is in, and to any that the command names.

    Any other concerns them all.
    """
    places = [change.path for change in call.changes] if call.command is None else [call.cwd]
    holding = [
        root for root in roots if places and all(disk.is_in(os.path.normpath(each), root) for each in places)
    ]
    if holding:
        call.project_dir = max(holding, key=len)
        call.cwd = call.project_dir if call.changes else call.cwd
        words = re.split(r"""[\s/\\='"]""", call.command or "")
        call.other_roots = [root for root in roots if os.path.basename(root) in words]
    else:
        call.project_dir, call.other_roots = next(iter(roots), None), roots[1:]


def _unpacked(value: object) -> object:
    """Some of its objects come as the text of their JSON."""
    try:
        return json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    except ValueError:
        return value


HOST = Cursor()
