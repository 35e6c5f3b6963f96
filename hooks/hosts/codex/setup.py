"""Codex's hook file, and the settings that decide whether it runs."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import tomllib
from collections.abc import Iterator

from phasegate.events.errors import Error
from phasegate.hooks.hosts.codex import HOST
from phasegate.hooks.hosts.hook_files import PROGRAM, JsonHooks, entries, names_us, objection
from phasegate.hooks.hosts.host import EVENT_KEY, Finding, part
from phasegate.statemachine import disk, system
from phasegate.statemachine.git import head
from phasegate.statemachine.shapes import Json

_TYPES = ("command", "mcp_tool", "prompt", "agent")
_TRUST = "Start Codex here, trust the folder, and trust each of phasegate's hooks under /hooks."


class CodexSetup(JsonHooks):
    windows_key = "commandWindows"

    def sample(self, cwd: str, path: str) -> Json:
        given = {"command": f"*** Begin Patch\n*** Add File: {path}\n+\n*** End Patch\n"}
        return {EVENT_KEY: "PreToolUse", "cwd": cwd, "tool_name": "apply_patch", "tool_input": given}

    def spelled(self, command: str) -> str:
        """Codex uses the user's own shell, and takes a syntax error for a pass."""
        return f"sh -c {shlex.quote(command)}"

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        if path.lower().endswith(".toml"):
            return objection(_guarded_part, before, after, "`features.hooks` and what is trusted")
        if names_us(before) or names_us(after):
            return "only a human may change it, as Codex skips all of its hooks for a mistake in one"
        return super().objection(path, before, after)

    def flaws(self, content: bytes) -> Iterator[str]:
        yield from super().flaws(content)
        if not names_us(content):
            return
        settings = self.parsed(content)
        yield from (f"the key {json.dumps(key)}" for key in settings if key not in ("hooks", "description"))
        for event, entry in entries(settings):
            if entry.get("type") not in _TYPES:
                yield f"a hook of the type {json.dumps(entry.get('type'))} under {json.dumps(event)}"
            if type(entry.get("timeout") or 0) is not int:
                yield f"a timeout that is no whole number under {json.dumps(event)}"

    def left_to_do(self, root: str) -> Iterator[Finding]:
        yield from super().left_to_do(root)
        user, project = self.host.users_settings()[1], os.path.join(root, self.host.settings_files[1])
        configs = [(path, _config(path)) for path in (user, project)]
        switches = [(path, is_on) for path, config in configs for is_on in _features(config)]
        if switches and not switches[-1][1]:
            cure = "Remove `hooks` from its `features`."
            yield "fault", f"Codex's hooks are switched off by {switches[-1][0]}.", cure
        states = self._states(root, part(configs[0][1], "hooks", "state"))
        if any(state.get("enabled") is False for state, _ in states):
            yield "fault", "A hook of phasegate's is switched off in Codex.", "Switch it on under /hooks."
        elif not all(state.get("trusted_hash") == wanted for state, wanted in states):
            found = "Codex gates nothing until you trust its hooks, and again after they change."
            yield "warning", found, _TRUST

    def _states(self, root: str, known: Json) -> list[tuple[Json, str]]:
        """For each of our hooks: what Codex keeps on it, here or in the first tree, and the hash that trusts it."""
        top, trees = head.git_top(root) or root, [root]
        if main := head.main_tree(top):
            trees.append(os.path.join(main, disk.way_to(root, top)))
        paths = [os.path.normpath(os.path.join(tree, self.name)) for tree in trees]
        return [
            (next(filter(None, (part(known, f"{path}:{place}") for path in paths)), {}), wanted)
            for place, wanted in self._our_places(self.parsed(self.read(root))).items()
        ]

    def _our_places(self, settings: Json) -> dict[str, str]:
        """For each of our hooks: how Codex names it in its list of trusted ones, and the hash that it keeps there."""
        return {
            f"{_snake(event)}:{at}:{within}": _hash(event, group, entry)
            for event, groups in settings.get("hooks", {}).items()
            for at, group in enumerate(groups)
            for within, entry in enumerate(group.get("hooks", []))
            if PROGRAM in str(entry.get("command"))
        }


def _hash(event: str, group: Json, entry: Json) -> str:
    """It is of the command that this system runs."""
    entry = dict(entry)
    if (command := entry.pop(CodexSetup.windows_key, None)) and system.NAME == "Windows":
        entry["command"] = command
    known = {**group, "event_name": _snake(event), "hooks": [{"async": False, **entry}]}
    text = json.dumps(known, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _snake(event: str) -> str:
    return re.sub("(?<=.)([A-Z])", r"_\1", event).lower()


def _config(path: str) -> Json:
    try:
        return tomllib.loads((disk.read(path) or b"").decode("utf-8-sig"))
    except ValueError as error:
        raise Error(f"{path} is not valid TOML ({error}), so Codex will not start. Fix it.") from None


def _features(config: Json) -> list[object]:
    return [value for key, value in part(config, "features").items() if key in ("hooks", "codex_hooks")]


def _guarded_part(content: bytes | None) -> Json | None:
    try:
        config = tomllib.loads((content or b"").decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    profiles = (part(config, "profiles", name) for name in part(config, "profiles"))
    return {
        "off": [value for each in (config, *profiles) for value in _features(each) if value is not True],
        "trust": [part(config, "hooks", "state"), part(config, "projects")],
        "others": [config.get(key) for key in ("allow_managed_hooks_only", "project_root_markers")],
    }


SETUP = CodexSetup(HOST)
