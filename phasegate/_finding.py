"""Finding the project that a command is about."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from events.errors import Error
from statemachine.admin import team
from statemachine.journal.journal import STORE_VARIABLE, Project
from statemachine.model.shapes import Json
from statemachine.worktree import roots

if TYPE_CHECKING:
    from events.postgres.server import Server

Location = str | os.PathLike[str]


def folder_of(root: Location | None) -> str:
    return os.path.realpath(root or os.getcwd())


def find_project(root: Location | None = None, retired_too: bool = False) -> Project:
    """The nearest project. `retired_too` also takes one that no longer gates anything, but has a log."""
    folder = folder_of(root)
    logs = [
        each
        for each in roots.upwards(folder)
        if any(os.path.exists(os.path.join(each, name)) for name in (roots.DATABASE, roots.PINNED_STORE))
    ]
    found = roots.roots_above(folder) or (logs if retired_too else [])
    if not found:
        raise Error(f"{folder} is in no phasegate project. Run `phasegate init` at the project's root.")
    return Project(found[0])


def from_here(status: Json, project: Project) -> Json:
    """The status, with a next command that works in this folder too."""
    step, below = status["next"], roots.relative(folder_of(None), project.root)
    if not below or not step["command"].startswith(("git ", "phasegate run ")):
        return status
    up = "/".join(".." for _ in below.split("/"))
    return {**status, "next": {**step, "command": f"cd {up} && {step['command']}"}}


def find_server() -> Server:
    """The server in the environment, or else that of the project here."""
    if team.is_server(os.environ.get(STORE_VARIABLE)) or not roots.roots_above(folder_of(None)):
        return team.connect(None)
    project = find_project()
    is_pinned = os.path.exists(project.path(roots.PINNED_STORE))
    return team.connect(team.pin(project)["address"] if is_pinned else project.named_store())


def find_log(log: str | None) -> Project:
    """The log with this id on the server or, with none, the project here."""
    return team.distant(find_server(), log) if log else find_project()


def find_logs(everything: bool) -> list[Project]:
    return list(team.every_log(find_server())) if everything else [find_project(retired_too=True)]
