"""A tool that the host does not build in, such as an MCP server's, or a call that phasegate does not know.

The workflow may say which files a tool changes, or that it is remote. Otherwise its name and arguments tell.
"""

from __future__ import annotations

import json
import os
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import unquote

from phasegate.events.errors import Error
from phasegate.hooks import gated, guard, notes, projects, push, reviewing, shell, write
from phasegate.hooks.bash import script as bash_script
from phasegate.hooks.call import Call, Outcome, Reply
from phasegate.hooks.changes import Change, Edit, files_in, removals
from phasegate.hooks.hosts import unknown
from phasegate.hooks.messages import by_a_tool, if_remote, own_files
from phasegate.statemachine import disk, system
from phasegate.statemachine.checkout import Checkout
from phasegate.statemachine.gate import matches
from phasegate.statemachine.git import head
from phasegate.statemachine.git.run import Git
from phasegate.statemachine.project import Project
from phasegate.statemachine.shapes import Json, Workflow
from phasegate.statemachine.state import guarded
from phasegate.statemachine.store.journal import Transaction
from phasegate.statemachine.text import quoted

# Words in a tool's name.
_READING = {"get", "read", "list", "search", "show", "status", "log", "diff", "help", "dry", "preview"}
_RUNNING = {
    "shell",
    "bash",
    "sh",
    "terminal",
    "exec",
    "execute",
    "run",
    "command",
    "commands",
    "process",
    "cmd",
}
_WRITING = {
    "write",
    "edit",
    "create",
    "append",
    "patch",
    "replace",
    "insert",
    "update",
    "save",
    "modify",
    "put",
}
_REMOVING = {"delete", "remove", "rm", "unlink", "trash"}
_MOVING = {"move", "rename", "mv"}
_COPYING = {"copy", "cp"}
_MENTIONING = {"comment", "issue", "review", "request", "dry", "preview", "get", "read", "list", "search"}
_FORGE_WRITING = {"create", "update", "delete", "write", "edit", "put", "upload", "remove", "move", "rename"}
_GIT = r"git.*|.*git|gh|jj|gitea|forgejo|bitbucket|codecommit"

# The keys of its arguments, in small letters and with no underscores.
_KINDS = "file|relative|absolute|notebook|target|dir|directory|folder|output|out|local|save"
_PATH = rf"({_KINDS})?(paths?(inproject)?|uri|files?|filenames?)"
_SOURCE = r"(source|src|from|old)(path|file|name|uri)?"
_DESTINATION = r"(destination|dest|dst|to|new|target)(path|file|name|uri)?"
_REPOSITORY = r"repo(sitory)?(name|slug|id)?|project(id|path)?"
_BRANCH = r"(target|new)?(branch|ref)(name)?"
_FOLDER = r"cwd|(working|work)?dir(ectory)?|repo(sitory)?path"


def before(call: Call, projects: projects.Projects, reply: Reply) -> None:
    tool = Tool(call, projects.workflows())
    reviewing.judge_tool(call, tool.words, tool.given, projects.around(), reply)
    _judge(call, tool, projects, reply)
    if call.command is None and not reply.denial:  # or else it has been judged as a shell call
        line = tool.command()
        gated.judge(
            call, None if line is None else bash_script.Script(line, call.cwd), projects.around(), reply
        )
    if call.command is not None or reply.denial:
        return
    for project in _reached(call, tool, projects):
        notes.call_begins(call, project.home)
        with suppress(Error, OSError):  # as for a shell call, the look is a best effort
            if note := project.transact(_look, offline=True):
                notes.put(project.home, call, note)


def after(call: Call, projects: projects.Projects, reply: Reply) -> None:
    tool = Tool(call, projects.workflows())
    for project in projects.around():
        with suppress(Error, OSError):  # the report then says that no end was seen
            notes.run_ends(call, project)
    if tool.is_remote:
        return
    call.command = tool.command()
    if call.command is not None:
        call.outcome = Outcome.unseen()
        shell.after(call, projects, reply)
        return
    for project in _reached(call, tool, projects):
        if notes.get(project.home, call):
            shell.report(call, project, reply)
        else:
            notes.call_ends(call, project.home)
    if any("checks" in each for each in tool.workflows):
        write.check_written(tool.changes(), projects, reply)


def _judge(call: Call, tool: Tool, projects: projects.Projects, reply: Reply) -> None:
    if call.unknown and tool.workflows and not (tool.is_listed or tool.is_remote):
        raise call.unknown
    is_to_a_forge = tool.writes_to_a_forge()
    if is_to_a_forge or (tool.pushes() and not tool.is_remote):
        (_judge_forge_write if is_to_a_forge else _judge_push)(call, tool, projects, reply)
        if not tool.is_listed:
            return
    if tool.is_remote:
        return
    write.judge(call, tool.changes(), projects, reply)
    if not reply.denial and (command := tool.command()) is not None:
        call.command = command
        shell.before(call, projects, reply)
    if reply.denial and tool.workflows and not (tool.is_listed or tool.is_gits or reply.is_of_a_run):
        reply.for_agent.append(if_remote(tool.name))


