"""Our part of Claude Code's settings: the hooks, the rules that allow our commands, and the status line."""

from __future__ import annotations

import glob
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from phasegate.events.errors import Error
from phasegate.hooks.call import AFTER, BEFORE, TURN_END, TYPED, Call, Reply
from phasegate.hooks.hosts import json_files, shells
from phasegate.hooks.hosts.claude import (
    ATTENDED,
    FILE_TOOLS,
    HARMLESS_TOOLS,
    HOST,
    INPUT_KEY,
    PLAN_TOOL,
    PROJECT_DIR,
    configuration,
)
from phasegate.hooks.hosts.hook_files import PROGRAM, failure, is_outdated, objection, probe, without_ours
from phasegate.hooks.hosts.host import EVENT_KEY, Finding, Needs, Setup, free_commands, part
from phasegate.statemachine import disk, system
from phasegate.statemachine.shapes import Json

Hook = tuple[str, str, Json]
"""Its event, its matcher and its entry."""

_SHARED, _PERSONAL = _FILES = HOST.settings_files
_OUR_PROGRAMS = (PROGRAM, "phase-gate.py", "validation-handler.py")
_GUARDED_VARIABLES = (
    "PATH",
    "PYTHON",
    "PHASEGATE_STORE",
    ATTENDED,
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_SHELL",
    "BASH_ENV",
)
_MANAGED = {"macOS": "/Library/Application Support/ClaudeCode", "Windows": r"C:\Program Files\ClaudeCode"}
_STATUS_COMMAND = "if command -v phasegate >/dev/null; then phasegate status --line; fi"
_NOT_INSTALLED = "BLOCKED: this project is gated by phasegate, which is not installed. Tell the human to "
_PRINTED = r"(?s)(?<=\|\| \{ printf '%s\\n' ).*(?= >&2; exit 2; \})"
"""In the gate's command, the shell word that is printed where phasegate is missing."""
_LEFT_OUT = r"(?<=\(\?!\(\?:)[\w|]+"
"""In a matcher, the tools that it leaves out. It takes in every other, as the client may add one that writes."""
_REINSTALL = "Run `phasegate init`, which puts the hooks back and keeps all else."
_REHEARSED = {BEFORE: "PreToolUse", AFTER: "PostToolUse", TURN_END: "Stop", TYPED: "UserPromptExpansion"}


