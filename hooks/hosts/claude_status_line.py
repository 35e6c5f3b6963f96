"""Claude Code's status line. There is only one, so ours would hide the user's own."""

from __future__ import annotations

import glob
import os
import sys

from hooks.hosts import claude_settings
from statemachine.model.shapes import Json

KEY = "statusLine"
COMMAND = "if command -v phasegate >/dev/null; then phasegate status --line; fi"
ENTRY = {"type": "command", "command": COMMAND, "refreshInterval": 2}
_MANAGED = {"darwin": "/Library/Application Support/ClaudeCode", "win32": r"C:\Program Files\ClaudeCode"}


def places(root: str) -> list[str]:
    """Every settings file that could set one."""
    managed = _MANAGED.get(sys.platform, "/etc/claude-code")
    return [
        os.path.join(managed, "managed-settings.json"),
        *sorted(glob.glob(os.path.join(managed, "managed-settings.d", "*.json"))),
        *(os.path.join(root, name) for name in reversed(claude_settings.FILES)),
        claude_settings.user_file(),
    ]


def is_ours(settings: Json) -> bool:
    return isinstance(entry := settings.get(KEY), dict) and entry.get("command") == COMMAND


def is_users_own(settings: Json) -> bool:
    return bool(settings.get(KEY)) and not is_ours(settings)


def without_ours(settings: Json) -> Json:
    return {key: value for key, value in settings.items() if key != KEY or not is_ours(settings)}
