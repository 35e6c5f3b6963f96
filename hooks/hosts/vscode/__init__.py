"""VS Code's Copilot agent, by its manual and source. It runs Copilot CLI's hooks too, and can run Claude Code's."""

from __future__ import annotations

import json
import os
import re
from typing import TYPE_CHECKING

from phasegate.events.errors import Error
from phasegate.events.event import digest
from phasegate.hooks.call import AFTER, BEFORE, OTHER, PROMPT, START, TURN_END, Call, Outcome
from phasegate.hooks.changes import Change
from phasegate.hooks.hosts import copilot
from phasegate.hooks.hosts.host import EVENT_KEY, PayloadError, field, part
from phasegate.hooks.hosts.tabled import (
    CHANGE,
    EDIT,
    HARMLESS,
    OPAQUE,
    PATCH,
    SKILL,
    TERMINAL,
    WRITE,
    Tabled,
    has_heredoc,
    local_path,
)
from phasegate.hooks.hosts.vscode import tasks

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_FILE = f"{copilot.HOST.hooks_folder}/{copilot.VS_CODES_FILE}"
_HARMLESS = """
    read_file view_image list_dir file_search grep_search semantic_search search_workspace_symbols test_search
    read_project_structure get_errors get_changed_files get_search_view_results vscode_listCodeUsages list_code_usages
    create_directory copilot_getNotebookSummary read_notebook_cell_output testFailure test_failure get_task_output
    get_terminal_output await_terminal kill_terminal terminal_selection terminal_last_command fetch_webpage github_repo
    github_text_search get_vscode_api get_project_setup_info create_new_workspace memory resolve_memory_file_uri
    session_store_sql manage_todo_list skill tool_search switch_agent task_complete runSubagent search_subagent
    explore_subagent execution_subagent vscode_askQuestions vscode_reviewPlan vscode_get_confirmation
    vscode_get_confirmation_with_options vscode_get_terminal_confirmation open_browser_page navigate_page read_page
    screenshot_page click_element hover_element drag_element type_in_page handle_dialog
"""
_OPAQUE = """
    runTests run_tests run_playwright_code create_new_jupyter_notebook configure_notebook vscode_renameSymbol
    run_notebook_cell
"""
_TASKS = ("run_task", "create_and_run_task", "run_notebook_cell")
_CMDLET = r"(?m)(?:^|[;|&{(])\s*(?:(?:Get|Set|Add|Clear|Out|New|Remove|Move|Copy|Rename|Invoke|Start)-[A-Z]|\$env:\w)"
_GOES_ON = r"(?m)^(?:Note: |Command is ).*(?:(?:running in|background) terminal (?:with )?ID|moved to the background)"
_NOT_RUN = r"Note: The user manually edited|The user (?:chose to skip|cancelled)|ERROR while calling tool"
_CUT = r"(?i)\[output too large|output truncated"


