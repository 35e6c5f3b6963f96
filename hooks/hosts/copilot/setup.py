"""Our hook file for Copilot CLI, and the settings that decide whether it runs."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator

from phasegate.hooks.hosts import json_files, shells
from phasegate.hooks.hosts.copilot import HOST
from phasegate.hooks.hosts.hook_files import SECONDS, JsonHooks, names_us
from phasegate.hooks.hosts.host import Finding
from phasegate.statemachine import disk
from phasegate.statemachine.git import head
from phasegate.statemachine.shapes import Json

_SWITCHES = ("disableAllHooks", "disabledHooks", "allowManagedHooksOnly")


class CopilotSetup(JsonHooks):
    with_comments = True
    switch = "`disableAllHooks`"
    heading = {"version": 1}
    posix_key, windows_key = "bash", "powershell"

    def sample(self, cwd: str, path: str) -> Json:
        return {"cwd": cwd, "toolName": "create", "toolArgs": {"path": path, "file_text": ""}}

    def listed(self, commands: Json, is_gate: bool) -> Json:
        return {"type": "command", **commands, "timeoutSec": SECONDS}

    def refusing(self, said: str) -> tuple[str, str]:
        """It hides standard error from its agent. VS Code, which runs this file too, shows nothing else."""
        denial = json.dumps({"permissionDecision": "deny", "permissionDecisionReason": said})
        table = f"@{{permissionDecision = 'deny'; permissionDecisionReason = {shells.quoted(said)}}}"
        posix, powershell = super().refusing(said)
        return (
            f"printf '%s\\n' {shlex.quote(denial)}; {posix}",
            f"{table} | ConvertTo-Json -Compress; {powershell}",
        )

    def switches(self, settings: Json) -> object:
        return [settings.get(key) or None for key in (*_SWITCHES, "trustedFolders")]

    def flaws(self, content: bytes) -> Iterator[str]:
        yield from super().flaws(content)
        if names_us(content) and json_files.has_comments(content):  # its settings may have them
            yield "a comment"

    def left_to_do(self, root: str) -> Iterator[Finding]:
        yield from super().left_to_do(root)
        paths = self.host.users_settings() + [os.path.join(root, name) for name in self.host.settings_files]
        files = {path: self.parsed(disk.read(path), path) for path in paths}
        for path, settings in files.items():
            for key in filter(settings.get, _SWITCHES):
                level = "warning" if key == "disabledHooks" else "fault"
                cure = f"Remove `{key}` from that file."
                yield level, f"Hooks of Copilot CLI are switched off by {path}.", cure
        if (top := head.git_top(root)) and top != root and not self.is_hooked(top):
            found = "Copilot CLI reads hooks only at the top of the repository, so it is not gated."
            cure = f"Run `phasegate init --host {self.host.name}` in {top}, or copy {self.name} there."
            yield "fault", found, cure
        trusted = [str(each) for settings in files.values() for each in settings.get("trustedFolders") or ()]
        if not set(map(os.path.realpath, trusted)) & set(disk.upwards(root)):
            cure = "Start it here, and say that you trust the folder for future sessions too."
            yield "warning", "Copilot CLI gates nothing until you trust this folder.", cure


SETUP = CopilotSetup(HOST)
