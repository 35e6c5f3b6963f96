"""A working tree with its log: loading the state, and appending to it."""

from __future__ import annotations

import json
import os
import time

from events.errors import ConflictError, DuplicateError, Error, InvalidEventError, StoreError
from events.event import digest, encode, follow, new_id, parse
from events.sqlite import REPAIR, Mutex, SqliteStore
from statemachine.journal.transaction import Turn
from statemachine.mistaber import session_view
from statemachine.model.patterns import HOME, WORKFLOW_FILE
from statemachine.model.state import RULES, all_approved, initial
from statemachine.rules.evolve import evolve
from statemachine.worktree import disk, roots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from events.postgres.store import PostgresStore
    from events.store import Head, Store
    from statemachine.model.shapes import State, Workflow
    from statemachine.worktree.tree import Tree

    T = TypeVar("T")

SNAPSHOT = f"2.{RULES}"
"""Changes with the shape of the state, so that older snapshots are rebuilt."""
STORE_VARIABLE = "PHASEGATE_STORE"
CONTEST_SECONDS = 30

_IGNORE = "# Only the records are made to be committed.\n*\n!/records/\n!/records/*.jsonl\n"
_ONCE_CACHED = (
    *("ignores", "ignores.json", "installed.json", "published.json", "session-file.json", "workflow.json"),
)


