"""A cache of the very bytes with which a checkpoint last matched its manifest, to spare the hook a call to git.

The files are read every time. Only a checkpoint whose patterns name a few small files is remembered.
"""

from __future__ import annotations

import hashlib
import os
import stat
from typing import TYPE_CHECKING

from phasegate.events.event import digest, encode
from phasegate.statemachine.disk import stamp
from phasegate.statemachine.home import Home
from phasegate.statemachine.patterns import matcher, under

if TYPE_CHECKING:
    from phasegate.statemachine.shapes import State

_MOST_ENTRIES = 2000
_MOST_BYTES = 4 * 2**20


def is_unchanged(home: Home, state: State, name: str) -> bool:
    """Whether the files are known to be as submitted. If not, they may still be."""
    kept = home.cache.get(_note(name))
    if not isinstance(kept, list) or kept[:2] != [_key(state, name), digests(home, state, name)]:
        return False
    return all(index == stamp(str(index).partition(" ")[2]) for index in kept[2:])


def remember(home: Home, state: State, name: str, files: dict[str, str], index: str | None) -> None:
    """`index` is the stamp of git's index, where the files' modes come from there."""
    home.cache.put(_note(name), [_key(state, name), files, *filter(None, [index])])


def digests(home: Home, state: State, name: str) -> dict[str, str] | None:
    """A digest of each file that the checkpoint's patterns match, or None if that takes too long."""
    workflow = state["workflow"]
    lists = workflow["checkpoints"][name]["covers"]
    taking = [pattern for patterns in lists for pattern in patterns if pattern["include"]]
    prefixes = [pattern["prefix"].lower() if pattern["anchored"] else "" for pattern in taking]
    wanted, found, waiting = matcher(workflow, lists), {}, [""] if taking else []
    entries_left, bytes_left = _MOST_ENTRIES, _MOST_BYTES
    while waiting:
        folder = waiting.pop()
        with os.scandir(os.path.join(home.root, folder)) as entries:
            for entry in entries:
                entries_left -= 1
                path = folder + entry.name
                lower = path.lower()
                if entry.name == ".git" or not any(under(lower, p) or under(p, lower) for p in prefixes):
                    pass
                elif entry.is_symlink() and entry.is_dir():
                    return None  # covered files may lie behind it
                elif entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{path}/")
                elif wanted(path):
                    bytes_left -= entry.stat(follow_symlinks=False).st_size
                    if bytes_left < 0 or not entry.is_file(follow_symlinks=False):
                        return None
                    with open(entry.path, "rb") as file:
                        runs = state["file_modes"] and os.fstat(file.fileno()).st_mode & stat.S_IXUSR
                        found[path] = hashlib.sha256(file.read()).hexdigest() + ("x" if runs else "")
                if entries_left < 0:
                    return None
    return found


def _note(name: str) -> str:
    return f"holds-{digest(name)[:16]}.json"


def _key(state: State, name: str) -> str:
    fixed = state["checkpoints"][name]["submission"]
    return digest(encode([fixed and fixed["hash"], state["workflow"]["source"]]))
