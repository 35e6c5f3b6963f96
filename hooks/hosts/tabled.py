"""A host that a few tables describe: its events, its tools, and their arguments."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from phasegate.events.event import Actor, digest, encode
from phasegate.hooks import patches
from phasegate.hooks.call import AFTER, BEFORE, OTHER, PROMPT, START, TURN_END, Call, Outcome, Reply
from phasegate.hooks.changes import Change, Edit
from phasegate.hooks.hosts import unknown
from phasegate.hooks.hosts.host import EVENT_KEY, Host, PayloadError
from phasegate.statemachine import system
from phasegate.statemachine.text import visible

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import Json

WRITE, EDIT, DELETE, CHANGE = "write", "edit", "delete", "change"  # the last in some way that is not known
SHELL, POWERSHELL, TERMINAL = "shell", "powershell", "terminal"  # the last is whichever the system has
PATCH, HARMLESS, OPAQUE = "patch", "harmless", "opaque"  # what the last changes is found out afterwards

SKILL = ".agents/skills/phasegate"


class Tabled(Host):
    shipped: Mapping[str, str] = {f"{SKILL}/SKILL.md": "skills/phasegate/SKILL.md"}
    own_folders: tuple[str, ...] = (SKILL,)

    moments: Mapping[str, str] = {}  # by the events that we ask for. The first is the gate
    also_known: Mapping[str, str] = {}  # and by those that a user may have added
    tools: Mapping[str, str] = {}
    keys: Mapping[str, str] = {}
    """The names that its tools have for: path, content, old, new, all, patch, command, folder. Spaces part several."""
    programs: tuple[str, ...] = ()  # that start it
    hookless = ""  # what in such a command makes it run without our hooks

    def __init__(self) -> None:
        self.process = rf"(^|/)({'|'.join(self.programs)})(\.exe|\.js)?$" if self.programs else ""

    # What each has of its own.

    def read(self, payload: Json, call: Call) -> None:
        """Fill in a call whose event is known."""
        raise NotImplementedError

    def output(self, event: str, denial: str | None, for_agent: str, for_human: str) -> list[Json]:
        """The lines of a reply. An allowed call gets no decision: "allow" would skip the user's own prompt.

        Nor may it have any other key: with one that it does not know, Codex would drop a denial.
        """
        specific = {"additionalContext": for_agent} if for_agent else {}
        if denial:
            specific = {"permissionDecision": "deny", "permissionDecisionReason": denial}
        output: Json = {"hookSpecificOutput": {"hookEventName": event, **specific}} if specific else {}
        output |= {"systemMessage": for_human} if for_human else {}
        return [output] if output else []

    def going_on(self, reason: str) -> Json:
        """The reply to the end of a turn that sends the agent back."""
        return {"decision": "block", "reason": reason}

    def outcome(self, payload: Json) -> Outcome:
        raise NotImplementedError

    def targets(self, path: str, cwd: str, kind: str) -> list[str]:
        """The files that a tool may take this path for."""
        return list(dict.fromkeys(system.located(each, cwd) for each in (path, os.path.expanduser(path))))

    def is_powershell(self, command: str) -> bool:
        """Of a command for its `TERMINAL`. No host says which shell that has, but PowerShell has no heredoc."""
        return system.NAME == "Windows" and not has_heredoc(command)

    # What all share.

    def event_in(self, text: str) -> str:
        match = re.search(rf'(?<!\\)"{EVENT_KEY}"\s*:\s*"?([\w.]*)', text)
        return match[1] if match else ""

    def event_of(self, payload: Json) -> str:
        return str(payload.get(EVENT_KEY) or "")

    def moment_of(self, event: str) -> str:
        return self._known_moment(event) or BEFORE

    def parse(self, payload: object, text: str) -> Call:
        if not isinstance(payload, dict) or not (event := self.event_of(payload)):
            raise PayloadError
        if not isinstance(cwd := payload.get("cwd") or os.getcwd(), str):
            raise PayloadError("`cwd` is not text")
        actor: Actor = {"kind": "agent", "name": self.name, "channel": "hook"}
        moment = self._known_moment(event)
        call = Call(moment or OTHER, cwd, actor)
        call.host, call.event, call.delivery = self.name, event, digest(text.strip())
        call.has_failed = event.endswith("Failure")
        call.is_continued = bool(payload.get("stop_hook_active") or payload.get("loop_count"))
        if not moment:
            call.unknown = unknown.objection(event, payload, is_known_event=False)
        elif moment != OTHER:
            self.read(payload, call)
        return call

    def render(self, event: str, reply: Reply) -> tuple[str, int]:
        """An event that is not known is answered as the gate is, and with the exit code that blocks."""
        for_agent, for_human = visible("\n\n".join(reply.for_agent)), visible("\n".join(reply.for_human))
        denial = reply.denial and "\n\n".join(filter(None, [visible(reply.denial), for_agent]))
        moment = self._known_moment(event)
        if denial and moment == TURN_END:
            return json.dumps(self.going_on(denial)), 0
        if denial or moment not in (BEFORE, AFTER, START, PROMPT):
            for_agent = ""
        lines = self.output(event if moment else next(iter(self.moments)), denial, for_agent, for_human)
        return "\n".join(map(json.dumps, lines)), 2 if denial and not moment else 0

    def evasion(self, program: str, arguments: list[str], text: str) -> str | None:
        is_hookless = program.removesuffix("@latest") in self.programs and re.search(self.hookless, text)
        return "a nested client that runs without the hooks" if is_hookless else None

    def identify(self, call: Call, session: object, use: object = None) -> None:
        """Say which conversation a call is of and, if the host has a name for it, which use of a tool."""
        call.chat = digest(str(session))[:16]
        call.id = digest(encode([session, use]))[:32] if use else None

    def take_tool(self, call: Call, name: str, given: object, payload: Json) -> None:
        """`name` is the host's own or, for an MCP server's tool, `mcp__SERVER__TOOL`."""
        kind = PATCH if isinstance(given, str) and "*** " in given else self.tools.get(name)
        if kind == HARMLESS:
            call.moment = OTHER
            return
        if kind == PATCH:
            patch = given if isinstance(given, str) else self._text(given, "patch")
            call.changes = patches.changes_in(patch, call.cwd)
            if not call.changes:
                raise PayloadError("the patch names no file, as `*** Update File: PATH` would")
        elif kind in (SHELL, POWERSHELL, TERMINAL):
            call.command = self._text(given, "command")
            call.is_powershell = self.is_powershell(call.command) if kind == TERMINAL else kind == POWERSHELL
            call.project_dir = call.project_dir or call.cwd
            call.cwd = os.path.normpath(system.located("".join(self._texts(given, "folder")[:1]), call.cwd))
            call.outcome = self.outcome(payload) if call.moment == AFTER else None
            call.is_background = bool(call.outcome and call.outcome.may_go_on)
        elif kind and kind != OPAQUE:
            call.changes = self._changes(kind, given, call.cwd)
        else:
            call.tool = name, given if isinstance(given, dict) else {"text": given} if given else {}
            if call.moment == BEFORE and not (kind or name.startswith("mcp__")):
                use = {"tool": name, "input": call.tool[1]}
                call.unknown = unknown.objection(call.event, use, is_known_event=True)
        what = [call.chat, call.cwd, call.command, call.tool, [change.path for change in call.changes]]
        call.id = call.id or digest(json.dumps(what, sort_keys=True))[:32]

    def _known_moment(self, event: str) -> str | None:
        return self.moments.get(event) or self.also_known.get(event)

    def _changes(self, kind: str, given: object, cwd: str) -> list[Change]:
        if not (paths := self._texts(given, "path")) or not all(path.strip("\0") for path in paths):
            raise PayloadError(f"`{self.keys['path'].split()[0]}` is missing, or is no path")
        found = [target for path in paths for target in self.targets(path, cwd, kind)]
        if any("\0" in path for path in found):
            raise PayloadError("a path holds a null character")
        return [Change(path, kind == DELETE, edits=self._edits(kind, given, path)) for path in found]

    def _edits(self, kind: str, given: object, path: str) -> list[Edit] | None:
        whole, old, new = (self._texts(given, key) for key in ("content", "old", "new"))
        if kind == WRITE and len(whole) == 1:
            return [(None, whole[0], False)]
        if kind == EDIT and len(old) == len(new) == 1 and (old[0] or not os.path.exists(path)):
            return [(old[0], new[0], isinstance(given, dict) and bool(given.get(self.keys.get("all"))))]
        return None

    def _texts(self, given: object, what: str) -> list[str]:
        values = map(given.get, self.keys.get(what, "").split()) if isinstance(given, dict) else ()
        return [each for each in values if isinstance(each, str)]

    def _text(self, given: object, what: str) -> str:
        if not (texts := self._texts(given, what)):
            raise PayloadError(f"`{self.keys[what].split()[0]}` is missing or of the wrong type")
        return "\n".join(texts)


def has_heredoc(command: str) -> bool:
    """With its end, and before any text of several lines in PowerShell's quotes, which could hold one."""
    start = re.search(r"""@['"]\r?\n|<<-? *['"\\]?([A-Za-z_]\w*)""", command)
    return bool(start and start[1] and start[1] in map(str.strip, command[start.end() :].splitlines()[1:]))


def local_path(text: str) -> str:
    """The file that an editor means by a path or a URI. On Windows, either may have a slash before its drive."""
    if uri := re.match(r"([A-Za-z][\w+.-]+):(?://([^/]*))?(/[^?#]*)", text):
        server = f"//{uri[2]}" if system.NAME == "Windows" and uri[1].lower() == "file" and uri[2] else ""
        text = server + re.sub(r"(?:%[\da-fA-F]{2})+", _unescaped, uri[3])
    return re.sub(r"^/(?=[A-Za-z]:)", "", text) if system.NAME == "Windows" else text


def _unescaped(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("%", "")).decode(errors="replace")
