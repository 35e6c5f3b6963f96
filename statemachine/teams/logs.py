"""What `--all` and `--log` range over: the logs on a server, or those of a repository's working trees."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from phasegate.events.errors import Error, UnreachableError
from phasegate.events.sqlite import SqliteStore
from phasegate.statemachine.git import head
from phasegate.statemachine.home import is_initialised
from phasegate.statemachine.project import DistantLog, Log, Project
from phasegate.statemachine.shapes import State
from phasegate.statemachine.state import STATELESS
from phasegate.statemachine.store import location, server_log
from phasegate.statemachine.store.journal import Journal, from_snapshot
from phasegate.statemachine.store.location import Repository
from phasegate.statemachine.text import one_line
from phasegate.statemachine.workflow import file

if TYPE_CHECKING:
    from phasegate.events.postgres.server import Server

T = TypeVar("T")


class OnServer:
    """The logs on a server. `in_sqlite` are the working trees at hand whose logs have not moved there."""

    def __init__(self, server: Server, in_sqlite: Sequence[str] = ()) -> None:
        self.server, self._in_sqlite = server, in_sqlite

    def unseen(self) -> list[str]:
        """Why there may be more logs than these."""
        role, reasons = self.server.role(), []
        if not (role.may_review or role.is_auditor):
            reasons.append(
                f"The login {one_line(role.login)} is an agent's, so the server hides the logs of every other login"
                f" from it. To see them, give a reviewer's or an auditor's role in {file.STORE_VARIABLE}."
            )
        return reasons + [
            f"The log of {one_line(root)} is not on the server. A reviewer can run `phasegate store move` there."
            for root in self._in_sqlite
        ]

    def every(self) -> Iterator[DistantLog]:
        return (DistantLog(self.server, log) for log in self.server.logs())

    def by_id(self) -> dict[str, Log]:
        return {each.id: each for each in self.every()}

    def journals(self) -> dict[str, Journal]:
        return {each.id: each.journal for each in self.every()}

    def close(self) -> None:
        self.server.close()


class InTrees:
    """The logs of one repository's working trees."""

    def __init__(self, root: str, open_project: Callable[[str], Project]) -> None:
        self.root = root
        self.projects = [
            open_project(each) for each in head.in_every_tree(root).values() if is_initialised(each)
        ]
        self._used = [each for each in self.projects if location.has_log(each.home)]

    def unseen(self) -> list[str]:
        """The trees whose store cannot even be opened, which `journals` therefore lacks."""
        return [unreadable(each.root, error) for each in self._used if (error := _fault_of(each))]

    def every(self) -> Iterator[Project]:
        return iter(self._used)

    def in_sqlite(self) -> list[str]:
        return [each.root for each in self._used if not location.is_remote(each.home)]

    def by_id(self) -> dict[str, Log]:
        """But for those that are empty or damaged."""
        return {log: each for each in self._used if (log := _id_of(each))}

    def journals(self) -> dict[str, Journal]:
        """With those of the worktrees that are gone. A damaged one goes by its place."""
        in_use = {location.database(each.home) for each in self._used}
        of_trees = [project.journal for project in self._used if not _fault_of(project)]
        gone = [path for path in Repository(self.root).logs() if path not in in_use]
        found: dict[str, Journal] = {}
        for each in [*of_trees, *(Journal(SqliteStore(path), path) for path in gone)]:
            log = _id_of(each)
            found[log if log and log not in found else each.where] = each
        return found

    def close(self) -> None:
        for each in self._used:
            with suppress(Error):
                each.journal.store.close()


Logs = OnServer | InTrees


def read_each(logs: Logs, read: Callable[[str, Journal], T]) -> tuple[dict[str, T], list[str]]:
    """By name, what `read` makes of each log, and a sentence for all that was missed. No log stops the others."""
    found, unseen = {}, logs.unseen()
    for name, journal in logs.journals().items():
        try:
            found[name] = read(name, journal)
        except Error as error:
            if isinstance(logs, OnServer) and isinstance(error, UnreachableError):
                raise
            unseen.append(unreadable(name if journal.remote else journal.where, error))
    return found, unseen


def unreadable(place: str, error: Exception) -> str:
    return one_line(f"The log of {place} could not be read: {error}")


def log_by_prefix(logs: Logs, prefix: str) -> Log:
    """The log whose id starts with `prefix`."""
    known = logs.by_id()
    return known[id_by_prefix(prefix, known, logs)]


def id_by_prefix(prefix: str, ids: Iterable[str], logs: Logs) -> str:
    found = [log for log in ids if prefix and log.startswith(prefix)]
    if len(found) == 1:
        return found[0]
    said = f"{len(found)} logs have an id that starts with {prefix!r}. `phasegate status --all` lists them."
    raise Error(said if found else " ".join([said, *logs.unseen()]))


def _fault_of(project: Project) -> Error | None:
    try:
        _ = project.journal
    except Error as error:
        return error
    return None


def _id_of(log: Project | Journal) -> str | None:
    try:
        return log.state()["log"]
    except Error:
        return None


# The states of many logs on a server, in two queries for each batch of them.

PREFETCH_BATCH = 500


class LogState(NamedTuple):
    log: str
    hash: str  # of the head that it was read at
    state: State | Error


def states_of(server: Server, logs: list[str]) -> Iterator[LogState]:
    """The states of many logs, in two queries for each batch. Each is decided again, as when it is opened alone."""
    for start in range(0, len(logs), PREFETCH_BATCH):
        stores = server.prefetch(logs[start : start + PREFETCH_BATCH])
        snapshots = {store: from_snapshot(store.load()[1]) for store in stores}
        behind = {
            store: state["head"]["seq"] for store, state in snapshots.items() if state["head"] != store.head
        }
        server.prefetch_tails(behind, STATELESS)
        for store, snapshot in snapshots.items():
            journal = server_log.ServerJournal(server, store.log)
            journal.store = journal.remote = store
            state: State | Error
            try:
                state = journal.catch_up(snapshot, store.head) if store in behind else snapshot
            except UnreachableError:
                raise
            except Error as error:
                state = error
            yield LogState(store.log, store.head["hash"], state)