class Project:
    has_files = True

    def __init__(self, root: str) -> None:
        self.root = root
        self.home = os.path.join(root, HOME)
        self.notes = disk.Notes(os.path.join(self.home, "cache"))  # a lost one costs only time
        self._local = disk.Notes(os.path.join(self.home, "local"))
        self.notices: list[str] = []  # for whoever is calling, about things that they did not ask for
        self._store: Store | None = None
        self._remote: PostgresStore | None = None
        self._tree: Tree | None = None

    def path(self, name: str) -> str:
        return os.path.join(self.root, name)

    @property
    def local(self) -> disk.Notes:
        """What this working tree must remember beside the log. Gates and `uninstall` depend on it."""
        if not os.path.isdir(self._local.folder) and os.path.isdir(self.notes.folder):
            self._take_from_cache()
        return self._local

    def _take_from_cache(self) -> None:
        """Version 0.1 kept these in the cache. They arrive all at once, as other hooks may be looking."""
        arriving = disk.Notes(f"{self._local.folder}.{new_id()}")
        try:
            os.mkdir(arriving.folder)
            for name in _ONCE_CACHED:
                if (content := disk.read(self.notes.path(name))) is not None:
                    disk.write(arriving.path(name), content)
            os.rename(arriving.folder, self._local.folder)
        except OSError:  # another process was first, or nothing can be written here
            import shutil  # noqa: PLC0415 - slow to load

            shutil.rmtree(arriving.folder, ignore_errors=True)

    @property
    def tree(self) -> Tree:
        if not self._tree:
            from statemachine.worktree.tree import Tree  # noqa: PLC0415 - loads `subprocess`

            self._tree = Tree(self.root)
        return self._tree

    @property
    def is_remote(self) -> bool:
        """A log stays where it is, whatever the workflow says, until `store move`."""
        if os.path.exists(self.path(roots.PINNED_STORE)):
            return True
        if os.path.exists(self.path(roots.DATABASE)) or not roots.is_initialised(self.root):
            return False
        return bool(self.named_store() or os.environ.get(STORE_VARIABLE, "sqlite") not in ("", "sqlite"))

    @property
    def store(self) -> Store:
        if not self._store and self.is_remote:
            from statemachine.admin import team  # noqa: PLC0415 - loads `psycopg`

            pinned = team.pin(self)
            self._store = self._remote = team.store_of(team.connect(pinned["address"]), pinned["log"])
        elif not self._store:
            self._store = SqliteStore(self.path(roots.DATABASE))
        return self._store

    @property
    def remote(self) -> PostgresStore | None:
        return self._remote if self.store else None

    def named_store(self) -> str | None:
        """The server that the workflow file names."""
        from statemachine.actions.upkeep import workflow_on_disk  # noqa: PLC0415 - loads `yaml`

        address: str = workflow_on_disk(self)["source"].get("store", "sqlite")
        return None if address == "sqlite" else address

    def log_id(self) -> str:
        return self.remote.log if self.remote else new_id()

    def stored(self) -> tuple[Head, State]:
        """The head, and the latest snapshot that this version can use."""
        head, snapshot = self.store.load()
        is_usable = snapshot and snapshot.startswith(f'["{SNAPSHOT}",')
        return head, json.loads(snapshot)[1] if snapshot and is_usable else initial()

    def state(self) -> State:
        """The state that the log adds up to."""
        head, state = self.stored()
        if not head["seq"] and self.has_files:
            self._check_never_used()
        return state if state["head"] == head else self._catch_up(state, head)

    def known_workflow(self) -> Workflow:
        """The workflow in force as far as is known without the store: our copy of it, or else the file."""
        workflow: Workflow | None = self.local.get("workflow.json")
        if workflow:
            return workflow
        from statemachine.actions.upkeep import workflow_on_disk  # noqa: PLC0415 - loads `yaml`

        return workflow_on_disk(self)

    def transact(self, work: Callable[[Turn], T], may_end: bool = True, offline: bool = False) -> T:
        """Run `work` and append what it adds. If the log moves on meanwhile, it is run again.

        `offline` work is first tried on our last copy of a server's state, and goes to the server only if
        it then has something to append, as every answer of a gate has.
        """
        self._tree = None
        copy = (
            self.notes.get("state.json")
            if offline and os.path.exists(self.path(roots.PINNED_STORE))
            else None
        )
        if copy and copy[0] == SNAPSHOT and not session_view.was_touched(self, copy[1]):
            result = work(turn := Turn(self, copy[1]))
            if not turn.entries:
                return result
        if self.has_files and not os.path.exists(self.local.path("published.json")):
            self._start_log()
        return self._transact(work, may_end)

    def _start_log(self) -> None:
        """The first use is slow. Of many hooks at once, one does it while the others wait cheaply."""
        self.make_home()
        with Mutex(os.path.join(self.home, "lock")):
            if not os.path.exists(self.local.path("published.json")):
                self._transact(lambda turn: None, may_end=False)

    def _transact(self, work: Callable[[Turn], T], may_end: bool) -> T:
        deadline = time.monotonic() + CONTEST_SECONDS
        while True:
            self._tree = None  # the files may have moved on with the log
            turn = Turn(self, self.state())
            if self.needs_upkeep(turn.state, may_end):
                from statemachine.actions.upkeep import settle  # noqa: PLC0415 - loads `yaml` and `transitions`

                settle(turn, may_end)
            result = work(turn)
            try:
                self._commit(turn)
                return result
            except (ConflictError, DuplicateError):
                if time.monotonic() > deadline:
                    raise StoreError("The log is too busy to append to. Try again.") from None

    def make_home(self) -> None:
        if not os.path.exists(path := os.path.join(self.home, ".gitignore")):
            disk.write(path, _IGNORE.encode())

    def needs_upkeep(self, state: State, may_end: bool) -> bool:
        return (
            state["log"] is None
            or (state["drop_in"] and os.path.exists(self.path(WORKFLOW_FILE)))
            or (may_end and all_approved(state))
            or session_view.was_touched(self, state)
        )

    def publish(self, turn: Turn) -> None:
        """Bring the files that follow from the log up to date, even if an earlier process was killed."""
        state, published = turn.state, self.local.get("published.json")
        if self._remote:
            self.notes.put("state.json", [SNAPSHOT, state])
        derived = [state["log"], state["records"], digest(encode(state["workflow"]["source"]))]
        if published != derived or not session_view.is_current(self, state):
            from statemachine.actions.upkeep import publish  # noqa: PLC0415 - loads `yaml`

            publish(turn, published[1] if published else {})
            self.local.put("published.json", derived)

    def _commit(self, turn: Turn) -> None:
        if turn.entries:
            self.make_home()
            self.store.append(turn.expected, turn.entries, encode([SNAPSHOT, turn.state]))
        self.notices += turn.notices
        turn.afterwards.insert(0, lambda: self.publish(turn))
        for step in turn.afterwards:
            try:
                step()
            except (Error, OSError) as error:  # the events are stored, and the next call tries again
                self.notices.append(f"phasegate could not update its files: {error}")

    def _catch_up(self, state: State, head: Head) -> State:
        if self._remote:
            from statemachine.admin.team import caught_up  # noqa: PLC0415 - as above

            return caught_up(self._remote, state, head)
        try:
            if state["head"]["seq"] >= head["seq"]:
                raise InvalidEventError("its last events were cut off or changed")
            for line in self.store.read(state["head"]["seq"], head["seq"]):
                event = parse(line)
                state = evolve(state, event, follow(state["head"], event, line))
        except InvalidEventError as error:
            where = f"after event {min(state['head']['seq'], head['seq'])}"
            raise StoreError(f"The log in {self.home} is damaged {where}: {error}. {REPAIR}") from None
        try:
            self.store.append(head, [], encode([SNAPSHOT, state]))
        except (ConflictError, StoreError):
            pass  # the snapshot is only a cache
        return state

    def _check_never_used(self) -> None:
        """An empty database where there was a log has been cut. A deleted one is a fresh start."""
        published = self.local.get("published.json")
        if self.remote:
            if published and published[0] == self.remote.log and not self.store.load()[0]["seq"]:
                raise StoreError(
                    f"{self.remote.server.name} does not hold this tree's log. Check the address."
                )
        elif not os.path.exists(self.path(roots.DATABASE)):
            disk.remove(self.local.path("published.json"))
        elif published and not self.store.load()[0]["seq"]:
            raise StoreError(f"The log in {self.home} is damaged: it has been emptied. {REPAIR}")
