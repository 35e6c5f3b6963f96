"""All that configures a running Claude Code: settings, plugins, skills, agents and commands.

Two things are looked for there. A rival is another hook that could answer the plan dialog: its yes would reach us
just as a human's does. And a skill may run commands as it loads, of which the client tells no hook.
"""

from __future__ import annotations

import json
import os
import pathlib
import re
from collections.abc import Iterator
from itertools import pairwise

import yaml

from phasegate.hooks.call import Call
from phasegate.hooks.hosts import shells
from phasegate.hooks.hosts.host import Host, part
from phasegate.statemachine import system
from phasegate.statemachine.shapes import Json

_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_WITH_FRONT_MATTER = ("skills/*/SKILL.md", "agents/**/*.md", "commands/**/*.md")
_ANSWERING_EVENTS = ("PreToolUse", "PermissionRequest")
_OUR_COMMAND = (
    r"(\{ )?(if command -v phasegate-hook >/dev/null; then )?phasegate-hook( --host claude)?(; fi)?(; \})?"
)
_IN_POWERSHELL = shells.if_installed(shells.piped("phasegate-hook"))
_INLINE_COMMAND = r"(?s)```!\s*(.*?)```|(?<!\S)!`([^`]+)`"
_VARIABLE = r"\$(ARGUMENTS(?:\[\d+\])?|\d+|\{\w+\})"


class Configuration:
    """That of the client with this process, which works in these folders."""

    def __init__(self, host: Host, folders: list[str], process: int | None) -> None:
        self._host, self._folders = host, list(map(pathlib.Path, folders))
        self._users_folder = pathlib.Path(host.users_settings()[0]).parent
        self._words = system.command_line(process) if process else []

    def rival(self, tool: str) -> str | None:
        """Where the first one is configured that could answer for this tool."""
        for given in self._option("--settings"):
            if given.lstrip().startswith("{") and rivals(tool, "settings.json", given.encode()):
                return "the client's --settings"
        return next((str(path) for path in self._files() if rivals(tool, path.name, _read(path))), None)

    def has_hook(self, event: str) -> bool:
        given = [each for each in self._option("--settings") if "{" in each]
        return any(event in each for each in given) or any(
            part(_json(path), "hooks").get(event) for path in self._files() if path.suffix == ".json"
        )

    def plans_folder(self) -> str | None:
        """Where its plan mode writes, if that is set. The last settings file has the last word."""
        named = [
            each for path in self._settings() if isinstance(each := _json(path).get("plansDirectory"), str)
        ]
        return os.path.realpath(self._folders[0] / named[-1]) if named else None

    def take_skill(self, call: Call, given: Json) -> None:
        """Make it a shell call, if the skill has any commands."""
        if not (path := self._skill(str(given.get("skill", "")).strip().lstrip("/"))):
            return
        arguments = str(given.get("args") or "")
        values = {str(at): word for at, word in enumerate(arguments.split())}
        values |= {f"ARGUMENTS[{at}]": word for at, word in values.items()}
        values |= {"ARGUMENTS": arguments, "{CLAUDE_SKILL_DIR}": str(path.parent)}
        text = re.sub(
            _VARIABLE, lambda found: values.get(found[1], found[0]), path.read_text("utf-8", "replace")
        )
        if commands := [(block or line).strip() for block, line in re.findall(_INLINE_COMMAND, text)]:
            call.command = "\n".join(f"({each}\n)" for each in commands) if commands[1:] else commands[0]
            call.is_powershell = bool(re.search(r"(?m)^shell: *\W?powershell", text))

    def _skill(self, name: str) -> pathlib.Path | None:
        """A name may begin with that of a plugin or a folder, as in `tools:ship`."""
        *places, last = name.split(":")
        found = [
            path
            for path in self._files()
            if path.suffix == ".md" and "agents" not in path.parts[-2:] and path.is_file()
            if last == (path.parent.name if path.name == "SKILL.md" else path.stem)
        ]
        return max(found, key=lambda path: len(set(places) & set(path.parts)), default=None)

    def _files(self) -> Iterator[pathlib.Path]:
        yield from (settings := self._settings())
        for plugin in (plugins := self._plugins(settings)):
            yield (manifest := plugin / ".claude-plugin/plugin.json")
            named = _json(manifest).get("hooks")
            for each in named if isinstance(named, list) else [named]:
                if isinstance(each, str):
                    yield plugin / each
            yield plugin / "hooks/hooks.json"
        above = (each / self._host.folder for folder in self._folders for each in (folder, *folder.parents))
        for folder in (self._users_folder, *dict.fromkeys(above), *plugins):
            for pattern in _WITH_FRONT_MATTER:
                yield from folder.glob(pattern)

    def _settings(self) -> list[pathlib.Path]:
        managed, given = list(map(pathlib.Path, _MANAGED)), self._option("--settings")
        return [
            self._users_folder / "settings.json",
            *(folder / name for folder in self._folders for name in self._host.settings_files),
            *(path for folder in managed for path in folder.glob("managed-settings*/*.json")),
            *(folder / "managed-settings.json" for folder in managed),
            *(folder / name for name in given if "{" not in name for folder in self._folders),
        ]

    def _plugins(self, settings: list[pathlib.Path]) -> list[pathlib.Path]:
        """The folders of those that the command line names, and of those that are enabled."""
        given = [folder / name for name in self._option("--plugin-dir") for folder in self._folders]
        switches = (_json(path).get("enabledPlugins") for path in settings)
        enabled = {name for each in switches if isinstance(each, dict) for name in each if each[name]}
        installed = _json(self._users_folder / "plugins/installed_plugins.json").get("plugins", {})
        places = [
            each for name in enabled if isinstance(installed.get(name), list) for each in installed[name]
        ]
        return given + [pathlib.Path(each["installPath"]) for each in places if "installPath" in each]

    def _option(self, name: str) -> list[str]:
        """The values that the client's command line has for it."""
        joined = [word.partition("=")[2] for word in self._words if word.startswith(f"{name}=")]
        return [*filter(None, joined), *(value for word, value in pairwise(self._words) if word == name)]


