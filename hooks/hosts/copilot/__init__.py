"""GitHub's Copilot CLI. It runs Claude Code's hooks too, and then has other names for the same things."""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from typing import TYPE_CHECKING

from phasegate.events.event import digest
from phasegate.hooks.call import AFTER, BEFORE, OTHER, PROMPT, START, TURN_END, Call, Outcome, Reply
from phasegate.hooks.hosts.host import EVENT_KEY, PayloadError
from phasegate.hooks.hosts.tabled import (
    CHANGE,
    EDIT,
    HARMLESS,
    OPAQUE,
    PATCH,
    POWERSHELL,
    SHELL,
    SKILL,
    WRITE,
    Tabled,
)

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_FILE = ".github/hooks/phasegate.json"
VS_CODES_FILE = "phasegate-vscode.json"
_TRANSCRIPT_BYTES, _TRANSCRIPT_SECONDS = 2**20, 1.0
_AS_CLAUDES = {
    **{"PreToolUse": BEFORE, "PostToolUse": AFTER, "PostToolUseFailure": AFTER, "SessionStart": START},
    **{"Stop": TURN_END, "PermissionRequest": OTHER, "UserPromptSubmit": OTHER, "SubagentStop": OTHER},
}
_SIGNS = {
    "toolResult": "postToolUse",
    "error": "postToolUseFailure",
    "toolName": "preToolUse",
    "stopReason": "agentStop",
    "source": "sessionStart",
    "prompt": "userPromptSubmitted",
}
"""Its own payloads name no event. The first of these keys that one has tells which it is."""
_HARMLESS = (
    "view grep rg glob read_bash stop_bash list_bash read_powershell stop_powershell task skill sql write_agent"
    " web_fetch ask_user report_intent update_todo store_memory exit_plan_mode task_complete Read Grep Glob Agent"
    " list_powershell read_agent list_agents session_store_sql session_history fetch_copilot_cli_documentation"
    " context_board read_inbox send_inbox manage_schedule read_memories vote_memory execution_subagent"
)


