"""Litter: what tools and agents' clients leave in a project by themselves. No write gate is about it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Collection

from phasegate.events.event import digest
from phasegate.statemachine import disk
from phasegate.statemachine.disk import CACHE_FOLDERS, SCRATCH_SUFFIX
from phasegate.statemachine.home import PACKAGERS_FILE, PACKAGERS_RULES, Home
from phasegate.statemachine.patterns import gated, rule, under
from phasegate.statemachine.shapes import Workflow

_FILES = (".coverage", ".DS_Store", ".eslintcache")
_SELF_IGNORING = {
    "dist": r"\.gitignore|[^/]*\.(whl|tar\.gz)",
    "htmlcov": r"[^/]*",
    ".husky/_": r"\.gitignore|husky\.sh|[a-z-]+",
}
"""Folders whose tools put a .gitignore in them, and what else they put there."""
_IN_A_VENV = (
    r"pyvenv\.cfg|\.gitignore|\.lock|CACHEDIR\.TAG|lib64"
    r"|(bin|Scripts|include|share|lib(64)?/(python|pypy)[\d.t]+/site-packages|Lib/site-packages)/.*"
)
_VENV_PYTHONS = ("bin/python", "Scripts/python.exe")
_MASKED = (
    r"\.(bash(rc|_profile)|z(shrc|profile)|profile|git(config|modules)|ripgreprc|mcp\.json|idea|vscode)"
    r"|\.\w+/(agents|commands|skills|hooks)"
)
_MASKED_IF_READ_ONLY = r"\..*|HEAD|config|hooks|objects|refs|\*.*"
_FOR_PLUGINS = {".gitignore", "node_modules", "package.json", "package-lock.json", "bun.lock"}
_SET_UP = "set-up.json"
_PLAN_FILES, _MOST_PLAN_FILES = "plan-files.json", 50


class ToolCaches:
    """Tells the litter of editors, test runners and packagers. What it finds of each folder is kept."""

    def __init__(self, root: str, holds_tracked: Callable[[str], bool]) -> None:
        self.root = root
        self._holds_tracked = holds_tracked
        self._marked: dict[str, str | None] = {"": None}

    def has(self, path: str, counted: Collection[str] | None = None) -> bool:
        """Whether this file, or this folder if it ends with a slash, is litter.

        With `counted`, a marker makes litter of these folders alone.
        """
        folder, _, name = path.rpartition("/")
        is_swap = name.startswith(".#") or (name.startswith(".") and name.endswith((".swp", ".swo", ".swx")))
        if name in _FILES or is_swap or name.endswith((SCRATCH_SUFFIX, "~")):
            return True
        if any(segment in CACHE_FOLDERS for segment in folder.split("/")) or _is_for_plugins(self.root, path):
            return True
        if not self.marked(folder):
            return False
        return counted is None or any(under(folder, each) for each in counted)

    def is_made_by_a_tool(self, path: str) -> bool:
        """Whether this lies just where a sandbox, a virtual environment or a self-ignoring folder has files."""
        if is_placeholder(self.root, path) or _is_for_packagers(self.root, path):
            return True
        if not (folder := self.marked(path.rpartition("/")[0])):
            return False
        is_venv = self._holds(folder, "pyvenv.cfg") and any(self._holds(folder, p) for p in _VENV_PYTHONS)
        layout = _IN_A_VENV if is_venv else _layout_of(folder)
        return bool(layout and re.fullmatch(layout, path[len(folder) + 1 :], re.S))

    def marked(self, folder: str) -> str | None:
        """The outermost folder, at or above this one, that holds a marker and no tracked file."""
        if folder not in self._marked:
            marks = ["CACHEDIR.TAG", "pyvenv.cfg", *([".gitignore"] if _layout_of(folder) else [])]
            found = self.marked(folder.rpartition("/")[0])
            if not found and any(self._holds(folder, mark) for mark in marks):
                found = None if self._holds_tracked(folder) else folder
            self._marked[folder] = found
        return self._marked[folder]

    def _holds(self, folder: str, name: str) -> bool:
        return os.path.lexists(os.path.join(self.root, folder, name))


def without_schema(root: str, path: str) -> bytes | None:
    """A client's own settings file as it was, if the client has put the address of its schema in front."""
    name, _, kind = path.rpartition("/")[2].partition(".")
    if kind not in ("json", "jsonc"):
        return None
    start = os.fsencode(f'{{\n  "$schema": "https://{name}.ai/config.json",')
    place = os.path.join(root, path)
    content = (os.path.isfile(place) and disk.read(place)) or b""
    return b"{" + content.removeprefix(start) if content.startswith(start) else None


