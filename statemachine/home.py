"""Which projects a folder belongs to, and `.phasegate/`, where each keeps its files beside the log."""

from __future__ import annotations

import os

from phasegate.statemachine import disk
from phasegate.statemachine.disk import Cache, LocalState, holds, relative, upwards
from phasegate.statemachine.git.head import common_dir, git_dir, git_top, main_tree
from phasegate.statemachine.patterns import HOME, WORKFLOW_FILE

INITIALISED = f"{HOME}/initialised"
"""Marks a root whose workflow file may since have been deleted."""
DATABASE = f"{HOME}/events.db"
PINNED_STORE = f"{HOME}/store.json"
"""Names the log on a server that this working tree uses."""
HOOKS_REGISTER = "projects.json"
"""In `.git/phasegate/`: the git hooks that each project needs, by its root as seen from the git folder."""
IGNORE_FILE = f"{HOME}/.gitignore"
IGNORE_RULES = b"# Only the records are made to be committed.\n*\n!/records/\n!/records/*.jsonl\n"
PACKAGERS_FILE = ".hgignore"
PACKAGERS_RULE = f"{HOME}/".encode()
PACKAGERS_RULES = (
    b"# Written by phasegate, so that hatchling does not pack its private files. It is not for git.\n"
    b"syntax: glob\n%s\n" % PACKAGERS_RULE
)
"""hatchling reads no ignore file below the top, where `.gitignore` is the team's. It reads Mercurial's there too."""
_NOT_FOR_GIT = f"# phasegate's, for packagers\n/{PACKAGERS_FILE}\n".encode()
WORKFLOW_COPY = "workflow.json"
"""In the local state: the workflow in force, for what cannot wait for the log or must do without it."""
READING_LEDGER = "reading-ledger.json"
"""In the cache, while a hook does so. One that runs out of time leaves it there, for `status` to find."""
REVOKED_NOTE = "revoked.json"
"""In the local state: the records of revocations that this tree has followed. Another tree that revokes spoils it."""
LENDER = "lender.json"
"""In a client's worktree: the `tree` and `session` that it borrows from, and the `id` of its log's file; or `{}`."""
CONVERSATION = "conversation.json"
"""And the conversation whose main agent has worked there, if one has."""
WATCHES = (
    f'command -p grep -qs "^mode: *.\\{{0,1\\}}watch" "$d/{WORKFLOW_FILE}"'
    f' && ! command -p grep -qsv "mode.:.watch" "$d/{HOME}/local/{WORKFLOW_COPY}"'
)
"""For a shell that phasegate gave no answer: whether the project in `$d` only watches, by its file and as adopted.

The mode is looked up, and not written into the hooks, so that no change of mode can leave a stale one behind.
"""


class Home:
    def __init__(self, root: str, note_folders: tuple[str, ...] = ()) -> None:
        self.root = root
        self.note_folders = note_folders  # where agents' clients keep notes of their own
        self.folder = os.path.join(root, HOME)
        self.cache = Cache(os.path.join(self.folder, "cache"))
        self.local = LocalState(os.path.join(self.folder, "local"))
        if not os.path.isdir(self.local.folder) and os.path.isdir(self.cache.folder):
            self.local.take_from(self.cache)
        self.lender: dict[str, str] | None = self.local.get(LENDER)
        if os.path.isdir(self.local.folder):  # an earlier release may have made it
            self.hide_from_packagers()

    def path(self, name: str) -> str:
        """A file of the project's, from its root."""
        return os.path.join(self.root, name)

    def has(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def make(self) -> None:
        if not os.path.exists(path := self.path(IGNORE_FILE)):
            disk.write(path, IGNORE_RULES)
            self.hide_from_packagers()

    @property
    def packagers_file(self) -> str:
        """At the top of the working tree, as a package may begin above the project."""
        return os.path.join(git_top(self.root) or self.root, PACKAGERS_FILE)

    def hide_from_packagers(self) -> None:
        """Where a sandbox keeps git's folder read-only, that is left to the hook, which runs outside it."""
        try:
            content = disk.read(path := self.packagers_file)
            if content not in (None, PACKAGERS_RULES) or not is_initialised(self.root):
                return
            if (excludes := self._excludes()) and _NOT_FOR_GIT not in (rules := disk.read(excludes) or b""):
                disk.write(excludes, _NOT_FOR_GIT + rules, durable=True)
            if content is None:
                disk.write(path, PACKAGERS_RULES)
        except OSError:
            pass

    def show_to_packagers(self, is_last: bool) -> None:
        """`is_last` says that no other working tree of the repository has a project."""
        if disk.read(self.packagers_file) == PACKAGERS_RULES:
            disk.remove(self.packagers_file)
        excludes = self._excludes() if is_last else None
        if excludes and _NOT_FOR_GIT in (rules := disk.read(excludes) or b""):
            if rest := rules.replace(_NOT_FOR_GIT, b""):
                disk.write(excludes, rest, durable=True)
            else:
                disk.remove(excludes)

    def _excludes(self) -> str | None:
        folder = git_dir(self.root)
        return folder and os.path.join(common_dir(folder), "info", "exclude")


def is_initialised(folder: str) -> bool:
    return _is_marked(folder) or _is_marked_in_first_tree(folder, git_top(folder))


def initialised_above(folder: str) -> list[str]:
    """The initialised roots whose gates apply in `folder`, nearest first."""
    found, top = [], git_top(folder)
    linked = top if top and main_tree(top) else None
    for each in upwards(folder):
        if _is_marked(each) or _is_marked_in_first_tree(each, linked):
            found.append(each)
        if (each == linked and found) or (found[-1:] == [each] and holds(each, ".git")):
            break
    return found


def workflow_file(root: str) -> str:
    """A linked working tree that has none, as on a commit from before `init`, goes by the first tree's."""
    twin = None if holds(root, WORKFLOW_FILE) else _in_first_tree(root, git_top(root))
    return os.path.join(twin if twin and holds(twin, WORKFLOW_FILE) else root, WORKFLOW_FILE)


def is_in_another_tree(folder: str, root: str) -> bool:
    """Whether a folder is in a linked working tree other than that of `root`, which it may lie below."""
    top = git_top(os.path.realpath(folder))
    return bool(top and top != git_top(root) and main_tree(top))


def _is_marked(folder: str) -> bool:
    return holds(folder, WORKFLOW_FILE) or holds(folder, INITIALISED)


def _is_marked_in_first_tree(folder: str, top: str | None) -> bool:
    twin = _in_first_tree(folder, top)
    return bool(twin and holds(twin, WORKFLOW_FILE))


def _in_first_tree(folder: str, top: str | None) -> str | None:
    """For a folder of the linked working tree at `top`, the same folder of the repository's first."""
    first, below = (main_tree(top), relative(folder, top)) if top else (None, None)
    return os.path.normpath(os.path.join(first, below)) if first and below is not None else None
