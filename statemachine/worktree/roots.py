"""Which projects a path belongs to."""

from __future__ import annotations

import os

from statemachine.model.patterns import HOME, WORKFLOW_FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType


INITIALISED = f"{HOME}/initialised"
"""Marks a root whose workflow file may since have been deleted."""
DATABASE = f"{HOME}/events.db"
PINNED_STORE = f"{HOME}/store.json"
"""Names the log on a server that this working tree uses."""


def upwards(folder: str) -> Iterator[str]:
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


def git_top(folder: str) -> str | None:
    return next((each for each in upwards(folder) if holds(each, ".git")), None)


def is_initialised(folder: str) -> bool:
    return holds(folder, WORKFLOW_FILE) or holds(folder, INITIALISED)


def initialised_above(folder: str) -> list[str]:
    """The initialised roots whose gates apply in `folder`, nearest first."""
    found = []
    for each in upwards(folder):
        if is_initialised(each):
            found.append(each)
            if holds(each, ".git"):
                break
    return found


def relative(path: str, root: str, flavour: ModuleType = os.path) -> str | None:
    """An absolute path as patterns see it: from the root, with slashes. None if it lies outside."""
    path, root = (_plain(each, flavour) for each in (path, root))
    prefix = root.rstrip(flavour.sep) + flavour.sep
    if not flavour.normcase(path + flavour.sep).startswith(flavour.normcase(prefix)):
        return None
    segments: list[str] = path[len(prefix) :].split(flavour.sep)
    if flavour.sep == "\\":  # Windows opens the same file for `a.lp`, `a.lp. ` and `a.lp::$DATA`
        segments = [segment.partition(":")[0].rstrip(". ") for segment in segments]
    return "/".join(segments)


def _plain(path: str, flavour: ModuleType) -> str:
    path = str(flavour.normpath(path))
    if flavour.sep == "\\":
        return path.replace("\\\\?\\UNC\\", "\\\\").removeprefix("\\\\?\\")
    return "/" + path.lstrip("/")


def holds(folder: str, name: str) -> bool:
    return os.path.lexists(os.path.join(folder, name))
