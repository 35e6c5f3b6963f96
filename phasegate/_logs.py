"""Finding logs on a server."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from phasegate._finding import find_project, folder_of
from statemachine.actions.distant import Log, every_log, the_log
from statemachine.journal import server
from statemachine.projects import roots_above
from statemachine.workflow.on_disk import STORE_VARIABLE, named_store
from statemachine.worktree import roots

if TYPE_CHECKING:
    from events.postgres.server import Server


def has_own_address() -> bool:
    return server.is_server(os.environ.get(STORE_VARIABLE))


def find_server() -> Server:
    """The server in the environment, or else that of the project here."""
    if has_own_address() or not roots_above(folder_of(None)):
        return server.connect(None)
    home = find_project().home
    if home.has(roots.PINNED_STORE):
        return server.connect(server.pin(home)["address"])
    return server.connect(named_store(home.root) if roots.is_initialised(home.root) else None)


def find_log(log: str | None) -> Log:
    """The log with this id on the server or, with none, the project here."""
    return the_log(find_server(), log) if log else find_project()


def find_logs(everything: bool) -> list[Log]:
    return list(every_log(find_server())) if everything else [find_project(retired_too=True)]