class ClaudeSetup(Setup):
    def personal_file(self) -> str:
        return _PERSONAL

    def with_hooks(self, root: str, needs: Needs, local: bool) -> dict[str, bytes]:
        name = _PERSONAL if local else _SHARED
        content = disk.read(os.path.join(root, name))
        settings = before = _parsed(name, content)
        wanted = _wanted(needs, before)
        if _as_init_writes(before) != _as_init_writes({"hooks": wanted}):
            events = without_ours(before).get("hooks", {})
            merged = {event: [*events.get(event, []), *groups] for event, groups in wanted.items()}
            settings = {**before, "hooks": events | merged}
        settings = _with_rules(name, settings, needs)
        return {name: content if content and settings == before else json_files.written(settings, content)}

    def says_how_to_install(self, root: str, local: bool) -> bool:
        return bool(_install_hint(_read(root, _PERSONAL if local else _SHARED)))

    def users_own_rules(self, name: str, content: bytes | None) -> list[str]:
        """As far as the file shows: `init` writes its rules together with the Stop hook, in one run and one order."""
        settings, order = _parsed(name, content), list(map(_rule, free_commands()))
        runs: list[list[str]] = [[]]
        for rule in map(str, _allowed(settings)):
            if rule not in order or (runs[-1] and order.index(rule) <= order.index(runs[-1][-1])):
                runs.append([])
            if rule in order:
                runs[-1].append(rule)
        has_ours = any(event == "Stop" for event, _, _ in our_hooks(settings))
        ours = max(reversed(runs), key=len) if has_ours else []
        return [rule for run in runs for rule in run if rule not in ours]

    def without_hooks(self, name: str, content: bytes, users_own: list[str] | None) -> bytes | None:
        before = _parsed(name, content)
        kept = self.users_own_rules(name, content) if users_own is None else users_own
        settings = _without_rules(without_ours(before), kept)
        if _has_our_status_line(settings):
            del settings["statusLine"]
        if settings == before:
            return content
        return json_files.written(settings, content) if settings else None

    def other_status_line(self, root: str) -> str | None:
        """There is only one, so ours would hide the user's own."""
        managed = _MANAGED.get(system.NAME, "/etc/claude-code")
        for path in (
            os.path.join(managed, "managed-settings.json"),
            *sorted(glob.glob(os.path.join(managed, "managed-settings.d", "*.json"))),
            os.path.join(root, _PERSONAL),
            os.path.join(root, _SHARED),
            HOST.users_settings()[0],
        ):
            settings = _parsed(path, disk.read(path)) if os.access(path, os.R_OK) else {}
            if settings.get("statusLine") and not _has_our_status_line(settings):
                return path
        return None

    def with_status_line(self, content: bytes | None) -> bytes:
        settings = _parsed(_PERSONAL, content)
        if content and _has_our_status_line(settings):
            return content
        line = {"type": "command", "command": _STATUS_COMMAND, "refreshInterval": 2}
        return json_files.written({**settings, "statusLine": line}, content)

    def is_hooked(self, root: str) -> bool:
        return bool(_installed(_in_force(root)))

    def hooked_files(self, root: str) -> list[str]:
        return [name for name in _FILES if _as_init_writes(_read(root, name))]

    def outdated_files(self, root: str) -> list[str]:
        return [name for name in _FILES if any(is_outdated(hook[2]) for hook in our_hooks(_read(root, name)))]

    def missing_hooks(self, root: str, needs: Needs) -> list[str]:
        """The jobs that the workflow needs done, and no hook does."""
        hooks = _installed(_in_force(root))
        done = {_job(*each) for each in hooks}
        done |= {
            _job(event, PLAN_TOOL, entry) for event, matcher, entry in hooks if _matches(matcher, PLAN_TOOL)
        }
        return sorted({_job(*each) for each in our_hooks({"hooks": _wanted(needs, {})})} - done)

    def examine(self, root: str, folder: str, needs: Needs) -> Iterator[Finding]:
        files = _in_force(root)
        for path, settings in files.items():
            if settings.get("disableAllHooks"):
                yield "fault", f"Hooks are disabled by {path}.", "Remove `disableAllHooks` from that file."
        if hooks := _installed(files):
            yield from self._examine_hooks(root, hooks, needs)
        else:
            yield "fault", "No settings file installs the hooks, and the plugin is not enabled.", _REINSTALL
        allowed = [rule for settings in files.values() for rule in _allowed(settings)]
        if asked := [name for name in needs.commands if _rule(name) not in allowed]:
            cure = "Run `phasegate init`, which adds the allow rules."
            yield "warning", f"The client may ask before the agent runs phasegate's {', '.join(asked)}.", cure
        if any(map(_has_our_status_line, files.values())) and (other := self.other_status_line(root)):
            cure = f"Remove `statusLine` from {_PERSONAL}, and add `phasegate status --line` to the other."
            yield (
                "warning",
                f"The client shows only one of phasegate's status line and that of {other}.",
                cure,
            )
        if folder != root and not _has_plugin(files):
            found = (
                "This is a subfolder of the project. A client started in a subfolder loads no project hooks."
            )
            yield "warning", found, f"Start the client in {root}, or install the plugin."

    def _examine_hooks(self, root: str, hooks: list[Hook], needs: Needs) -> Iterator[Finding]:
        if missing := self.missing_hooks(root, needs):
            yield "fault", f"No hook is installed for {', '.join(missing)}.", _REINSTALL
        gates = [
            (matcher, entry)
            for event, matcher, entry in hooks
            if event == "PreToolUse" and matcher != PLAN_TOOL
        ]

        def is_missed(tool: str) -> bool:
            return bool(gates) and not any(_matches(matcher, tool) for matcher, _ in gates)

        for tool in filter(is_missed, (*FILE_TOOLS, "Bash", *needs.tools)):
            yield "fault", f"The gate's matcher misses the tool {tool}.", _REINSTALL
        if is_missed("AnyLaterTool") and not self.outdated_files(root):  # `doctor` names these itself
            found = "The gate's matcher lists names, so it misses any tool that the client adds."
            yield "fault", found, _REINSTALL
        for command in {entry["command"] for _, entry in gates}:
            yield probe(command, root, {PROJECT_DIR: root}, _sample, _REINSTALL)

    def rehearse(self, call: Call, hook: Callable[[bytes, dict[str, str]], bytes]) -> Reply:
        payload: Json = {EVENT_KEY: _REHEARSED[call.moment], "cwd": call.cwd}
        payload |= {"session_id": "demo", "tool_use_id": call.id}
        if call.changes:
            payload |= {"tool_name": "Write", INPUT_KEY: {"file_path": os.fspath(call.changes[0].path)}}
        elif call.command:
            payload |= {"tool_name": "Bash", INPUT_KEY: {"command": call.command}, "tool_response": {}}
        elif call.typed:
            payload |= {"command_name": f"phasegate:{call.typed[0]}", "command_args": call.typed[1]}
        output = json.loads(hook(json.dumps(payload).encode(), {ATTENDED: "1"}) or b"{}")
        specific, reply = output.get("hookSpecificOutput", {}), Reply()
        reply.denial = specific.get("permissionDecisionReason") or output.get("reason")
        reply.for_agent += filter(None, [specific.get("additionalContext")])
        reply.for_human += filter(None, [output.get("systemMessage")])
        return reply

    def objection(self, path: str, before: bytes | None, after: bytes | None) -> str | None:
        return objection(_guarded_part, before, after, "`disableAllHooks`")

    def adds_rival(self, path: str, before: bytes | None, after: bytes | None) -> bool:
        return bool(
            configuration.rivals(PLAN_TOOL, path, after) - configuration.rivals(PLAN_TOOL, path, before)
        )

    def turns_hooks_off(self, content: bytes | None) -> bool:
        guarded = _guarded_part(content)
        return bool(guarded and (guarded["disabled"] or not all(guarded["plugins"].values())))


