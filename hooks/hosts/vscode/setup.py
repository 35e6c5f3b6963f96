"""Our hook file for VS Code, and the settings that decide whether it runs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from phasegate.hooks.hosts import json_files
from phasegate.hooks.hosts.hook_files import SECONDS, JsonHooks, objection
from phasegate.hooks.hosts.host import EVENT_KEY, Finding
from phasegate.hooks.hosts.vscode import HOST
from phasegate.statemachine import disk
from phasegate.statemachine.shapes import Json

_HOOKS, _PLACES = "chat.useHooks", "chat.hookFilesLocations"
_GUARDED = (
    rf"(settings\.)?({_HOOKS}|{_PLACES}|chat\.useClaudeHooks|chat\.useCustomizationsInParentRepositories"
    rf"|.*\.env\b.*\.{HOST.marks[0]}$)"
)


class VsCodeSetup(JsonHooks):
    with_comments = True

    def sample(self, cwd: str, path: str) -> Json:
        given = {"filePath": path, "content": ""}
        return {EVENT_KEY: "PreToolUse", "cwd": cwd, "tool_name": "create_file", "tool_input": given}

    def listed(self, commands: Json, is_gate: bool) -> Json:
        return {"type": "command", **commands, "timeout": SECONDS}

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        if os.path.basename(path).lower() == os.path.basename(self.name):
            return super().objection(path, before, after)
        return objection(_guarded_part, before, after, f"`{_HOOKS}` and `{_PLACES}`")

    def left_to_do(self, root: str) -> Iterator[Finding]:
        yield from super().left_to_do(root)
        paths = [*self.host.users_settings(), os.path.join(root, self.host.settings_files[1])]
        # The last file has the last word.
        found = {key: (path, on) for path in paths for key, on in _settings(disk.read(path)).items()}
        for key in (_HOOKS, f"{_PLACES}.{os.path.dirname(self.name)}"):
            if key in found and not found[key][1]:
                cure = f"Remove `{_HOOKS if key == _HOOKS else _PLACES}` from that file."
                yield "fault", f"VS Code's hooks are switched off by {found[key][0]}.", cure
        said = "VS Code's hooks are built from its manual and source, and were never tried in VS Code itself."
        cure = "Open this very folder and trust it, then ask for a gated write and see that it is refused."
        yield "warning", said, cure


def _settings(content: bytes | None) -> Json:
    return dict(_flattened(json_files.leniently(content) or {}))


def _flattened(settings: Json, above: str = "") -> Iterator[tuple[str, object]]:
    """A setting may be written with dots or nested."""
    for key, value in settings.items():
        yield from _flattened(value, f"{above}{key}.") if isinstance(value, dict) else [(above + key, value)]


def _guarded_part(content: bytes | None) -> Json | None:
    """One more place for hooks takes nothing from ours."""
    if json_files.leniently(content) is None:
        return None
    guarded = {key: value for key, value in _settings(content).items() if re.match(_GUARDED, key)}
    return {key: value for key, value in guarded.items() if not (_PLACES in key and value is True)}


SETUP = VsCodeSetup(HOST)
