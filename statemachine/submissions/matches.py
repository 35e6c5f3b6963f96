"""A cache of the very bytes with which a checkpoint last matched its manifest, to spare the hook a call to git.

Its own files are read every time. The others under its patterns, such as the plans of all earlier work, go by their
change time as they do for git, unless that was recent. Only a checkpoint that has few bytes to read is remembered.
"""

from __future__ import annotations

import hashlib
import os
import stat
from typing import TYPE_CHECKING

from phasegate.events.event import digest, encode, fingerprint
from phasegate.statemachine import system
from phasegate.statemachine.disk import is_as_stamped
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import folded, matcher, under

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import State

_MOST_ENTRIES = 10_000
_MOST_BYTES = 4 * 2**20
_AT_REST = 2 * 10**9
"""After so many nanoseconds, a new change shows in a file's times, however coarse the file system's clock."""


def is_unchanged(home: Home, state: State, name: str) -> bool:
    """Whether the files are known to be as submitted. If not, they may still be."""
    kept = home.cache.get(_note(name))
    if not (isinstance(kept, list) and kept[2:] and isinstance(when := kept[1], int)):
        return False
    if kept[0] != _key(state, name) or kept[2] != fingerprint(digests(home, state, name, when)):
        return False
    return all(map(is_as_stamped, kept[3:]))


def remember(
    home: Home, state: State, name: str, when: int, files: dict[str, str], index: str | None
) -> None:
    """`index` is the stamp of git's index, where the files' modes come from there."""
    home.cache.put(_note(name), [_key(state, name), when, fingerprint(files), *filter(None, [index])])


def digests(home: Home, state: State, name: str, when: int) -> dict[str, str] | None:
    """A digest of each file that the checkpoint's patterns match, or None if that takes too long.

    `when` is the time of the first look, in nanoseconds.
    """
    workflow, fixed = state["workflow"], state["checkpoints"][name]["submission"]
    own = fixed["manifest"] if fixed else {}
    lists = workflow["checkpoints"][name]["covers"]
    taking = [pattern for patterns in lists for pattern in patterns if pattern["include"]]
    prefixes = [folded(pattern["prefix"]) if pattern["anchored"] else "" for pattern in taking]
    wanted, found, waiting = matcher(workflow, lists), {}, [""] if taking else []
    entries_left, bytes_left = _MOST_ENTRIES, _MOST_BYTES
    while waiting:
        folder = waiting.pop()
        is_inside = any(under(folded(folder), each) for each in prefixes)
        with os.scandir(os.path.join(home.root, folder)) as entries:
            for entry in entries:
                entries_left -= 1
                path = folder + system.as_stored(entry.name)
                lower = folded(path)
                if entry.name == ".git" or not (
                    is_inside or any(under(lower, p) or under(p, lower) for p in prefixes)
                ):
                    pass
                elif entry.is_symlink() and entry.is_dir():
                    return None  # covered files may lie behind it
                elif entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{path}/")
                elif wanted(path):
                    status = system.status(entry.path)
                    is_read = path in own or status.st_ctime_ns + _AT_REST > when
                    bytes_left -= status.st_size * is_read
                    if bytes_left < 0 or not stat.S_ISREG(status.st_mode):
                        return None
                    found[path] = (
                        _of_file(entry.path, state["file_modes"])
                        if is_read
                        else f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"
                    )
                if entries_left < 0:
                    return None
    return found


def _of_file(path: str, has_modes: bool) -> str:
    with open(path, "rb") as file:
        runs = has_modes and os.fstat(file.fileno()).st_mode & stat.S_IXUSR
        return hashlib.sha256(file.read()).hexdigest() + ("x" if runs else "")


def _note(name: str) -> str:
    return f"holds-{digest(name)[:16]}.json"


def _key(state: State, name: str) -> str:
    fixed = state["checkpoints"][name]["submission"]
    return digest(encode([fixed and fixed["hash"], state["workflow"]["source"]]))
