"""Our plugin for OpenCode. The file is wholly ours."""

from __future__ import annotations

import json
import os
import pathlib
import re
from collections.abc import Iterator

from phasegate.events.errors import Error
from phasegate.hooks.hosts.hook_files import FAILED, HookFile, failure, names_us
from phasegate.hooks.hosts.host import EVENT_KEY, Finding, Needs
from phasegate.hooks.hosts.opencode import HOST
from phasegate.statemachine.shapes import Json

_SWITCHES = ("OPENCODE_PURE", "OPENCODE_DISABLE_PROJECT_CONFIG")


class OpenCodeSetup(HookFile):
    def sample(self, cwd: str, path: str) -> Json:
        output = {"args": {"filePath": path, "content": ""}}
        return {EVENT_KEY: "tool.execute.before", "cwd": cwd, "input": {"tool": "write"}, "output": output}

    def added(self, content: bytes | None, needs: Needs) -> bytes:
        if content and not names_us(content):
            raise Error(
                f"{self.name} is not phasegate's plugin. Rename it, then try again. Nothing was changed."
            )
        wanted = _plugin(needs.how_to_install or self.how_to_install(content))
        return content if content and _text(content) == wanted else wanted.encode()

    def removed(self, content: bytes) -> bytes | None:
        return None if names_us(content) else content

    def how_to_install(self, content: bytes | None) -> str | None:
        said = re.search(
            r'(?m)^const FAILED = ("(?:[^"\\\0-\37]|\\["\\bfnrt]|\\u[\da-f]{4})*")$', _text(content)
        )
        return str(json.loads(said[1])).removeprefix(FAILED) if said else None

    def is_outdated(self, content: bytes | None) -> bool:
        return bool(self.how_to_install(content)) and "const PROGRAM" not in _text(content)

    def missing_hooks(self, root: str, needs: Needs) -> list[str]:
        content = self.read(root)
        return [] if _text(content) == _plugin(self.how_to_install(content)) else [self.name]

    def left_to_do(self, root: str) -> Iterator[Finding]:
        for name in _SWITCHES:
            if os.environ.get(name, "").lower() in ("1", "true"):
                yield "fault", f"With {name} set, OpenCode loads no plugin of the project's.", "Unset it."


def _plugin(how_to_install: str | None) -> str:
    said = json.dumps(failure(how_to_install))
    return pathlib.Path(__file__).with_name("opencode.js").read_text("utf-8").replace('"TELLING"', said)


def _text(content: bytes | None) -> str:
    return (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


SETUP = OpenCodeSetup(HOST)
