"""Logs in PostgreSQL: which one a working tree uses, and logs seen from a machine with no checkout."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from events.errors import Error, InvalidEventError, StoreError
from events.event import encode, new_id, parse
from events.store import Head
from statemachine.identity.signatures import is_signed_by
from statemachine.journal.journal import STORE_VARIABLE, Project
from statemachine.journal.transaction import Turn
from statemachine.model import lifecycle
from statemachine.model.shapes import Json, State
from statemachine.rules.audit import Audit
from statemachine.rules.evolve import STATELESS
from statemachine.rules.statement import SIGNED
from statemachine.worktree import disk, roots

if TYPE_CHECKING:
    from events.postgres.server import Server
    from events.postgres.store import PostgresStore

REVIEWERS_ONLY = (*SIGNED, "checkpoint.rejected", "checkpoint.imported", "workflow.adopted")
_AGENTS = (
    *(
        "session.begun",
        "session.ended",
        "evidence.recorded",
        "breach.detected",
        "breach.cleared",
        "tree.observed",
    ),
    *("checkpoint.started", "checkpoint.submitted", "checkpoint.reopened", "checkpoint.reset", *STATELESS),
)


def connect(address: str | None) -> Server:
    """The server at this address. A human's own address, in the environment, comes first."""
    address = os.environ.get(STORE_VARIABLE) or address
    if not address or not is_server(address):
        raise StoreError(
            f"No PostgreSQL address is known. Set {STORE_VARIABLE}=postgresql://ROLE@HOST/DATABASE."
        )
    return server_at(address)


def server_at(address: str) -> Server:
    try:
        from events.postgres.server import Server  # noqa: PLC0415 - a SQLite project never loads `psycopg`
    except ImportError:
        raise StoreError(
            "PostgreSQL needs the `postgres` extra. Install phasegate again, as '.[postgres]'."
        ) from None
    return Server(address)


def store_of(server: Server, log: str, moving: bool = False) -> PostgresStore:
    from events.postgres.store import PostgresStore  # noqa: PLC0415 - as above

    return PostgresStore(server, log, moving)


def is_server(address: str | None) -> bool:
    return (address or "").startswith(("postgresql://", "postgres://"))


def initialise(server: Server) -> None:
    from events.postgres import store as postgres  # noqa: PLC0415 - as above

    who = (
        dict.fromkeys(REVIEWERS_ONLY, "never")
        | dict.fromkeys(_AGENTS, "always")
        | {"workflow.adopted": "first"}
    )
    waits = dict.fromkeys(lifecycle.TRIGGERS, "remove") | {
        "checkpoint.submitted": "add",
        "session.ended": "clear",
    }
    postgres.initialise(server, [(kind, who[kind], waits.get(kind), kind not in STATELESS) for kind in who])


def pin(project: Project) -> Json:
    """Which log this working tree uses, and where. The first caller chooses."""
    path = project.path(roots.PINNED_STORE)
    if not os.path.exists(path):
        project.make_home()
        offer = f"{path}.{new_id()}"
        disk.write(offer, encode({"log": new_id(), "address": project.named_store()}).encode(), durable=True)
        with contextlib.suppress(FileExistsError):
            os.link(offer, path)
        disk.remove(offer)
    try:
        pinned: Json = json.loads(disk.read(path) or b"")
        return {"log": pinned["log"], "address": pinned["address"]}
    except (ValueError, KeyError, TypeError):
        raise StoreError(f"{path} is damaged. Restore it, or remove it to start a new log.") from None


def repin(project: Project, log: str, address: str | None) -> None:
    disk.write(
        project.path(roots.PINNED_STORE), encode({"log": log, "address": address}).encode(), durable=True
    )


def follow_address(project: Project, state: State) -> None:
    """Use the workflow's address from now on, if it leads to this very log."""
    address, pinned = state["workflow"]["source"].get("store"), pin(project)
    if address and is_server(address) and address != pinned["address"]:
        with contextlib.suppress(StoreError), contextlib.closing(server_at(address)) as server:
            if store_of(server, pinned["log"]).load()[0]["seq"] >= state["head"]["seq"]:
                repin(project, pinned["log"], address)
                return
        project.notices.append("The workflow's `store` does not lead to this log, which stays where it is.")


def caught_up(store: PostgresStore, state: State, head: Head) -> State:
    """The state at `head`, from a reviewer's snapshot. What an agent has added since is decided again."""
    audit = Audit(is_signed_by, state)
    audit.sees_all = False
    try:
        for line in store.read(state["head"]["seq"], head["seq"], skip=STATELESS):
            if audit.state["log"]:  # the database has checked the links across the skipped events
                event = parse(line)
                audit.state = {**audit.state, "head": {"seq": event["seq"] - 1, "hash": event["prev"]}}
            audit.take(line)
        audit.close()
    except InvalidEventError as error:
        raise StoreError(
            f"The log {store.log} breaks the rules after event {audit.state['head']['seq']}: {str(error).rstrip('.')}."
            f" It cannot be mended. A human can start a new one by removing {roots.PINNED_STORE}."
        ) from None
    return {**audit.state, "head": head}


class Distant(Project):
    """A log whose working tree is elsewhere. What was last observed there stands in for its files."""

    has_files = False

    def __init__(self, server: Server, log: str) -> None:
        super().__init__(os.getcwd())
        self._store = self._remote = store_of(server, log)

    def needs_upkeep(self, state: State, may_end: bool) -> bool:
        return False

    def make_home(self) -> None:
        pass

    def publish(self, turn: Turn) -> None:
        pass


def distant(server: Server, prefix: str) -> Distant:
    """The log whose id starts with `prefix`."""
    found = [
        each for each in every_log(server) if prefix and each.remote and each.remote.log.startswith(prefix)
    ]
    if len(found) != 1:
        raise Error(
            f"{len(found)} logs have an id that starts with {prefix!r}. `phasegate status --all` lists them."
        )
    return found[0]


def every_log(server: Server, only_waiting: bool = False) -> Iterator[Distant]:
    from events.postgres.store import log_ids  # noqa: PLC0415 - as above

    return (Distant(server, log) for log in log_ids(server, only_waiting))


def queue(server: Server) -> Json:
    """Every submission that waits, oldest first, and the logs that cannot be trusted."""
    waiting, broken = [], []
    for project in every_log(server, only_waiting=True):
        try:
            state = project.state()
        except Error as error:
            if server.name in str(error):
                raise
            broken.append(str(error))
            continue
        for name, checkpoint in state["checkpoints"].items():
            if (
                checkpoint["status"] == "pending_review"
                and (fixed := checkpoint["submission"])
                and state["session"]
            ):
                found = {"log": state["log"], "target": state["session"]["target"], "checkpoint": name}
                waiting.append(
                    {**found, "time": fixed["time"], "manifest": fixed["manifest"], "head": state["head"]}
                )
    return {"waiting": sorted(waiting, key=lambda each: str(each["time"])), "broken": broken}


def stamps(project: Project) -> dict[int, str]:
    """The database role behind each event that takes a reviewer, and behind the first workflow."""
    return project.remote.stamps(REVIEWERS_ONLY) if project.remote else {}
