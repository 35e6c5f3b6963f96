"""Finding the project that a command is about."""

from __future__ import annotations

import os

from events.errors import Error
from statemachine.edge import roots
from statemachine.edge.project import Project

Location = str | os.PathLike[str]


def folder_of(root: Location | None) -> str:
    return os.path.realpath(root or os.getcwd())


def find_project(root: Location | None = None, retired_too: bool = False) -> Project:
    """The nearest project. `retired_too` also takes one that no longer gates anything, but has a log."""
    folder = folder_of(root)
    logs = [each for each in roots.upwards(folder) if os.path.exists(os.path.join(each, roots.DATABASE))]
    found = roots.roots_above(folder) or (logs if retired_too else [])
    if not found:
        raise Error(f"{folder} is in no phasegate project. Run `phasegate init` at the project's root.")
    return Project(found[0])