class Copilot(Tabled):
    title = "Copilot CLI"
    marks = ("COPILOT_CLI",)
    folder, hooks_folder = ".github", ".github/hooks"
    own_folders = (SKILL, _FILE)
    settings_files = (_FILE, ".github/copilot/settings.json", ".github/copilot/settings.local.json")
    moments = {
        "preToolUse": BEFORE,
        "postToolUse": AFTER,
        "postToolUseFailure": AFTER,
        "sessionStart": START,
        "userPromptSubmitted": PROMPT,
        "agentStop": TURN_END,
    }
    also_known = _AS_CLAUDES
    tools = {
        **{"create": WRITE, "Write": WRITE, "insert": CHANGE},
        **{"edit": EDIT, "Edit": EDIT, "str_replace": EDIT},
        **{"apply_patch": PATCH, "bash": SHELL, "Bash": SHELL, "write_bash": SHELL},
        **{"powershell": POWERSHELL, "write_powershell": POWERSHELL},
        **{"run_dynamic_workflow": OPAQUE, "session_artifacts": OPAQUE},
        **dict.fromkeys(_HARMLESS.split(), HARMLESS),
    }
    keys = {
        **{"path": "path", "content": "file_text", "old": "old_str", "new": "new_str"},
        **{"patch": "input patch", "command": "command input"},
    }
    programs = ("copilot",)
    hookless = r"--config-dir|COPILOT_HOME="

    def has_sent(self, payload: Json) -> bool:
        is_as_claudes = "timestamp" in payload and not payload.keys() & {"tool_use_id", "permission_mode"}
        is_own = "sessionId" in payload and "timestamp" in payload and EVENT_KEY not in payload
        return is_own or (is_as_claudes and str(payload.get(EVENT_KEY)) in _AS_CLAUDES)

    def is_used_in(self, root: str) -> bool:
        hooks = os.path.join(root, self.hooks_folder)
        has_hooks = os.path.isdir(hooks) and os.listdir(hooks) != [VS_CODES_FILE]
        return has_hooks or os.path.isdir(os.path.join(root, self.folder, "copilot"))

    def event_in(self, text: str) -> str:
        signs = (event for key, event in _SIGNS.items() if re.search(rf'(?<!\\)"{key}"\s*:', text))
        return super().event_in(text) or ("postToolUse" if next(signs, "") == "postToolUse" else "")

    def event_of(self, payload: Json) -> str:
        is_a_call = "toolName" in payload
        signs = (event for key, event in _SIGNS.items() if key in payload and (is_a_call or key != "error"))
        return super().event_of(payload) or next(signs, "unnamed")

    def read(self, payload: Json, call: Call) -> None:
        self.identify(call, payload.get("sessionId") or payload.get("session_id"))
        call.project_dir = os.environ.get("COPILOT_PROJECT_DIR")
        call.hears_prompts = call.event not in _AS_CLAUDES
        if call.moment == TURN_END and (payload.get("parentAgentId") or payload.get("parent_agent_id")):
            call.moment = OTHER  # a sub-agent has ended, and the turn goes on
        if call.moment == TURN_END:
            call.last_message = last_message(payload.get("transcriptPath") or payload.get("transcript_path"))
        if call.moment in (BEFORE, AFTER):
            name, given = _tool(payload)
            self.take_tool(call, name, given, payload)
            if name.startswith("mcp__"):
                call.tool_names = possible_names(name.removeprefix("mcp__").replace("__", "-", 1), "-")
        if isinstance(at := payload.get("timestamp"), int) and 0 <= at < 10**14:
            at = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(at // 1000))}.{at % 1000:03}Z"
        call.delivery = digest(json.dumps([call.chat, call.id, call.moment, at])) if at else None
        call.may_come_twice = bool(at)

    def outcome(self, payload: Json) -> Outcome:
        result = payload.get("toolResult") or payload.get("tool_result")
        result = result if isinstance(result, dict) else {}
        text = str(result.get("textResultForLlm") or result.get("text_result_for_llm") or "")
        ending = re.search(r"<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,9})>\Z", text[-200:])
        outcome = Outcome(text.removesuffix(ending[0]), int(ending[1])) if ending else Outcome(text)
        if saved := re.match(r"Output too large to read at once \(.{1,20}\)\. Saved to: (.+)", text):
            outcome.file, outcome.has_end = saved[1], False
        outcome.unfinished = None if ending else "it went to the background, or did not start"
        outcome.may_go_on = not ending and bool(result)
        return outcome

    def render(self, event: str, reply: Reply) -> tuple[str, int]:
        """At any code but 0, the command in our hook file would print a second reply."""
        return super().render(event, reply)[0], 0

    def output(self, event: str, denial: str | None, for_agent: str, for_human: str) -> list[Json]:
        output: Json = {"additionalContext": for_agent} if for_agent else {}
        if denial:
            output = {"permissionDecision": "deny", "permissionDecisionReason": denial}
            if event in _AS_CLAUDES:
                output["hookSpecificOutput"] = {"hookEventName": event, **output}
        # A line of progress is all that it shows the human. Nothing may stand in front of a denial.
        progress = {"type": "progress", "message": for_human} if for_human and not denial else {}
        return list(filter(None, [progress, output]))

    def users_settings(self) -> list[str]:
        home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
        return [os.path.join(home, name) for name in ("config.json", "settings.json")]


def last_message(transcript: object, is_whole: bool = False) -> str:
    """The agent's, which no payload holds. The transcript is written in batches, and is whole once it has this hook."""
    deadline = time.monotonic() + _TRANSCRIPT_SECONDS
    while isinstance(transcript, str) and time.monotonic() < deadline:
        with contextlib.suppress(OSError, ValueError, LookupError), open(transcript, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TRANSCRIPT_BYTES))
            text = file.read()
            if is_whole or b'"agentStop"' in text[text.rfind(b'{"type":"hook.start"') :]:
                said = [line for line in text.splitlines() if line.startswith(b'{"type":"assistant.message"')]
                return str(json.loads(said[-1])["data"]["content"]) if said else ""
        if is_whole:
            break
        time.sleep(0.02)
    return ""


def _tool(payload: Json) -> tuple[str, object]:
    name = payload.get("toolName") or payload.get("tool_name")
    given = payload.get("toolArgs", payload.get("tool_input"))
    if not isinstance(name, str):
        raise PayloadError("it names no tool")
    if isinstance(given, str) and given.startswith("{"):  # as its manual has it
        try:
            given = json.loads(given)
        except ValueError:
            raise PayloadError("its tool's arguments are not JSON") from None
    if name == "str_replace_editor" and isinstance(given, dict):
        name = str(given.get("command"))
    elif name == "Edit" and isinstance(given, dict) and "path" not in given:
        name = "apply_patch"
    elif "-" in name:  # SERVER-TOOL, and either may have hyphens of its own
        server, _, own = name.rpartition("-") if "_" in name.rpartition("-")[2] else name.partition("-")
        name = f"mcp__{server}__{own}"
    return name, given


def possible_names(name: str, joint: str) -> list[str]:
    """Every way to read the names of an MCP server and of its tool, where they are joined so."""
    parts = name.split(joint)
    return [f"mcp__{joint.join(parts[:at])}__{joint.join(parts[at:])}" for at in range(1, len(parts))]


HOST = Copilot()
