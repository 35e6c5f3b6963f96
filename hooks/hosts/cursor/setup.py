"""Cursor's hook file."""

from __future__ import annotations

from collections.abc import Iterator

from phasegate.hooks.hosts.cursor import HOST
from phasegate.hooks.hosts.hook_files import SECONDS, JsonHooks
from phasegate.hooks.hosts.host import EVENT_KEY, Finding
from phasegate.statemachine.shapes import Json


class CursorSetup(JsonHooks):
    with_comments = True
    switch = "`version`"
    heading = {"version": 1}
    passing = "{}"

    def sample(self, cwd: str, path: str) -> Json:
        return {EVENT_KEY: "preToolUse", "cwd": cwd, "tool_name": "Write", "tool_input": {"file_path": path}}

    def listed(self, commands: Json, is_gate: bool) -> Json:
        return {**commands, "timeout": SECONDS, **({"failClosed": True} if is_gate else {})}

    def left_to_do(self, root: str) -> Iterator[Finding]:
        yield from super().left_to_do(root)
        found = "Cursor's hooks are built from its manual, and were never tried in Cursor itself."
        yield "warning", found, "Trust the workspace, then ask for a gated write and see that it is refused."


SETUP = CursorSetup(HOST)