class VsCode(Tabled):
    title = "VS Code"
    shows_exit_codes = False
    marks = ("COPILOT_AGENT",)
    folder, hooks_folder = copilot.HOST.folder, copilot.HOST.hooks_folder
    own_folders = (SKILL, _FILE)
    settings_files = (_FILE, ".vscode/settings.json")
    moments = {
        "PreToolUse": BEFORE,
        "PostToolUse": AFTER,
        "SessionStart": START,
        "UserPromptSubmit": PROMPT,
        "Stop": TURN_END,
    }
    also_known = dict.fromkeys(("SubagentStart", "SubagentStop", "PreCompact", "SessionEnd"), OTHER)
    tools = {
        **{"create_file": WRITE, "replace_string_in_file": EDIT, "apply_patch": PATCH},
        **{"insert_edit_into_file": CHANGE, "edit_notebook_file": CHANGE},
        **{"run_in_terminal": TERMINAL, "send_to_terminal": TERMINAL},
        **dict.fromkeys(_OPAQUE.split(), OPAQUE),
        **dict.fromkeys(_HARMLESS.split(), HARMLESS),
    }
    keys = {
        **{"path": "filePath uri", "content": "content", "old": "oldString", "new": "newString"},
        **{"patch": "input", "command": "command"},
    }

    def has_sent(self, payload: Json) -> bool:
        """Copilot CLI's differ in three ways: no tool's id, no transcript in an extension's folder, no time first."""
        if "timestamp" not in payload or payload.keys() & {"permission_mode", "turn_id", "cursor_version"}:
            return False
        has_its_transcript = "github.copilot-chat" in str(payload.get("transcript_path")).lower()
        return "tool_use_id" in payload or has_its_transcript or [*payload][:2] == ["timestamp", EVENT_KEY]

    def is_used_in(self, root: str) -> bool:
        """Most who have a `.vscode` folder use another agent, or none."""
        return os.path.isfile(os.path.join(root, _FILE))

    def read(self, payload: Json, call: Call) -> None:
        self.identify(call, payload.get("session_id"), payload.get("tool_use_id"))
        call.project_dir = call.cwd  # the workspace's folder, wherever its terminal is
        call.hears_prompts = False  # through Claude Code's file it does not
        if at := payload.get("timestamp"):  # the same for every hook of one event
            call.delivery, call.may_come_twice = (
                digest(json.dumps([call.chat, call.id, call.event, at])),
                True,
            )
        if call.moment == TURN_END:
            call.last_message = copilot.last_message(payload.get("transcript_path"), is_whole=True)
        if call.moment in (BEFORE, AFTER):
            self._take(call, field(payload, "tool_name", str), part(payload, "tool_input"), payload)

    def _take(self, call: Call, name: str, given: Json, payload: Json) -> None:
        if name.startswith("activate_") and not given:  # it only brings a group of tools into view
            call.moment = OTHER
        elif name.startswith("mcp_"):  # mcp_SERVER_TOOL, and either may have underscores of its own
            call.tool_names = copilot.possible_names(name.removeprefix("mcp_"), "_")
            self.take_tool(call, next(iter(call.tool_names), name), given, payload)
        elif name == "multi_replace_string_in_file":
            call.changes = self._replacements(field(given, "replacements", list), call.cwd)
        elif name in _TASKS and (line := tasks.command(name, given, call)):
            self.take_tool(call, "run_in_terminal", {"command": line}, payload)
            call.skips_git_hooks = True  # nothing marks a task or a kernel as an agent's
            call.outcome = call.outcome and Outcome.unseen()
        elif name == "run_task" and call.moment == BEFORE:
            call.unknown = Error(
                "Its task is not in .vscode/tasks.json. Run the task's command in the terminal."
            )
        else:
            if name == "apply_patch":
                header = r"(?m)^(\*\*\* (?:\w+ File|Move to): *)(.*\S)"
                given = {
                    "input": re.sub(header, lambda m: m[1] + local_path(m[2]), field(given, "input", str))
                }
            self.take_tool(call, name, given, payload)
        if name == "vscode_renameSymbol":
            call.changes = self._changes(CHANGE, given, call.cwd)
        elif name == "send_to_terminal":  # which may be one of the human's
            call.shell, call.skips_git_hooks = f"{call.chat} {given.get('id')}", True
            call.outcome, call.is_background = call.outcome and Outcome.unseen(), call.moment == AFTER
        elif name == "run_in_terminal" and not (given.get("isBackground") or given.get("mode") == "async"):
            call.shell = call.chat

    def _replacements(self, replacements: list[object], cwd: str) -> list[Change]:
        found: dict[str, Change] = {}
        for change in (each for given in replacements for each in self._changes(EDIT, given, cwd)):
            if earlier := found.get(path := os.path.normpath(change.path)):
                change.edits = earlier.edits and change.edits and [*earlier.edits, *change.edits]
            found[path] = change
        if not replacements:
            raise PayloadError("`replacements` is empty")
        return list(found.values())

    def targets(self, path: str, cwd: str, kind: str) -> list[str]:
        """A document that has no name yet is no file."""
        return [] if re.match(r"untitled:[^/\\]+$", path) else [os.path.join(cwd, local_path(path))]

    def is_powershell(self, command: str) -> bool:
        """Its terminal has whichever shell the user chose, on any system."""
        return super().is_powershell(command) or (
            bool(re.search(_CMDLET, command)) and not has_heredoc(command)
        )

    def outcome(self, payload: Json) -> Outcome:
        """It names an exit code only if it knows one and that is not 0, so silence proves nothing."""
        text = str(payload.get("tool_response") or "").partition("\n\n<PreToolUse-context>\n")[0]
        ending = re.search(r"(?m)^Command exited with code ([1-9]\d{0,9})\Z", text[-100:])
        outcome = Outcome(text.removesuffix(ending[0]), int(ending[1])) if ending else Outcome(text)
        outcome.hider = self.title
        outcome.has_end = not re.search(_CUT, text)
        if re.match(_NOT_RUN, text):
            outcome.unfinished = "it was not run as it was given"
        elif re.search(_GOES_ON, text[:20_000]):
            outcome.unfinished, outcome.may_go_on = "it went to the background", True
        return outcome

    def going_on(self, reason: str) -> Json:
        return {"hookSpecificOutput": {"hookEventName": "Stop", **super().going_on(reason)}}

    def is_settings_file(self, path: str) -> bool:
        is_json = path.lower().endswith(".json")
        return super().is_settings_file(path) if is_json else path.lower().endswith(".code-workspace")

    def users_settings(self) -> list[str]:
        home = os.path.expanduser("~")
        folder = (
            os.environ.get("APPDATA") or os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config")
        )
        folders = [
            os.path.join(each, edition, "User")
            for each in (folder, os.path.join(home, "Library", "Application Support"))
            for edition in ("Code", "Code - Insiders")
        ]
        folders.append(os.path.join(home, ".vscode-server", "data", "Machine"))
        return [os.path.join(each, "settings.json") for each in folders]


HOST = VsCode()