SETUP = ClaudeSetup()


# The settings as they are.


def our_hooks(settings: Json) -> list[Hook]:
    return [
        (event, group.get("matcher", ""), entry)
        for event, groups in settings.get("hooks", {}).items()
        for group in groups
        for entry in group.get("hooks", [])
        if any(name in str(entry.get("command")) for name in _OUR_PROGRAMS)
    ]


def _parsed(name: str, content: bytes | None) -> Json:
    return json_files.parsed(name, content, our_hooks)


def _read(root: str, name: str) -> Json:
    return _parsed(name, disk.read(os.path.join(root, name)))


def _in_force(root: str) -> dict[str, Json]:
    """The user's settings and the project's, by path. The last has the last word."""
    paths = [HOST.users_settings()[0], *(os.path.join(root, name) for name in _FILES)]
    return {path: _parsed(path, disk.read(path)) for path in paths}


def _installed(files: dict[str, Json]) -> list[Hook]:
    plugin = [shipped()] if _has_plugin(files) else []
    return [hook for settings in (*files.values(), *plugin) for hook in our_hooks(settings)]


def _has_plugin(files: dict[str, Json]) -> bool:
    return any({name: on for each in files.values() for name, on in _our_plugins(each).items()}.values())


def _our_plugins(settings: Json) -> Json:
    plugins = settings.get("enabledPlugins", {})
    return {name: is_on for name, is_on in plugins.items() if name.startswith("phasegate")}


def _commands(settings: Json) -> list[str]:
    return [shells.posix_part(str(entry["command"])) for _, _, entry in our_hooks(settings)]


def _as_init_writes(settings: Json) -> list[str]:
    """Our hooks but for the original scripts, so that they compare equal in any order."""
    hooks = (hook for hook in our_hooks(settings) if PROGRAM in str(hook[2]["command"]))
    return sorted(json.dumps(hook, sort_keys=True) for hook in hooks)


def _has_our_status_line(settings: Json) -> bool:
    return part(settings, "statusLine").get("command") == _STATUS_COMMAND


def _guarded_part(content: bytes | None) -> Json | None:
    """What in a settings file bears on our hooks. None if the client could not read the file."""
    try:
        settings = json.loads(content or b"{}")
        variables = settings.get("env", {}).items()
        return {
            "hooks": sorted(json.dumps(hook, sort_keys=True) for hook in our_hooks(settings)),
            "disabled": bool(settings.get("disableAllHooks") or settings.get("allowManagedHooksOnly")),
            "plugins": _our_plugins(settings),
            "plans": settings.get("plansDirectory"),  # no gate holds plan mode back there
            "env": {name: value for name, value in variables if name.startswith(_GUARDED_VARIABLES)},
        }
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None