def note_as_set_up(home: Home, paths: list[str]) -> None:
    """A human's `init` or `uninstall` has left these as they are."""
    home.local.put(_SET_UP, (home.local.get(_SET_UP) or {}) | {path: _mark(home, path) for path in paths})


def as_set_up(home: Home) -> set[str]:
    return {path for path, mark in (home.local.get(_SET_UP) or {}).items() if mark == _mark(home, path)}


def note_plan_file(home: Home, path: str) -> None:
    """A client's plan mode is about to write this, in a folder that the user has chosen for that."""
    known = home.local.get(_PLAN_FILES) or []
    if path not in known and not os.path.lexists(home.path(path)):
        home.local.put(_PLAN_FILES, [*known, path][-_MOST_PLAN_FILES:])


def is_note(home: Home, workflow: Workflow, path: str) -> bool:
    """Whether it is a client's own Markdown: such a plan, or in a folder of its own that no write gate spells out."""
    if not path.endswith(".md"):
        return False
    if not (folder := next((each for each in home.note_folders if f"/{each}/" in f"/{path}"), None)):
        return path in (home.local.get(_PLAN_FILES) or ())
    found = (rule(patterns, path) for patterns in gated(workflow, "write"))
    return not any(each and folder.partition("/")[0] in each["text"].split("/") for each in found)


def is_kept_by_a_client(path: str) -> bool:
    """Whether it is where a client notes its user's "always allow", which it does in the middle of a call."""
    return bool(re.fullmatch(r"(.*/)?\.\w+/settings\.local\.json", path))


def is_placeholder(root: str, path: str) -> bool:
    """Whether it is one of the empty files that a sandbox makes, to mount something over a name that it guards."""
    name = path.rpartition("/")[2]
    is_usual = re.fullmatch(rf"(.*/)?({_MASKED})", path)
    if not (is_usual or path.startswith(".") or re.fullmatch(_MASKED_IF_READ_ONLY, name)):
        return False
    try:
        status = os.lstat(os.path.join(root, path))
    except OSError:
        return False
    is_empty = stat.S_ISCHR(status.st_mode) or (stat.S_ISREG(status.st_mode) and not status.st_size)
    return is_empty and (bool(is_usual) or not status.st_mode & 0o222)


def _layout_of(folder: str) -> str | None:
    return next((files for name, files in _SELF_IGNORING.items() if f"/{folder}".endswith(f"/{name}")), None)


def _is_for_plugins(root: str, path: str) -> bool:
    """Whether it is among what a client installs in its own folder, and hides with an ignore file of just that."""
    folder, _, name = path.rpartition("/")
    if name not in _FOR_PLUGINS or not folder.rpartition("/")[2].startswith("."):
        return False
    rules = set(os.fsdecode(disk.read(os.path.join(root, folder, ".gitignore")) or b"").split())
    return {name, ".gitignore", "node_modules"} <= rules <= _FOR_PLUGINS


def _is_for_packagers(root: str, path: str) -> bool:
    """Whether it is phasegate's own ignore file, which is newer than any pinned ignore rule may be."""
    place = os.path.join(root, path)
    return path == PACKAGERS_FILE and os.path.isfile(place) and disk.read(place) == PACKAGERS_RULES


def _mark(home: Home, path: str) -> str | None:
    return None if (content := disk.read(home.path(path))) is None else digest(content.hex())
