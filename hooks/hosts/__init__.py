"""The clients that run an agent. No host's name, path, variable or field appears anywhere else."""

from __future__ import annotations

import os
import re
from functools import cache

from phasegate.events.errors import Error
from phasegate.hooks.hosts.host import Host
from phasegate.statemachine import system
from phasegate.statemachine.system import slashed

NAMES = ("claude", "codex", "gemini", "copilot", "opencode", "cursor", "vscode")
"""Each is a folder or a module here, with a `HOST`. The first is the default."""
_UNGATED_MARKS = ("AI_AGENT",)


def named(name: str | None = None) -> Host:
    if name is not None and name not in NAMES:
        raise Error(f"There is no host {name!r}. Choose from: {', '.join(NAMES)}.")
    host: Host = __import__(f"{__name__}.{name or NAMES[0]}", fromlist=["HOST"]).HOST  # spares `importlib`
    return host


@cache
def every() -> tuple[Host, ...]:
    return tuple(map(named, NAMES))


def sender(payload: object, given: Host | None = None) -> Host:
    """Of a payload that came to the hooks of the `given` host, or of the default one. Others run those too."""
    if given and not given.hooks_folder:
        return given
    possible = (host for host in reversed(every()) if not given or host.hooks_folder == given.hooks_folder)
    claiming = (host for host in possible if isinstance(payload, dict) and host.has_sent(payload))
    return next(claiming, given or named())


def of_this_shell() -> Host | None:
    """Where one client runs in another, it is one that promises less than the default."""
    here = marks_here()
    return next((host for host in reversed(every()) if any(mark in here for mark in host.marks)), None)


def marks_here(has_terminal: bool | None = None) -> list[str]:
    """The variables that show this process to be an agent's. `has_terminal` is by default that of its input.

    A shared mark alone is a human's terminal in an editor, unless the client started this, as it does an MCP server.
    """
    found = list(filter(os.environ.get, agent_marks()))
    is_shared = found and all(any(mark in host.shared_marks for host in every()) for mark in found)
    if (
        is_shared
        and (system.is_a_terminal(0) if has_terminal is None else has_terminal)
        and not client_above()
    ):
        return []
    return found


@cache
def client_above() -> Host | None:
    """The client that started this process, however many others lie between."""
    words = [word for each in system.ancestors() for word in each]
    return next((h for h in every() if h.process and any(re.search(h.process, w, re.I) for w in words)), None)


def stray_marks(has_terminal: bool | None = None) -> list[str]:
    """Those that a terminal has only inherited, as a tmux does that an agent's shell started: no client is above."""
    has_terminal = system.is_a_terminal(0) if has_terminal is None else has_terminal
    here = marks_here(has_terminal)
    is_in_an_editor = any(mark in here for host in every() if not host.process for mark in host.marks)
    return here if here and has_terminal and not (is_in_an_editor or client_above()) else []


def used_in(root: str) -> list[Host]:
    """The hosts whose folders or settings a project has, or else the default."""
    return [host for host in every() if host.is_used_in(root)] or [named()]


def gating(root: str) -> list[Host]:
    """The hosts that have our hooks in a project or, if none has, those that it uses."""
    used = used_in(root)
    if used == [named()]:  # the answer either way, and its settings are slow to read
        return used
    return [host for host in every() if host.setup.is_hooked(root)] or used


def note_folders() -> tuple[str, ...]:
    return tuple(folder for host in every() for folder in host.note_folders)


def with_worktrees_at(folder: str) -> Host | None:
    """The host among whose own worktrees this folder lies. It is told by the name alone."""
    found = (
        host for host in every() if host.worktree_folder and f"/{host.worktree_folder}/" in slashed(folder)
    )
    return next(found, None)


def is_worktree_mark(path: str) -> bool:
    """Whether this is a file by which a host's own worktree is known."""
    *folders, name = slashed(path).lower().split("/")
    return folders[-2:-1] == ["worktrees"] and any(name == each.worktree_mark.lower() for each in every())


def settings_linked_to(place: str, roots: list[str]) -> list[str]:
    """The settings files, of these projects or of the user, that a link makes this one, as among dotfiles."""
    if not place.endswith((".json", ".jsonc", ".toml", ".js")):
        return []
    paths = [os.path.join(root, name) for root in roots for host in every() for name in host.settings_files]
    paths += [path for host in every() for path in host.users_settings()]
    return [
        each for each in paths if each != place and os.path.exists(each) and os.path.realpath(each) == place
    ]


def agent_marks() -> list[str]:
    """The variables that show a shell to be an agent's, whether or not its host is gated."""
    return [*(mark for host in every() for mark in host.marks), *_UNGATED_MARKS]