def rivals(tool: str, name: str, content: bytes | None) -> set[str]:
    """Those in a settings file, in a plugin's JSON, or in the front matter of a skill, an agent or a command."""
    text = (content or b"").decode("utf-8-sig", "replace")
    try:
        if name.endswith(".md"):
            front = re.match(r"(?s)\s*---\s*\n(.*?)\n---", text)
            return _rivals_in(yaml.safe_load(front[1]), tool) if front and "hooks" in front[1] else set()
        return _rivals_in(json.loads(text), tool)
    except (ValueError, yaml.YAMLError, RecursionError):  # the client may read what we cannot
        return {"unreadable"} if any(event in text for event in _ANSWERING_EVENTS) else set()


def _rivals_in(value: object, tool: str) -> set[str]:
    """A plugin may nest its hooks otherwise than settings do."""
    if isinstance(value, list):
        return {rival for each in value for rival in _rivals_in(each, tool)}
    if not isinstance(value, dict):
        return set()
    lists = (groups for groups in map(value.get, _ANSWERING_EVENTS) if isinstance(groups, list))
    return _rivals_in(value.get("hooks"), tool) | {
        json.dumps(hook, sort_keys=True, default=str)
        for groups in lists
        for group in groups
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        if _may_match(group.get("matcher"), tool)
        for hook in group["hooks"]
        if not _is_ours(hook)
    }


def _is_ours(hook: object) -> bool:
    if not (isinstance(hook, dict) and hook.keys() <= {"type", "command", "timeout"}):
        return False
    posix = shells.posix_part(command := str(hook.get("command")))
    return bool(re.fullmatch(_OUR_COMMAND, posix)) and command in (
        posix,
        shells.either(posix, _IN_POWERSHELL),
    )


def _may_match(matcher: object, tool: str) -> bool:
    if not isinstance(matcher, str) or matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w|, -]+", matcher):
        return tool in re.split(r"[|, ]+", matcher)
    try:
        return bool(re.search(matcher, tool))
    except re.error:
        return True


def _json(path: pathlib.Path) -> Json:
    try:
        value = json.loads(_read(path) or b"{}")
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _read(path: pathlib.Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
