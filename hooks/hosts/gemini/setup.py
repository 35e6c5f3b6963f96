"""Gemini CLI's settings, as far as they hold our hooks and decide whether they run."""

from __future__ import annotations

import os
from collections.abc import Iterator

from phasegate.hooks.hosts.gemini import HOST
from phasegate.hooks.hosts.hook_files import PROGRAM, SECONDS, JsonHooks
from phasegate.hooks.hosts.host import EVENT_KEY, Finding
from phasegate.statemachine import disk
from phasegate.statemachine.shapes import Json

_NAME = "phasegate"


class GeminiSetup(JsonHooks):
    with_comments = True
    switch = "`hooksConfig`"

    def sample(self, cwd: str, path: str) -> Json:
        given = {"file_path": path, "content": ""}
        return {EVENT_KEY: "BeforeTool", "cwd": cwd, "tool_name": "write_file", "tool_input": given}

    def listed(self, commands: Json, is_gate: bool) -> Json:
        return {"hooks": [{"name": _NAME, "type": "command", **commands, "timeout": SECONDS * 1000}]}

    def switches(self, settings: Json) -> bool:
        """Whether they switch our hooks off. Earlier versions had these keys under `hooks`."""
        return any(
            each.get("enabled", True) is not True or any(map(_names_ours, each.get("disabled", ())))
            for each in (settings.get("hooksConfig", {}), settings.get("hooks", {}))
        )

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        is_trust = path == self.host.users_settings()[1]
        return "only a human may change it" if is_trust else super().objection(path, before, after)

    def left_to_do(self, root: str) -> Iterator[Finding]:
        yield from super().left_to_do(root)
        user, trusted = self.host.users_settings()
        for path in (user, os.path.join(root, self.name)):
            if self.switches(self.parsed(disk.read(path), path)):
                yield "fault", f"Gemini CLI's hooks are switched off by {path}.", "Mend its `hooksConfig`."
        levels = self.parsed(disk.read(trusted), trusted)
        levels |= {os.path.dirname(path): "TRUST_FOLDER" for path in levels if levels[path] == "TRUST_PARENT"}
        nearest = next(filter(None, map(levels.get, disk.upwards(root))), None)
        if nearest not in ("TRUST_FOLDER", "TRUST_PARENT"):
            cure = "Start it in this folder, not below it, and say that you trust it."
            yield "warning", "Gemini CLI gates nothing until you trust this folder.", cure


def _names_ours(name: object) -> bool:
    return name == _NAME or PROGRAM in str(name)


SETUP = GeminiSetup(HOST)