def _judge_push(call: Call, tool: Tool, projects: projects.Projects, reply: Reply) -> None:
    """A server may lack the agent's variables, and so git's own hook is not counted on."""
    folder = system.located(os.path.expanduser(tool.folder), call.cwd)
    top = head.git_top(os.path.realpath(folder))
    for project in projects.around([folder]):
        if top in (None, head.git_top(project.root)):
            push.refuse(call, project, *by_a_tool(tool.called), reply)


def _judge_forge_write(call: Call, tool: Tool, projects: projects.Projects, reply: Reply) -> None:
    for project in projects.around():
        if not (top := head.git_top(project.root)) or _is_another(project, tool.repository or ""):
            continue
        places = [os.path.join(top, posixpath.normpath(path).lstrip("/")) for path in tool.forge_paths()]
        paths = [path for each in places if (path := disk.relative(each, project.root)) is not None]
        if ours := guard.protected(paths):
            guard.refuse(call, project, ours, own_files(ours), reply)
        elif not places or any(matches(project.known_workflow(), "push", paths)):
            push.refuse(call, project, *by_a_tool(tool.called), reply)


def _is_another(project: Project, repository: str) -> bool:
    """Whether a forge's repository is surely not this project, nor a fork of it. Only its last name is compared."""

    def last(address: str) -> str:
        return re.split("[/:]|%2f", address.lower().rstrip("/"))[-1].removesuffix(".git")

    listing = Git(project.root).line("config", "--get-regexp", r"^remote\..*\.(push)?url$") or ""
    addresses = [line.partition(" ")[2] for line in listing.splitlines()]
    are_hosted = bool(addresses) and all(re.match(r"(?!file:)[^/]+:", each) for each in addresses)
    is_an_id = re.fullmatch(r"\d*|\{?[\da-f-]{36}\}?", repository)
    return are_hosted and not is_an_id and last(repository) not in map(last, addresses)


def _reached(call: Call, tool: Tool, projects: projects.Projects) -> list[Project]:
    """Any tool that runs on this machine may write, whatever its name says."""
    return projects.around() if call.tool and call.id and not tool.is_remote else []


def _look(tx: Transaction, checkout: Checkout) -> Json | None:
    """With no session there is no baseline to compare with later, so the call is compared with this moment."""
    if tx.state["session"] or not guarded(tx.state):
        return None
    note = {"may_run": False, "only_git": False, "is_opaque": True}
    return note | shell.look_before(tx, checkout, None, is_opaque=True, moves_tree=False)


