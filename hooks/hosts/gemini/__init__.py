"""Google's Gemini CLI."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from phasegate.hooks.call import AFTER, BEFORE, OTHER, PROMPT, START, TURN_END, Call, Outcome
from phasegate.hooks.changes import files_in
from phasegate.hooks.hosts.host import EVENT_KEY, field, part
from phasegate.hooks.hosts.tabled import EDIT, HARMLESS, TERMINAL, WRITE, Tabled

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_NO_TOOL_CALLS = "BeforeModel AfterModel BeforeToolSelection PreCompress Notification SessionEnd"
_HARMLESS = (
    "read_file read_many_files list_directory glob grep_search web_fetch google_web_search write_todos save_memory"
    " enter_plan_mode exit_plan_mode ask_user activate_skill invoke_agent update_topic complete_task get_internal_docs"
    " list_mcp_resources read_mcp_resource list_background_processes read_background_output tracker_create_task"
    " tracker_update_task tracker_get_task tracker_list_tasks tracker_add_dependency tracker_visualize"
)
_ENDING = (
    r"(?:\nExit Code: (?P<code>-?\d{1,9}))?(?P<signal>\nSignal: .*)?(?:\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \d+\Z"
)


class Gemini(Tabled):
    title = "Gemini CLI"
    marks = ("GEMINI_CLI",)
    folder = ".gemini"
    settings_files = (".gemini/settings.json",)
    moments = {
        "BeforeTool": BEFORE,
        "AfterTool": AFTER,
        "SessionStart": START,
        "BeforeAgent": PROMPT,
        "AfterAgent": TURN_END,
    }
    also_known = dict.fromkeys(_NO_TOOL_CALLS.split(), OTHER)
    tools = {
        "write_file": WRITE,
        "replace": EDIT,
        "run_shell_command": TERMINAL,
        **dict.fromkeys(_HARMLESS.split(), HARMLESS),
    }
    keys = {
        **{"path": "file_path", "content": "content", "old": "old_string", "new": "new_string"},
        **{"all": "allow_multiple", "command": "command", "folder": "dir_path directory"},
    }
    programs = ("gemini", "gemini-cli")
    hookless = r"GEMINI_CLI_(HOME|SYSTEM_SETTINGS_PATH|TRUST\w*)="

    def has_sent(self, payload: Json) -> bool:
        return payload.get(EVENT_KEY) in ("BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent")

    def read(self, payload: Json, call: Call) -> None:
        self.identify(call, payload.get("session_id"))
        call.project_dir = os.environ.get("GEMINI_PROJECT_DIR")
        call.skips_git_hooks = True  # its shell empties `core.hooksPath`
        call.reaches_agent = call.moment != BEFORE
        call.last_message = str(payload.get("prompt_response") or "")
        if call.moment in (BEFORE, AFTER):
            name, server = field(payload, "tool_name", str), payload.get("mcp_context")
            if isinstance(server, dict):
                name = f"mcp__{server.get('server_name')}__{server.get('tool_name')}"
            elif name.startswith("mcp_"):
                name = "__".join(name.split("_", 2))
            given = payload.get("tool_input")
            if name == "replace" and isinstance(given, dict) and given.get("old_string") == "":
                name, given = "write_file", {**given, "content": given.get("new_string")}  # a new file
            self.take_tool(call, name, given, payload)

    def targets(self, path: str, cwd: str, kind: str) -> list[str]:
        """It drops nulls and a leading @, decodes %20, and looks below for a file that is to be edited."""
        path = path.replace("\0", "")
        if path.startswith("@") and (path[1:2] in "/\\" or not os.path.exists(f"{cwd}/{path.split('/')[0]}")):
            path = path if os.path.exists(f"{cwd}/{path}") else path[1:].lstrip("/\\") or path
        found = [_decoded(os.path.normpath(os.path.join(cwd, path)))]
        if kind == EDIT and not (os.path.isabs(path) or os.path.exists(found[0])):
            name, end = os.path.basename(path), path.replace("\\", "/")
            below = [each for each in files_in(cwd) if each.endswith(end) and os.path.basename(each) == name]
            return list(map(_decoded, below)) or found
        return found

    def outcome(self, payload: Json) -> Outcome:
        response = part(payload, "tool_response")
        text = str(response.get("llmContent") or "")
        text = re.sub(r"\A<untrusted_context[^>]*>\n", "", text).removesuffix("\n</untrusted_context>")
        output = text.removeprefix("Output: ")
        ending = re.search(_ENDING, output[-2000:]) if output != text else None
        if not ending:  # it may also have been summarised
            outcome = Outcome(text)
            outcome.unfinished = "it went to the background or was stopped, or its output was replaced"
            outcome.may_go_on = text.startswith("Command moved to background")
            return outcome
        outcome = Outcome(output.removesuffix(ending[0]), int(ending["code"] or 0))
        outcome.may_go_on = "Background PIDs" in ending[0]
        if ending["signal"] or (not ending["code"] and response.get("error")):
            outcome.exit_code, outcome.unfinished = None, "it was interrupted"
        return outcome

    def output(self, event: str, denial: str | None, for_agent: str, for_human: str) -> list[Json]:
        output: Json = {"decision": "deny", "reason": denial} if denial else {}
        if for_agent and event != "BeforeTool":
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": for_agent}
        output |= {"systemMessage": for_human} if for_human else {}
        return [output] if output else []

    def users_settings(self) -> list[str]:
        home = os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~")
        return [os.path.join(home, ".gemini", name) for name in ("settings.json", "trustedFolders.json")]


def _decoded(path: str) -> str:
    """As JavaScript's `decodeURIComponent`, which does all of a text or nothing."""
    if "%" not in path or re.search("%(?![0-9a-fA-F]{2})", path):
        return path
    try:
        text = re.sub("(?:%..)+", lambda escapes: bytes.fromhex(escapes[0].replace("%", "")).decode(), path)
        return os.path.normpath(text)
    except UnicodeDecodeError:
        return path


HOST = Gemini()