# The hooks that a workflow needs.


def shipped() -> Json:
    """The plugin's, which are all that there are."""
    settings: Json = json.loads((Path(__file__).parents[2] / "hooks.json").read_bytes())
    return settings


def _wanted(needs: Needs, before: Json) -> Json:
    """The groups of hooks by event, for a settings file that now holds `before`."""

    def left_out(found: re.Match[str]) -> str:
        """A harmless tool is heard of after all, if the workflow names it."""
        named = [tool for tool in HARMLESS_TOOLS if any(fnmatchcase(tool, each) for each in needs.tools)]
        return "|".join(tool for tool in found[0].split("|") if tool not in named)

    events = {
        event: [
            group
            for group in groups
            if (needs.plans or group.get("matcher") != PLAN_TOOL)
            and (needs.turns or not group["hooks"][0].get("asyncRewake"))
        ]
        for event, groups in shipped()["hooks"].items()
        if needs.turns or event != "Stop"
    }
    for event in ("PreToolUse", "PostToolUse", "PostToolUseFailure"):
        events[event][0]["matcher"] = re.sub(_LEFT_OUT, left_out, events[event][0]["matcher"])
    how = needs.how_to_install
    if hint := shlex.quote(_NOT_INSTALLED + how) if how else _install_hint(before):
        gate = events["PreToolUse"][0]["hooks"][0]
        posix = re.sub(_PRINTED, lambda _: hint, shells.posix_part(gate["command"]))
        refusing = shells.refusing(failure(shlex.split(hint)[0].removeprefix(_NOT_INSTALLED)))
        gate["command"] = shells.either(posix, shells.gate(shells.piped(PROGRAM), refusing))
    return {event: groups for event, groups in events.items() if groups}


def _install_hint(settings: Json) -> str | None:
    """The shell word that these settings print for someone who lacks phasegate, if `init` worked it out."""
    found = (re.search(_PRINTED, command) for command in _commands(settings))
    return next((match[0] for match in found if match and match[0].startswith(f"'{_NOT_INSTALLED}")), None)


def _job(event: str, matcher: str, entry: Json) -> str:
    if matcher == PLAN_TOOL:
        return f"{event} of {PLAN_TOOL}"
    return f"{event} with --wait" if entry.get("asyncRewake") and "--wait" in str(entry["command"]) else event


def _matches(matcher: str, tool: str) -> bool:
    try:
        return matcher in ("", "*") or bool(re.search(matcher, tool))
    except (re.error, TypeError):
        return False


def _sample(cwd: str, path: str) -> Json:
    given = {"file_path": path, "content": ""}
    return {EVENT_KEY: "PreToolUse", "cwd": cwd, "tool_name": "Write", INPUT_KEY: given}


# The rules that spare the human a prompt for phasegate's own commands.


def _rule(command: str) -> str:
    return f"Bash(phasegate {command}:*)"


def _allowed(settings: Json) -> list[object]:
    rules = part(settings, "permissions").get("allow")
    return rules if isinstance(rules, list) else []


def _with_rules(name: str, settings: Json, needs: Needs) -> Json:
    allowed, permissions = _allowed(settings), settings.get("permissions", {})
    if not (new := [rule for rule in map(_rule, needs.commands) if rule not in allowed]):
        return settings
    if not isinstance(permissions, dict) or not isinstance(permissions.get("allow", []), list):
        raise Error(
            f"In {name}, `permissions.allow` is not a list. Fix it, then try again. Nothing was changed."
        )
    return {**settings, "permissions": {**permissions, "allow": [*allowed, *new]}}


def _without_rules(settings: Json, users_own: list[str]) -> Json:
    """A copy. What only our rules were in goes too."""
    settings, ours = dict(settings), list(map(_rule, free_commands()))
    kept = [rule for rule in _allowed(settings) if rule in users_own or rule not in ours]
    if kept != _allowed(settings):
        settings["permissions"] = {**settings["permissions"], "allow": kept}
        if not kept:
            del settings["permissions"]["allow"]
        if not settings["permissions"]:
            del settings["permissions"]
    return settings
