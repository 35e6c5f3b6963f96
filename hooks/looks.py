"""Sparing a second look at a small tree in which nothing has moved.

That is the look after a command that only reads, after a run of the tests, and at the end of a turn. No gate rests
on it: a submission, an approval, a commit and a push look for themselves.
"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from phasegate.events.event import digest
from phasegate.statemachine import disk, system
from phasegate.statemachine.disk import CACHE_FOLDERS, is_at_rest
from phasegate.statemachine.git.head import git_top, users_configs
from phasegate.statemachine.patterns import HOME, RECORDS

if TYPE_CHECKING:
    from phasegate.hooks.call import Call
    from phasegate.statemachine.git.tree import Tree
    from phasegate.statemachine.home import Home
    from phasegate.statemachine.project import Project
    from phasegate.statemachine.shapes import State

_MOST_ENTRIES = 1500
"""With more, git is about as quick."""
_PASSED_OVER = (HOME, ".git/objects", ".git/hooks", ".git/logs")
_UNFIT = "no-stamp.json"
"""In the cache: the session in which the tree last had no stamp, so that no other call of it tries."""


def stamp(home: Home, state: State) -> str | None:
    """Of the log's head, and of each file's inode and change time, git's own files among them.

    Take it before the look that it is to stand for.
    """
    session, began = [state["session"] and state["session"]["id"]], time.time_ns()
    if home.cache.get(_UNFIT) == session:
        return None
    try:
        files = _files(home.root)
    except OSError:  # as a file has just gone
        return None
    if files is None:
        home.cache.put(_UNFIT, session)
    elif all(is_at_rest(changed, began) for _, _, changed in files):
        return digest(repr([state["head"], files]))
    return None


def misses_nothing(tree: Tree) -> bool:
    """A stamp leaves the tools' caches out, as a look does unless git tracks a file there."""
    folders = {name for path in (tree.index.marks if tree.top else ()) for name in path.split("/")[:-1]}
    return folders.isdisjoint(CACHE_FOLDERS)


def is_needless(call: Call, home: Home, state: State) -> bool:
    """Whether the last look for a call like this found nothing. If not, the call bears the stamp for the next."""
    now = stamp(home, state)
    call.tree_stamp = now and f"{now} {call.chat} {call.client} {call.is_unattended}"
    then, *of_the_user = home.cache.get(_note(call)) or [None]
    return bool(now) and then == call.tree_stamp and all(map(disk.is_as_stamped, of_the_user))


def found_nothing(call: Call, project: Project) -> None:
    """If the look logged anything, the stamp never fits again."""
    if not (call.tree_stamp and project.last_state):
        return
    if misses_nothing(tree := project.checkout(project.last_state).tree):
        settings = [*users_configs(), tree.users_ignore_file] if tree.top else []
        project.home.cache.put(_note(call), [call.tree_stamp, *map(disk.stamp, settings)])


def _note(call: Call) -> str:
    return f"looked-{call.moment}.json"


def _files(root: str) -> list[tuple[str, int, int]] | None:
    """None if they are too many, or not all here, or if some are another repository's."""
    if git_top(root) and not os.path.isdir(os.path.join(root, ".git")):
        return None
    found: list[tuple[str, int, int]] = []
    folders = [""] + [f"{RECORDS}/"] * os.path.isdir(os.path.join(root, RECORDS))
    for folder in folders:
        with os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                if (
                    entry.is_symlink()
                    or (folder and entry.name == ".git")
                    or len(found) + len(folders) > _MOST_ENTRIES
                ):
                    return None
                if not entry.is_dir():
                    status = system.status(entry.path)
                    found.append((folder + entry.name, status.st_ino, status.st_ctime_ns))
                elif entry.name not in CACHE_FOLDERS and folder + entry.name not in _PASSED_OVER:
                    folders.append(f"{folder}{entry.name}/")
    return found