class Tool:
    """One use of a tool, and what it does: change files, run a command, commit, push, or write to a forge."""

    def __init__(self, call: Call, workflows: list[Workflow]) -> None:
        self.called, self.given = call.tool or ("", {})
        self.cwd, self.workflows = call.cwd, workflows
        self._known_changes = call.changes
        # Of the names that it may have, the one that a workflow knows.
        known = [*filter(self._listings, call.tool_names), *filter(self._is_remote, call.tool_names)]
        self.name = known[0] if known else self.called
        self.is_listed, self.is_remote = bool(self._listings(self.name)), self._is_remote(self.name)
        server, _, own = self.name.rpartition("__")
        self.words = unknown.words_in(own) if self.name.startswith("mcp__") else set()
        self.all_words = unknown.words_in(server) | self.words
        self.acts = bool(self.words) and not self.words & _READING and self._field("dryrun") is not True
        self.is_gits = any(re.fullmatch(_GIT, word) for word in self.all_words)

    @property
    def folder(self) -> str:
        """Where it works, if it says."""
        found = self._field(_FOLDER) or (self.is_gits and self._field("path"))
        return found if isinstance(found, str) else ""

    @property
    def repository(self) -> str | None:
        """The one on a forge that it names."""
        found = self._field(_REPOSITORY)
        return None if found is None else str(found)

    def changes(self) -> list[Change]:
        """Of the files on this machine."""
        if not (fields := [field for listing in self._listings(self.name) for field in listing]):
            return self._known_changes or self._guessed_changes()
        found = []
        for path in _paths([_at(self.given, field.split(".")) for field in fields], self.cwd):
            found += removals(path) if os.path.isdir(path) else [Change(path)]
        return found

    def command(self) -> str | None:
        """The command line that it runs, or that would do the same."""
        if (line := self._command_in_its_folder()) is None or not self.folder:
            return line
        return f"cd {quoted(os.path.expanduser(self.folder))} && {line}"

    def pushes(self) -> bool:
        """From this machine."""
        is_asked = self.is_gits and "push" in (self._field("action|operation|subcommand"), *self.words)
        is_named = "push" in self.words and self._field(f"remote|repo(sitory)?path|{_BRANCH}")
        is_other = self.words & {"stash", "image", "notification", "rule", "rules"}
        return self.acts and bool(is_asked or is_named) and not is_other

    def writes_to_a_forge(self) -> bool:
        is_on_a_forge = self.repository is not None and (self.is_gits or self._field(f"owner|{_BRANCH}"))
        writes = self.words & _FORGE_WRITING and self.words & {"file", "files", "contents", "tree", "ref"}
        commits = self.words & {"push", "commit"} and not self.words & {"comment", "note", "rule", "rules"}
        return self.acts and bool(is_on_a_forge and (writes or commits))

    def forge_paths(self) -> list[str]:
        """Those in the repository that it names, at any depth."""
        found = re.findall(r'(?i)"(?:\w*path|file_?name)": ("(?:[^"\\]|\\.)*")', json.dumps(self.given))
        return [json.loads(each) for each in found]

    def _listings(self, name: str) -> list[list[str]]:
        """The fields with paths that each workflow gives for this name, under `tools`."""
        listed = (workflow["source"].get("tools", {}) for workflow in self.workflows)
        return [fields for tools in listed for pattern, fields in tools.items() if fnmatchcase(name, pattern)]

    def _is_remote(self, name: str) -> bool:
        """Whether every workflow says that it belongs to a remote service. One that lists its paths does not."""
        lists = [workflow["source"].get("remote_tools", ()) for workflow in self.workflows]
        all_say_so = all(any(fnmatchcase(name, pattern) for pattern in patterns) for patterns in lists)
        return bool(lists) and all_say_so and not any(self._listings(name))

    def _guessed_changes(self) -> list[Change]:
        def paths(keys: str) -> list[str]:
            return _paths(list(_fields(self.given, keys)), self.cwd)

        words, given = {re.sub("(?<=.)files?$", "", word) for word in self.words}, self.given
        only_mentions = words & _MENTIONING and "and" not in words and words != {"search", "replace"}
        if only_mentions or given.get("dryRun") is True:
            return []
        if words & (_MOVING | _COPYING) and "symbol" not in words:
            found = []
            for source in paths(_SOURCE) or paths(_PATH):
                found += removals(source) if words & _MOVING else []
                found += _copies(source, paths(_DESTINATION))
            return found
        if words & _REMOVING:
            return [change for path in paths(_PATH) for change in removals(path)]
        if words & _WRITING and not words & {"directory", "dir", "folder"}:
            whole = given.get("content") if "write" in words and "append" not in given.values() else None
            edits: list[Edit] | None = [(None, whole, False)] if isinstance(whole, str) else None
            return [Change(path, edits=edits) for path in paths(_PATH) if not os.path.isdir(path)]
        return []

    def _command_in_its_folder(self) -> str | None:
        if not self.acts:
            return None
        if self.is_gits and self.repository is None and "commit" in self.words:
            if self._field("action") == "add":
                return None
            adds = self._field("files|filestostage|all") or "add" in self.words
            return "git add -A && git commit -m …" if adds else "git commit -m …"
        line, more = self._field("command(line)?|cmd|commands|script"), self._field("args|arguments|argv")
        if self.words & _RUNNING and self.words & {"interact", "write", "send"}:
            line = line or self._field("input|text")
        if isinstance(line, list) and self._field("commands"):
            line = "\n".join(map(str, line))
        line = f"{_as_typed(line)} {_as_typed(more)}".strip()
        if line and "git" in self.all_words and self.words <= {"git", *_RUNNING}:
            return line if line.startswith("git ") else f"git {line}"
        return line if line and self.all_words & _RUNNING else None

    def _field(self, pattern: str) -> object:
        """The first of its own arguments whose key fits."""
        keys = (key for key in self.given if re.fullmatch(pattern, re.sub("[_-]", "", key.lower())))
        return next(map(self.given.get, keys), None)


def _as_typed(words: object) -> str:
    if isinstance(words, list):
        return shlex.join(map(str, words))
    return words if isinstance(words, str) else ""


def _copies(source: str, destinations: list[str]) -> list[Change]:
    below = [disk.way_to(path, source) for path in files_in(source)] if os.path.isdir(source) else [""]
    return [Change(os.path.normpath(f"{to}/{each}")) for to in destinations for each in below]


def _fields(value: object, pattern: str) -> Iterator[object]:
    """The values under keys of this pattern, at any depth."""
    if isinstance(value, dict):
        yield from (value[key] for key in value if re.fullmatch(pattern, key.lower().replace("_", "")))
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _fields(each, pattern)


def _at(value: object, keys: list[str]) -> object:
    if isinstance(value, list):
        return [_at(each, keys) for each in value]
    if not keys:
        return value
    return _at(value.get(keys[0]), keys[1:]) if isinstance(value, dict) else None


def _paths(value: object, cwd: str) -> list[str]:
    if isinstance(value, list):
        return [path for each in value for path in _paths(each, cwd)]
    if not isinstance(value, str) or not value or "\0" in value:
        return []
    value = unquote(value.removeprefix("file://")) if value.startswith("file://") else value
    return [] if "://" in value else [system.located(os.path.expanduser(value), cwd)]
