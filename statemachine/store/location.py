"""Where a working tree's log is, and what its repository remembers. A log stays there until `store move`."""

from __future__ import annotations

import os
import shutil

from phasegate.events.errors import StoreError
from phasegate.events.event import digest, encode, new_id
from phasegate.events.sqlite import REPAIR, Mutex, SqliteStore
from phasegate.statemachine import disk
from phasegate.statemachine.disk import Cache
from phasegate.statemachine.due import PUBLISHED
from phasegate.statemachine.git import head
from phasegate.statemachine.home import DATABASE, PINNED_STORE, Home, is_initialised
from phasegate.statemachine.store import server_log
from phasegate.statemachine.store.journal import Journal
from phasegate.statemachine.workflow import file

LOG_NAME = "log.json"
"""In a linked worktree's local state: the name of its log's file."""
ORIGINS = ".origins"
"""After a database's name: the file that says where its log comes from."""


def open_journal(home: Home) -> Journal:
    if is_remote(home):
        pinned = server_log.pin(home)
        return server_log.ServerJournal(server_log.connect(pinned["address"]), pinned["log"])
    if belongs_in_git(home):
        _place_in_git(home)
    return Journal(SqliteStore(database(home)), home.folder, queue_file(home))


def has_log(home: Home) -> bool:
    return home.has(PINNED_STORE) or os.path.exists(database(home))


def is_remote(home: Home) -> bool:
    """Whether the log is on a server, or will be at its first use."""
    if home.has(PINNED_STORE):
        return True
    if home.lender or os.path.exists(database(home)) or not is_initialised(home.root):
        return False
    return bool(file.named_store(home.root)) or os.environ.get(file.STORE_VARIABLE, "") not in ("", "sqlite")


def database(home: Home) -> str:
    """A linked worktree's lies in the repository's git folder, so that removing the worktree loses nothing."""
    name = home.lender["id"] if home.lender else home.local.get(LOG_NAME)
    return Repository(home.root).log(name) if name else home.path(DATABASE)


def queue_file(home: Home) -> str:
    """The file at which this tree's writers take turns."""
    return os.path.join(home.folder, "queue")


def belongs_in_git(home: Home) -> bool:
    """Whether this is a linked worktree with a log of its own."""
    top = None if home.lender else head.git_top(home.root)
    return bool(top and head.main_tree(top) and is_initialised(home.root))


def check_never_used(home: Home, journal: Journal) -> None:
    """An empty store where there was a log has been cut. A deleted database is a fresh start."""
    published = home.local.get(PUBLISHED)
    if journal.remote:
        if published and published[0] == journal.remote.log and not journal.store.load()[0]["seq"]:
            raise server_log.LostEventsError(journal.where, "this tree's log")
    elif not os.path.exists(database(home)):
        disk.remove(home.local.path(PUBLISHED))
        disk.remove(database(home) + ORIGINS)
    elif published and not journal.store.load()[0]["seq"]:
        raise StoreError(f"The log in {journal.where} is damaged: it has been emptied. {REPAIR}")


def _place_in_git(home: Home) -> None:
    """Give a linked worktree's log its place. One that an earlier release began in the tree is moved there."""
    if home.local.get(LOG_NAME) and not home.has(DATABASE):
        return
    home.make()
    with Mutex(os.path.join(home.folder, "moving")):
        if not home.local.get(LOG_NAME):
            disk.write(home.local.path(LOG_NAME), encode(new_id()).encode(), durable=True)
        place = database(home)
        os.makedirs(os.path.dirname(place), exist_ok=True)
        if os.path.exists(place):
            return
        for suffix in (ORIGINS, "-journal", ""):
            if home.has(DATABASE + suffix):
                shutil.move(home.path(DATABASE + suffix), place + suffix)


# The logs and the origin that all of a repository's working trees share.


class Repository:
    """What a project remembers in git's own folder, which all working trees share and no `git clean` reaches."""

    def __init__(self, root: str) -> None:
        folder, top = head.git_dir(root), head.git_top(root)
        self._notes = Cache(os.path.join(head.common_dir(folder), "phasegate")) if folder else None
        project = digest(disk.relative(root, top or root) or "")[:16]
        self._logs = self._notes.path(f"logs-{project}") if self._notes else ""
        self._origin = f"origin-{project}.json"

    def log(self, name: str) -> str:
        """Where a linked worktree keeps its log, so that removing it loses nothing."""
        return os.path.join(self._logs, f"{name}.db")

    def logs(self) -> list[str]:
        return [self.log(name) for name in self._names(".db")]

    def logs_on_a_server(self) -> list[str]:
        return self._names(".server")

    def note_on_a_server(self, log: str) -> None:
        """So that the other working trees know of it."""
        if self._notes and log not in self.logs_on_a_server():
            Cache(self._logs).put(f"{log}.server", None)

    def origin(self, otherwise: str | None) -> str | None:
        """The commit at which the project's first log began to watch. With no remote, pushes are counted from it."""
        known = self._notes and self._notes.get(self._origin)
        return known[0] if known else otherwise

    def keep_origin(self, commit: str | None) -> None:
        if self._notes and not self.origin(None):
            self._notes.put(self._origin, [commit])

    def forget(self) -> None:
        if self._notes:
            disk.remove(self._notes.path(self._origin))

    def _names(self, suffix: str) -> list[str]:
        names = os.listdir(self._logs) if os.path.isdir(self._logs) else []
        return [name.removesuffix(suffix) for name in sorted(names) if name.endswith(suffix)]
