"""OpenCode. It has no hooks but plugins: ours is `opencode.js`, which passes its callbacks' arguments on."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from phasegate.hooks.call import AFTER, BEFORE, PROMPT, START, TURN_END, Call, Outcome
from phasegate.hooks.hosts.host import field, part
from phasegate.hooks.hosts.tabled import CHANGE, EDIT, HARMLESS, PATCH, SKILL, TERMINAL, WRITE, Tabled
from phasegate.statemachine import system

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

_FILE = ".opencode/plugins/phasegate.js"
_HARMLESS = (
    "read glob grep list lsp task skill todowrite todoread webfetch websearch question plan_exit invalid"
)


class OpenCode(Tabled):
    title = "OpenCode"
    marks = ("OPENCODE",)
    folder = ".opencode"
    own_folders = (SKILL, _FILE)
    note_folders = (".opencode/plans",)
    settings_files = (_FILE,)
    moments = {
        "tool.execute.before": BEFORE,
        "tool.execute.after": AFTER,
        "session.created": START,
        "chat.message": PROMPT,
        "session.idle": TURN_END,
    }
    tools = {
        **{"write": WRITE, "edit": EDIT, "multiedit": CHANGE, "apply_patch": PATCH, "patch": PATCH},
        **{"bash": TERMINAL, **dict.fromkeys(_HARMLESS.split(), HARMLESS)},
    }
    keys = {
        **{"path": "filePath", "content": "content", "old": "oldString", "new": "newString"},
        **{"all": "replaceAll", "patch": "patchText", "command": "command", "folder": "workdir"},
    }
    programs = ("opencode", "opencode-ai")
    hookless = r"--pure\b|OPENCODE_(PURE|DISABLE_PROJECT_CONFIG)="

    def is_used_in(self, root: str) -> bool:
        names = (self.folder, "opencode.json", "opencode.jsonc")
        return any(os.path.exists(os.path.join(root, name)) for name in names)

    def event_of(self, payload: Json) -> str:
        is_after = "args" in part(payload, "input")
        of_a_tool = f"tool.execute.{'after' if is_after else 'before'}" if "input" in payload else ""
        return super().event_of(payload) or str(part(payload, "event").get("type") or of_a_tool)

    def read(self, payload: Json, call: Call) -> None:
        about = part(payload, "input") or part(payload, "event", "properties")
        self.identify(call, about.get("sessionID"), about.get("callID"))
        call.is_sub_agent = about.get("isSubAgent") is True
        call.reaches_agent = call.moment != BEFORE
        call.last_message, call.can_go_on = str(payload.get("said") or ""), payload.get("canGoOn") is True
        if call.moment in (BEFORE, AFTER):
            name = field(about, "tool", str)
            for server in sorted(map(str, payload.get("servers") or ()), key=len, reverse=True):
                if name.startswith(f"{server}_") and name not in self.tools:
                    name = f"mcp__{server}__{name[len(server) + 1 :]}"
                    break
            given = (about if call.moment == AFTER else part(payload, "output")).get("args")
            self.take_tool(call, name, given, payload)

    def going_on(self, reason: str) -> Json:
        return {"denial": reason}

    def outcome(self, payload: Json) -> Outcome:
        output = part(payload, "output")
        more = part(output, "metadata")
        code = more["exit"] if type(more.get("exit")) is int else None
        outcome = Outcome(str(output.get("output") or ""), code)
        outcome.file, outcome.has_end = more.get("outputPath"), not more.get("truncated")
        outcome.unfinished = "it was stopped" if outcome.exit_code is None else None
        return outcome

    def output(self, event: str, denial: str | None, for_agent: str, for_human: str) -> list[Json]:
        """Never empty, so that the plugin can tell a pass from a program that said nothing."""
        output = {"denial": denial, "context": for_agent, "message": for_human}
        return [{key: value for key, value in output.items() if value}]

    def targets(self, path: str, cwd: str, kind: str) -> list[str]:
        return [system.located(path, cwd)]


HOST = OpenCode()
