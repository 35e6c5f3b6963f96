"""OpenAI's Codex."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from phasegate.events.event import digest, encode
from phasegate.hooks.call import AFTER, BEFORE, OTHER, PROMPT, START, TURN_END, Call, Outcome
from phasegate.hooks.hosts.host import field
from phasegate.hooks.hosts.tabled import CHANGE, HARMLESS, PATCH, TERMINAL, Tabled

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_NO_TOOL_CALLS = "PermissionRequest SubagentStart SubagentStop PreCompact PostCompact SessionEnd"
_OF_AGENTS = (
    "spawn_agent send_input send_message followup_task wait_agent resume_agent interrupt_agent stop_agent close_agent"
    " list_agents create_channel get_channels list_threads search_posts read_thread read_post post"
)
_HARMLESS = {
    "": f"{_OF_AGENTS} update_plan view_image request_permissions request_user_input create_goal update_goal get_goal"
    " list_agent_models tool_search list_mcp_resources list_mcp_resource_templates read_mcp_resource",
    "collaboration": _OF_AGENTS,
    "multi_agent_v1": _OF_AGENTS,
    "notes": "list_files_by_prefix search_contents read_file append_to_file write_file",  # kept on its server
    "memories": "list read search add_ad_hoc_note",
    "skills": "list read",
}
"""By namespace, which it puts in front of a name with nothing between."""


class Codex(Tabled):
    title = "Codex"
    shows_exit_codes = False
    marks = ("CODEX_THREAD_ID",)
    folder = ".codex"
    settings_files = (".codex/hooks.json", ".codex/config.toml")
    moments = {
        "PreToolUse": BEFORE,
        "PostToolUse": AFTER,
        "SessionStart": START,
        "UserPromptSubmit": PROMPT,
        "Stop": TURN_END,
    }
    also_known = dict.fromkeys(_NO_TOOL_CALLS.split(), OTHER)
    tools = {
        **{"apply_patch": PATCH, "Bash": TERMINAL, "copy_file": CHANGE},
        **{space + name: HARMLESS for space, names in _HARMLESS.items() for name in names.split()},
    }
    keys = {"patch": "command", "command": "command", "path": "target_path"}
    programs = ("codex",)
    hookless = r"--disable[ =]\W?(codex_)?hooks|features\.(codex_)?hooks|hooks\.state|--ignore-user-config|CODEX_HOME="

    def has_sent(self, payload: Json) -> bool:
        return "turn_id" in payload and "model" in payload

    def read(self, payload: Json, call: Call) -> None:
        # A patch that is given to the shell is announced again, as a call inside that one.
        use = payload.get("parent_tool_use_id") or payload.get("tool_use_id")
        self.identify(call, payload.get("session_id"), use)
        call.project_dir = os.getcwd()  # `cwd` follows a command's own folder
        call.can_type_unseen = True
        call.last_message = str(payload.get("last_assistant_message") or "")
        if call.moment in (BEFORE, AFTER):
            self.take_tool(call, field(payload, "tool_name", str), payload.get("tool_input"), payload)
        if use and call.moment == BEFORE:
            call.delivery = digest(encode([call.id, call.event]))

    def outcome(self, payload: Json) -> Outcome:
        outcome = Outcome(str(payload.get("tool_response") or ""))
        outcome.hider = self.title
        return outcome

    def users_settings(self) -> list[str]:
        home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
        return [os.path.join(home, os.path.basename(name)) for name in self.settings_files]


HOST = Codex()
