"""Finding what a command is about: the project here, a path in it, or the logs of other working trees."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from phasegate.events.errors import Error
from phasegate.hooks import projects
from phasegate.statemachine import disk
from phasegate.statemachine.home import DATABASE, PINNED_STORE, is_initialised
from phasegate.statemachine.project import Log, Project
from phasegate.statemachine.projects import roots_above
from phasegate.statemachine.store import location, server_log
from phasegate.statemachine.teams.logs import InTrees, Logs, OnServer, log_by_prefix
from phasegate.statemachine.workflow import file

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

Location = str | os.PathLike[str]


def folder_of(root: Location | None = None) -> str:
    return os.path.realpath(root or os.getcwd())


def is_in_a_project() -> bool:
    return bool(roots_above(folder_of()))


def find_project(root: Location | None = None, retired_too: bool = False) -> Project:
    """The nearest project. `retired_too` also takes one that no longer gates anything, but has a log."""
    folder = folder_of(root)
    found = roots_above(folder)
    if not found and retired_too:
        found = list(filter(_has_a_log, disk.upwards(folder)))
    if not found:
        raise Error(f"{folder} is in no phasegate project. Run `phasegate init` at the project's root.")
    return projects.open_project(found[0])


def _has_a_log(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in (DATABASE, PINNED_STORE))


def path_in(project: Project, path: Location, root: Location | None = None) -> str:
    """A path from the working directory, as it is known in the project."""
    if not os.fspath(path):
        raise Error("A path is empty. Write . for this folder.")
    folder, name = os.path.split(os.path.normpath(os.path.join(folder_of(root), path)))
    found = disk.relative(os.path.join(os.path.realpath(folder), name), project.root)
    if found is None:
        raise Error(f"{path} is outside the project {project.root}.")
    return found


def find_log(log: str | None) -> Log:
    """The log with this id or, with none, the project here."""
    return log_by_prefix(find_every_log(), log) if log else find_project()


def find_every_log() -> Logs:
    """Those on the server or, for a project that uses none, those of its working trees."""
    if not is_in_a_project():
        return OnServer(find_server())
    project = find_project()
    trees = InTrees(project.root, projects.open_project)
    if location.is_remote(project.home):
        return OnServer(find_server(), trees.in_sqlite())
    return OnServer(find_server(), []) if has_own_address() else trees


def find_server() -> Server:
    """The server in the environment, or else that of the project here."""
    if has_own_address() or not is_in_a_project():
        return server_log.connect(None)
    home = find_project().home
    if home.has(PINNED_STORE):
        return server_log.connect(server_log.pin(home)["address"])
    return server_log.connect(file.named_store(home.root) if is_initialised(home.root) else None)


def has_own_address() -> bool:
    """Whether the environment names a server, as a reviewer's does."""
    return server_log.is_server_address(os.environ.get(file.STORE_VARIABLE))
